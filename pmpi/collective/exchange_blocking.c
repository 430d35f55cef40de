#include "pmpi/collective/exchange_blocking.h"

#include "coll/exchange_team.h"
#include "pmpi/collective/exchange_plan.h"
#include "pmpi/collective/signature.h"
#include "pmpi/comm/set_up.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/settings.h"

#include <stdlib.h>

static NEVER_INLINE void grow_memory(struct comm *comm, size_t blocks)
{
    free(comm->exchange_memory);
    comm->exchange_blocks = blocks;
    if (!(comm->exchange_memory = malloc(exchange_memory(blocks))))
        die_without_memory(comm->handle);
}

/* The base type of the calls in which all ranks must have the same, or NULL. */
static const struct type *common_type(const struct exchange_call *call,
                                      const struct exchange_plan *plan)
{
    const bool is_common =
        call->pattern == ALLGATHER || (call->pattern == ALLTOALL && call->receive.kind == UNIFORM);
    return is_common && plan->bytes > 0 ? type_known(call->receive.type) : NULL;
}

/* Under SHMLANE_CHECK. The ranks first compare the call, and then exchange the lengths of their
 * blocks in place of the blocks. If any differ, all fail with the first, and no data has moved. */
static NEVER_INLINE int check(const struct exchange_call *call, struct comm *comm,
                              const struct exchange_plan *plan)
{
    const union call_signature signature = signature_of(
        &(struct call){call->form.name, .collective = COLLECTIVE_ALLGATHER, .root = call->root},
        common_type(call, plan), 1, NULL, 0);
    const int result = signature_check(comm, &signature);
    if (result != MPI_SUCCESS)
        return result;
    struct exchange_outcome outcome = exchange_rehearse(&plan->exchange);
    if (!comm->team || outcome.state > EXCHANGE_MISFIT)
        return outcome.state ? exchange_error(call->comm, call->form.name, outcome, comm->rank) : 0;
    struct exchange_outcome outcomes[comm->size];
    if (!team_exchange(comm->team, &outcome, outcomes, sizeof outcome))
        return fault_on_comm(call->comm, call_text(call->form.name), FAULT_PEER_DIED);
    for (int rank = outcome.state ? comm->rank : 0; rank < comm->size; rank++)
        if (outcomes[rank].state)
            return exchange_error(call->comm, call->form.name, outcomes[rank], rank);
    return MPI_SUCCESS;
}

/* The team that the call takes a step of, or NULL if it goes by messages alone. */
ALWAYS_INLINE struct team *team_for(const struct exchange_call *call, struct comm *comm)
{
    if (is_of_neighbours(call) || comm->size == 1)
        return NULL;
    if (unlikely(!comm->team))
        comm_set_up(comm, WITHIN_A_NODE);
    return comm->team;
}

int exchange_run_blocking(const struct exchange_call *call, struct comm *comm)
{
    struct exchange_plan plan;
    struct exchange *exchange = &plan.exchange;
    struct team *team = team_for(call, comm);
    const size_t blocks = exchange_blocks(call, comm);
    if (unlikely(blocks > comm->exchange_blocks))
        grow_memory(comm, blocks);
    if (unlikely(!exchange_plan_make(&plan, call, comm, comm->exchange_memory, blocks))) {
        /* This rank cannot tell whether its peers have made the call. Other mistakes are passed by
         * all ranks and seen only by the root, but programs try out an alias on the root alone.
         * Under SHMLANE_CHECK the peers wait to compare their calls. */
        if (team && !plan.is_aliased && !settings.check)
            team_skip_step(team, collective_of(call->pattern));
        return exchange_plan_refuse(&plan, call);
    }
    if (team)
        team_resume_skipped(team, collective_of(call->pattern));
    exchange->context = team ? comm_step_context(comm) : comm_exchange_context(comm);
    const int result = unlikely(settings.check) ? check(call, comm, &plan) : MPI_SUCCESS;
    if (result != MPI_SUCCESS)
        return result;
    exchange->exact = false; /* any lengths that were to be checked have been */
    if (unlikely(!node.one_caller))
        exchange_plan_keep(&plan);
    if (team) {
        team_run_exchange(team, exchange,
                          team_algorithm(team, collective_of(call->pattern), plan.bytes, false),
                          plan.longest);
    } else {
        exchange_start(exchange);
        exchange_wait(exchange);
    }
    exchange_plan_release(&plan);
    return likely(exchange->outcome.state == EXCHANGE_SOUND)
               ? progress_tick()
               : exchange_error(call->comm, call->form.name, exchange->outcome, comm->rank);
}
