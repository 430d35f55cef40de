#include "pmpi/core/host_wait.h"

#include "pmpi/abi/quirks.h"

/* A rank drives the host in the midst of its own work, for which it needs its core. Our waits yield
 * by themselves. */
static void let_host_yield(bool yields)
{
    if (quirks.yields_when_idle)
        *quirks.yields_when_idle = yields;
}

/* A probe that finds a message makes no progress. Callbacks may still use a window after our
 * shut-down, and then any tag may be in use. */
static bool drive_host(void)
{
    int found;
    let_host_yield(false);
    if (likely(world.everyone != MPI_COMM_NULL))
        host.Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, world.everyone, &found, MPI_STATUS_IGNORE);
    else
        host.Iprobe(world.rank, INT16_MAX, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    let_host_yield(true);
    return false;
}

void host_progress_start(void)
{
    static struct progress_hook hook = {.run = drive_host};
    progress_register(PROGRESS_HOST, &hook);
}

int host_wait(MPI_Request *request, MPI_Status *status)
{
    struct waiter waiter = waiter_for_host();
    do {
        int ended, result = host.Test(request, &ended, status);
        if (result != MPI_SUCCESS || ended)
            return result;
    } while (waiter_pause(&waiter));
    /* A rank has died. What that means for the request is the host's to say. */
    return host.Wait(request, status);
}

bool host_find_maxima(void *numbers, int count, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    return host_finish(
               host.Iallreduce(MPI_IN_PLACE, numbers, count, MPI_INT64_T, MPI_MAX, comm, &request),
               &request) == MPI_SUCCESS;
}
