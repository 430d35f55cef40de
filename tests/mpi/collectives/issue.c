/* From a call's description to the MPI function, in each form and with either width of counts. */
#include "collectives.h"

void check_collectives(enum kind last, enum form form, enum route route)
{
    for (enum kind collective = BARRIER; collective <= last; collective++)
        CHECK_CALLS(call_name(collective, form), route);
}

static int issue_gather(const struct call *call, const void *send, void *receive)
{
    MPI_Datatype type = call->operand->type, send_type = call->in_place ? MPI_DATATYPE_NULL : type;
    int own = call->in_place ? 0 : call->counts[call->rank];
    if (call->collective == ALLGATHER && call->large_counts)
        return MPI_Allgather_c(send, own, send_type, receive, call->count, type, call->comm);
    if (call->collective == ALLGATHER)
        return MPI_Allgather(send, own, send_type, receive, call->count, type, call->comm);
    if (call->large_counts)
        return MPI_Allgatherv_c(send, own, send_type, receive, call->counts_c, call->offsets_c,
                                type, call->comm);
    return MPI_Allgatherv(send, own, send_type, receive, call->counts, call->offsets, type,
                          call->comm);
}

int call_issue(struct call *call, const void *send, void *receive)
{
    MPI_Datatype type = call->operand->type;
    MPI_Op op = call->operand->op;
    MPI_Comm comm = call->comm;
    MPI_Request *request = &call->request;
    int count = call->count;
    switch (call->collective) {
    case BARRIER:
        return WITH_INT(Barrier, barrier, comm);
    case BCAST:
        return WITH_EITHER(Bcast, bcast, receive, count, type, call->root, comm);
    case REDUCE:
        return WITH_EITHER(Reduce, reduce, send, receive, count, type, op, call->root, comm);
    case ALLREDUCE:
        return WITH_EITHER(Allreduce, allreduce, send, receive, count, type, op, comm);
    case REDUCE_SCATTER:
        if (call->large_counts)
            return WITH_COUNT(Reduce_scatter, reduce_scatter, send, receive, call->counts_c, type,
                              op, comm);
        return WITH_INT(Reduce_scatter, reduce_scatter, send, receive, call->counts, type, op,
                        comm);
    case REDUCE_SCATTER_BLOCK:
        return WITH_EITHER(Reduce_scatter_block, reduce_scatter_block, send, receive, count, type,
                           op, comm);
    case SCAN:
        return WITH_EITHER(Scan, scan, send, receive, count, type, op, comm);
    case EXSCAN:
        return WITH_EITHER(Exscan, exscan, send, receive, count, type, op, comm);
    default:
        return issue_gather(call, send, receive);
    }
}
