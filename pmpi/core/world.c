#include "pmpi/core/world.h"

#include <pthread.h>

struct world world = {.inactive = REASON_NOT_RUNNING, .everyone = MPI_COMM_NULL};

static pthread_mutex_t self_mutex = PTHREAD_MUTEX_INITIALIZER;

void self_lock(void)
{
    pthread_mutex_lock(&self_mutex);
}

void self_unlock(void)
{
    pthread_mutex_unlock(&self_mutex);
}

bool host_refuses_aliases(void)
{
    int value = 0;
    self_lock();
    const int result = host.Allreduce(&value, &value, 1, MPI_INT, MPI_SUM, world.self);
    self_unlock();
    return result != MPI_SUCCESS;
}
