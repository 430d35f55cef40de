/* The nonblocking and persistent sends and receives. */
#include "pmpi/message/buffered.h"
#include "pmpi/message/pending.h"

/* Gives the program its request, or frees that after an error. */
ALWAYS_INLINE int hand_over(int result, struct pending *pending, MPI_Request *handle)
{
    if (unlikely(result)) {
        request_free(&pending->request);
        return result;
    }
    pending->request.active = !pending->request.persistent;
    *handle = pending->request.handle;
    return MPI_SUCCESS;
}

ALWAYS_INLINE int make_inline(enum call_name name, const struct side *side, struct comm *comm,
                              enum direction direction, enum send_mode mode, bool persistent,
                              MPI_Request *handle)
{
    struct pending *pending;
    int result = likely(handle) ? pending_new(&pending_kind, name, comm, persistent, &pending)
                                : refuse_null(name, comm->handle, "request");
    if (unlikely(result || !handle))
        return result;
    result = transfer_open(&pending->transfer, name, side, comm, direction);
    pending->direction = direction;
    pending->transfer.operation.synchronous = mode == SEND_SYNCHRONOUS;
    pending->send_instead = mode == SEND_BUFFERED ? buffered_send : NULL;
    if (persistent)
        pending->pattern = pending->transfer.operation.entry.envelope;
    else if (likely(!result) && direction == RECEIVES)
        transfer_start(&pending->transfer, RECEIVES);
    else if (likely(!result))
        result = pending_kind.start(&pending->request);
    return hand_over(result, pending, handle);
}

static NEVER_INLINE int make(enum call_name name, struct side side, struct comm *comm,
                             enum direction direction, enum send_mode mode, bool persistent,
                             MPI_Request *handle)
{
    const int result = make_inline(name, &side, comm, direction, mode, persistent, handle);
    progress_tick();
    return result;
}

ALWAYS_INLINE int start_standard(enum call_name name, const struct side *out, struct comm *comm,
                                 MPI_Request *handle)
{
    if (unlikely(!handle || request_sent == MPI_REQUEST_NULL || !sent_at_once(out, comm)))
        return make(name, *out, comm, SENDS, SEND_STANDARD, false, handle);
    *handle = request_sent;
    return progress_tick();
}

INLINE_AT_LINK int wrap_MPI_Isend(const void *buffer, MPI_Count count, MPI_Datatype type, int rank,
                                  int tag, MPI_Comm handle, MPI_Request *request)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? start_standard(CALL_Isend, &out, comm, request)
                : forward_MPI_Isend(buffer, count, type, rank, tag, handle, request);
}

int wrap_MPI_Irsend(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                    MPI_Comm handle, MPI_Request *request)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? start_standard(CALL_Irsend, &out, comm, request)
                : forward_MPI_Irsend(buffer, count, type, rank, tag, handle, request);
}

int wrap_MPI_Issend(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                    MPI_Comm handle, MPI_Request *request)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? make(CALL_Issend, out, comm, SENDS, SEND_SYNCHRONOUS, false, request)
                : forward_MPI_Issend(buffer, count, type, rank, tag, handle, request);
}

int wrap_MPI_Ibsend(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                    MPI_Comm handle, MPI_Request *request)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? make(CALL_Ibsend, out, comm, SENDS, SEND_BUFFERED, false, request)
                : forward_MPI_Ibsend(buffer, count, type, rank, tag, handle, request);
}

INLINE_AT_LINK int wrap_MPI_Irecv(void *buffer, MPI_Count count, MPI_Datatype type, int rank,
                                  int tag, MPI_Comm handle, MPI_Request *request)
{
    const struct side in = {buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? make_inline(CALL_Irecv, &in, comm, RECEIVES, SEND_STANDARD, false, request)
                : forward_MPI_Irecv(buffer, count, type, rank, tag, handle, request);
}

/* ---- Persistent ---- */

int wrap_MPI_Send_init(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                       MPI_Comm handle, MPI_Request *request)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? make(CALL_Send_init, out, comm, SENDS, SEND_STANDARD, true, request)
                : forward_MPI_Send_init(buffer, count, type, rank, tag, handle, request);
}

int wrap_MPI_Rsend_init(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                        MPI_Comm handle, MPI_Request *request)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? make(CALL_Rsend_init, out, comm, SENDS, SEND_STANDARD, true, request)
                : forward_MPI_Rsend_init(buffer, count, type, rank, tag, handle, request);
}

int wrap_MPI_Ssend_init(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                        MPI_Comm handle, MPI_Request *request)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? make(CALL_Ssend_init, out, comm, SENDS, SEND_SYNCHRONOUS, true, request)
                : forward_MPI_Ssend_init(buffer, count, type, rank, tag, handle, request);
}

int wrap_MPI_Bsend_init(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                        MPI_Comm handle, MPI_Request *request)
{
    const struct side out = {(void *)buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? make(CALL_Bsend_init, out, comm, SENDS, SEND_BUFFERED, true, request)
                : forward_MPI_Bsend_init(buffer, count, type, rank, tag, handle, request);
}

int wrap_MPI_Recv_init(void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                       MPI_Comm handle, MPI_Request *request)
{
    const struct side in = {buffer, count, type, rank, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? make(CALL_Recv_init, in, comm, RECEIVES, SEND_STANDARD, true, request)
                : forward_MPI_Recv_init(buffer, count, type, rank, tag, handle, request);
}

/* ---- A send and a receive in one request ---- */

static int start_exchange(enum call_name name, struct side out, struct side in, struct comm *comm,
                          MPI_Request *handle)
{
    struct pending *pending;
    int result = handle ? pending_new(&pending_exchange_kind, name, comm, false, &pending)
                        : refuse_null(name, comm->handle, "request");
    if (result || !handle)
        return result;
    struct transfer *send = &((struct pending_exchange *)pending)->send;
    pending->direction = RECEIVES;
    result = transfer_open(send, name, &out, comm, SENDS);
    if (!result)
        result = transfer_open(&pending->transfer, name, &in, comm, RECEIVES);
    if (!result && name == CALL_Isendrecv_replace && !(pending->copy = transfer_copy(send)))
        result = fault_on_comm(comm->handle, call_text(name), FAULT_NO_ROOM);
    if (!result) {
        transfer_start(send, SENDS);
        transfer_start(&pending->transfer, RECEIVES);
    }
    return hand_over(result, pending, handle);
}

int wrap_MPI_Isendrecv(const void *send, MPI_Count send_count, MPI_Datatype send_type, int to,
                       int send_tag, void *receive, MPI_Count count, MPI_Datatype type, int from,
                       int tag, MPI_Comm handle, MPI_Request *request)
{
    const struct side out = {(void *)send, send_count, send_type, to, send_tag};
    const struct side in = {receive, count, type, from, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? start_exchange(CALL_Isendrecv, out, in, comm, request)
                : forward_MPI_Isendrecv(send, send_count, send_type, to, send_tag, receive, count,
                                        type, from, tag, handle, request);
}

int wrap_MPI_Isendrecv_replace(void *buffer, MPI_Count count, MPI_Datatype type, int to,
                               int send_tag, int from, int tag, MPI_Comm handle,
                               MPI_Request *request)
{
    const struct side out = {buffer, count, type, to, send_tag};
    const struct side in = {buffer, count, type, from, tag};
    struct comm *comm = comm_of_messages(handle);
    return comm ? start_exchange(CALL_Isendrecv_replace, out, in, comm, request)
                : forward_MPI_Isendrecv_replace(buffer, count, type, to, send_tag, from, tag,
                                                handle, request);
}
