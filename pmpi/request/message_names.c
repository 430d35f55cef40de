/* A message that one of our probes has matched is held by a request of ours. The program needs an
 * MPI_Message for it that the host can convert to Fortran and back.
 *
 * Under MPICH the request's own handle does. Elsewhere the name is an empty message that the rank
 * has sent to itself and matched in the host. Like the request's handle, it is used over and over.
 */
#include "pmpi/request/request.h"

static struct handles named;

MPI_Message message_name_of(struct request *request)
{
    if (MESSAGES_ARE_REQUESTS)
        return (MPI_Message)request->handle;
    if (likely(request->message_name != NO_HANDLE))
        return request->message_name;
    /* After our shut-down, its own communicator will do: the program's messages there are ours. */
    const bool is_late = world.self == MPI_COMM_NULL;
    const MPI_Comm comm = is_late ? request->comm->handle : world.self;
    const int rank = is_late ? request->comm->rank : 0;
    MPI_Request send;
    MPI_Message name = MPI_MESSAGE_NULL;
    if (host.Isend(NULL, 0, MPI_BYTE, rank, 0, comm, &send) != MPI_SUCCESS)
        return MPI_MESSAGE_NULL;
    host.Request_free(&send);
    if (host.Mprobe(rank, 0, comm, &name, MPI_STATUS_IGNORE) != MPI_SUCCESS)
        return MPI_MESSAGE_NULL;
    if (handles_add(&named, name, request))
        return request->message_name = name;
    host.Mrecv(NULL, 0, MPI_BYTE, &name, MPI_STATUS_IGNORE);
    return MPI_MESSAGE_NULL;
}

struct request *request_named(MPI_Message name)
{
    const MPI_Request handle = (MPI_Request)name;
    return MESSAGES_ARE_REQUESTS ? request_of(&handle) : handles_get(&named, name);
}

void message_name_drop(struct request *request)
{
    if (request->message_name == NO_HANDLE)
        return;
    handles_set(&named, request->message_name, NULL);
    host.Mrecv(NULL, 0, MPI_BYTE, &request->message_name, MPI_STATUS_IGNORE);
}
