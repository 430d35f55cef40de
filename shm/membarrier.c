#include "shm/membarrier.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SLEEP = 10000000 }; /* ns */

static const struct {
    int registration, fence;
} commands[] = {
    [THIS_PROCESS] = {MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, MEMBARRIER_CMD_PRIVATE_EXPEDITED},
    [ALL_PROCESSES] = {MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, MEMBARRIER_CMD_GLOBAL_EXPEDITED},
};

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

bool membarrier_register(enum membarrier_scope scope)
{
    return membarrier(commands[scope].registration);
}

bool membarrier_or_sleep(enum membarrier_scope scope)
{
    if (membarrier(commands[scope].fence))
        return true;
    struct timespec left = {.tv_nsec = SLEEP};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
    return false;
}
