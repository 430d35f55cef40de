/* usage: helper [denied]
 * When a rank has a helper thread. Run it with SHMLANE_DISABLE=p2p,coll,nbc, which leaves only
 * windows to need one. */
#include "support/system.h"
#include "support/workload.h"

#include <errno.h>
#include <glob.h>
#include <sys/syscall.h>

static int thread_count(void)
{
    glob_t threads;
    CHECK_EQUAL(glob("/proc/self/task/*", 0, NULL, &threads), 0);
    const int count = (int)threads.gl_pathc;
    globfree(&threads);
    return count;
}

static void only_a_window_of_private_memory_starts_the_helper(void)
{
    const int before = thread_count();
    CHECK(use_window(MPI_COMM_WORLD, ALLOCATED_WINDOW));
    CHECK(use_window(MPI_COMM_WORLD, ALLOC_MEM_WINDOW));
    CHECK(use_window(MPI_COMM_SELF, HEAP_WINDOW));
    CHECK_EQUAL(thread_count(), before);
    for (int i = 0; i < 2; i++) {
        CHECK(use_window(MPI_COMM_WORLD, HEAP_WINDOW));
        CHECK_EQUAL(thread_count(), before + 1);
    }
}

static void without_a_helper_and_the_kernel_all_ranks_forward(void)
{
    if (world_rank == 1) {
        deny_system_call(SYS_clone, EAGAIN);
        deny_system_call(SYS_clone3, EAGAIN);
    } else {
        deny_system_call(SYS_process_vm_readv, EPERM);
    }
    CHECK(!use_window(MPI_COMM_WORLD, HEAP_WINDOW));
    CHECK_CALLS("MPI_Accumulate", FORWARDED);
    CHECK(use_window(MPI_COMM_WORLD, ALLOC_MEM_WINDOW));
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    if (argc > 1)
        RUN_SERVED(without_a_helper_and_the_kernel_all_ranks_forward);
    else
        RUN_SERVED(only_a_window_of_private_memory_starts_the_helper);
    return test_finalize();
}
