/* More outstanding collectives than a rank's budget of shared memory holds. */
#include "collectives.h"
#include "support/system.h"

#include <pthread.h>
#include <stdlib.h>

enum { MIB = 1 << 20, BUDGET = 32 * MIB, CALLS = 2000, LONG_BYTES = 200000 };

/* Calls of the kinds from `first` to `last`, of which every fifth is long. */
struct backlog {
    MPI_Comm comm;
    enum form form;
    enum kind first, last;
    int count;
    struct operand operand;
    struct call *calls;
};

static void backlog_prepare(struct backlog *backlog)
{
    static const int lengths[] = {8, 200, LONG_BYTES, 9000, 40};
    backlog->calls = allocate(backlog->count * sizeof(struct call));
    for (int i = 0; i < backlog->count; i++) {
        const enum kind kind = backlog->first + i % (backlog->last - backlog->first + 1);
        const int parts = kind == REDUCE_SCATTER || kind == REDUCE_SCATTER_BLOCK ? world_size : 1;
        const int count = lengths[i % LENGTH(lengths)] / (int)backlog->operand.extent / parts;
        backlog->calls[i] = (struct call){kind,
                                          backlog->form,
                                          backlog->comm,
                                          &backlog->operand,
                                          .count = count + 1,
                                          .in_place = i % 3 == 0,
                                          .seed = i};
        call_prepare(&backlog->calls[i]);
    }
}

static void backlog_start(struct backlog *backlog)
{
    for (int i = 0; i < backlog->count; i++)
        call_start(&backlog->calls[i]);
}

static void backlog_finish(struct backlog *backlog)
{
    for (int step = 0; step < backlog->count; step++) {
        struct call *call = &backlog->calls[world_rank % 2 ? backlog->count - 1 - step : step];
        CHECK_SUCCESS(MPI_Wait(&call->request, MPI_STATUS_IGNORE));
        call_check(call);
    }
}

static void backlog_release(struct backlog *backlog)
{
    for (int i = 0; i < backlog->count; i++)
        call_release(&backlog->calls[i]);
    free(backlog->calls);
}

static struct backlog sums(enum form form, enum kind first, enum kind last)
{
    return (struct backlog){
        MPI_COMM_WORLD, form, first, last, CALLS, .operand = predefined_operand(MPI_LONG, MPI_SUM)};
}

/* The contributions of a backlog add up to about twice the budget. */
static void check_bounded(struct backlog backlog)
{
    backlog_prepare(&backlog);
    for (int run = 0; run < (backlog.form == PERSISTENT ? 2 : 1); run++) {
        backlog_start(&backlog);
        const long long bytes = usage_now().largest_segment;
        CHECK_THAT(bytes < BUDGET + BUDGET / 2, "a segment holds %lld bytes", bytes);
        backlog_finish(&backlog);
    }
    backlog_release(&backlog);
    for (enum kind kind = backlog.first; kind <= backlog.last; kind++)
        CHECK_CALLS(call_name(kind, backlog.form), SERVED);
}

static void thousands_of_nonblocking_calls_take_bounded_shared_memory(void)
{
    check_bounded(sums(NONBLOCKING, BARRIER, EXSCAN));
}

static void thousands_of_persistent_calls_take_bounded_shared_memory(void)
{
    check_bounded(sums(PERSISTENT, BARRIER, EXSCAN));
}

static void spilled_operands_keep_their_rank_order(void)
{
    struct backlog backlog = sums(NONBLOCKING, REDUCE, ALLREDUCE);
    backlog.operand = user_operand(DENSE_ORDERED);
    check_bounded(backlog);
    user_operand_free(&backlog.operand);
}

/* Only the root of a broadcast contributes, so only it spills. */
static void a_rank_that_spilled_alone_may_sit_in_a_receive(void)
{
    struct backlog backlog = sums(NONBLOCKING, BCAST, BCAST);
    backlog_prepare(&backlog);
    beacons_reset();
    if (world_rank != 0)
        beacon_await(0);
    backlog_start(&backlog);
    beacon_raise();
    for (int rank = 1; world_rank == 0 && rank < world_size; rank++)
        MPI_Recv(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    backlog_finish(&backlog);
    if (world_rank != 0)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    backlog_release(&backlog);
    CHECK_CALLS("MPI_Ibcast", SERVED);
}

static pthread_barrier_t all_started;

static void *run_backlog(void *backlog)
{
    backlog_prepare(backlog);
    backlog_start(backlog);
    pthread_barrier_wait(&all_started);
    backlog_finish(backlog);
    backlog_release(backlog);
    return NULL;
}

static void threads_spill_on_communicators_of_their_own(void)
{
    enum { THREADS = 3 };
    struct backlog backlogs[THREADS];
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 0; i < THREADS; i++) {
        backlogs[i] = sums(i ? NONBLOCKING : PERSISTENT, BARRIER, EXSCAN);
        backlogs[i].count = CALLS / THREADS;
        MPI_Comm_dup(MPI_COMM_WORLD, &backlogs[i].comm);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, run_backlog, &backlogs[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&backlogs[i].comm);
    pthread_barrier_destroy(&all_started);
    check_collectives(EXSCAN, NONBLOCKING, SERVED);
    check_collectives(EXSCAN, PERSISTENT, SERVED);
}

void spilling_cases(void)
{
    int level;
    MPI_Query_thread(&level);
    RUN_SERVED(thousands_of_nonblocking_calls_take_bounded_shared_memory);
    RUN_SERVED(thousands_of_persistent_calls_take_bounded_shared_memory);
    RUN_SERVED(spilled_operands_keep_their_rank_order);
    RUN_SERVED(a_rank_that_spilled_alone_may_sit_in_a_receive);
    if (level == MPI_THREAD_MULTIPLE)
        RUN_SERVED(threads_spill_on_communicators_of_their_own);
}
