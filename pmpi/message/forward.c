#include "pmpi/message/forward.h"

#include "pmpi/abi/quirks.h"
#include "pmpi/type/type.h"

#include <stdlib.h>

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

int yielding_receive(struct side in, MPI_Comm comm, MPI_Status *status)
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

int yielding_exchange(struct side out, struct side in, MPI_Comm comm, MPI_Status *status)
{
    MPI_Request send = MPI_REQUEST_NULL;
    int result = forward_MPI_Isend(out.buffer, out.count, out.type, out.rank, out.tag, comm, &send);
    if (result != MPI_SUCCESS)
        return result;
    result = yielding_receive(in, comm, status);
    const int sent = host_wait(&send, MPI_STATUS_IGNORE);
    return result != MPI_SUCCESS ? result : sent;
}

/* The copy is our own, since some hosts' MPI_Pack goes wrong where their MPI_Sendrecv_replace does
 * not. */
int forward_replace(struct side out, struct side in, MPI_Comm comm, MPI_Status *status)
{
    const struct type *known = forward_yields(comm) && in.count > 0 ? type_of(in.type) : NULL;
    const size_t bytes = known ? (size_t)in.count * known->layout.size : 0;
    void *copy = known && !is_missing(in.buffer, known) ? malloc(bytes + 1) : NULL;
    if (!copy)
        return forward_MPI_Sendrecv_replace(in.buffer, in.count, in.type, out.rank, out.tag,
                                            in.rank, in.tag, comm, status);
    const struct buffer data = buffer_of(in.buffer, (size_t)in.count, &known->layout);
    buffer_read(copy, &data, 0, bytes);
    const int result = yielding_exchange(
        (struct side){copy, (MPI_Count)bytes, MPI_PACKED, out.rank, out.tag}, in, comm, status);
    free(copy);
    return result;
}

int forward_probe(int rank, int tag, MPI_Comm comm, MPI_Status *status)
{
    int result;
    if (forward_yields(comm) && probe_yielding(rank, tag, comm, NULL, status, &result))
        return result;
    return forward_MPI_Probe(rank, tag, comm, status);
}

int forward_matched_probe(int rank, int tag, MPI_Comm comm, MPI_Message *message,
                          MPI_Status *status)
{
    int result;
    if (forward_yields(comm) && message &&
        probe_yielding(rank, tag, comm, message, status, &result))
        return result;
    return forward_MPI_Mprobe(rank, tag, comm, message, status);
}

int forward_matched_receive(struct side in, MPI_Message *message, MPI_Status *status)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (likely(!world.yield_in_host_calls) || !message || *message == MPI_MESSAGE_NO_PROC)
        return forward_MPI_Mrecv(in.buffer, in.count, in.type, message, status);
    return received(forward_MPI_Imrecv(in.buffer, in.count, in.type, message, &request), &request,
                    status);
}
