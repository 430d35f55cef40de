/* Decides who carries a collective. Every test here gives the same answer on all ranks. */
#include "pmpi/call.h"

#include "pmpi/across.h"
#include "pmpi/errors.h"
#include "pmpi/pending.h"
#include "pmpi/world.h"

/* A forwarded reduction must still be right, and take the extensions. */
static bool hand_over(struct call *call, const struct comm *comm, enum reason reason)
{
    const struct type *type = call->op ? type_known(call->type) : NULL;
    const bool is_ours = comm && comm->in_world && !(settings.disable & DISABLE_COLL);
    const bool extensions = comm && comm->extensions;
    if (call->op && extensions)
        type = type_of(call->type);
    if (type && (is_ours || type->adopted || extensions))
        call->op = reducer_op_for_host(type, call->op, extensions, false);
    call->reason = reason;
    call->polite = world.any_crowded && comm_takes_twins(comm, call_has_root(call));
    return false;
}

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

static void run_blocking(struct call *call, struct comm *comm)
{
    struct plan plan;
    const bool planned = plan_make(&plan, call, comm);
    if (call->result == MPI_SUCCESS && is_checked(call, comm)) {
        const union label label = label_of(call, plan.type, call->bytes, plan.bounds, comm->size);
        if ((call->result = label_check(comm, &label)) != MPI_SUCCESS)
            call->reason = SERVED;
    }
    if (planned && call->result == MPI_SUCCESS) {
        if (comm->spans_nodes)
            across_run(call, comm, &plan);
        else if (!comm->team)
            call->reason = comm->reason;
        else if (plan.needs_agreement && !team_all(comm->team, plan.has_memory) &&
                 !comm->team->failed)
            call->reason = REASON_NO_HEAP;
        else if (comm->team->failed || !run_on_node(comm->team, &plan))
            call->result = comm_team_error(call->comm, call_text(call->tally.name));
        if (call->reason == SERVED && call->result == MPI_SUCCESS)
            plan_finish(&plan);
    }
    plan_close(&plan);
}

bool call_serve(struct call *call)
{
    struct comm *comm = comm_of(call->comm);
    if (!comm)
        return hand_over(call, NULL, comm_unknown_reason());
    if (settings.disable & (call->mode == BLOCKING ? DISABLE_COLL : DISABLE_NBC))
        return hand_over(call, comm, REASON_DISABLED);
    if (comm->is_inter || !comm->in_world)
        return hand_over(call, comm, comm->reason);
    if (call->mode == BLOCKING || comm->size == 1) /* with one rank, that is local */
        comm_set_up(comm);
    if (call->mode == BLOCKING)
        run_blocking(call, comm);
    else
        pending_make(call, comm);
    return call->reason == SERVED || hand_over(call, comm, call->reason);
}
