#include "pmpi/collective/blocking.h"

#include "coll/exchange_team.h"
#include "pmpi/collective/multinode.h"
#include "pmpi/collective/reproducible.h"
#include "pmpi/collective/signature.h"
#include "pmpi/comm/across_nodes.h"
#include "pmpi/comm/host_choice.h"
#include "pmpi/comm/set_up.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/settings.h"
#include "pmpi/type/deferred_free.h"

static bool run_on_node(struct team *team, const struct plan *plan)
{
    const struct reduction *what = &plan->what;
    if (what->collective == COLLECTIVE_BARRIER)
        return team_barrier(team);
    if (what->collective == COLLECTIVE_BCAST)
        return team_bcast(team, &what->out, what->bytes, what->root);
    if ((what->collective == COLLECTIVE_REDUCE || what->collective == COLLECTIVE_ALLREDUCE) &&
        what->combiner->kernel && !what->in.layout && team->size > 1 &&
        team_takes_short(team, what->collective, what->bytes))
        return team_reduce_short(team, what->combiner->kernel, what->in.base,
                                 what->keep_to > 0 ? what->out.base : NULL, what->bytes,
                                 what->root);
    return team_reduce(team, what);
}

static bool is_checked(const struct call *call, const struct comm *comm)
{
    return settings.check || (comm->extensions && call->op);
}

static void carry_out(struct call *call, const struct comm *comm, const struct plan *plan,
                      enum reason reason)
{
    const bool spans_nodes = comm->facts.spans_nodes;
    if (spans_nodes && plan_is_reproducible(plan))
        reason = SERVED;
    else if (!reason && host_choice_holds(comm, call->collective, plan->what.bytes) &&
             !plan_is_reproducible(plan))
        reason = REASON_ALGORITHM;
    else if (!reason && spans_nodes && plan->what.combiner && !plan->reducer.commutes)
        reason = REASON_ORDER;
    else if (!reason && call->collective == COLLECTIVE_REDUCE_SCATTER && host_scatters_better(comm))
        reason = REASON_TWO_PER_NODE;
    else if (!reason && plan->needs_agreement && !team_all(comm->team, plan->has_memory) &&
             !comm->team->failed)
        reason = REASON_NO_HEAP;
    if ((call->reason = reason))
        return;
    if (spans_nodes)
        multinode_run(call, comm, plan);
    else if (comm->team->failed || !run_on_node(comm->team, plan))
        call->result = comm_team_error(call->comm, call_text(call->name));
    if (call->result == MPI_SUCCESS)
        plan_finish(plan);
}

/* A call that will be forwarded is checked too, since the extensions apply to it as well. */
void blocking_run(struct call *call, struct comm *comm)
{
    const enum reason reason = comm_route(comm, call_facts[call->name].service);
    comm_note_call(comm);
    struct plan plan;
    const bool planned = plan_make(&plan, call, comm);
    if (call->result == MPI_SUCCESS && is_checked(call, comm)) {
        const union call_signature signature =
            signature_of(call, plan.type, call->bytes, plan.bounds, comm->size);
        if ((call->result = signature_check(comm, &signature)) != MPI_SUCCESS)
            call->reason = SERVED;
    }
    if (planned && call->result == MPI_SUCCESS) {
        /* Another thread may free the type or the op while this one waits. */
        const any_handle used[] = {call->type, call->op};
        for (size_t i = 0; unlikely(!node.one_caller) && i < LENGTH(used); i++)
            if (can_be_freed(used[i]) && !deferred_free_begin(used[i]))
                die_without_memory(call->comm);
        carry_out(call, comm, &plan, reason);
        for (size_t i = 0; unlikely(!node.one_caller) && i < LENGTH(used); i++)
            if (can_be_freed(used[i]))
                deferred_free_end(used[i]);
    }
    plan_close(&plan);
}
