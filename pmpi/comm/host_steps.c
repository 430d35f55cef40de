#include "pmpi/comm/host_steps.h"

#include "pmpi/core/host_wait.h"

int host_allgather(const struct comm *comm, const void *own, size_t bytes, void *all)
{
    const MPI_Count count = (MPI_Count)bytes;
    MPI_Request request = MPI_REQUEST_NULL;
    if (comm->facts.must_block)
        return host.Allgather_c(own, count, MPI_BYTE, all, count, MPI_BYTE, comm->handle);
    return host_finish(
        host.Iallgather_c(own, count, MPI_BYTE, all, count, MPI_BYTE, comm->handle, &request),
        &request);
}

int host_alltoall(const struct comm *comm, const void *out, int bytes, void *in)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (comm->facts.must_block)
        return host.Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm->handle);
    return host_finish(
        host.Ialltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, comm->handle, &request),
        &request);
}

int host_merge_bits(const struct comm *comm, unsigned char *bits, int bytes)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (comm->facts.must_block)
        return host.Allreduce(MPI_IN_PLACE, bits, bytes, MPI_BYTE, MPI_BOR, comm->handle);
    return host_finish(
        host.Iallreduce(MPI_IN_PLACE, bits, bytes, MPI_BYTE, MPI_BOR, comm->handle, &request),
        &request);
}
