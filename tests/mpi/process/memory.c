/* usage: memory GROUP...
 * MPI_Alloc_mem as an allocator, bounds on the library's memory, and growth over many cycles. */
#include "support/elements.h"
#include "support/system.h"
#include "support/workload.h"

#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD
enum { KIB = 1024, MIB = 1024 * KIB };

static void *churn_blocks(void *argument)
{
    enum { BLOCKS = 500 };
    struct {
        void *memory;
        size_t bytes;
    } blocks[BLOCKS] = {{0}};
    int thread = *(int *)argument;
    for (unsigned round = 0; round < 10 * BLOCKS; round++) {
        unsigned long long choice = scramble(round, thread);
        bool draining = round >= 9 * BLOCKS;
        int i = (int)((draining ? round : choice) % BLOCKS);
        if (blocks[i].memory) {
            CHECK(has_pattern(blocks[i].memory, blocks[i].bytes, i + thread));
            MPI_Free_mem(blocks[i].memory);
        }
        if (draining)
            continue;
        blocks[i].bytes = 1 + (choice >> 32) % (1U << (choice >> 16) % (round % 50 ? 13 : 20));
        MPI_Alloc_mem((MPI_Aint)blocks[i].bytes, MPI_INFO_NULL, &blocks[i].memory);
        CHECK_EQUAL((uintptr_t)blocks[i].memory % _Alignof(max_align_t), 0);
        fill_pattern(blocks[i].memory, blocks[i].bytes, i + thread);
    }
    return NULL;
}

static void blocks_from_several_threads_never_overlap(void)
{
    pthread_t threads[3];
    int numbers[3] = {0, 1, 2};
    for (int i = 0; i < 3; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, churn_blocks, &numbers[i]), 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    CHECK_CALLS("MPI_Alloc_mem", SERVED);
}

static void the_alignment_hint_is_honoured(void)
{
    for (int alignment = 32; alignment <= 4 * MIB; alignment *= 2) {
        char text[16];
        void *blocks[2];
        snprintf(text, sizeof text, "%d", alignment);
        MPI_Info info = info_with("mpi_minimum_memory_alignment", text);
        for (int i = 0; i < 2; i++) {
            MPI_Alloc_mem(24 + 70000 * i, info, &blocks[i]);
            CHECK_EQUAL((uintptr_t)blocks[i] % alignment, 0);
            memset(blocks[i], 1, 24 + 70000 * i);
        }
        MPI_Free_mem(blocks[0]);
        MPI_Free_mem(blocks[1]);
        MPI_Info_free(&info);
    }
    CHECK_CALLS("MPI_Alloc_mem", SERVED);
}

static void check_given_back(int count, int bytes)
{
    void **blocks = allocate(count * sizeof *blocks);
    long long before = usage_now().segments, asked = (long long)count * bytes;
    test_context("%d blocks of %d bytes", count, bytes);
    for (int i = 0; i < count; i++) {
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &blocks[i]);
        memset(blocks[i], 1, bytes);
    }
    long long held = usage_now().segments - before;
    CHECK_THAT(held > asked / 2 && held < 3 * asked, "%lld bytes hold them", held);
    for (int i = 0; i < count; i++)
        MPI_Free_mem(blocks[i]);
    held = usage_now().segments - before;
    CHECK_THAT(held < asked / 4, "%lld bytes are still held", held);
    free(blocks);
}

static void blocks_are_packed_and_given_back(void)
{
    MPI_Barrier(WORLD);
    for (int rank = 0; rank < world_size; rank++) { /* a rank may also see its peers' segments */
        if (rank == world_rank) {
            check_given_back(1, 64 * MIB);
            check_given_back(300000, 64);
        }
        MPI_Barrier(WORLD);
    }
}

