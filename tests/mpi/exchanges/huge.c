/* Blocks far longer than the shared memory that may carry them. Each of 2 ranks needs a little over
 * 2 GiB. */
#include "exchanges.h"

#include <string.h>
#include <sys/mman.h>

static void check_bounded(long long before)
{
    const long long growth = usage_now().segments - before;
    CHECK_THAT(growth < 16LL * MIB, "shared memory grew by %lld bytes", growth);
}

static void shared_memory_does_not_follow_the_length_of_blocks(void)
{
    static const struct {
        enum exchange_kind kind;
        enum form form;
        bool in_place;
    } calls[] = {
        {ALLTOALL, BLOCKING, true},
        {ALLTOALLW, NONBLOCKING, true},
        {ALLTOALLV, PERSISTENT, false},
        {GATHER, NONBLOCKING, false},
        {SCATTERV, BLOCKING, false},
        {ALLGATHER, BLOCKING, true},
        {NEIGHBOR_ALLGATHER, NONBLOCKING, false},
    };
    const long long before = usage_now().segments;
    for (int i = 0; i < LENGTH(calls); i++) {
        struct exchange exchange = {
            {calls[i].kind, ring, 0}, calls[i].form, 20 * MIB, .in_place = calls[i].in_place};
        exchange_prepare(&exchange);
        exchange_start(&exchange);
        check_bounded(before);
        exchange_finish(&exchange);
        check_bounded(before);
        exchange_release(&exchange);
    }
}

/* The long block is RUNS runs of RUN_BYTES, each with a value of its own. */
enum { RUN_BYTES = 1000003, RUNS = 2148, TAIL = 16 };
static const MPI_Count LONG_BYTES = (MPI_Count)RUNS * RUN_BYTES;

static void fill_runs(unsigned char *data, int seed)
{
    for (MPI_Count run = 0; run < RUNS; run++)
        memset(data + run * RUN_BYTES, (int)(run % 61 + seed), RUN_BYTES);
}

static void check_runs(const unsigned char *data, int seed)
{
    for (MPI_Count run = 0; run < RUNS; run++)
        CHECK_THAT(all_bytes_are(data + run * RUN_BYTES, RUN_BYTES, (int)(run % 61 + seed)),
                   "run %lld is wrong", (long long)run);
}

/* Rank 0 sends rank 1 the long block. A short one goes back, between displacements over 2 GiB. */
static void send_with_large_counts(unsigned char *data)
{
    const bool first = world_rank == 0;
    const MPI_Count sent[] = {first ? 0 : TAIL, first ? LONG_BYTES : 0};
    const MPI_Count received[] = {first ? 0 : LONG_BYTES, first ? TAIL : 0};
    const MPI_Aint from[] = {LONG_BYTES - 1, -1}, to[] = {0, LONG_BYTES};
    if (first)
        fill_runs(data, 1);
    else
        fill_pattern(data + LONG_BYTES, TAIL, 1);
    MPI_Alltoallv_c(data + 1, sent, from, MPI_BYTE, data, received, to, MPI_BYTE, MPI_COMM_WORLD);
    if (!first)
        check_runs(data, 1);
    CHECK(has_pattern(data + LONG_BYTES, TAIL, 1));
    CHECK_CALLS("MPI_Alltoallv", SERVED);
}

/* The count fits an int, and only the bytes do not. */
static void gather_with_a_long_type(unsigned char *data)
{
    MPI_Datatype run;
    MPI_Request request;
    MPI_Type_contiguous(RUN_BYTES, MPI_BYTE, &run);
    MPI_Type_commit(&run);
    if (world_rank == 1)
        fill_runs(data, 100);
    MPI_Igatherv(world_rank == 0 ? MPI_IN_PLACE : data, RUNS, run, data, (int[]){0, RUNS},
                 (int[]){0, 0}, run, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (world_rank == 0)
        check_runs(data, 100);
    CHECK(has_pattern(data + LONG_BYTES, TAIL, 1));
    CHECK_CALLS("MPI_Igatherv", SERVED);
    MPI_Type_free(&run);
}

static void a_block_over_two_gibibytes_arrives_through_bounded_memory(void)
{
    const long long before = usage_now().segments;
    unsigned char *data =
        mmap(NULL, LONG_BYTES + TAIL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED && world_size == 2);
    madvise(data, LONG_BYTES, MADV_HUGEPAGE); /* only to save time */
    send_with_large_counts(data);
    gather_with_a_long_type(data);
    check_bounded(before);
    munmap(data, LONG_BYTES + TAIL);
}

void huge_cases(void)
{
    RUN(shared_memory_does_not_follow_the_length_of_blocks);
    RUN(a_block_over_two_gibibytes_arrives_through_bounded_memory);
}
