/* The calls that start, test and wait for one request. With a core for each rank, those of the host
 * go straight to it. */
#include "p2p/p2p.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/request/request.h"

static bool has_ended(struct request *request)
{
    return !request->active || request->kind->test(request) ||
           (p2p_progress() && request->kind->test(request));
}

static int complete_sent(MPI_Request *handle, MPI_Status *status)
{
    *handle = MPI_REQUEST_NULL;
    status_set_sent(status);
    return MPI_SUCCESS;
}

int wrap_MPI_Wait(MPI_Request *handle, MPI_Status *status)
{
    if (request_is_sent(handle))
        return complete_sent(handle, status);
    struct request *request = request_of(handle);
    if (!request)
        return unlikely(world.yield_in_host_calls) ? host_wait(handle, status)
                                                   : forward_MPI_Wait(handle, status);
    const int result = request_finish(request, handle, status);
    progress_tick();
    return result;
}

int wrap_MPI_Test(MPI_Request *handle, int *ended, MPI_Status *status)
{
    if (request_is_sent(handle) && ended) {
        *ended = true;
        return complete_sent(handle, status);
    }
    struct request *request = ended ? request_of(handle) : NULL;
    if (!request)
        return tested(forward_MPI_Test(handle, ended, status), ended);
    if (!(*ended = has_ended(request))) {
        own_test_failed();
        return MPI_SUCCESS;
    }
    progress_tick();
    return request_complete(request, handle, status);
}

int wrap_MPI_Request_get_status(MPI_Request handle, int *ended, MPI_Status *status)
{
    struct request *request = ended ? request_of(&handle) : NULL;
    if (!request)
        return tested(forward_MPI_Request_get_status(handle, ended, status), ended);
    if (!(*ended = has_ended(request)))
        own_test_failed();
    else if (request->active)
        request->kind->outcome(request, status, false);
    else
        status_clear(status);
    return MPI_SUCCESS;
}

/* Programs call this from inside the host's progress, so it must not drive that. */
int wrap_MPIX_Request_is_complete(MPI_Request handle)
{
    struct request *request = request_of(&handle);
    if (request && world.has_channels)
        p2p_tend();
    return request ? has_ended(request) : forward_MPIX_Request_is_complete(handle);
}

int wrap_MPI_Start(MPI_Request *handle)
{
    struct request *request = request_of(handle);
    return request ? request_start(request) : forward_MPI_Start(handle);
}

int wrap_MPI_Request_free(MPI_Request *handle)
{
    struct request *request = request_of(handle);
    if (!request)
        return forward_MPI_Request_free(handle);
    if ((request->active && !request->kind->cancel) || !request->in_use)
        return error_on_comm(request_comm(request), MPI_ERR_REQUEST,
                             "MPI_Request_free: a collective's request must be completed first");
    *handle = MPI_REQUEST_NULL;
    if (request->active)
        request_abandon(request);
    else
        request_free(request);
    return MPI_SUCCESS;
}

int wrap_MPI_Cancel(MPI_Request *handle)
{
    struct request *request = request_of(handle);
    if (!request)
        return forward_MPI_Cancel(handle);
    if (!request->kind->cancel || !request->active)
        return error_on_comm(request_comm(request), MPI_ERR_REQUEST, "MPI_Cancel: %s",
                             request->kind->cancel ? "the request is not active"
                                                   : "a collective cannot be cancelled");
    request->kind->cancel(request);
    return MPI_SUCCESS;
}