/* Each of the blocks alone would be kept. */
static void a_loop_keeps_no_more_than_64_mebibytes(void)
{
    enum { BLOCKS = 8, BYTES = 16 * MIB };
    void *blocks[BLOCKS];
    MPI_Barrier(WORLD);
    const long long before = usage_now().segments;
    for (int round = 0; round < 5 && world_rank == 0; round++) {
        for (int i = 0; i < BLOCKS; i++) {
            MPI_Alloc_mem(BYTES, MPI_INFO_NULL, &blocks[i]);
            memset(blocks[i], 1, BYTES);
        }
        for (int i = 0; i < BLOCKS; i++)
            MPI_Free_mem(blocks[i]);
    }
    const long long held = usage_now().segments - before;
    CHECK_THAT(world_rank != 0 || (held >= 32 * MIB && held <= 65 * MIB), "%lld bytes are held",
               held);
    MPI_Barrier(WORLD);
}

static void impossible_sizes_are_refused_and_the_job_goes_on(void)
{
    const MPI_Aint pebibyte = (MPI_Aint)1 << 50;
    MPI_Win win;
    void *memory;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Alloc_mem(pebibyte, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);
    CHECK(MPI_Alloc_mem(-1, MPI_INFO_NULL, &memory) != MPI_SUCCESS);
    CHECK_SUCCESS(MPI_Alloc_mem(0, MPI_INFO_NULL, &memory));
    CHECK_SUCCESS(MPI_Free_mem(memory));
    CHECK_CLASS(MPI_Win_allocate(pebibyte, 1, MPI_INFO_NULL, WORLD, &memory, &win), MPI_ERR_NO_MEM);
    CHECK_CLASS(MPI_Win_allocate(INTPTR_MAX, 1, MPI_INFO_NULL, WORLD, &memory, &win),
                MPI_ERR_NO_MEM);
    MPI_Aint size = world_rank == world_size - 1 ? pebibyte : 8;
    CHECK_CLASS(MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &memory, &win), MPI_ERR_NO_MEM);
    CHECK_CLASS(MPI_Win_allocate_shared(size, 1, MPI_INFO_NULL, WORLD, &memory, &win),
                MPI_ERR_NO_MEM);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    CHECK(use_window(WORLD, ALLOCATED_WINDOW));
}

static MPI_Comm told;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    (void)code;
    told = *comm;
}

