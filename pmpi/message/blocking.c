/* The blocking sends and receives. Their operations live on the stack. */
#include "pmpi/core/errors.h"
#include "pmpi/message/buffered.h"
#include "pmpi/message/forward.h"

#include <stdlib.h>

ALWAYS_INLINE int finish(struct transfer *transfer, enum direction direction, MPI_Status *status,
                         enum call_name name, MPI_Comm handle)
{
    if (!p2p_has_ended(&transfer->operation))
        p2p_wait(&transfer->operation);
    const int result = transfer_outcome(transfer, direction, status, name, handle, true);
    transfer_close(transfer);
    progress_tick();
    return result;
}

static NEVER_INLINE int send_and_wait(enum call_name name, enum send_mode mode, struct side out,
                                      struct comm *comm)
{
    struct transfer transfer;
    const MPI_Comm handle = comm->handle;
    int result = transfer_open(&transfer, name, &out, comm, SENDS);
    if (result == MPI_SUCCESS && mode == SEND_BUFFERED)
        result = buffered_send(&transfer, name, comm);
    if (result != MPI_SUCCESS || mode == SEND_BUFFERED) {
        transfer_close(&transfer);
        return result;
    }
    transfer.operation.synchronous = mode == SEND_SYNCHRONOUS;
    transfer.operation.attended = true;
    transfer_start(&transfer, SENDS);
    return finish(&transfer, SENDS, MPI_STATUS_IGNORE, name, handle);
}

ALWAYS_INLINE int send_standard(enum call_name name, const struct side *out, struct comm *comm)
{
    return likely(sent_at_once(out, comm)) ? progress_tick()
                                           : send_and_wait(name, SEND_STANDARD, *out, comm);
}

INLINE_AT_LINK int wrap_MPI_Send(const void *buffer, MPI_Count count, MPI_Datatype type, int rank,
                                 int tag, MPI_Comm handle)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? send_standard(CALL_Send, &out, comm)
                : forward_send(forward_MPI_Send, forward_MPI_Isend, &out, handle);
}

int wrap_MPI_Rsend(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                   MPI_Comm handle)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? send_standard(CALL_Rsend, &out, comm)
                : forward_send(forward_MPI_Rsend, forward_MPI_Irsend, &out, handle);
}

int wrap_MPI_Ssend(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                   MPI_Comm handle)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? send_and_wait(CALL_Ssend, SEND_SYNCHRONOUS, out, comm)
                : forward_send(forward_MPI_Ssend, forward_MPI_Issend, &out, handle);
}

int wrap_MPI_Bsend(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                   MPI_Comm handle)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? send_and_wait(CALL_Bsend, SEND_BUFFERED, out, comm)
                : forward_MPI_Bsend(buffer, count, type, rank, tag, handle);
}

int wrap_MPI_Recv(void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                  MPI_Comm handle, MPI_Status *status)
{
    const struct side in = {buffer, count, type, rank, tag};
    const struct comm *comm = comm_of_messages(handle);
    if (!comm)
        return forward_yields(handle)
                   ? yielding_receive(in, handle, status)
                   : forward_MPI_Recv(buffer, count, type, rank, tag, handle, status);
    if (unlikely(status_is_missing(status)))
        return refuse_null(CALL_Recv, handle, "status");
    struct transfer transfer;
    const int result = transfer_open(&transfer, CALL_Recv, &in, comm, RECEIVES);
    if (unlikely(result))
        return result;
    transfer_start(&transfer, RECEIVES);
    return finish(&transfer, RECEIVES, status, CALL_Recv, handle);
}

/* The send of an exchange whose receive has been checked. If the two share a buffer, data that
 * cannot go at once is copied. */
static NEVER_INLINE int exchange_slowly(enum call_name name, struct side out,
                                        struct transfer *receive, const struct comm *comm,
                                        MPI_Status *status)
{
    struct transfer send;
    const MPI_Comm handle = comm->handle;
    void *copy = NULL;
    int result = transfer_open(&send, name, &out, comm, SENDS);
    if (!result && name == CALL_Sendrecv_replace && receive->operation.peer != NULL_PEER &&
        !(copy = transfer_copy(&send)))
        result = fault_on_comm(handle, call_text(name), FAULT_NO_ROOM);
    if (result) {
        transfer_close(&send);
        transfer_close(receive);
        return result;
    }
    transfer_start(receive, RECEIVES);
    transfer_start(&send, SENDS);
    const bool sent = p2p_wait(&send.operation);
    transfer_close(&send);
    free(copy);
    result = finish(receive, RECEIVES, status, name, handle);
    return result || sent ? result : fault_on_comm(handle, call_text(name), FAULT_PEER_DIED);
}

ALWAYS_INLINE int exchange(enum call_name name, const struct side *out, const struct side *in,
                           const struct comm *comm, MPI_Status *status)
{
    struct transfer receive;
    const MPI_Comm handle = comm->handle;
    if (unlikely(status_is_missing(status)))
        return refuse_null(name, handle, "status");
    if (unlikely(is_plainly_null(in, comm, RECEIVES)) && sent_at_once(out, comm)) {
        status_set_null_process(status);
        return progress_tick();
    }
    const int result = transfer_open(&receive, name, in, comm, RECEIVES);
    if (unlikely(result))
        return result;
    if (!sent_at_once(out, comm))
        return exchange_slowly(name, *out, &receive, comm, status);
    transfer_start(&receive, RECEIVES);
    return finish(&receive, RECEIVES, status, name, handle);
}

int wrap_MPI_Sendrecv(const void *send, MPI_Count send_count, MPI_Datatype send_type, int to,
                      int send_tag, void *receive, MPI_Count count, MPI_Datatype type, int from,
                      int tag, MPI_Comm handle, MPI_Status *status)
{
    const struct side out = {(void *)send, send_count, send_type, to, send_tag};
    const struct side in = {receive, count, type, from, tag};
    const struct comm *comm = comm_of_messages(handle);
    if (comm)
        return exchange(CALL_Sendrecv, &out, &in, comm, status);
    return forward_yields(handle)
               ? yielding_exchange(out, in, handle, status)
               : forward_MPI_Sendrecv(send, send_count, send_type, to, send_tag, receive, count,
                                      type, from, tag, handle, status);
}

int wrap_MPI_Sendrecv_replace(void *buffer, MPI_Count count, MPI_Datatype type, int to,
                              int send_tag, int from, int tag, MPI_Comm handle, MPI_Status *status)
{
    const struct side out = {buffer, count, type, to, send_tag};
    const struct side in = {buffer, count, type, from, tag};
    const struct comm *comm = comm_of_messages(handle);
    return comm ? exchange(CALL_Sendrecv_replace, &out, &in, comm, status)
                : forward_replace(out, in, handle, status);
}
