/* usage: scarce segment|heap|heap-in-a-collective|heap-in-a-reduction|small-shm
 * Memory is short on the last rank alone, or /dev/shm is small. A call works, or is left to the
 * host by all ranks, or fails with MPI_ERR_NO_MEM. */
#include "support/system.h"
#include "support/workload.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#define WORLD MPI_COMM_WORLD
enum { KIB = 1024, MIB = 1024 * KIB, SEGMENT_BYTES = 16 * MIB };

/* ---- A heap that refuses the library, and nobody else ---- */

/* When positive, the library's allocations count it down, and the one that reaches 0 fails. */
static _Thread_local int countdown;

static bool refuses(const void *caller)
{
    Dl_info object;
    return countdown > 0 && dladdr(caller, &object) && strstr(object.dli_fname, "libshmlane") &&
           --countdown == 0;
}

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

__attribute__((visibility("default"))) void *malloc(size_t bytes)
{
    return refuses(__builtin_return_address(0)) ? NULL : __libc_malloc(bytes);
}

__attribute__((visibility("default"))) void *calloc(size_t count, size_t bytes)
{
    return refuses(__builtin_return_address(0)) ? NULL : __libc_calloc(count, bytes);
}

__attribute__((visibility("default"))) void *aligned_alloc(size_t alignment, size_t bytes)
{
    return refuses(__builtin_return_address(0)) ? NULL : __libc_memalign(alignment, bytes);
}

static bool is_last(void)
{
    return world_rank == world_size - 1;
}

static void refuse_allocation(int number)
{
    test_context("allocation %d fails", number);
    countdown = is_last() ? number : -1;
}

/* Collective. Whether the library made as many allocations as it took to be refused. */
static bool was_refused(void)
{
    int refused = countdown == 0;
    countdown = 0;
    MPI_Bcast(&refused, 1, MPI_INT, world_size - 1, WORLD);
    return refused;
}

/* ---- What must hold however the memory ran out ---- */

/* Returns whether the window was served. */
static bool check_window_alike(int code, MPI_Win win, long *own)
{
    const int class = class_of(code), served = class == MPI_SUCCESS && window_is_served(win);
    int highest[] = {class, served};
    MPI_Allreduce(MPI_IN_PLACE, highest, 2, MPI_INT, MPI_MAX, WORLD);
    CHECK(class == highest[0] && served == highest[1]);
    CHECK(class == MPI_SUCCESS || class == MPI_ERR_NO_MEM);
    if (class == MPI_SUCCESS) {
        add_to_neighbour(win, own);
        MPI_Win_free(&win);
    }
    return served;
}

static void check_forwarded_and_free(MPI_Comm comm)
{
    CHECK_COMM(comm, FORWARDED);
    sum_ranks(comm, 4);
    sum_ranks_nonblocking(comm);
    MPI_Comm_free(&comm);
}

/* ---- The cases ---- */

static void each_allocation_of_a_window_may_fail(void)
{
    for (int number = 1;; number++) {
        MPI_Win win;
        long *own;
        refuse_allocation(number);
        const int code = MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &own, &win);
        const bool refused = was_refused();
        CHECK(check_window_alike(code, win, own) == !refused);
        CHECK(refused || number > 1);
        if (!refused)
            return;
    }
}

struct sum {
    bool persistent;
    int count;
    bool can_fail;
};
enum { LONG_SUM = 8192 };

static int start_sum(struct sum sum, int *values, MPI_Comm comm, MPI_Request *request)
{
    return sum.persistent
               ? MPI_Allreduce_init(MPI_IN_PLACE, values, sum.count, MPI_INT, MPI_SUM, comm,
                                    MPI_INFO_NULL, request)
               : MPI_Iallreduce(MPI_IN_PLACE, values, sum.count, MPI_INT, MPI_SUM, comm, request);
}

/* Returns whether there was an allocation of that number. A start that has no heap for its books of
 * shared memory spills instead of failing. */
static bool check_start(struct sum sum, int number, int *failures)
{
    MPI_Comm comm;
    MPI_Request request;
    int values[LONG_SUM] = {1};
    MPI_Comm_dup(WORLD, &comm);
    CHECK_COMM(comm, SERVED); /* its first use takes no shortcut */
    refuse_allocation(number);
    const int code = start_sum(sum, values, comm, &request);
    const bool refused = was_refused();
    if (code != MPI_SUCCESS) {
        CHECK(refused && is_last());
        CHECK_CLASS(code, MPI_ERR_NO_MEM);
        CHECK_SUCCESS(start_sum(sum, values, comm, &request));
        ++*failures;
    }
    if (sum.persistent)
        CHECK_SUCCESS(MPI_Start(&request));
    CHECK_SUCCESS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQUAL(values[0], world_size);
    if (sum.persistent)
        MPI_Request_free(&request);
    MPI_Comm_free(&comm);
    return refused;
}