static void check_who_is_told(MPI_Comm expected)
{
    char *memory;
    told = MPI_COMM_NULL;
    CHECK_CLASS(MPI_Alloc_mem((MPI_Aint)1 << 50, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);
    CHECK(told == expected);
    told = MPI_COMM_NULL;
    MPI_Alloc_mem(256, MPI_INFO_NULL, &memory);
    CHECK_CLASS(MPI_Free_mem(memory + 8), MPI_ERR_BASE);
    CHECK(told == expected);
    MPI_Free_mem(memory);
}

static void errors_go_to_the_handler_of_self_or_else_to_the_worlds(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    check_who_is_told(WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    check_who_is_told(MPI_COMM_SELF);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    check_who_is_told(MPI_COMM_SELF);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    CHECK_CALLS("MPI_Alloc_mem", SERVED);
}

/* These come first in their process, since the allocator learns from what it has seen. */
static void retention_cases(void)
{
    RUN_SERVED(blocks_are_packed_and_given_back);
    RUN_SERVED(a_loop_keeps_no_more_than_64_mebibytes);
}

static void allocator_cases(void)
{
    RUN(blocks_from_several_threads_never_overlap);
    RUN_SERVED(the_alignment_hint_is_honoured);
    RUN_SERVED(impossible_sizes_are_refused_and_the_job_goes_on);
    RUN_SERVED(errors_go_to_the_handler_of_self_or_else_to_the_worlds);
}

static void start_up_and_communicators_take_little_shared_memory(void)
{
    enum { COMMS = 40 };
    MPI_Comm comms[COMMS];
    long long start = usage_now().segments;
    CHECK_THAT(start < 2LL * MIB, "%lld bytes after start-up", start);
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        for (int round = 0; round < 40; round++) {
            sum_ranks(comms[i], 4);
            sum_ranks_nonblocking(comms[i]);
        }
        CHECK_COMM(comms[i], SERVED);
    }
    long long each = (usage_now().segments - start) / COMMS;
    CHECK_THAT(each > 0 && each <= 64LL * KIB, "%lld bytes for each communicator", each);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
}

static void a_communicators_memory_does_not_follow_the_message_length(void)
{
    sum_ranks(WORLD, 2 * MIB);
    long long before = usage_now().segments;
    sum_ranks(WORLD, 12 * MIB);
    CHECK(usage_now().segments <= before + MIB && before < 16LL * MIB);
    CHECK_CALLS("MPI_Allreduce", SERVED);
}

static void a_billion_strided_blocks_cost_no_memory(void)
{
    MPI_Win win;
    MPI_Datatype row, strided;
    char *base;
    struct rusage before, after;
    MPI_Type_vector(1000, 1, 2, MPI_CHAR, &row);
    MPI_Type_vector(1000000, 1, 2, row, &strided);
    MPI_Type_commit(&strided);
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    getrusage(RUSAGE_SELF, &before);
    /* Only a decoded type shows that this does not fit. */
    CHECK_CLASS(MPI_Put(base, 1, strided, next_rank(), 0, 1, strided, win), MPI_ERR_RMA_RANGE);
    getrusage(RUSAGE_SELF, &after);
    CHECK(after.ru_maxrss - before.ru_maxrss < 2L * KIB); /* in KiB */
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Type_free(&strided);
    MPI_Type_free(&row);
}

/* Each request needs room for one contribution while it runs, and none in between. */
static void hundreds_of_persistent_requests_stay_small(void)
{
    enum { REQUESTS = 300, COUNT = 64 * KIB / sizeof(int), ROUNDS = 20 };
    static MPI_Request requests[REQUESTS];
    static int own[COUNT], sums[COUNT];
    const struct usage before = usage_now();
    for (int i = 0; i < REQUESTS; i++)
        MPI_Allreduce_init(own, sums, COUNT, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]);
    for (int run = 0; run < ROUNDS * REQUESTS; run++) {
        own[run] = run;
        MPI_Start(&requests[run % REQUESTS]);
        MPI_Wait(&requests[run % REQUESTS], MPI_STATUS_IGNORE);
        CHECK_EQUAL(sums[run], run * world_size);
    }
    const struct usage after = usage_now();
    CHECK_THAT(after.segments - before.segments < 8LL * MIB, "shared memory grew by %lld bytes",
               after.segments - before.segments);
    CHECK_THAT(after.resident - before.resident < 32LL * MIB || !resident_size_is_meaningful(),
               "memory grew by %lld bytes", after.resident - before.resident);
    for (int i = 0; i < REQUESTS; i++)
        MPI_Request_free(&requests[i]);
    CHECK_CALLS("MPI_Allreduce_init", SERVED);
}

static void bound_cases(void)
{
    RUN_SERVED(start_up_and_communicators_take_little_shared_memory);
    RUN_SERVED(a_billion_strided_blocks_cost_no_memory);
    RUN_SERVED(a_communicators_memory_does_not_follow_the_message_length);
    RUN_SERVED(hundreds_of_persistent_requests_stay_small);
}

/* Types have a cycle of their own. Here, what the host leaks with each would fragment the heap. */
static MPI_Datatype every_other;

