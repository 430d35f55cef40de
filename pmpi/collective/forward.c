#include "pmpi/collective/forward.h"

#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/core/report.h"
#include "pmpi/core/settings.h"
#include "pmpi/request/request.h"
#include "pmpi/type/deferred_free.h"
#include "pmpi/type/reducer.h"

static int run_on_host(const struct call *c)
{
    switch (c->family) {
    case CALL_Barrier:
        return forward_MPI_Barrier(c->comm);
    case CALL_Bcast:
        return forward_MPI_Bcast(c->receive, c->count, c->type, c->root, c->comm);
    case CALL_Reduce:
        return forward_MPI_Reduce(c->send, c->receive, c->count, c->type, c->op, c->root, c->comm);
    case CALL_Reduce_scatter:
        return forward_MPI_Reduce_scatter(c->send, c->receive, c->counts, c->type, c->op, c->comm);
    case CALL_Reduce_scatter_block:
        return forward_MPI_Reduce_scatter_block(c->send, c->receive, c->count, c->type, c->op,
                                                c->comm);
    case CALL_Scan:
        return forward_MPI_Scan(c->send, c->receive, c->count, c->type, c->op, c->comm);
    case CALL_Exscan:
        return forward_MPI_Exscan(c->send, c->receive, c->count, c->type, c->op, c->comm);
    default:
        return forward_MPI_Allreduce(c->send, c->receive, c->count, c->type, c->op, c->comm);
    }
}

static int start_on_host(const struct call *c, MPI_Request *request)
{
    switch (c->family) {
    case CALL_Barrier:
        return forward_MPI_Ibarrier(c->comm, request);
    case CALL_Bcast:
        return forward_MPI_Ibcast(c->receive, c->count, c->type, c->root, c->comm, request);
    case CALL_Reduce:
        return forward_MPI_Ireduce(c->send, c->receive, c->count, c->type, c->op, c->root, c->comm,
                                   request);
    case CALL_Reduce_scatter:
        return forward_MPI_Ireduce_scatter(c->send, c->receive, c->counts, c->type, c->op, c->comm,
                                           request);
    case CALL_Reduce_scatter_block:
        return forward_MPI_Ireduce_scatter_block(c->send, c->receive, c->count, c->type, c->op,
                                                 c->comm, request);
    case CALL_Scan:
        return forward_MPI_Iscan(c->send, c->receive, c->count, c->type, c->op, c->comm, request);
    case CALL_Exscan:
        return forward_MPI_Iexscan(c->send, c->receive, c->count, c->type, c->op, c->comm, request);
    default:
        return forward_MPI_Iallreduce(c->send, c->receive, c->count, c->type, c->op, c->comm,
                                      request);
    }
}

static int init_on_host(const struct call *c)
{
    switch (c->family) {
    case CALL_Barrier:
        return forward_MPI_Barrier_init(c->comm, c->info, c->request);
    case CALL_Bcast:
        return forward_MPI_Bcast_init(c->receive, c->count, c->type, c->root, c->comm, c->info,
                                      c->request);
    case CALL_Reduce:
        return forward_MPI_Reduce_init(c->send, c->receive, c->count, c->type, c->op, c->root,
                                       c->comm, c->info, c->request);
    case CALL_Reduce_scatter:
        return forward_MPI_Reduce_scatter_init(c->send, c->receive, c->counts, c->type, c->op,
                                               c->comm, c->info, c->request);
    case CALL_Reduce_scatter_block:
        return forward_MPI_Reduce_scatter_block_init(c->send, c->receive, c->count, c->type, c->op,
                                                     c->comm, c->info, c->request);
    case CALL_Scan:
        return forward_MPI_Scan_init(c->send, c->receive, c->count, c->type, c->op, c->comm,
                                     c->info, c->request);
    case CALL_Exscan:
        return forward_MPI_Exscan_init(c->send, c->receive, c->count, c->type, c->op, c->comm,
                                       c->info, c->request);
    default:
        return forward_MPI_Allreduce_init(c->send, c->receive, c->count, c->type, c->op, c->comm,
                                          c->info, c->request);
    }
}

/* ---- On a host without persistent collectives, each start is a nonblocking one ---- */

struct restarted {
    struct request request;
    struct call call;
    MPI_Request started;
    int result;
};

static struct restarted *restarted_of(struct request *request)
{
    return (struct restarted *)request;
}

static int restart(struct request *request)
{
    struct restarted *self = restarted_of(request);
    return self->result = start_on_host(&self->call, &self->started);
}

static bool test_restarted(struct request *request)
{
    struct restarted *self = restarted_of(request);
    int ended = true;
    if (self->result == MPI_SUCCESS)
        self->result = host.Test(&self->started, &ended, MPI_STATUS_IGNORE);
    return ended || self->result != MPI_SUCCESS;
}

static void wait_for_restarted(struct request *request)
{
    struct restarted *self = restarted_of(request);
    if (self->result == MPI_SUCCESS)
        self->result = host.Wait(&self->started, MPI_STATUS_IGNORE);
}

static int outcome_of_restarted(struct request *request, MPI_Status *status, bool raises)
{
    (void)raises; /* the host has done that */
    status_clear(status);
    return restarted_of(request)->result;
}

static void release_restarted(struct request *request)
{
    deferred_free_end(restarted_of(request)->call.type);
    deferred_free_end(restarted_of(request)->call.op);
}

static struct request_kind restarted_kind = {.bytes = sizeof(struct restarted),
                                             .start = restart,
                                             .test = test_restarted,
                                             .wait = wait_for_restarted,
                                             .outcome = outcome_of_restarted,
                                             .release = release_restarted};

static int init_restarted(const struct call *call)
{
    struct request *request = request_new(&restarted_kind, call->name, NULL, true);
    if (!request || !deferred_free_begin(call->type) || !deferred_free_begin(call->op))
        die_without_memory(call->comm);
    restarted_of(request)->call = *call;
    *call->request = request->handle;
    return MPI_SUCCESS;
}

/* A forwarded reduction must still be right, and take the extensions. */
static MPI_Op op_for_host(const struct call *call, const struct comm *comm)
{
    if (call->op == NO_HANDLE)
        return call->op;
    const bool extensions = comm && comm->extensions;
    const bool is_ours = comm && comm->facts.in_world && !(settings.disable & DISABLE_COLL);
    const struct type *type = extensions ? type_of(call->type) : type_known(call->type);
    return type && (is_ours || type->adopted || extensions)
               ? reducer_op_for_host(type, call->op, extensions, false)
               : call->op;
}

int call_forward(struct call *call, const struct comm *comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    report_forwarded(call->reason);
    call->op = op_for_host(call, comm);
    if (call->mode == NONBLOCKING)
        return start_on_host(call, call->request);
    if (call->mode == PERSISTENT)
        return host.Barrier_init ? init_on_host(call) : init_restarted(call);
    if (route_to_nonblocking_form(facts_of(comm), call_has_root(call)))
        return host_finish(start_on_host(call, &request), &request);
    return run_on_host(call);
}