static void a_request_that_got_no_heap_can_be_made_again(void)
{
    /* A short sum tries a shortcut first, and allocates again on the general path. */
    static const struct sum sums[] = {{false, 1, false}, {false, LONG_SUM, true}, {true, 1, true}};
    /* A freed request is kept for the next call, which then allocates none. These take them. */
    MPI_Request takers[32];
    int taken = 0;
    for (int i = 0; i < LENGTH(sums); i++) {
        int number = 0, failures = 0;
        do {
            CHECK(taken < LENGTH(takers));
            MPI_Barrier_init(WORLD, MPI_INFO_NULL, &takers[taken++]);
        } while (check_start(sums[i], ++number, &failures));
        CHECK(number > 1 && (failures > 0) == (sums[i].can_fail && is_last()));
    }
    while (taken > 0)
        MPI_Request_free(&takers[--taken]);
    CHECK_CALLS("MPI_Iallreduce", SERVED);
    CHECK_CALLS("MPI_Allreduce_init", SERVED);
}

static void a_communicator_that_got_no_heap_is_the_hosts(void)
{
    enum { GENERATIONS = 40 };
    MPI_Comm comm, parents[GENERATIONS];
    for (int i = 0; i < GENERATIONS; i++) /* these use up the teams that are kept ready */
        MPI_Comm_dup(i > 0 ? parents[i - 1] : WORLD, &parents[i]);
    refuse_allocation(1); /* its team; the second is its record, without which the job ends */
    CHECK_SUCCESS(MPI_Comm_dup(parents[GENERATIONS - 1], &comm));
    CHECK(was_refused());
    check_forwarded_and_free(comm);
    for (int i = 0; i < GENERATIONS; i++)
        MPI_Comm_free(&parents[i]);
}

static void a_type_that_got_no_heap_is_not_called_invalid(void)
{
    MPI_Win win;
    long *own, found[3];
    MPI_Win_allocate(sizeof found, 1, MPI_INFO_NULL, WORLD, &own, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    for (int number = 1, refused = true; refused; number++) {
        MPI_Datatype type;
        MPI_Type_create_indexed_block(2, 1, (int[]){2, 0}, MPI_LONG, &type);
        MPI_Type_commit(&type);
        refuse_allocation(number);
        const int code = MPI_Get(found, 1, type, 0, 0, 2, MPI_LONG, win);
        refused = was_refused();
        CHECK_CLASS(code, refused && is_last() ? MPI_ERR_NO_MEM : MPI_SUCCESS);
        CHECK(refused || number > 1);
        MPI_Type_free(&type);
    }
    MPI_Win_unlock_all(win);
    CHECK_CALLS("MPI_Get", SERVED);
    MPI_Win_free(&win);
}

static void add_ints(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* Returns whether there was an allocation of that number. */
static bool add_with_a_user_op(int count, int number)
{
    int *values = allocate(count * sizeof(int));
    MPI_Op op;
    MPI_Op_create(add_ints, true, &op);
    for (int i = 0; i < count; i++)
        values[i] = i + world_rank;
    forget_calls();
    refuse_allocation(number);
    CHECK_SUCCESS(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, op, WORLD));
    const bool refused = was_refused();
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(values[i], world_size * i + world_size * (world_size - 1) / 2);
    MPI_Op_free(&op);
    free(values);
    return refused;
}

static void all_ranks_forward_a_long_vector_that_got_no_heap_on_one(void)
{
    int number = 1;
    for (; add_with_a_user_op(100000, number); number++)
        CHECK_CALLS("MPI_Allreduce", FORWARDED);
    CHECK_CALLS("MPI_Allreduce", SERVED);
    CHECK(number > 1);
}

static void print_error(MPI_Comm *comm, int *code, ...)
{
    char message[MPI_MAX_ERROR_STRING];
    int length;
    (void)comm;
    CHECK_CLASS(*code, MPI_ERR_NO_MEM);
    MPI_Error_string(*code, message, &length);
    fprintf(stderr, "the handler was told: %s\n", message);
    sleep_seconds(0.1); /* the launcher drops output that it has not read when a rank dies */
}

/* The job's caller checks that it ends, and what it printed. */
static void prepare_for_the_end(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(print_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    CHECK_EQUAL(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), 0);
}

static void a_reduction_without_a_little_heap_ends_the_job(void)
{
    prepare_for_the_end();
    add_with_a_user_op(10, 1);
}

static void a_step_that_peers_wait_for_ends_the_job(void)
{
    enum { MOST_DUPLICATES = 10 };
    prepare_for_the_end();
    /* None is freed, so each needs a new record. That comes first once a team is in stock. */
    for (int i = 0; i < MOST_DUPLICATES; i++) {
        MPI_Comm comm;
        refuse_allocation(1);
        MPI_Comm_dup(WORLD, &comm);
        was_refused();
    }
}

static void a_full_segment_is_survived(void)
{
    enum { BLOCK_BYTES = 4 * KIB, BLOCKS = SEGMENT_BYTES / BLOCK_BYTES, COUNT = 10000 };
    static void *blocks[BLOCKS];
    static int values[COUNT];
    MPI_Comm comm;
    MPI_Win win;
    MPI_Request request;
    long *own;
    for (int i = 0; is_last() && i < BLOCKS; i++) /* the last of them come from the host */
        CHECK_SUCCESS(MPI_Alloc_mem(BLOCK_BYTES, MPI_INFO_NULL, &blocks[i]));

    CHECK_SUCCESS(MPI_Comm_dup(WORLD, &comm));
    check_forwarded_and_free(comm);
    int code = MPI_Win_allocate(BLOCK_BYTES, 1, MPI_INFO_NULL, WORLD, &own, &win);
    CHECK(!check_window_alike(code, win, own));
    forget_calls();
    sum_ranks(WORLD, 100000);
    CHECK_CALLS("MPI_Allreduce", SERVED);

    values[COUNT - 1] = 1;
    CHECK_SUCCESS(MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, WORLD, &request));
    CHECK_SUCCESS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQUAL(values[COUNT - 1], world_size);
    CHECK_CALLS("MPI_Iallreduce", SERVED);

    /* A persistent request cannot fall back on one rank, so it draws on the reserve. */
    CHECK_SUCCESS(MPI_Allreduce_init(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, WORLD,
                                     MPI_INFO_NULL, &request));
    CHECK_SUCCESS(MPI_Start(&request));
    CHECK_SUCCESS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQUAL(values[COUNT - 1], world_size * world_size);
    CHECK_CALLS("MPI_Allreduce_init", SERVED);
    MPI_Request_free(&request);

    for (int i = 0; is_last() && i < BLOCKS; i++)
        CHECK_SUCCESS(MPI_Free_mem(blocks[i]));
    CHECK(use_window(WORLD, ALLOCATED_WINDOW));
}

