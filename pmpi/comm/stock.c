#include "pmpi/comm/stock.h"

#include "coll/exchange_team.h"
#include "pmpi/comm/spare_teams.h"

/* Puts into `ready` those of `wanted` teams for which all ranks have room, and returns how many. */
static int prepare_batch(const struct comm *parent, int wanted, struct team **ready)
{
    struct team *teams[STOCK_TEAMS];
    uint64_t own[STOCK_TEAMS] = {0}, all[parent->size][wanted];
    int count = 0;
    for (int i = 0; i < wanted; i++)
        own[i] = team_address(teams[i] = unused_team_get(parent->size));
    const bool alive = team_exchange(parent->team, own, all, (size_t)wanted * sizeof *own);
    for (int i = 0; i < wanted; i++) {
        bool all_have_room = alive && teams[i];
        for (int rank = 0; all_have_room && rank < parent->size; rank++)
            all_have_room = (teams[i]->control_blocks[rank] = all[rank][i]) != 0;
        if (all_have_room)
            ready[count++] = teams[i];
        else
            unused_team_put(teams[i]);
    }
    return count;
}

struct team *stock_take(struct comm *parent)
{
    struct stock *stock = &parent->stock;
    const size_t wanted = teams_may_idle() ? smaller(++stock->taken, STOCK_TEAMS) : 1;
    if (stock->count == 0)
        stock->count = prepare_batch(parent, (int)wanted, stock->teams);
    return stock->count > 0 ? stock->teams[--stock->count] : NULL;
}
