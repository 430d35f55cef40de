/* The collectives, each in its three forms. */
#include "issue.h"

#include <stdlib.h>

struct blocks blocks_new(int number)
{
    return (struct blocks){number,
                           allocate(number, sizeof(int)),
                           allocate(number, sizeof(int)),
                           allocate(number, sizeof(int)),
                           allocate(number, sizeof(MPI_Aint)),
                           allocate(number, sizeof(MPI_Datatype))};
}

void blocks_free(struct blocks *blocks)
{
    free(blocks->counts);
    free(blocks->firsts);
    free(blocks->offsets);
    free(blocks->wide_offsets);
    free(blocks->types);
}

void issue_barrier(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Barrier(call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ibarrier(call->comm, request);
    else
        trial->mpi->Barrier_init(call->comm, MPI_INFO_NULL, request);
}

void issue_bcast(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Bcast(call->out, call->count, call->type, call->root, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ibcast(call->out, call->count, call->type, call->root, call->comm, request);
    else
        trial->mpi->Bcast_init(call->out, call->count, call->type, call->root, call->comm,
                               MPI_INFO_NULL, request);
}

void issue_reduce(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Reduce(call->in, call->out, call->count, call->type, call->op, call->root,
                           call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ireduce(call->in, call->out, call->count, call->type, call->op, call->root,
                            call->comm, request);
    else
        trial->mpi->Reduce_init(call->in, call->out, call->count, call->type, call->op, call->root,
                                call->comm, MPI_INFO_NULL, request);
}

void issue_allreduce(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Allreduce(call->in, call->out, call->count, call->type, call->op, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Iallreduce(call->in, call->out, call->count, call->type, call->op, call->comm,
                               request);
    else
        trial->mpi->Allreduce_init(call->in, call->out, call->count, call->type, call->op,
                                   call->comm, MPI_INFO_NULL, request);
}

void issue_reduce_scatter(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Reduce_scatter(call->in, call->out, call->received.counts, call->type, call->op,
                                   call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ireduce_scatter(call->in, call->out, call->received.counts, call->type,
                                    call->op, call->comm, request);
    else
        trial->mpi->Reduce_scatter_init(call->in, call->out, call->received.counts, call->type,
                                        call->op, call->comm, MPI_INFO_NULL, request);
}

void issue_reduce_scatter_block(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Reduce_scatter_block(call->in, call->out, call->count, call->type, call->op,
                                         call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ireduce_scatter_block(call->in, call->out, call->count, call->type, call->op,
                                          call->comm, request);
    else
        trial->mpi->Reduce_scatter_block_init(call->in, call->out, call->count, call->type,
                                              call->op, call->comm, MPI_INFO_NULL, request);
}

void issue_scan(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Scan(call->in, call->out, call->count, call->type, call->op, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Iscan(call->in, call->out, call->count, call->type, call->op, call->comm,
                          request);
    else
        trial->mpi->Scan_init(call->in, call->out, call->count, call->type, call->op, call->comm,
                              MPI_INFO_NULL, request);
}

void issue_exscan(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Exscan(call->in, call->out, call->count, call->type, call->op, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Iexscan(call->in, call->out, call->count, call->type, call->op, call->comm,
                            request);
    else
        trial->mpi->Exscan_init(call->in, call->out, call->count, call->type, call->op, call->comm,
                                MPI_INFO_NULL, request);
}

void issue_allgather(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Allgather(call->in, call->count, call->type, call->out, call->count, call->type,
                              call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Iallgather(call->in, call->count, call->type, call->out, call->count,
                               call->type, call->comm, request);
    else
        trial->mpi->Allgather_init(call->in, call->count, call->type, call->out, call->count,
                                   call->type, call->comm, MPI_INFO_NULL, request);
}

void issue_allgatherv(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Allgatherv(call->in, call->sent.counts[0], call->type, call->out,
                               call->received.counts, call->received.firsts, call->type,
                               call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Iallgatherv(call->in, call->sent.counts[0], call->type, call->out,
                                call->received.counts, call->received.firsts, call->type,
                                call->comm, request);
    else
        trial->mpi->Allgatherv_init(call->in, call->sent.counts[0], call->type, call->out,
                                    call->received.counts, call->received.firsts, call->type,
                                    call->comm, MPI_INFO_NULL, request);
}

void issue_gather(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Gather(call->in, call->count, call->type, call->out, call->count, call->type,
                           call->root, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Igather(call->in, call->count, call->type, call->out, call->count, call->type,
                            call->root, call->comm, request);
    else
        trial->mpi->Gather_init(call->in, call->count, call->type, call->out, call->count,
                                call->type, call->root, call->comm, MPI_INFO_NULL, request);
}

void issue_gatherv(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Gatherv(call->in, call->sent.counts[0], call->type, call->out,
                            call->received.counts, call->received.firsts, call->type, call->root,
                            call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Igatherv(call->in, call->sent.counts[0], call->type, call->out,
                             call->received.counts, call->received.firsts, call->type, call->root,
                             call->comm, request);
    else
        trial->mpi->Gatherv_init(call->in, call->sent.counts[0], call->type, call->out,
                                 call->received.counts, call->received.firsts, call->type,
                                 call->root, call->comm, MPI_INFO_NULL, request);
}

void issue_scatter(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Scatter(call->in, call->count, call->type, call->out, call->count, call->type,
                            call->root, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Iscatter(call->in, call->count, call->type, call->out, call->count, call->type,
                             call->root, call->comm, request);
    else
        trial->mpi->Scatter_init(call->in, call->count, call->type, call->out, call->count,
                                 call->type, call->root, call->comm, MPI_INFO_NULL, request);
}

void issue_scatterv(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Scatterv(call->in, call->sent.counts, call->sent.firsts, call->type, call->out,
                             call->received.counts[0], call->type, call->root, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Iscatterv(call->in, call->sent.counts, call->sent.firsts, call->type, call->out,
                              call->received.counts[0], call->type, call->root, call->comm,
                              request);
    else
        trial->mpi->Scatterv_init(call->in, call->sent.counts, call->sent.firsts, call->type,
                                  call->out, call->received.counts[0], call->type, call->root,
                                  call->comm, MPI_INFO_NULL, request);
}

void issue_alltoall(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Alltoall(call->in, call->count, call->type, call->out, call->count, call->type,
                             call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ialltoall(call->in, call->count, call->type, call->out, call->count, call->type,
                              call->comm, request);
    else
        trial->mpi->Alltoall_init(call->in, call->count, call->type, call->out, call->count,
                                  call->type, call->comm, MPI_INFO_NULL, request);
}

void issue_alltoallv(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Alltoallv(call->in, call->sent.counts, call->sent.firsts, call->type, call->out,
                              call->received.counts, call->received.firsts, call->type, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ialltoallv(call->in, call->sent.counts, call->sent.firsts, call->type,
                               call->out, call->received.counts, call->received.firsts, call->type,
                               call->comm, request);
    else
        trial->mpi->Alltoallv_init(call->in, call->sent.counts, call->sent.firsts, call->type,
                                   call->out, call->received.counts, call->received.firsts,
                                   call->type, call->comm, MPI_INFO_NULL, request);
}

void issue_alltoallw(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Alltoallw(call->in, call->sent.counts, call->sent.offsets, call->sent.types,
                              call->out, call->received.counts, call->received.offsets,
                              call->received.types, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ialltoallw(call->in, call->sent.counts, call->sent.offsets, call->sent.types,
                               call->out, call->received.counts, call->received.offsets,
                               call->received.types, call->comm, request);
    else
        trial->mpi->Alltoallw_init(call->in, call->sent.counts, call->sent.offsets,
                                   call->sent.types, call->out, call->received.counts,
                                   call->received.offsets, call->received.types, call->comm,
                                   MPI_INFO_NULL, request);
}

void issue_neighbor_allgather(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Neighbor_allgather(call->in, call->count, call->type, call->out, call->count,
                                       call->type, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ineighbor_allgather(call->in, call->count, call->type, call->out, call->count,
                                        call->type, call->comm, request);
    else
        trial->mpi->Neighbor_allgather_init(call->in, call->count, call->type, call->out,
                                            call->count, call->type, call->comm, MPI_INFO_NULL,
                                            request);
}

void issue_neighbor_allgatherv(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Neighbor_allgatherv(call->in, call->sent.counts[0], call->type, call->out,
                                        call->received.counts, call->received.firsts, call->type,
                                        call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ineighbor_allgatherv(call->in, call->sent.counts[0], call->type, call->out,
                                         call->received.counts, call->received.firsts, call->type,
                                         call->comm, request);
    else
        trial->mpi->Neighbor_allgatherv_init(call->in, call->sent.counts[0], call->type, call->out,
                                             call->received.counts, call->received.firsts,
                                             call->type, call->comm, MPI_INFO_NULL, request);
}

void issue_neighbor_alltoall(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Neighbor_alltoall(call->in, call->count, call->type, call->out, call->count,
                                      call->type, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ineighbor_alltoall(call->in, call->count, call->type, call->out, call->count,
                                       call->type, call->comm, request);
    else
        trial->mpi->Neighbor_alltoall_init(call->in, call->count, call->type, call->out,
                                           call->count, call->type, call->comm, MPI_INFO_NULL,
                                           request);
}

void issue_neighbor_alltoallv(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Neighbor_alltoallv(call->in, call->sent.counts, call->sent.firsts, call->type,
                                       call->out, call->received.counts, call->received.firsts,
                                       call->type, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ineighbor_alltoallv(call->in, call->sent.counts, call->sent.firsts, call->type,
                                        call->out, call->received.counts, call->received.firsts,
                                        call->type, call->comm, request);
    else
        trial->mpi->Neighbor_alltoallv_init(call->in, call->sent.counts, call->sent.firsts,
                                            call->type, call->out, call->received.counts,
                                            call->received.firsts, call->type, call->comm,
                                            MPI_INFO_NULL, request);
}

void issue_neighbor_alltoallw(struct trial *trial, enum form form, MPI_Request *request)
{
    const struct arguments *call = trial->arguments;
    if (form == BLOCKING)
        trial->mpi->Neighbor_alltoallw(
            call->in, call->sent.counts, call->sent.wide_offsets, call->sent.types, call->out,
            call->received.counts, call->received.wide_offsets, call->received.types, call->comm);
    else if (form == IMMEDIATE)
        trial->mpi->Ineighbor_alltoallw(call->in, call->sent.counts, call->sent.wide_offsets,
                                        call->sent.types, call->out, call->received.counts,
                                        call->received.wide_offsets, call->received.types,
                                        call->comm, request);
    else
        trial->mpi->Neighbor_alltoallw_init(call->in, call->sent.counts, call->sent.wide_offsets,
                                            call->sent.types, call->out, call->received.counts,
                                            call->received.wide_offsets, call->received.types,
                                            call->comm, MPI_INFO_NULL, request);
}
