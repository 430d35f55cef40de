#include "pmpi/comm/host_choice.h"

#include "pmpi/core/settings.h"

static const struct forced *forced_on(const struct comm *comm)
{
    static const struct forced nothing;
    return comm->team ? &comm->team->forced : &nothing;
}

/* The rows of a tuning file describe the ranks of one node. */
static int tuned_ranks(const struct comm *comm)
{
    return comm->facts.spans_nodes ? 0 : comm->size;
}

bool host_choice_holds(const struct comm *comm, enum collective collective, size_t bytes)
{
    if (likely(is_below_host_choice(comm, collective, bytes)))
        return false;
    /* Ranks that disagree on a length must meet in the check, so it cannot decide their route. */
    const bool uneven =
        collective != COLLECTIVE_BARRIER && (bytes == UNEVEN_BYTES || settings.check);
    return host_is_chosen(forced_on(comm), collective, tuned_ranks(comm), uneven ? 0 : bytes,
                          uneven ? SIZE_MAX : bytes);
}

bool host_choice_holds_for_call(const struct comm *comm, enum call_name name, size_t bytes)
{
#define FORMS(Name, name)                                                                          \
    {                                                                                              \
        CALL_##Name, CALL_I##name, CALL_##Name##_init                                              \
    }
    static const struct {
        enum call_name forms[3];
        enum collective collective;
        bool uneven;
    } families[] = {
        {FORMS(Barrier, barrier), COLLECTIVE_BARRIER, false},
        {FORMS(Bcast, bcast), COLLECTIVE_BCAST, false},
        {FORMS(Reduce, reduce), COLLECTIVE_REDUCE, false},
        {FORMS(Allreduce, allreduce), COLLECTIVE_ALLREDUCE, false},
        {FORMS(Reduce_scatter, reduce_scatter), COLLECTIVE_REDUCE_SCATTER, false},
        {FORMS(Reduce_scatter_block, reduce_scatter_block), COLLECTIVE_REDUCE_SCATTER, false},
        {FORMS(Scan, scan), COLLECTIVE_SCAN, false},
        {FORMS(Exscan, exscan), COLLECTIVE_SCAN, false},
        {FORMS(Allgather, allgather), COLLECTIVE_ALLGATHER, false},
        {FORMS(Allgatherv, allgatherv), COLLECTIVE_ALLGATHER, false},
        {FORMS(Gather, gather), COLLECTIVE_GATHER, true},
        {FORMS(Gatherv, gatherv), COLLECTIVE_GATHER, true},
        {FORMS(Scatter, scatter), COLLECTIVE_SCATTER, true},
        {FORMS(Scatterv, scatterv), COLLECTIVE_SCATTER, true},
        {FORMS(Alltoall, alltoall), COLLECTIVE_ALLTOALL, false},
        {FORMS(Alltoallv, alltoallv), COLLECTIVE_ALLTOALL, true},
        {FORMS(Alltoallw, alltoallw), COLLECTIVE_ALLTOALL, true},
    };
#undef FORMS
    for (size_t i = 0; i < LENGTH(families); i++) {
        const enum collective collective = families[i].collective;
        for (size_t form = 0; form < LENGTH(families[i].forms); form++)
            if (families[i].forms[form] == name)
                return host_choice_holds(comm, collective,
                                         collective == COLLECTIVE_BARRIER ? 0
                                         : families[i].uneven             ? UNEVEN_BYTES
                                                                          : bytes);
    }
    return false;
}

bool host_choice_holds_for_all(const struct comm *comm)
{
    for (int which = 0; which < COLLECTIVE_COUNT; which++)
        if (!host_choice_holds(comm, which, which == COLLECTIVE_BARRIER ? 0 : UNEVEN_BYTES))
            return false;
    return true;
}

static bool names_host(const struct forced *forced)
{
    return memchr(forced->algorithm, ALGORITHM_HOST, sizeof forced->algorithm) != NULL;
}

void host_choice_update(struct comm *comm)
{
    static_assert(sizeof tuning.forced.algorithm[0] == 1, "names_host looks for a byte");
    /* Every constructor comes here. */
    if (likely(tuning.rule_count == 0 && !names_host(&tuning.forced) &&
               !names_host(forced_on(comm)))) {
        memset(comm->host_from, UINT8_MAX, sizeof comm->host_from);
        return;
    }
    for (int which = 0; which < COLLECTIVE_COUNT; which++)
        comm->host_from[which] = host_is_chosen_from(forced_on(comm), which, tuned_ranks(comm));
}
