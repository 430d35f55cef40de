#include "pmpi/splits.h"

#include "pmpi/comms.h"
#include "pmpi/world.h"

#include <stdlib.h>

enum { UNSUITED = -1 }; /* a color that leaves the call to the host */
static_assert(MPI_UNDEFINED < UNSUITED, "ranks without a color sort first");

struct vote {
    int color, key, rank, world_rank;
};

enum outcome { OTHER, WHOLE_WORLD, EACH_ALONE };

static int compare_votes(const void *left, const void *right)
{
    const struct vote *a = left, *b = right;
    if (a->color != b->color)
        return a->color < b->color ? -1 : 1;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->rank - b->rank;
}

static enum outcome outcome_of(struct vote *votes, int size)
{
    bool whole = size == world.size, alone = true;
    qsort(votes, (size_t)size, sizeof *votes, compare_votes);
    for (int i = 0; i < size; i++) {
        const int color = votes[i].color;
        if (color < 0 && color != MPI_UNDEFINED)
            return OTHER;
        whole &= color >= 0 && color == votes[0].color && votes[i].world_rank == i;
        alone &= color < 0 || i == 0 || color != votes[i - 1].color;
    }
    return alone ? EACH_ALONE : whole ? WHOLE_WORLD : OTHER;
}

/* Our communicators have no attributes, name or hints for a duplicate to inherit. */
static int duplicate(enum outcome outcome, MPI_Comm *made)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (outcome == EACH_ALONE)
        return host()->Comm_dup(world.self, made);
    host()->Comm_set_errhandler(world.everyone, MPI_ERRORS_RETURN);
    const int result = world_finish(host()->Comm_idup(world.everyone, made, &request), &request);
    host()->Comm_set_errhandler(world.everyone, MPI_ERRORS_ARE_FATAL);
    return result;
}

static const struct comm *if_crowded(MPI_Comm handle)
{
    return world.polite ? comm_known(handle) : NULL;
}

MPI_Comm gathered(MPI_Comm handle)
{
    const struct comm *comm = if_crowded(handle);
    if (comm && comm->team)
        team_barrier(comm->team);
    return handle;
}

bool split_politely(MPI_Comm parent, int color, int key, MPI_Comm *made, int *result)
{
    const struct comm *comm = if_crowded(parent);
    if (!comm_is_served_on_node(comm)) {
        gathered(parent);
        return false;
    }
    /* Threads could reach our communicators in different orders on different ranks. */
    const struct vote vote = {made && node.one_caller && !world.has_idups ? color : UNSUITED, key,
                              comm->rank, world.rank};
    struct vote votes[comm->size];
    const enum outcome outcome = team_exchange(comm->team, &vote, votes, sizeof vote)
                                     ? outcome_of(votes, comm->size)
                                     : OTHER;
    if (outcome == OTHER || !made)
        return false;

    *made = MPI_COMM_NULL;
    if ((*result = color == MPI_UNDEFINED ? MPI_SUCCESS : duplicate(outcome, made))) {
        *made = MPI_COMM_NULL;
        host()->Comm_call_errhandler(parent, *result);
    } else if (*made != MPI_COMM_NULL) {
        MPI_Errhandler handler;
        host()->Comm_get_errhandler(parent, &handler);
        host()->Comm_set_errhandler(*made, handler);
        host()->Errhandler_free(&handler);
    }
    return true;
}

bool create_politely(MPI_Comm parent, MPI_Group group, MPI_Comm *made, int *result)
{
    int size = -1, rank = MPI_UNDEFINED, likeness = MPI_UNEQUAL, color = UNSUITED;
    const struct comm *comm = if_crowded(parent);
    if (comm && comm->team && handle_is(group, HANDLE_GROUP)) {
        host()->Group_size(group, &size);
        host()->Group_rank(group, &rank);
        host()->Group_compare(group, world.group, &likeness);
    }
    if (size == 0)
        color = MPI_UNDEFINED;
    else if (size == 1 && rank == 0)
        color = 1 + world.rank;
    else if (likeness == MPI_IDENT)
        color = 0;
    return split_politely(parent, color, world.rank, made, result);
}
