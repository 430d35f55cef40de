/* Blocking calls on communicators whose messages are the host's. Under world.yield_in_host_calls
 * they start their nonblocking forms and wait in our loop. Otherwise they go straight on. */
#ifndef PMPI_MESSAGE_FORWARD_H
#define PMPI_MESSAGE_FORWARD_H

#include "pmpi/core/host_wait.h"
#include "pmpi/message/transfer.h"

/* The host's extensions have only some of the nonblocking calls, or do not drive them. */
ALWAYS_INLINE bool forward_yields(MPI_Comm handle)
{
    const struct comm *comm = unlikely(world.yield_in_host_calls) ? comm_of(handle) : NULL;
    return comm && comm->facts.obstacle != REASON_HOST_EXTENSION;
}

ALWAYS_INLINE int forward_send(__typeof__(forward_MPI_Send) *blocking,
                               __typeof__(forward_MPI_Isend) *nonblocking, const struct side *out,
                               MPI_Comm comm)
{
    if (!forward_yields(comm))
        return blocking(out->buffer, out->count, out->type, out->rank, out->tag, comm);
    MPI_Request request = MPI_REQUEST_NULL;
    return host_finish(
        nonblocking(out->buffer, out->count, out->type, out->rank, out->tag, comm, &request),
        &request);
}

/* These two are for when forward_yields. */
int yielding_receive(struct side in, MPI_Comm comm, MPI_Status *status);
int yielding_exchange(struct side out, struct side in, MPI_Comm comm, MPI_Status *status);

int forward_replace(struct side out, struct side in, MPI_Comm comm, MPI_Status *status);
int forward_probe(int rank, int tag, MPI_Comm comm, MPI_Status *status);
int forward_matched_probe(int rank, int tag, MPI_Comm comm, MPI_Message *message,
                          MPI_Status *status);
int forward_matched_receive(struct side in, MPI_Message *message, MPI_Status *status);

#endif
