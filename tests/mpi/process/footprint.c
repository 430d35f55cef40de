/* What a rank's page tables and shared memory come to as it meets more and more of its peers.
 * With TEST_VERBOSE=1, rank 0 prints the means over all ranks after each step. */
#include "support/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

enum { KIB = 1024, ROUNDS = 200, BLOCK = 1024 };

static long long page_table_bytes(void)
{
    char line[256];
    long long found = -1;
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmPTE:", strlen("VmPTE:")) == 0)
            found = strtoll(line + strlen("VmPTE:"), NULL, 10) * KIB;
    fclose(status);
    CHECK(found >= 0);
    return found;
}

/* How many of the library's mappings that lie far apart, and so take page tables of their own, have
 * been touched. */
static int wide_mappings_in_use(void)
{
    char line[512];
    int count = 0;
    bool is_wide = false;
    FILE *maps = fopen("/proc/self/smaps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        char *end;
        const unsigned long long from = strtoull(line, &end, 16);
        if (*end == '-')
            is_wide =
                strstr(line, "memfd:shmlane") && strtoull(end + 1, NULL, 16) - from > KIB * KIB;
        else if (strncmp(line, "Rss:", strlen("Rss:")) == 0)
            count += is_wide && strtoll(line + strlen("Rss:"), NULL, 10) > 0;
    }
    fclose(maps);
    return count;
}

struct footprint {
    long long page_tables, shared;
};

static struct footprint mean_footprint(const char *step)
{
    MPI_Barrier(WORLD);
    long long sums[] = {page_table_bytes(), usage_now().segments};
    MPI_Allreduce(MPI_IN_PLACE, sums, LENGTH(sums), MPI_LONG_LONG, MPI_SUM, WORLD);
    const struct footprint mean = {sums[0] / world_size, sums[1] / world_size};
    if (world_rank == 0 && getenv("TEST_VERBOSE"))
        printf("%-32s page tables %5lld KiB, shared memory %5lld KiB\n", step,
               mean.page_tables / KIB, mean.shared / KIB);
    return mean;
}

static void short_collectives_with_all(void)
{
    int ranks[world_size];
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Allgather(&world_rank, 1, MPI_INT, ranks, 1, MPI_INT, copy);
    for (int rank = 0; rank < world_size; rank++)
        CHECK_EQUAL(ranks[rank], rank);
    CHECK_COMM(copy, SERVED);
    MPI_Comm_free(&copy);
}

static void messages_with_all(int rounds, int count)
{
    int out[BLOCK] = {0}, in[BLOCK];
    MPI_Request *requests = allocate(world_size * sizeof *requests);
    for (int round = 0; round < rounds; round++) {
        out[0] = round * world_size + world_rank;
        for (int rank = 0; rank < world_size; rank++)
            MPI_Isend(out, count, MPI_INT, rank, 0, WORLD, &requests[rank]);
        for (int rank = 0; rank < world_size; rank++) {
            MPI_Recv(in, count, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(in[0], round * world_size + rank);
        }
        for (int rank = 0; rank < world_size; rank++)
            MPI_Wait(&requests[rank], MPI_STATUS_IGNORE);
    }
    free(requests);
}

static void a_peer_costs_less_than_a_page_until_it_sends_long_data(void)
{
    const struct footprint start = mean_footprint("after MPI_Init");
    short_collectives_with_all();
    mean_footprint("a duplicate and an allgather");
    messages_with_all(ROUNDS, 1);
    CHECK_THAT(wide_mappings_in_use() < world_size / 2, "%d are in use", wide_mappings_in_use());
    const struct footprint met = mean_footprint("short messages between all");
    CHECK_CALLS("MPI_Isend", SERVED);
    CHECK_THAT(met.shared - start.shared < 4LL * KIB * world_size, "it grew by %lld bytes",
               met.shared - start.shared);
    messages_with_all(1, BLOCK);
    mean_footprint("4 KiB between all");
    CHECK(wide_mappings_in_use() >= world_size - 1);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(a_peer_costs_less_than_a_page_until_it_sends_long_data);
    return test_finalize();
}
