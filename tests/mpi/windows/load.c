/* Atomicity under load: updates of every length race on the same elements, from every rank and,
 * with TEST_THREADS=1, from several threads of each. None may be lost or torn. */
#include "support/elements.h"
#include "windows.h"

#include <complex.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 3, CELLS = 3000, HOT_CELLS = 24 };

/* A cell counts its updates in both halves, so a torn value shows. */
static const uint64_t STEP = UINT64_C(0x100000001);

struct worker {
    const struct window *window;
    int number; /* among all threads of all ranks */
    size_t misalignment;
    long rounds;
    long updates; /* atomic calls that changed the target, however many elements */
    uint64_t added[2][CELLS];
};

static long updates_of_this_rank;

static int thread_count(void)
{
    int level;
    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE ? MOST_THREADS : 1;
}

/* The two targets: with mixed memory, one of each kind. */
static int target_of(int side)
{
    return side % world_size;
}

static size_t offset_of(const struct worker *worker, int side, int cell)
{
    return worker->misalignment + ((size_t)side * CELLS + cell) * sizeof(uint64_t);
}

static void check_whole(uint64_t value)
{
    CHECK_THAT(value >> 32 == (value & UINT32_MAX), "torn value %#llx", (unsigned long long)value);
}

static void add_by_swapping(MPI_Win win, int target, MPI_Aint where)
{
    for (uint64_t guess = 0, found;; guess = found) {
        uint64_t wanted = guess + STEP;
        MPI_Compare_and_swap(&wanted, &guess, &found, MPI_UINT64_T, target, where, win);
        MPI_Win_flush(target, win);
        check_whole(found);
        if (found == guess)
            return;
    }
}

static void *update_cells(void *argument)
{
    struct worker *worker = argument;
    MPI_Win win = worker->window->win;
    MPI_Datatype type = MPI_UINT64_T, alternate;
    uint64_t steps[CELLS], found[CELLS];
    for (int i = 0; i < CELLS; i++)
        steps[i] = STEP;
    for (long round = 0; round < worker->rounds; round++) {
        unsigned long long choice = scramble((unsigned)round, worker->number);
        int side = (int)(choice & 1), kind = (int)(choice >> 1 & 15), target = target_of(side);
        int first = (int)((choice >> 8) % HOT_CELLS) + (choice >> 5 & 1 ? CELLS / 2 : 0);
        int most = kind == 0 ? CELLS - first : kind < 3 ? 200 : kind < 7 ? 6 : 1;
        int count = 1 + (int)((choice >> 24) % most), stride = 1, fetched = 0;
        MPI_Aint where = at(worker->window, target, offset_of(worker, side, first));
        if (kind == 2 || kind == 3) {
            stride = 2;
            MPI_Type_vector(count, 1, stride, type, &alternate);
            MPI_Type_commit(&alternate);
            MPI_Accumulate(steps, count, type, target, where, 1, alternate, MPI_SUM, win);
            MPI_Type_free(&alternate);
        } else if (kind == 7 || kind == 8) {
            add_by_swapping(win, target, where);
        } else if (kind > 8) {
            fetched = 1;
            MPI_Fetch_and_op(steps, found, type, target, where, MPI_SUM, win);
        } else if (choice >> 6 & 1) {
            MPI_Accumulate(steps, count, type, target, where, count, type, MPI_SUM, win);
        } else {
            bool only_reads = choice >> 7 & 1;
            fetched = count;
            MPI_Get_accumulate(steps, count, type, found, count, type, target, where, count, type,
                               only_reads ? MPI_NO_OP : MPI_SUM, win);
            count = only_reads ? 0 : count;
        }
        MPI_Win_flush(target, win);
        for (int i = 0; i < fetched; i++)
            check_whole(found[i]);
        worker->updates += count > 0;
        for (int i = 0; i < count; i++)
            worker->added[side][first + i * stride] += STEP;
    }
    return NULL;
}

