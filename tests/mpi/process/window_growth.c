/* What a window costs as its ranks grow in number. The memory is checked and printed. Rank 0 also
 * makes each kind of synchronisation in a function named `cost_of_*`, without having to wait, for
 * callgrind to count; see docs/performance.md. */
#include "support/system.h"

#include <stdio.h>
#include <stdlib.h>

#define COUNTED __attribute__((noinline)) static void

enum { WORDS = 16 << 10, REPEATS = 100, FENCES = 5 };

static const long ones[4] = {1, 1, 1, 1};

static void add_one(MPI_Win win, int target, int count)
{
    MPI_Accumulate(ones, count, MPI_LONG, target, 0, count, MPI_LONG, MPI_SUM, win);
}

COUNTED cost_of_lock_all(MPI_Win win)
{
    MPI_Win_lock_all(0, win);
    MPI_Win_unlock_all(win);
}

COUNTED cost_of_flush_all(MPI_Win win)
{
    MPI_Win_flush_all(win);
}

COUNTED cost_of_short_and_long_update(MPI_Win win)
{
    add_one(win, 1, 1);
    add_one(win, 1, 4);
}

COUNTED cost_of_post_to_wait(MPI_Win win, MPI_Group self)
{
    MPI_Win_post(self, 0, win);
    MPI_Win_start(self, 0, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
}

COUNTED cost_of_fence(MPI_Win win, int assertion)
{
    MPI_Win_fence(assertion, win);
}

static void synchronize_alone(MPI_Win heap, MPI_Win allocated)
{
    MPI_Group self;
    MPI_Comm_group(MPI_COMM_SELF, &self);
    for (int i = 0; i < REPEATS; i++) {
        cost_of_lock_all(heap);
        cost_of_post_to_wait(heap, self);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, heap);
        cost_of_flush_all(heap);
        MPI_Win_unlock_all(heap);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, allocated);
        cost_of_short_and_long_update(allocated);
        MPI_Win_unlock(1, allocated);
    }
    MPI_Group_free(&self);
}

static void one_rank_synchronizes_among_many(void)
{
    long memory[1], *base;
    MPI_Win heap, allocated;
    MPI_Win_create(memory, sizeof memory, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &heap);
    MPI_Win_allocate(sizeof ones, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &allocated);
    CHECK_WINDOW(heap, SERVED);
    CHECK_WINDOW(allocated, SERVED);
    MPI_Win_lock_all(0, heap);
    MPI_Win_unlock_all(heap);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        synchronize_alone(heap, allocated);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 2 * FENCES; i++) {
        if (world_rank == 0)
            sleep_seconds(0.05);
        cost_of_fence(heap, i % 2 ? MPI_MODE_NOSUCCEED : MPI_MODE_NOPRECEDE);
    }
    CHECK_EQUAL(base[0], world_rank == 1 ? 2 * REPEATS : 0);
    MPI_Win_free(&allocated);
    MPI_Win_free(&heap);
}

/* Each rank adds to all words of every peer: in short calls, which fill its batches, and in one. */
static void memory_for_accesses_does_not_grow_with_the_peers(void)
{
    enum { SHORT = 16, MOST_BYTES = 768 << 10 };
    long *memory = allocate(WORDS * sizeof(long)), *values = allocate(WORDS * sizeof(long));
    MPI_Win win;
    for (int i = 0; i < WORDS; i++)
        values[i] = i;
    MPI_Win_create(memory, WORDS * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    CHECK_WINDOW(win, SERVED);
    MPI_Win_fence(0, win);
    const long long before = usage_now().segments;
    for (int step = 1; step < world_size; step++) {
        const int target = (world_rank + step) % world_size;
        for (int i = 0; i < WORDS; i += SHORT)
            MPI_Accumulate(values + i, SHORT, MPI_LONG, target, i, SHORT, MPI_LONG, MPI_SUM, win);
        MPI_Accumulate(values, WORDS, MPI_LONG, target, 0, WORDS, MPI_LONG, MPI_SUM, win);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    const long long grown = usage_now().segments - before;
    if (world_rank == 0)
        printf("accesses to %d peers took %lld KiB\n", world_size - 1, grown >> 10);
    for (int i = 0; i < WORDS; i++)
        CHECK_EQUAL(memory[i], 2L * i * (world_size - 1));
    MPI_Win_free(&win);
    CHECK_THAT(grown <= MOST_BYTES, "%lld bytes", grown);
    free(values);
    free(memory);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN_SERVED(one_rank_synchronizes_among_many);
    RUN_SERVED(memory_for_accesses_does_not_grow_with_the_peers);
    return test_finalize();
}
