/* Driving the host's progress, and waiting for the host's requests in our own loop. */
#ifndef PMPI_CORE_HOST_WAIT_H
#define PMPI_CORE_HOST_WAIT_H

#include "pmpi/core/world.h"
#include "shm/wait.h"

/* From now on every wait drives the host. */
void host_progress_start(void);

/* After a test of ours that has failed without the host having seen it. */
static inline void own_test_failed(void)
{
    polling_failed();
    polling_tick();
}

/* Follows a test or a probe that returned `result`. */
static inline int tested(int result, const int *ended)
{
    if (result == MPI_SUCCESS && ended && !*ended)
        polling_failed();
    return result;
}

/* For a loop that tests the host's requests. */
static inline struct waiter waiter_for_host(void)
{
    return waiter_for(NULL, ANY_PEER);
}

/* MPI_Wait on a request of the host's, in our loop. */
int host_wait(MPI_Request *request, MPI_Status *status);

/* Waits for a request unless `started`, the result of starting it, is an error. The request must
 * have been null before: a host may return success, and no request, after calling an error handler.
 */
static inline int host_finish(int started, MPI_Request *request)
{
    return started == MPI_SUCCESS ? host_wait(request, MPI_STATUS_IGNORE) : started;
}

/* Collective: replaces each of `count` int64_t by its maximum over the ranks. Returns false if the
 * host fails. */
bool host_find_maxima(void *numbers, int count, MPI_Comm comm);

#endif
