/* Messages stay with the host. On an oversubscribed node, blocking calls start their nonblocking
 * forms and wait in our loop, which yields. With a core for each rank, each is one test and a jump.
 */
#include "pmpi/abi/quirks.h"
#include "pmpi/comm/comm.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/type/type.h"

#include <stdlib.h>

/* The host's extensions have only some of the nonblocking calls, or do not drive them. */
static bool yields(MPI_Comm handle)
{
    const struct comm *comm = unlikely(world.yield_in_host_calls) ? comm_of(handle) : NULL;
    return comm && comm->facts.obstacle != REASON_HOST_EXTENSION;
}

static int received(int started, MPI_Request *request, MPI_Status *status)
{
    return started == MPI_SUCCESS ? host_wait(request, status) : started;
}

/* Returns false if the host's blocking probe should take over. */
static bool probe_yielding(int rank, int tag, MPI_Comm comm, MPI_Message *message,
                           MPI_Status *status, int *result)
{
    struct waiter waiter = waiter_for_host();
    do {
        int found;
        *result = message ? host.Improbe(rank, tag, comm, &found, message, status)
                          : host.Iprobe(rank, tag, comm, &found, status);
        if (*result != MPI_SUCCESS || found)
            return true;
    } while (waiter_pause(&waiter));
    return false;
}

/* One side of a transfer. */
struct side {
    void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int rank, tag;
};

/* Whether the host would give the error of a receive's request to another handler. */
static bool errors_go_astray(MPI_Comm comm)
{
    MPI_Errhandler handlers[2] = {MPI_ERRHANDLER_NULL, MPI_ERRHANDLER_NULL};
    if (!quirks.misroutes_request_errors || comm == MPI_COMM_WORLD || !handle_is(comm, HANDLE_COMM))
        return false;
    host.Comm_get_errhandler(comm, &handlers[0]);
    host.Comm_get_errhandler(MPI_COMM_WORLD, &handlers[1]);
    const bool differ = handlers[0] != handlers[1];
    for (size_t i = 0; i < LENGTH(handlers); i++)
        if (handlers[i] != MPI_ERRHANDLER_NULL && !handle_is_builtin(handlers[i]))
            host.Errhandler_free(&handlers[i]);
    return differ;
}

static int receive_yielding(struct side in, MPI_Comm comm, MPI_Status *status)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int result = MPI_SUCCESS;
    if (in.rank != MPI_PROC_NULL && !status_is_missing(status) && !errors_go_astray(comm))
        return received(
            forward_MPI_Irecv(in.buffer, in.count, in.type, in.rank, in.tag, comm, &request),
            &request, status);
    if (in.count >= 0 && handle_is(in.type, HANDLE_TYPE) && !status_is_missing(status))
        probe_yielding(in.rank, in.tag, comm, NULL, MPI_STATUS_IGNORE, &result);
    return result != MPI_SUCCESS
               ? result
               : forward_MPI_Recv(in.buffer, in.count, in.type, in.rank, in.tag, comm, status);
}

static int send_and_receive(struct side out, struct side in, MPI_Comm comm, MPI_Status *status)
{
    MPI_Request send = MPI_REQUEST_NULL;
    int result = forward_MPI_Isend(out.buffer, out.count, out.type, out.rank, out.tag, comm, &send);
    if (result != MPI_SUCCESS)
        return result;
    result = receive_yielding(in, comm, status);
    const int sent = host_wait(&send, MPI_STATUS_IGNORE);
    return result != MPI_SUCCESS ? result : sent;
}

int wrap_MPI_Send(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                  MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm))
        return forward_MPI_Send(buffer, count, type, rank, tag, comm);
    return host_finish(forward_MPI_Isend(buffer, count, type, rank, tag, comm, &request), &request);
}

int wrap_MPI_Ssend(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                   MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm))
        return forward_MPI_Ssend(buffer, count, type, rank, tag, comm);
    return host_finish(forward_MPI_Issend(buffer, count, type, rank, tag, comm, &request),
                       &request);
}

int wrap_MPI_Rsend(const void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                   MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm))
        return forward_MPI_Rsend(buffer, count, type, rank, tag, comm);
    return host_finish(forward_MPI_Irsend(buffer, count, type, rank, tag, comm, &request),
                       &request);
}

int wrap_MPI_Recv(void *buffer, MPI_Count count, MPI_Datatype type, int rank, int tag,
                  MPI_Comm comm, MPI_Status *status)
{
    if (!yields(comm))
        return forward_MPI_Recv(buffer, count, type, rank, tag, comm, status);
    return receive_yielding((struct side){buffer, count, type, rank, tag}, comm, status);
}

int wrap_MPI_Mrecv(void *buffer, MPI_Count count, MPI_Datatype type, MPI_Message *message,
                   MPI_Status *status)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (likely(!world.yield_in_host_calls) || !message || *message == MPI_MESSAGE_NO_PROC)
        return forward_MPI_Mrecv(buffer, count, type, message, status);
    return received(forward_MPI_Imrecv(buffer, count, type, message, &request), &request, status);
}

int wrap_MPI_Sendrecv(const void *send, MPI_Count send_count, MPI_Datatype send_type, int to,
                      int send_tag, void *receive, MPI_Count count, MPI_Datatype type, int from,
                      int tag, MPI_Comm comm, MPI_Status *status)
{
    if (!yields(comm))
        return forward_MPI_Sendrecv(send, send_count, send_type, to, send_tag, receive, count, type,
                                    from, tag, comm, status);
    return send_and_receive((struct side){(void *)send, send_count, send_type, to, send_tag},
                            (struct side){receive, count, type, from, tag}, comm, status);
}

/* The copy is our own, since some hosts' MPI_Pack goes wrong where their MPI_Sendrecv_replace does
 * not. */
int wrap_MPI_Sendrecv_replace(void *buffer, MPI_Count count, MPI_Datatype type, int to,
                              int send_tag, int from, int tag, MPI_Comm comm, MPI_Status *status)
{
    const struct type *known = yields(comm) && count > 0 ? type_of(type) : NULL;
    const size_t bytes = known ? (size_t)count * known->layout.size : 0;
    void *copy = known && !is_missing(buffer, known) ? malloc(bytes + 1) : NULL;
    if (!copy)
        return forward_MPI_Sendrecv_replace(buffer, count, type, to, send_tag, from, tag, comm,
                                            status);
    const struct buffer data = buffer_of(buffer, (size_t)count, &known->layout);
    buffer_read(copy, &data, 0, bytes);
    const int result =
        send_and_receive((struct side){copy, (MPI_Count)bytes, MPI_PACKED, to, send_tag},
                         (struct side){buffer, count, type, from, tag}, comm, status);
    free(copy);
    return result;
}

int wrap_MPI_Iprobe(int rank, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    return tested(forward_MPI_Iprobe(rank, tag, comm, found, status), found);
}

int wrap_MPI_Improbe(int rank, int tag, MPI_Comm comm, int *found, MPI_Message *message,
                     MPI_Status *status)
{
    return tested(forward_MPI_Improbe(rank, tag, comm, found, message, status), found);
}

int wrap_MPI_Probe(int rank, int tag, MPI_Comm comm, MPI_Status *status)
{
    int result;
    if (yields(comm) && probe_yielding(rank, tag, comm, NULL, status, &result))
        return result;
    return forward_MPI_Probe(rank, tag, comm, status);
}

int wrap_MPI_Mprobe(int rank, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    int result;
    if (yields(comm) && message && probe_yielding(rank, tag, comm, message, status, &result))
        return result;
    return forward_MPI_Mprobe(rank, tag, comm, message, status);
}