static void a_window_may_be_larger_than_dev_shm(void)
{
    enum { BYTES = 80 * MIB };
    struct statvfs shm;
    MPI_Win win;
    char *own, last = 0;
    CHECK_EQUAL(statvfs("/dev/shm", &shm), 0);
    CHECK_EQUAL(shm.f_blocks * shm.f_frsize, 64 * MIB);
    CHECK_SUCCESS(MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, WORLD, &own, &win));
    CHECK_WINDOW(win, SERVED);
    memset(own, 1 + world_rank, BYTES);
    MPI_Win_fence(0, win);
    MPI_Get(&last, 1, MPI_CHAR, next_rank(), BYTES - 1, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(last, 1 + next_rank());
    MPI_Win_free(&win);
    sum_ranks(WORLD, MIB);
    CHECK_CALLS("MPI_Allreduce", SERVED);
}

static void segment_cases(void)
{
    RUN(a_full_segment_is_survived);
}

static void heap_cases(void)
{
    RUN(each_allocation_of_a_window_may_fail);
    RUN(a_request_that_got_no_heap_can_be_made_again);
    RUN(a_communicator_that_got_no_heap_is_the_hosts);
    RUN(a_type_that_got_no_heap_is_not_called_invalid);
    RUN(all_ranks_forward_a_long_vector_that_got_no_heap_on_one);
}

static void fatal_cases(void)
{
    RUN(a_step_that_peers_wait_for_ends_the_job);
}

static void fatal_reduction_cases(void)
{
    RUN(a_reduction_without_a_little_heap_ends_the_job);
}

static void small_shm_cases(void)
{
    RUN(a_window_may_be_larger_than_dev_shm);
}

int main(int argc, char **argv)
{
    static const struct group groups[] = {{"segment", segment_cases},
                                          {"heap", heap_cases},
                                          {"heap-in-a-collective", fatal_cases},
                                          {"heap-in-a-reduction", fatal_reduction_cases},
                                          {"small-shm", small_shm_cases}};
    CHECK(argc == 2);
    if (strcmp(argv[1], "segment") == 0) /* a segment is a file, so this makes it short */
        CHECK_EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){SEGMENT_BYTES, SEGMENT_BYTES}), 0);
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    test_run_groups(argc, argv, groups, LENGTH(groups));
    return test_finalize();
}