static void run_threads(void *(*work)(void *), struct worker *workers)
{
    pthread_t threads[MOST_THREADS];
    int count = thread_count();
    for (int i = 1; i < count; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    work(&workers[0]);
    for (int i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < count; i++) {
        updates_of_this_rank += workers[i].updates;
        workers[i].updates = 0;
    }
}

/* `rounds` is shared among all threads of all ranks. */
static struct worker *hire(const struct window *window, long rounds, size_t misalignment)
{
    struct worker *workers = allocate(MOST_THREADS * sizeof *workers);
    if (window->flavour != ALLOCATED)
        rounds /= 20; /* a system call or two for each update */
    for (int i = 0; i < MOST_THREADS; i++) {
        workers[i].window = window;
        workers[i].number = world_rank * MOST_THREADS + i;
        workers[i].misalignment = misalignment;
        workers[i].rounds =
            1 + scaled(rounds) / (host_only() ? 50 : 1) / world_size / thread_count();
    }
    return workers;
}

static void race_on_cells(const struct window *window, long rounds, size_t misalignment)
{
    struct worker *workers = hire(window, rounds, misalignment);
    MPI_Win_lock_all(0, window->win);
    run_threads(update_cells, workers);
    settle(window);
    for (int side = 0; side < 2; side++) {
        uint64_t *total = workers[0].added[side];
        for (int i = 1; i < MOST_THREADS; i++)
            for (int cell = 0; cell < CELLS; cell++)
                total[cell] += workers[i].added[side][cell];
        MPI_Allreduce(MPI_IN_PLACE, total, CELLS, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
        if (world_rank == target_of(side))
            CHECK_BYTES(window->base + offset_of(workers, side, 0), total, CELLS * sizeof *total);
    }
    MPI_Win_unlock_all(window->win);
    CHECK_CALLS("MPI_Accumulate", SERVED);
    free(workers);
}

static void short_and_long_updates_lose_nothing(const struct window *window)
{
    race_on_cells(window, 1000000, 0);
}

static void misaligned_updates_lose_nothing(const struct window *window)
{
    race_on_cells(window, 100000, 3);
}

static void *update_wide_elements(void *argument)
{
    enum { COUNT = 100 };
    struct worker *worker = argument;
    MPI_Win win = worker->window->win;
    MPI_Aint where = at(worker->window, 0, 0);
    MPI_Datatype type = MPI_C_DOUBLE_COMPLEX;
    double complex steps[COUNT], found;
    for (int i = 0; i < COUNT; i++)
        steps[i] = 1 + I;
    for (long round = 0; round < worker->rounds; round++) {
        int count = round % 4 ? 2 : COUNT;
        MPI_Accumulate(steps, count, type, 0, where, count, type, MPI_SUM, win);
        MPI_Fetch_and_op(steps, &found, type, 0, where, MPI_SUM, win);
        MPI_Accumulate(steps, round % 4 ? 1 : COUNT, MPI_DOUBLE, 0, where + 2048,
                       round % 4 ? 1 : COUNT, MPI_DOUBLE, MPI_SUM, win);
        MPI_Win_flush(0, win);
        worker->updates += 3;
        CHECK_THAT(creal(found) == cimag(found), "torn value %g%+gi", creal(found), cimag(found));
    }
    return NULL;
}

static void floating_and_wide_elements_lose_nothing(const struct window *window)
{
    struct worker *workers = hire(window, 100000, 0);
    long rounds = workers[0].rounds * thread_count() * world_size;
    MPI_Win_lock_all(0, window->win);
    run_threads(update_wide_elements, workers);
    settle(window);
    if (world_rank == 0) {
        const double *own = (const double *)window->base;
        CHECK(own[0] == 2.0 * (double)rounds && own[1] == own[0]);
        CHECK(own[2] == (double)rounds && own[256] == (double)rounds);
    }
    MPI_Win_unlock_all(window->win);
    free(workers);
}

/* Threads of one process hold epochs on different targets of one window at the same time. */
static void *count_under_locks(void *argument)
{
    const struct worker *worker = argument;
    const struct window *window = worker->window;
    for (long round = 0; round < worker->rounds; round++) {
        for (int target = worker->number % MOST_THREADS; target < world_size;
             target += thread_count()) {
            long count;
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window->win);
            read_bytes(window, target, 0, &count, sizeof count);
            count++;
            write_bytes(window, target, 0, &count, sizeof count);
            MPI_Win_unlock(target, window->win);
        }
    }
    return NULL;
}

static void locks_protect_plain_counters(const struct window *window)
{
    struct worker *workers = hire(window, 10000, 0);
    run_threads(count_under_locks, workers);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, world_rank, 0, window->win);
    CHECK_EQUAL(*(long *)window->base, workers[0].rounds * world_size);
    MPI_Win_unlock(world_rank, window->win);
    free(workers);
}

static void *add_one(void *argument)
{
    struct worker *worker = argument;
    fetch_and_op(worker->window, 0, 0, 1, MPI_SUM);
    worker->updates++;
    return NULL;
}

/* More threads, over time, than any table of per-thread state would hold. */
static void short_lived_threads_can_all_update(const struct window *window)
{
    enum { GENERATIONS = 200 };
    struct worker *workers = hire(window, 0, 0);
    MPI_Win_lock_all(0, window->win);
    for (int generation = 0; generation < GENERATIONS; generation++)
        run_threads(add_one, workers);
    settle(window);
    CHECK_EQUAL(fetch_and_op(window, 0, 0, 0, MPI_NO_OP),
                GENERATIONS * thread_count() * world_size);
    MPI_Win_unlock_all(window->win);
    free(workers);
}

static void print_updates(void)
{
    long updates;
    MPI_Reduce(&updates_of_this_rank, &updates, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (world_rank == 0)
        printf("%ld updates from %d ranks of %d threads, none lost or torn\n", updates, world_size,
               thread_count());
}

void load_cases(void)
{
    RUN_ON(MAIN_FLAVOURS | OVER_MIXED, short_and_long_updates_lose_nothing);
    RUN_SERVED_ON(ALLOCATED | OVER_HEAP, misaligned_updates_lose_nothing);
    RUN_ON(ALLOCATED | OVER_HEAP, floating_and_wide_elements_lose_nothing);
    RUN_ON(ALLOCATED | OVER_HEAP, locks_protect_plain_counters);
    RUN_ON(ALLOCATED, short_lived_threads_can_all_update);
    print_updates();
}
