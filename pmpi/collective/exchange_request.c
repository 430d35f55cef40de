#include "pmpi/collective/exchange_request.h"

#include "pmpi/collective/exchange_plan.h"
#include "pmpi/core/errors.h"
#include "pmpi/request/request.h"

#include <stdlib.h>

struct exchange_request {
    struct request request;
    struct exchange_plan plan;
    struct exchange_outcome planned; /* a misfit of an own copy is known before any start */
    /* Copies, since the program may free its types. The exchange's memory follows their room. */
    struct layout *layouts;
    size_t layout_count;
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
    while (self->layout_count > 0)
        shape_release(self->layouts[--self->layout_count].shape);
    free(self->layouts);
    self->layouts = NULL;
}

static struct request_kind kind = {.bytes = sizeof(struct exchange_request),
                                   .most_idle = 256,
                                   .start = start,
                                   .test = test,
                                   .wait = await,
                                   .outcome = outcome,
                                   .release = release};

/* Consecutive buffers mostly have one type, and then share its copy. */
ALWAYS_INLINE void keep_layout(struct exchange_request *self, struct buffer *buffer)
{
    const struct layout *layout = buffer->layout;
    if (likely(!layout))
        return;
    const size_t count = self->layout_count;
    if (count == 0 || self->layouts[count - 1].shape != layout->shape ||
        self->layouts[count - 1].extent != layout->extent) {
        self->layouts[self->layout_count++] = *layout;
        shape_share(layout->shape);
    }
    buffer->layout = &self->layouts[self->layout_count - 1];
}

static void keep_layouts(struct exchange_request *self)
{
    const struct exchange *exchange = &self->plan.exchange;
    for (int i = 0; i < exchange->send_count && !exchange->in_place; i++)
        keep_layout(self, &exchange->sends[i].buffer);
    for (int i = 0; i < exchange->receive_count; i++)
        keep_layout(self, &exchange->receives[i].buffer);
    for (int i = 0; i < exchange->copy_count; i++) {
        keep_layout(self, &exchange->copies[i].to);
        keep_layout(self, &exchange->copies[i].from);
    }
}

int exchange_make_request(const struct exchange_call *call, struct comm *comm)
{
    const struct form *form = &call->form;
    if (!form->request)
        return error_on_comm(call->comm, MPI_ERR_ARG, "%s: request is null", call_text(form->name));
    const size_t blocks = exchange_blocks(call, comm);
    struct layout *layouts =
        malloc(larger(blocks * sizeof(struct layout) + exchange_memory(blocks), 1));
    struct request *request =
        layouts ? request_new(&kind, form->name, comm, form->mode == PERSISTENT) : NULL;
    if (!request) {
        free(layouts);
        return fault_on_comm(call->comm, call_text(form->name), FAULT_NO_ROOM);
    }
    struct exchange_request *self = self_of(request);
    self->layouts = layouts;
    if (!exchange_plan_make(&self->plan, call, comm, layouts + blocks, blocks)) {
        const struct exchange_plan plan = self->plan;
        request_free(request);
        return exchange_plan_refuse(&plan, call);
    }
    keep_layouts(self);
    self->planned = self->plan.exchange.outcome;
    if (!request->persistent)
        request->active = start(request) == MPI_SUCCESS;
    *form->request = request->handle;
    return progress_tick();
}
