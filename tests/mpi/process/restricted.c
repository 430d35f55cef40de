/* usage: restricted RESTRICTION
 * The last rank alone lacks something, or has other settings. All ranks must take the same route,
 * and give right answers. */
#include "support/system.h"
#include "support/workload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum expectation { IS_SERVED, IS_FORWARDED, EITHER };

static const struct restriction {
    const char *name;
    enum expectation collectives, nonblocking, allocated_windows, heap_windows;
    int denied_call;
    const char *setting, *value;
} restrictions[] = {
    {"none", IS_SERVED, IS_SERVED, IS_SERVED, IS_SERVED, 0, NULL, NULL},
    {"outside", EITHER, EITHER, EITHER, EITHER, 0, NULL, NULL}, /* imposed by the caller */
    {"no-memfd", IS_FORWARDED, IS_FORWARDED, IS_FORWARDED, IS_FORWARDED, SYS_memfd_create, NULL,
     NULL},
    {"no-pidfd", IS_SERVED, IS_SERVED, IS_SERVED, IS_SERVED, SYS_pidfd_open, NULL, NULL},
    {"no-remote-read", IS_SERVED, IS_SERVED, IS_SERVED, IS_SERVED, SYS_process_vm_readv, NULL,
     NULL},
    {"no-remote-write", IS_SERVED, IS_SERVED, IS_SERVED, IS_SERVED, SYS_process_vm_writev, NULL,
     NULL},
    {"small-files", EITHER, EITHER, EITHER, EITHER, 0, NULL, NULL},
    {"disable-all", IS_FORWARDED, IS_FORWARDED, IS_FORWARDED, IS_FORWARDED, 0, "SHMLANE_DISABLE",
     "all"},
    {"disable-rma", IS_SERVED, IS_SERVED, IS_FORWARDED, IS_FORWARDED, 0, "SHMLANE_DISABLE", "rma"},
    {"disable-nbc", IS_SERVED, IS_FORWARDED, IS_SERVED, IS_SERVED, 0, "SHMLANE_DISABLE", "nbc"},
    {"disable-coll", IS_FORWARDED, IS_FORWARDED, IS_SERVED, IS_SERVED, 0, "SHMLANE_DISABLE",
     "nbc,coll"},
    {"other-algorithm", EITHER, EITHER, EITHER, EITHER, 0, "SHMLANE_ALGORITHM", "ring"},
    {"other-topology", EITHER, EITHER, EITHER, EITHER, 0, "SHMLANE_TOPOLOGY", "pack:2 core:2 pu:1"},
    {"other-check", EITHER, EITHER, EITHER, EITHER, 0, "SHMLANE_CHECK", "1"},
    {"other-reproducible", EITHER, EITHER, EITHER, EITHER, 0, "SHMLANE_REPRODUCIBLE", "1"},
    {"other-lockfree", EITHER, EITHER, EITHER, EITHER, 0, "SHMLANE_LOCKFREE", "1"},
    {"other-crowded", EITHER, EITHER, EITHER, EITHER, 0, "SHMLANE_CROWDED", "1"},
    {"other-report", EITHER, EITHER, EITHER, EITHER, 0, "SHMLANE_REPORT", "0"},
};

static const struct restriction *restriction = restrictions;

static void impose(void)
{
    struct rlimit file_size = {64 << 20, 64 << 20};
    if (restriction->denied_call)
        deny_system_call(restriction->denied_call, EPERM);
    if (restriction->setting)
        setenv(restriction->setting, restriction->value, 1);
    if (strcmp(restriction->name, "small-files") == 0)
        CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &file_size), 0);
}

static void check_expected(bool served, enum expectation expectation)
{
    CHECK(host_only() || expectation == EITHER || served == (expectation == IS_SERVED));
}

static void collectives_take_one_route(void)
{
    int served[2] = {comm_is_served(MPI_COMM_WORLD), -1},
        *ranks = allocate(world_size * sizeof(int));
    for (int count = 1; count < 200000; count *= 50)
        sum_ranks(MPI_COMM_WORLD, count);
    sum_ranks_nonblocking(MPI_COMM_WORLD);
    MPI_Sendrecv(&served[0], 1, MPI_INT, next_rank(), 0, &served[1], 1, MPI_INT, previous_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(served[0], served[1]);
    check_expected(served[0], restriction->collectives);
    CHECK_CALLS("MPI_Allreduce", served[0] ? SERVED : FORWARDED);
    if (restriction->nonblocking != EITHER)
        CHECK_CALLS("MPI_Iallreduce", restriction->nonblocking == IS_SERVED ? SERVED : FORWARDED);
    MPI_Gather(&world_rank, 1, MPI_INT, ranks, 1, MPI_INT, 0, MPI_COMM_WORLD);
    CHECK(world_rank > 0 || ranks[world_size - 1] == world_size - 1);
    CHECK_CALLS("MPI_Gather", served[0] ? SERVED : FORWARDED);
    free(ranks);
    /* A blocking collective of the host's does not match a nonblocking one, so yielding in it is a
     * joint choice. */
    MPI_Comm duplicate;
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicate);
    MPI_Comm_free(&duplicate);
}

static void windows_take_one_route(void)
{
    check_expected(use_window(MPI_COMM_WORLD, ALLOCATED_WINDOW), restriction->allocated_windows);
    forget_calls();
    bool served = use_window(MPI_COMM_WORLD, HEAP_WINDOW);
    check_expected(served, restriction->heap_windows);
    CHECK_CALLS("MPI_Accumulate", served ? SERVED : FORWARDED);
    check_expected(use_window(MPI_COMM_WORLD, ALLOC_MEM_WINDOW), restriction->allocated_windows);

    MPI_Win dynamic;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &dynamic);
    check_expected(window_is_served(dynamic), restriction->heap_windows);
    MPI_Win_free(&dynamic);
}

/* Growing a file past the limit would be a fatal signal. */
static void a_window_past_the_file_size_limit_works_or_fails_on_all_ranks(void)
{
    enum { BYTES = 100 << 20 };
    MPI_Win win;
    long *base;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int class = class_of(MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win)),
        highest;
    MPI_Allreduce(&class, &highest, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    CHECK(class == highest && (class == MPI_SUCCESS || class == MPI_ERR_NO_MEM));
    if (class == MPI_SUCCESS) {
        base[BYTES / sizeof(long) - 1] = 1;
        add_to_neighbour(win, base);
        MPI_Win_free(&win);
    }
}

int main(int argc, char **argv)
{
    const char *size = getenv("PMI_SIZE");
    CHECK(argc == 2 && size);
    while (strcmp(restriction->name, argv[1]) != 0)
        CHECK_THAT(++restriction < restrictions + LENGTH(restrictions),
                   "no restriction is named %s", argv[1]);
    if (launcher_rank() == strtol(size, NULL, 10) - 1)
        impose();
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(collectives_take_one_route);
    RUN(windows_take_one_route);
    if (strcmp(restriction->name, "small-files") == 0)
        RUN_SERVED(a_window_past_the_file_size_limit_works_or_fails_on_all_ranks);
    return test_finalize();
}
