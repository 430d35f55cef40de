/* Wrappers that start, test and wait for single requests. Without requests of ours, and with a core
 * for each rank, they go straight to the host. */
#include "pmpi/errors.h"
#include "pmpi/pending.h"
#include "pmpi/world.h"

/* After a test that has failed without the host having seen it. */
static void keep_moving(void)
{
    world_poke();
    polling_failed();
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    struct pending *pending = ours(request);
    if (!pending)
        return unlikely(world.polite) ? world_wait(request, status) : host()->Wait(request, status);
    if (pending->active)
        pending_wait(pending);
    return pending_complete(pending, request, status);
}
ALSO_PMPI(Wait);

int MPI_Test(MPI_Request *request, int *ended, MPI_Status *status)
{
    struct pending *pending = ended ? ours(request) : NULL;
    if (!pending)
        return tested(host()->Test(request, ended, status), ended);
    if ((*ended = !pending->active || pending_test(pending)))
        return pending_complete(pending, request, status);
    keep_moving();
    return MPI_SUCCESS;
}
ALSO_PMPI(Test);

int MPI_Request_get_status(MPI_Request request, int *ended, MPI_Status *status)
{
    struct pending *pending = ended ? ours(&request) : NULL;
    if (!pending)
        return tested(host()->Request_get_status(request, ended, status), ended);
    if ((*ended = !pending->active || pending_test(pending)))
        status_clear(status);
    else
        keep_moving();
    return MPI_SUCCESS;
}
ALSO_PMPI(Request_get_status);

static int misuse(const struct pending *pending, const char *problem)
{
    return error_on_comm(pending->comm ? pending->comm->handle : MPI_COMM_NULL, MPI_ERR_REQUEST,
                         "%s", problem);
}

static int start(MPI_Request *request)
{
    struct pending *pending = ours(request);
    if (!pending)
        return host()->Start(request);
    if (!pending->persistent || pending->active || !pending->comm)
        return misuse(pending, "MPI_Start: the request is active, or not persistent");
    return pending_start(pending);
}

int MPI_Start(MPI_Request *request)
{
    return start(request);
}
ALSO_PMPI(Start);

int MPI_Startall(int count, MPI_Request requests[])
{
    if (likely(is_hosts_alone(count, requests)))
        return host()->Startall(count, requests);
    int result = MPI_SUCCESS;
    for (int i = 0; i < count && result == MPI_SUCCESS; i++)
        result = start(&requests[i]);
    return result;
}
ALSO_PMPI(Startall);

int MPI_Request_free(MPI_Request *request)
{
    struct pending *pending = ours(request);
    if (!pending)
        return host()->Request_free(request);
    if (pending->active || !pending->comm)
        return misuse(pending, "MPI_Request_free: a collective's request must be completed first");
    pending_free(pending);
    *request = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}
ALSO_PMPI(Request_free);

int MPI_Cancel(MPI_Request *request)
{
    const struct pending *pending = ours(request);
    return pending ? misuse(pending, "MPI_Cancel: a collective cannot be cancelled")
                   : host()->Cancel(request);
}
ALSO_PMPI(Cancel);
