#include "pmpi/core/world.h"

#include <pthread.h>

struct world world = {.inactive = REASON_NOT_RUNNING};

static pthread_mutex_t self_mutex = PTHREAD_MUTEX_INITIALIZER;

void self_lock(void)
{
    pthread_mutex_lock(&self_mutex);
}

void self_unlock(void)
{
    pthread_mutex_unlock(&self_mutex);
}

/* The probe is empty, since a host that lets it pass may abort in a copy onto itself. */
bool host_refuses_aliases(void)
{
    int none = 0;
    self_lock();
    const int result =
        host.Alltoallv(&none, &none, &none, MPI_INT, &none, &none, &none, MPI_INT, world.self);
    self_unlock();
    return result != MPI_SUCCESS;
}
