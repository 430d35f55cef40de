/* usage: limits address-space|locked-before-init|locked-after-init|private-memory
 * Jobs under the limits and the accounting that batch systems impose. */
#include "support/system.h"
#include "support/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD
enum { MIB = 1 << 20, SKIPPED = 77 };

static void limit(int resource, rlim_t bytes)
{
    CHECK_EQUAL(setrlimit(resource, &(struct rlimit){bytes, bytes}), 0);
}

static void use_a_little_of_everything(void)
{
    sum_ranks(WORLD, MIB / 4);
    sum_ranks_nonblocking(WORLD);
    CHECK(use_window(WORLD, ALLOCATED_WINDOW) || host_only());
    CHECK(use_window(WORLD, ALLOC_MEM_WINDOW) || host_only());
    CHECK_COMM(WORLD, SERVED);
}

static void add_long_vectors(bool persistent)
{
    enum { COUNT = MIB / sizeof(int) };
    static int values[COUNT];
    MPI_Request request;
    for (int i = 0; i < COUNT; i++)
        values[i] = i + world_rank;
    if (persistent) {
        MPI_Allreduce_init(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                           &request);
        MPI_Start(&request);
    } else {
        MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, WORLD, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (persistent)
        MPI_Request_free(&request);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(values[i], world_size * i + world_size * (world_size - 1) / 2);
    CHECK_CALLS(persistent ? "MPI_Allreduce_init" : "MPI_Iallreduce", SERVED);
}

/* How many fill the segment depends on the caches, so they are made until one is the host's. */
static void duplicates_do_not_starve_nonblocking_collectives(void)
{
    static MPI_Comm comms[2000];
    int made = 0;
    do {
        CHECK_THAT(made < LENGTH(comms), "the segment never filled");
        MPI_Comm_dup(WORLD, &comms[made]);
        sum_ranks(comms[made], 3);
    } while (comm_is_served(comms[made++]));
    for (int round = 0; round < 12; round++)
        add_long_vectors(round % 2);
    while (made > 0)
        MPI_Comm_free(&comms[--made]);
    use_a_little_of_everything();
}

static void locking_all_memory_leaves_the_segments_sparse(void)
{
    use_a_little_of_everything();
    const long long bytes = usage_now().largest_segment;
    CHECK_THAT(bytes < 32LL * MIB, "a segment holds %lld bytes", bytes);
}

/* What strict overcommit charges. The caller compares it with the host's alone. */
static void print_private_writable_kib(void)
{
    char line[256];
    use_a_little_of_everything();
    FILE *file = fopen("/proc/self/status", "r");
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (world_rank == 0 && strncmp(line, "VmData:", 7) == 0)
            printf("private KiB %lld\n", strtoll(line + 7, NULL, 10));
    fclose(file);
}

static bool lock_all_memory(void)
{
    if (mlockall(MCL_CURRENT | MCL_FUTURE) == 0)
        return true;
    perror("skipped, because of mlockall");
    return false;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    const bool limited = strcmp(argv[1], "address-space") == 0,
               before = strcmp(argv[1], "locked-before-init") == 0,
               after = strcmp(argv[1], "locked-after-init") == 0;
    if (limited)
        limit(RLIMIT_AS, (rlim_t)3000 * MIB);
    if (before || after) /* caps each segment, or a failure would fill the machine's memory */
        limit(RLIMIT_FSIZE, (rlim_t)256 * MIB);
    if (before && !lock_all_memory())
        return SKIPPED;
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    if (after && !lock_all_memory()) {
        MPI_Finalize();
        return SKIPPED;
    }
    if (limited)
        RUN(duplicates_do_not_starve_nonblocking_collectives);
    else if (before || after)
        RUN(locking_all_memory_leaves_the_segments_sparse);
    else if (strcmp(argv[1], "private-memory") == 0)
        RUN(print_private_writable_kib);
    return test_finalize();
}
