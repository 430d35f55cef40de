#include "pmpi/comm/split.h"

#include <stdlib.h>

struct choice {
    int color, key;
};

struct entrant {
    int key, rank; /* in the parent */
};

uint64_t split_begin(const struct comm *parent, int color, int key)
{
    struct team *team = parent->team;
    const struct choice own = {color, key};
    const uint64_t step = ++team->sequence;
    memcpy(team_claim(team, step, sizeof own, EVERYONE), &own, sizeof own);
    team_publish(team, step);
    return step;
}

static int compare_entrants(const void *left, const void *right)
{
    const struct entrant *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

static void sort_entrants(struct entrant *entrants, int count)
{
    enum { FEW = 16 }; /* for which qsort's overhead is most of its work */
    if (count > FEW) {
        qsort(entrants, (size_t)count, sizeof *entrants, compare_entrants);
        return;
    }
    for (int i = 1; i < count; i++) {
        const struct entrant next = entrants[i];
        int place = i;
        for (; place > 0 && entrants[place - 1].key > next.key; place--)
            entrants[place] = entrants[place - 1];
        entrants[place] = next;
    }
}

/* Lists the ranks of a colour in their new order, and returns how many there are. */
static int gather_entrants(struct team *team, uint64_t step, int color, struct entrant *entrants)
{
    int count = 0;
    bool in_order = true;
    team_await_many(team, NULL, team->size, step, sizeof(struct choice));
    for (int rank = 0; rank < team->size; rank++) {
        struct choice choice;
        memcpy(&choice, team_cell(team, rank, step)->payload, sizeof choice);
        if (choice.color != color)
            continue;
        in_order &= count == 0 || entrants[count - 1].key <= choice.key;
        entrants[count++] = (struct entrant){choice.key, rank};
    }
    team_finish_with_all(team, step);
    if (!in_order)
        sort_entrants(entrants, count);
    return count;
}

struct comm *split_end(const struct comm *parent, uint64_t step, int color, MPI_Comm made)
{
    struct team *team = parent->team;
    /* A callback has made collective calls on the parent, and those have finished this step too. */
    const bool is_overtaken = team->sequence != step;
    if (made == MPI_COMM_NULL && !is_overtaken)
        team_finish(team, step);
    if (made == MPI_COMM_NULL)
        return NULL;
    struct entrant entrants[parent->size];
    const int size = is_overtaken ? 0 : gather_entrants(team, step, color, entrants);
    if (size == 0 || team->failed)
        return comm_of_new(made, parent);
    uint16_t peers[size];
    int own = 0;
    for (int rank = 0; rank < size; rank++) {
        peers[rank] = parent->peers[entrants[rank].rank];
        own = entrants[rank].rank == parent->rank ? rank : own;
    }
    return comm_of_part(made, parent, peers, size, own);
}
