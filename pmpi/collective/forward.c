#include "pmpi/collective/forward.h"

#include "pmpi/collective/restarted.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/core/report.h"
#include "pmpi/core/settings.h"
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

static int start_on_host(const void *call, MPI_Request *request)
{
    const struct call *c = call;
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

static int init_restarted(const struct call *call)
{
    const struct restart restart = {start_on_host,      call,
                                    sizeof *call,       offsetof(struct call, comm),
                                    {{&call->type, 1}}, call->op};
    return restarted_init(&restart, call->name, call->comm, call->request);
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
