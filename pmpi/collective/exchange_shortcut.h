/* The shortcut (shortcut.h) of MPI_Gather, MPI_Scatter, MPI_Allgather and MPI_Alltoall. */
#ifndef PMPI_COLLECTIVE_EXCHANGE_SHORTCUT_H
#define PMPI_COLLECTIVE_EXCHANGE_SHORTCUT_H

#include "coll/allgather_tree.h"
#include "coll/exchange_team.h"
#include "pmpi/collective/exchange_call.h"
#include "pmpi/collective/shortcut.h"
#include "pmpi/type/table.h"

/* Whether a rank that both sends and receives describes its two buffers alike, and its own block
 * has somewhere to go. */
ALWAYS_INLINE bool are_plain_sides(struct blocks send, struct blocks receive, ptrdiff_t own_apart)
{
    return is_address(send.buffer) && is_address(receive.buffer) && send.type == receive.type &&
           send.count == receive.count && address_plus(send.buffer, own_apart) != receive.buffer;
}

/* Returns false if the general path must take the call. */
ALWAYS_INLINE bool exchange_try_shortcut(enum pattern pattern, struct blocks send,
                                         struct blocks receive, int root, MPI_Comm comm)
{
    struct comm *known = comm_known(comm);
    struct team *team = fast_team(known);
    const bool scatters = pattern == SCATTER || pattern == ALLTOALL, gathers = pattern != SCATTER;
    /* The side that MPI looks at on every rank. */
    const struct blocks common = pattern == SCATTER ? receive : send;
    const struct type *type = type_builtin(common.type);
    if (!team || !type || !world.has_channels || !is_address(common.buffer) ||
        (uint64_t)common.count - 1 >= SHORT_SLOT_BYTES ||
        (pattern <= SCATTER && (unsigned)root >= (unsigned)team->size))
        return false;
    const size_t bytes = (size_t)common.count * type->layout.size;
    const ptrdiff_t own = (ptrdiff_t)bytes * team->rank;
    if (!type->layout.dense || bytes == 0 ||
        bytes * (size_t)(scatters ? team->size - 1 : 1) > SHORT_SLOT_BYTES ||
        ((pattern > SCATTER || root == team->rank) &&
         !are_plain_sides(send, receive, (scatters - gathers) * own)))
        return false;
    const size_t total = bytes * (size_t)team->size;
    if (!is_below_host_choice(known, collective_of(pattern), total) ||
        team_has_just_skipped(team, collective_of(pattern)))
        return false;
    const enum algorithm algorithm = team_algorithm(team, collective_of(pattern), total, false);
    char *out = (char *)receive.buffer;
    if (likely(algorithm == ALGORITHM_FLAT))
        return team_run_short_exchange(
            team, &(struct short_exchange){send.buffer, out, bytes, root, scatters, gathers});
    return pattern == ALLGATHER && algorithm == ALGORITHM_TREE &&
           allgather_tree_run_short(team, send.buffer, out, bytes);
}

#endif
