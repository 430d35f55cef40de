/* The probes, and the receives of the messages that they have matched. */
#include "pmpi/core/host_wait.h"
#include "pmpi/message/forward.h"
#include "pmpi/message/pending.h"

struct query {
    enum call_name name;
    int rank, tag;
    int *found;           /* NULL if the call blocks */
    MPI_Message *message; /* NULL unless it takes the message */
    MPI_Status *status;
};

static int probe_null_process(const struct query *query, const struct comm *comm)
{
    const int result = check_address(query->name, comm, query->rank, query->tag, RECEIVES);
    if (result)
        return result;
    if (query->found)
        *query->found = true;
    if (query->message)
        *query->message = MPI_MESSAGE_NO_PROC;
    status_set_null_process(query->status);
    return MPI_SUCCESS;
}

ALWAYS_INLINE int probe(const struct query *query, struct comm *comm)
{
    if (unlikely(status_is_missing(query->status)))
        return refuse_null(query->name, comm->handle, "status");
    if (unlikely(!is_addressed(comm, query->rank, query->tag, RECEIVES)))
        return probe_null_process(query, comm);
    struct pending *pending = NULL; /* made first, since a taken message cannot be put back */
    if (query->message && pending_new(&pending_kind, query->name, comm, false, &pending))
        return MPI_ERR_NO_MEM;
    const MPI_Message name = pending ? message_name_of(&pending->request) : MPI_MESSAGE_NULL;
    if (unlikely(pending && name == MPI_MESSAGE_NULL)) {
        request_free(&pending->request);
        return fault_on_comm(comm->handle, call_text(query->name), FAULT_NO_ROOM);
    }
    struct p2p_probe sought = {.envelope = envelope_of(comm, query->rank, query->tag, RECEIVES),
                               .takes = pending != NULL};
    const bool found = query->found ? (*query->found = p2p_probe(&sought))
                                    : p2p_wait_for_message(&sought, peer_of(comm, query->rank));
    if (pending) {
        *query->message = found ? name : MPI_MESSAGE_NULL;
        pending->taken = sought.message;
        if (!found)
            request_free(&pending->request);
    }
    if (found) {
        status_set(query->status, sought.envelope.source, sought.envelope.tag, sought.bytes, false);
        return progress_tick();
    }
    if (!query->found)
        return fault_on_comm(comm->handle, call_text(query->name), FAULT_PEER_DIED);
    own_test_failed();
    return MPI_SUCCESS;
}

int wrap_MPI_Probe(int rank, int tag, MPI_Comm handle, MPI_Status *status)
{
    struct comm *comm = comm_of_messages(handle);
    return comm ? probe(&(struct query){CALL_Probe, rank, tag, NULL, NULL, status}, comm)
                : forward_probe(rank, tag, handle, status);
}

int wrap_MPI_Iprobe(int rank, int tag, MPI_Comm handle, int *found, MPI_Status *status)
{
    struct comm *comm = comm_of_messages(handle);
    if (!comm)
        return tested(forward_MPI_Iprobe(rank, tag, handle, found, status), found);
    return found ? probe(&(struct query){CALL_Iprobe, rank, tag, found, NULL, status}, comm)
                 : refuse_null(CALL_Iprobe, handle, "flag");
}

int wrap_MPI_Mprobe(int rank, int tag, MPI_Comm handle, MPI_Message *message, MPI_Status *status)
{
    struct comm *comm = comm_of_messages(handle);
    if (!comm)
        return forward_matched_probe(rank, tag, handle, message, status);
    return message ? probe(&(struct query){CALL_Mprobe, rank, tag, NULL, message, status}, comm)
                   : refuse_null(CALL_Mprobe, handle, "message");
}

int wrap_MPI_Improbe(int rank, int tag, MPI_Comm handle, int *found, MPI_Message *message,
                     MPI_Status *status)
{
    struct comm *comm = comm_of_messages(handle);
    if (!comm)
        return tested(forward_MPI_Improbe(rank, tag, handle, found, message, status), found);
    return found && message
               ? probe(&(struct query){CALL_Improbe, rank, tag, found, message, status}, comm)
               : refuse_null(CALL_Improbe, handle, found ? "message" : "flag");
}

/* The request that holds a message of ours, or NULL. */
static struct pending *holder_of(const MPI_Message *message)
{
    struct request *request = message ? request_named(*message) : NULL;
    if (request && request->kind == &pending_kind && ((struct pending *)request)->taken)
        return (struct pending *)request;
    report_forwarded(REASON_HOST_MESSAGE);
    return NULL;
}

/* The holder becomes the receive's request. */
static int start_receive(enum call_name name, struct side in, struct pending *pending,
                         MPI_Message *message)
{
    in.rank = MPI_ANY_SOURCE;
    in.tag = MPI_ANY_TAG;
    const int result =
        transfer_open(&pending->transfer, name, &in, pending->request.comm, RECEIVES);
    if (result)
        return result;
    pending->request.name = name;
    pending->request.active = true;
    pending->direction = RECEIVES;
    p2p_receive_taken(&pending->transfer.operation, pending->taken);
    pending->taken = NULL;
    *message = MPI_MESSAGE_NULL;
    return MPI_SUCCESS;
}

int wrap_MPI_Mrecv(void *buffer, MPI_Count count, MPI_Datatype type, MPI_Message *message,
                   MPI_Status *status)
{
    const struct side in = {.buffer = buffer, .count = count, .type = type};
    struct pending *pending = holder_of(message);
    if (!pending)
        return forward_matched_receive(in, message, status);
    if (status_is_missing(status))
        return refuse_null(CALL_Mrecv, request_comm(&pending->request), "status");
    MPI_Request handle = pending->request.handle;
    const int result = start_receive(CALL_Mrecv, in, pending, message);
    return result ? result : wrap_MPI_Wait(&handle, status);
}

int wrap_MPI_Imrecv(void *buffer, MPI_Count count, MPI_Datatype type, MPI_Message *message,
                    MPI_Request *request)
{
    const struct side in = {.buffer = buffer, .count = count, .type = type};
    struct pending *pending = holder_of(message);
    if (!pending)
        return forward_MPI_Imrecv(buffer, count, type, message, request);
    if (!request)
        return refuse_null(CALL_Imrecv, request_comm(&pending->request), "request");
    const int result = start_receive(CALL_Imrecv, in, pending, message);
    if (result == MPI_SUCCESS)
        *request = pending->request.handle;
    return result;
}
