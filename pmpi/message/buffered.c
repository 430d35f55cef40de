#include "pmpi/message/buffered.h"

#include "pmpi/abi/quirks.h"
#include "pmpi/message/pending.h"

/* A host may have sent a message of up to this length already, so those are not held against the
 * buffer. */
#define MAYBE_SENT_BYTES (64 * KIB)

static _Atomic size_t attached;                /* one more than the buffer's bytes, or 0 */
static _Atomic size_t long_bytes, short_bytes; /* of the copies that are on their way */

/* MPI 4.1 can also attach buffers to communicators and sessions. To learn whether one has room, or
 * to get the host's own error, the copy makes a round trip through the host. The program's messages
 * on this communicator are all ours, so none can get in the way. */
static int ask_host(const struct pending *pending)
{
    static struct spin_lock lock;
    const struct comm *comm = pending->request.comm;
    const MPI_Count bytes = (MPI_Count)pending->transfer.operation.bytes;
    callers_lock(&lock);
    int result = forward_MPI_Bsend(pending->copy, bytes, MPI_BYTE, comm->rank, 0, comm->handle);
    if (result == MPI_SUCCESS)
        result = forward_MPI_Recv(pending->copy, bytes, MPI_BYTE, comm->rank, 0, comm->handle,
                                  MPI_STATUS_IGNORE);
    spin_unlock(&lock);
    return result;
}

static int find_room(const struct pending *pending)
{
    const size_t bytes = pending->transfer.operation.bytes;
    if (quirks.sends_short_ones_unbuffered && bytes <= MAYBE_SENT_BYTES)
        return MPI_SUCCESS;
    if (bytes >= attached)
        return ask_host(pending);
    if (bytes <= MAYBE_SENT_BYTES || long_bytes + bytes < attached)
        return MPI_SUCCESS;
    while (p2p_progress())
        continue;
    requests_collect();
    if (long_bytes + bytes < attached || host_has_mpi_4_1())
        return MPI_SUCCESS;
    return error_on_comm(request_comm(&pending->request), MPI_ERR_BUFFER,
                         "%s: the attached buffer of %zu bytes has no room for %zu more",
                         call_text(pending->request.name), attached - 1, bytes);
}

int buffered_send(const struct transfer *transfer, enum call_name name, struct comm *comm)
{
    const struct p2p_operation *given = &transfer->operation;
    if (given->peer == NULL_PEER ||
        (given->bytes < attached &&
         p2p_try_send(given->peer, &given->entry.envelope, &given->buffer, given->bytes)))
        return progress_tick();
    struct pending *pending;
    int result = pending_new(&pending_kind, name, comm, false, &pending);
    if (result)
        return result;
    struct p2p_operation *operation = &pending->transfer.operation;
    operation->entry.envelope = given->entry.envelope;
    operation->peer = given->peer;
    operation->bytes = given->bytes;
    operation->synchronous = operation->attended = false;
    pending->copy = packed_copy(given);
    operation->buffer = buffer_packed(pending->copy);
    result = pending->copy ? find_room(pending)
                           : fault_on_comm(comm->handle, call_text(name), FAULT_NO_ROOM);
    if (result) {
        request_free(&pending->request);
        return result;
    }
    pending->account = given->bytes > MAYBE_SENT_BYTES ? &long_bytes : &short_bytes;
    *pending->account += given->bytes;
    p2p_send(operation);
    request_abandon(&pending->request);
    return progress_tick();
}

/* Without this wait, a program could run ahead of its receivers without bound. */
static void await_copies(void)
{
    struct waiter waiter = waiter_for(p2p_doorbell(), ANY_PEER);
    while (long_bytes + short_bytes > 0) {
        if (p2p_progress())
            waiter_stay_awake(&waiter);
        else if (!waiter_pause(&waiter))
            return;
        requests_collect();
    }
}

int wrap_MPI_Buffer_attach(void *buffer, MPI_Count bytes)
{
    const int result = forward_MPI_Buffer_attach(buffer, bytes);
    if (result == MPI_SUCCESS)
        attached = buffer_is_automatic(buffer) ? SIZE_MAX : (size_t)bytes + 1;
    return result;
}

int wrap_MPI_Buffer_detach(void *buffer_pointer, int *bytes)
{
    await_copies();
    attached = 0;
    return forward_MPI_Buffer_detach(buffer_pointer, bytes);
}

int wrap_MPI_Buffer_detach_c(void *buffer_pointer, MPI_Count *bytes)
{
    await_copies();
    attached = 0;
    return forward_MPI_Buffer_detach_c(buffer_pointer, bytes);
}

int wrap_MPI_Buffer_flush(void)
{
    await_copies();
    return forward_MPI_Buffer_flush();
}
