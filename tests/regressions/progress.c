/* What driving the host must not cost. */
#include "harness.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local long yields;

/* It takes the place of libc's in the host and in the library. */
__attribute__((visibility("default"))) int sched_yield(void)
{
    yields++;
    return (int)syscall(SYS_sched_yield);
}

/* Each call comes so long after the one before that it drives the host. */
static void calls_that_need_not_wait_keep_the_core(void)
{
    for (int turn = 0; turn < 50; turn++) {
        int got = -1;
        sleep_seconds(0.0005);
        const long before = yields;
        MPI_Send(&turn, 1, MPI_INT, world_rank, 0, MPI_COMM_WORLD);
        CHECK_EQUAL(yields, before);
        MPI_Recv(&got, 1, MPI_INT, world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(got, turn);
    }
    CHECK_CALLS("MPI_Send", SERVED);
}

static void open_mpi_still_yields_in_its_own_progress(void)
{
    void (*progress)(void);
    *(void **)&progress = dlsym(RTLD_DEFAULT, "opal_progress");
    CHECK(progress);
    const long before = yields;
    for (int round = 0; round < 1000; round++)
        progress();
    CHECK(yields > before);
}

int main(int argc, char **argv)
{
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", true);
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN_SERVED(calls_that_need_not_wait_keep_the_core);
    if (host_is("Open MPI"))
        RUN(open_mpi_still_yields_in_its_own_progress);
    return test_finalize();
}
