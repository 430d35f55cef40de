#include "pmpi/message/pending.h"

#include <stdlib.h>

static struct pending *pending_of(struct request *request)
{
    return (struct pending *)request;
}

/* After a death nothing ends any more, and everything counts as having failed. */
static bool has_ended(const struct transfer *transfer)
{
    return p2p_has_ended(&transfer->operation) || unlikely(p2p_has_failed());
}

static bool test(struct request *request)
{
    return has_ended(&pending_of(request)->transfer);
}

static void await(struct request *request)
{
    if (!test(request))
        p2p_wait(&pending_of(request)->transfer.operation);
}

static int outcome(struct request *request, MPI_Status *status, bool raises)
{
    const struct pending *pending = pending_of(request);
    return transfer_outcome(&pending->transfer, pending->direction, status, request->name,
                            request_comm(request), raises);
}

static void cancel(struct request *request)
{
    p2p_cancel(&pending_of(request)->transfer.operation);
}

ALWAYS_INLINE void release(struct request *request)
{
    struct pending *pending = pending_of(request);
    transfer_close(&pending->transfer);
    if (likely(!pending->copy))
        return;
    if (pending->account)
        *pending->account -= pending->transfer.operation.bytes;
    free(pending->copy);
    pending->copy = NULL;
    pending->account = NULL;
}

static int finish(struct request *request, MPI_Request *handle, MPI_Status *status)
{
    const struct pending *pending = pending_of(request);
    if (!p2p_has_ended(&pending->transfer.operation) && likely(!p2p_has_failed()))
        p2p_wait(&pending->transfer.operation);
    const bool lives_on = request_retire(request, handle);
    const int result = transfer_outcome(&pending->transfer, pending->direction, status,
                                        request->name, request_comm(request), true);
    if (!lives_on) {
        release(request);
        request_recycle(&pending_kind, request);
    }
    return result;
}

static int start(struct request *request)
{
    struct pending *pending = pending_of(request);
    struct p2p_operation *operation = &pending->transfer.operation;
    if (pending->direction == RECEIVES) {
        operation->entry.envelope = pending->pattern;
    } else if (unlikely(pending->send_instead)) {
        transfer_skip(&pending->transfer);
        return pending->send_instead(&pending->transfer, request->name, request->comm);
    } else if (!operation->synchronous && operation->peer != NULL_PEER &&
               p2p_try_send(operation->peer, &operation->entry.envelope, &operation->buffer,
                            operation->bytes)) {
        transfer_skip(&pending->transfer);
        return MPI_SUCCESS;
    }
    transfer_start(&pending->transfer, pending->direction);
    return MPI_SUCCESS;
}

struct request_kind pending_kind = {.bytes = sizeof(struct pending),
                                    .most_idle = 1 << 16, /* a quarter of what MPICH can have */
                                    .start = start,
                                    .test = test,
                                    .wait = await,
                                    .outcome = outcome,
                                    .release = release,
                                    .cancel = cancel,
                                    .finish = finish};

static struct transfer *send_of(struct request *request)
{
    return &((struct pending_exchange *)request)->send;
}

static bool test_exchange(struct request *request)
{
    return test(request) && has_ended(send_of(request));
}

static void await_exchange(struct request *request)
{
    await(request);
    if (!has_ended(send_of(request)))
        p2p_wait(&send_of(request)->operation);
}

static int outcome_of_exchange(struct request *request, MPI_Status *status, bool raises)
{
    const int result = outcome(request, status, raises);
    return result ? result
                  : transfer_outcome(send_of(request), SENDS, MPI_STATUS_IGNORE, request->name,
                                     request_comm(request), raises);
}

static void release_exchange(struct request *request)
{
    transfer_close(send_of(request));
    release(request);
}

/* One status cannot say that half of it was cancelled, so it runs to its end. */
static void cancel_exchange(struct request *request)
{
    (void)request;
}

struct request_kind pending_exchange_kind = {.bytes = sizeof(struct pending_exchange),
                                             .most_idle = 256,
                                             .test = test_exchange,
                                             .wait = await_exchange,
                                             .outcome = outcome_of_exchange,
                                             .release = release_exchange,
                                             .cancel = cancel_exchange};
