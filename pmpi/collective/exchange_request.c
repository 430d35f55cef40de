#include "pmpi/collective/exchange_request.h"

#include "pmpi/collective/exchange_plan.h"
#include "pmpi/core/errors.h"
#include "pmpi/request/request.h"

#include <stdlib.h>

struct exchange_request {
    struct request request;
    struct exchange_plan plan;
    struct exchange_outcome planned; /* a misfit of an own copy is known before any start */
    void *memory;                    /* of the plan */
};

static struct exchange_request *self_of(struct request *request)
{
    return (struct exchange_request *)request;
}

static int start(struct request *request)
{
    struct exchange *exchange = &self_of(request)->plan.exchange;
    exchange->outcome = self_of(request)->planned;
    exchange_start(exchange);
    if (unlikely(exchange->outcome.state == EXCHANGE_NO_MEMORY))
        die_without_memory(request_comm(request));
    return MPI_SUCCESS;
}

static bool test(struct request *request)
{
    return exchange_test(&self_of(request)->plan.exchange);
}

static void await(struct request *request)
{
    exchange_wait(&self_of(request)->plan.exchange);
}

static int outcome(struct request *request, MPI_Status *status, bool raises)
{
    const struct exchange *exchange = &self_of(request)->plan.exchange;
    status_clear(status);
    return likely(exchange->outcome.state == EXCHANGE_SOUND) || !raises
               ? MPI_SUCCESS
               : exchange_error(request_comm(request), request->name, exchange->outcome,
                                exchange->rank);
}

static void release(struct request *request)
{
    struct exchange_request *self = self_of(request);
    exchange_plan_release(&self->plan);
    free(self->memory);
    self->memory = NULL;
}

static struct request_kind kind = {.bytes = sizeof(struct exchange_request),
                                   .most_idle = 256,
                                   .start = start,
                                   .test = test,
                                   .wait = await,
                                   .outcome = outcome,
                                   .release = release};

int exchange_make_request(const struct exchange_call *call, struct comm *comm)
{
    const struct form *form = &call->form;
    if (!form->request)
        return error_on_comm(call->comm, MPI_ERR_ARG, "%s: request is null", call_text(form->name));
    const size_t blocks = exchange_blocks(call, comm);
    void *memory = malloc(larger(exchange_memory(blocks), 1));
    struct request *request =
        memory ? request_new(&kind, form->name, comm, form->mode == PERSISTENT) : NULL;
    if (!request) {
        free(memory);
        return fault_on_comm(call->comm, call_text(form->name), FAULT_NO_ROOM);
    }
    struct exchange_request *self = self_of(request);
    self->memory = memory;
    if (!exchange_plan_make(&self->plan, call, comm, memory, blocks)) {
        const struct exchange_plan plan = self->plan;
        request_free(request);
        return exchange_plan_refuse(&plan, call);
    }
    self->plan.exchange.context = comm_exchange_context(comm);
    exchange_plan_keep(&self->plan);
    self->planned = self->plan.exchange.outcome;
    if (!request->persistent)
        request->active = start(request) == MPI_SUCCESS;
    *form->request = request->handle;
    return progress_tick();
}