static void cycle_objects(long round)
{
    MPI_Comm comm;
    MPI_Request request;
    int values[3] = {world_rank, world_rank, world_rank};
    MPI_Comm_dup(WORLD, &comm);
    sum_ranks(comm, round % 16 ? 1 : 30000);
    sum_ranks_nonblocking(comm);
    MPI_Bcast_init(values, 1, every_other, 0, comm, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(values[0] == 0 && values[1] == world_rank && values[2] == 0);
    MPI_Request_free(&request);
    CHECK(use_window(round % 2 ? comm : WORLD, (enum window_kind)(round % 3)) || host_only());
    MPI_Comm_free(&comm);
}

enum { TYPES_IN_A_CYCLE = 50 };

static void cycle_requests(long round)
{
    for (int i = 0; i < TYPES_IN_A_CYCLE; i++) {
        MPI_Datatype type;
        int values[5] = {world_rank, 0, 0, 0, 0};
        MPI_Type_vector(2, 1, 1 + (int)(round + i) % 4, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Bcast(values, 1, type, 0, WORLD);
        CHECK_EQUAL(values[0], 0);
        MPI_Type_free(&type);
        sum_ranks_nonblocking(WORLD);
    }
}

/* A thread opens its two descriptors when it first sleeps, which could otherwise be at any time. */
static void make_every_rank_sleep(void)
{
    for (int late = 0; late < world_size; late++) {
        MPI_Barrier(WORLD);
        if (late == world_rank)
            sleep_seconds(0.1);
        MPI_Barrier(WORLD);
    }
}

/* A communicator's slots follow the size of the caches, and get their pages when they are first
 * written. Short cycles would come upon new ones for thousands of rounds, which looks like growth.
 * Freed shared memory keeps its pages, so later communicators find them in place. */
static void write_every_slot(void)
{
    enum { BYTES = 8 * MIB }; /* several times the slots for the largest cache */
    char *data = allocate(BYTES);
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    for (int root = 0; root < world_size; root++)
        MPI_Bcast(data, BYTES, MPI_CHAR, root, comm);
    sum_ranks(comm, BYTES / sizeof(int));
    MPI_Comm_free(&comm);
    free(data);
}

/* MPICH 4.0 leaks a block of UCX's in every commit if bit 31 of its address is set. That can change
 * as the heap grows, so the leak is measured before and after. The library never sees these types,
 * so whatever they leave behind is the host's. */
static long long leaked_by_the_host(long types)
{
    const long long before = usage_now().resident;
    for (long i = 0; i < types; i++) {
        MPI_Datatype type;
        MPI_Type_vector(2, 1, 1 + (int)(i % 4), MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Type_free(&type);
    }
    return usage_now().resident - before;
}

static void check_flat(void (*cycle)(long), int types_in_a_cycle)
{
    make_every_rank_sleep();
    write_every_slot();
    const long long hosts_before = leaked_by_the_host(types_in_a_cycle * scaled(1000));
    for (long round = 0; round < 100; round++)
        cycle(round);
    struct usage before = usage_now();
    for (long round = 0; round < scaled(1000); round++)
        cycle(round);
    struct usage after = usage_now();
    CHECK_EQUAL(after.descriptors, before.descriptors);
    CHECK_THAT(after.segments <= before.segments + 64LL * KIB,
               "shared memory grew from %lld to %lld", before.segments, after.segments);
    if (!resident_size_is_meaningful() || host_only()) /* the host's pools grow in large steps */
        return;
    CHECK_THAT(after.mappings <= before.mappings + 8, "mappings grew from %d to %d",
               before.mappings, after.mappings);
    const long long hosts_after = leaked_by_the_host(types_in_a_cycle * scaled(1000));
    const long long hosts = hosts_before > hosts_after ? hosts_before : hosts_after;
    CHECK_THAT(after.resident <= before.resident + hosts + MIB,
               "memory grew from %lld to %lld, of which %lld is the host's", before.resident,
               after.resident, hosts);
}

static void communicators_and_windows_leave_nothing_behind(void)
{
    MPI_Type_vector(2, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    check_flat(cycle_objects, 0);
    MPI_Type_free(&every_other);
    CHECK_CALLS("MPI_Bcast_init", SERVED);
}

static void types_and_requests_leave_nothing_behind(void)
{
    check_flat(cycle_requests, TYPES_IN_A_CYCLE);
    CHECK_CALLS("MPI_Iallreduce", SERVED);
}

static void keep_right(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)left, (void)right, (void)count, (void)type;
}

/* Returns by how much the heap's blocks in use have grown. */
static long long outlive_types(long types, bool with_requests)
{
    const long long before = (long long)mallinfo2().uordblks;
    for (long i = 0; i < types; i++) {
        int values[3] = {0};
        MPI_Request request;
        MPI_Datatype type;
        MPI_Op op;
        MPI_Type_vector(2, 1, 2, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Op_create(keep_right, false, &op);
        if (with_requests && i % 2)
            MPI_Bcast_init(values, 1, type, 0, WORLD, MPI_INFO_NULL, &request);
        else if (with_requests)
            MPI_Allreduce_init(MPI_IN_PLACE, values, 1, type, op, WORLD, MPI_INFO_NULL, &request);
        MPI_Op_free(&op);
        MPI_Type_free(&type);
        if (with_requests) {
            MPI_Start(&request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Request_free(&request);
        }
    }
    return (long long)mallinfo2().uordblks - before;
}

/* The host's leak fragments the heap here, so resident memory would prove nothing. */
static void requests_that_outlive_their_types_leave_nothing_behind(void)
{
    const long types = scaled(40000);
    outlive_types(1000, true);
    const long long hosts_before = outlive_types(types, false);
    const long long growth = outlive_types(types, true);
    const long long hosts_after = outlive_types(types, false);
    const long long hosts = hosts_before > hosts_after ? hosts_before : hosts_after;
    CHECK_THAT(growth <= hosts + 512LL * KIB, "the heap grew by %lld, of which %lld is the host's",
               growth, hosts);
    CHECK_CALLS("MPI_Allreduce_init", SERVED);
    CHECK_CALLS("MPI_Bcast_init", SERVED);
}

static void hundreds_of_live_windows_need_no_descriptors(void)
{
    enum { WINDOWS = 300 };
    static MPI_Win windows[WINDOWS];
    static long *bases[WINDOWS];
    struct rlimit usual, few;
    getrlimit(RLIMIT_NOFILE, &usual);
    few = (struct rlimit){64, usual.rlim_max};
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &few), 0);
    struct usage before = usage_now();
    for (int i = 0; i < WINDOWS; i++) {
        MPI_Win_allocate(64 + i, 1, MPI_INFO_NULL, WORLD, &bases[i], &windows[i]);
        CHECK_WINDOW(windows[i], SERVED);
    }
    CHECK(usage_now().mappings < before.mappings + WINDOWS / 2);
    for (int i = 0; i < WINDOWS; i++) {
        add_to_neighbour(windows[i * 7 % WINDOWS], bases[i * 7 % WINDOWS]);
        MPI_Win_free(&windows[i * 7 % WINDOWS]);
    }
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &usual), 0);
}

/* The host has about 2,046 communicators, and the program is entitled to nearly all of them. */
static void two_thousand_communicators_may_be_alive(void)
{
    static MPI_Comm comms[2000];
    for (int i = 0; i < LENGTH(comms); i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < LENGTH(comms); i++) {
        MPI_Comm *comm = &comms[i * 7 % LENGTH(comms)];
        sum_ranks(*comm, 2);
        CHECK_COMM(*comm, SERVED);
        MPI_Comm_free(comm);
    }
}

static void growth_cases(void)
{
    RUN(communicators_and_windows_leave_nothing_behind);
    RUN(types_and_requests_leave_nothing_behind);
    RUN_SERVED(requests_that_outlive_their_types_leave_nothing_behind);
    RUN_SERVED(hundreds_of_live_windows_need_no_descriptors);
    RUN(two_thousand_communicators_may_be_alive);
}

int main(int argc, char **argv)
{
    static const struct group groups[] = {{"bounds", bound_cases},
                                          {"allocator", allocator_cases},
                                          {"retention", retention_cases},
                                          {"growth", growth_cases}};
    test_init(&argc, &argv, MPI_THREAD_MULTIPLE);
    test_run_groups(argc, argv, groups, LENGTH(groups));
    return test_finalize();
}
