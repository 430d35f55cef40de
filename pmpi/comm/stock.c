#include "pmpi/comm/stock.h"

#include "coll/exchange_team.h"
#include "shm/arena.h"

enum { MOST_UNUSED = 16, MOST_WARM = 2, RECENT_TOPOLOGIES = 4 };
static_assert(STOCK_TEAMS * sizeof(uint64_t) <= NOTE_AT,
              "a batch travels in the cell of an exchange");

/* These are under `request_lock`. */
static struct team *unused[MOST_UNUSED];
static struct slots *warm[MOST_WARM]; /* these have been in use, and so may have pages */
static int unused_count, warm_count;
static struct team_topology *recent[RECENT_TOPOLOGIES];
static unsigned recent_count;

/* An idle team has no pages for its slots, but takes megabytes of the segment's addresses. */
static bool has_addresses_to_spare(void)
{
    return node.segment_bytes >= 4096 * MIB;
}

struct team *unused_team_get(int most_members)
{
    const bool as_owner = requests_lock();
    struct team *team = unused_count > 0 ? unused[--unused_count] : NULL;
    requests_unlock(as_owner);
    if (team && team->most_members >= most_members)
        return team;
    team_discard(team);
    return team_prepare(most_members, true);
}

/* Leaves the team with the slots that it was prepared with, if those are untouched, or with none.
 */
static void give_up_warm_slots(struct team *team)
{
    const bool as_owner = requests_lock();
    const bool is_kept = warm_count < MOST_WARM && has_addresses_to_spare();
    if (is_kept)
        warm[warm_count++] = team->slots;
    requests_unlock(as_owner);
    if (!is_kept)
        arena_free(team->slots);
    team->slots = team->set_aside;
    team->set_aside = NULL;
}

static void take_warm_slots(struct team *team)
{
    lease_sweep();
    const bool as_owner = requests_lock();
    if (warm_count > 0) {
        team->set_aside = team->slots;
        team->slots = warm[--warm_count];
    }
    requests_unlock(as_owner);
}

static void recycle(struct team *team)
{
    if (team->set_aside || !team_is_unused(team))
        give_up_warm_slots(team);
    if (!team->slots || !has_addresses_to_spare()) {
        team_discard(team);
        return;
    }
    team_reset(team);
    const bool as_owner = requests_lock();
    const bool is_kept = unused_count < MOST_UNUSED;
    if (is_kept)
        unused[unused_count++] = team;
    requests_unlock(as_owner);
    if (!is_kept)
        team_discard(team);
}

void unused_team_put(struct team *team)
{
    if (team)
        recycle(team);
}

static void recycle_released(struct lease *lease)
{
    recycle((struct team *)lease);
}

void team_retire(struct team *team)
{
    if (team_is_unused(team) || team->size == 1) {
        recycle(team);
    } else {
        team->lease.release = recycle_released;
        team_leave(team);
    }
}

/* Puts into `ready` those of `wanted` teams for which all ranks have room, and returns how many. */
static int prepare_batch(const struct comm *parent, int wanted, struct team **ready)
{
    struct team *teams[STOCK_TEAMS];
    uint64_t own[STOCK_TEAMS] = {0}, all[parent->size][STOCK_TEAMS];
    int count = 0;
    for (int i = 0; i < wanted; i++)
        own[i] = team_address(teams[i] = unused_team_get(parent->size));
    const bool alive = team_exchange(parent->team, own, all, sizeof own);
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
    const size_t wanted = has_addresses_to_spare() ? smaller(++stock->taken, STOCK_TEAMS) : 1;
    if (stock->count == 0)
        stock->count = prepare_batch(parent, (int)wanted, stock->teams);
    return stock->count > 0 ? stock->teams[--stock->count] : NULL;
}

void stock_free(struct stock *stock)
{
    while (stock->count > 0)
        unused_team_put(stock->teams[--stock->count]);
}

static bool is_topology_of(const struct team_topology *topology, const struct comm *comm)
{
    bool same = topology && topology->size == comm->size;
    for (int rank = 0; same && rank < comm->size; rank++)
        same = topology->members[rank].peer == comm->peers[rank];
    return same;
}

static bool adopt_recent(struct team *team, const struct comm *comm)
{
    bool found = false;
    const bool as_owner = requests_lock();
    for (int i = 0; i < RECENT_TOPOLOGIES && !found; i++)
        if ((found = is_topology_of(recent[i], comm)))
            team_adopt(team, recent[i]);
    requests_unlock(as_owner);
    return found;
}

bool team_adopt_ranks_of(struct team *team, const struct comm *comm, const struct comm *parent)
{
    take_warm_slots(team);
    if (parent && is_topology_of(parent->team->topology, comm)) {
        team_adopt(team, parent->team->topology);
        return true;
    }
    if (adopt_recent(team, comm))
        return true;
    int peers[comm->size];
    for (int rank = 0; rank < comm->size; rank++)
        peers[rank] = comm->peers[rank];
    struct team_topology *topology =
        team_topology_new(comm->size, comm->rank, peers, NULL, TREE_FAN_IN);
    if (!topology)
        return false;
    team_adopt(team, topology);
    const bool as_owner = requests_lock();
    struct team_topology **place = &recent[recent_count++ % RECENT_TOPOLOGIES], *oldest = *place;
    *place = topology;
    requests_unlock(as_owner);
    team_topology_release(oldest);
    return true;
}
