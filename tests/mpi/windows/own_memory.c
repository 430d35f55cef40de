/* What is particular to windows over the program's own memory, and to dynamic windows. */
#include "windows.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

static MPI_Aint address_on_next_rank(const void *own)
{
    MPI_Aint address, *all = allocate(world_size * sizeof address);
    MPI_Get_address(own, &address);
    MPI_Allgather(&address, 1, MPI_AINT, all, 1, MPI_AINT, MPI_COMM_WORLD);
    address = all[next_rank()];
    free(all);
    return address;
}

static void windows_may_overlap_and_start_at_any_byte(void)
{
    alignas(16) unsigned char memory[64] = {0}, expected[64] = {0}, found = 0;
    const int starts[] = {3, 7, 41}, sizes[] = {20, 30, 1};
    MPI_Win windows[3];
    for (int i = 0; i < 3; i++) {
        MPI_Win_create(memory + starts[i], sizes[i], 1, MPI_INFO_NULL, MPI_COMM_WORLD, &windows[i]);
        CHECK_WINDOW(windows[i], SERVED);
    }
    for (int i = 0; i < 3; i++) {
        unsigned char values[30];
        memset(values, 1 << i, sizeof values);
        MPI_Win_fence(0, windows[i]);
        MPI_Accumulate(values, sizes[i], MPI_BYTE, next_rank(), 0, sizes[i], MPI_BYTE, MPI_BOR,
                       windows[i]);
        MPI_Win_fence(0, windows[i]);
        for (int byte = 0; byte < sizes[i]; byte++)
            expected[starts[i] + byte] |= 1 << i;
    }
    MPI_Win_free(&windows[1]);
    MPI_Win_fence(0, windows[0]);
    MPI_Get(&found, 1, MPI_BYTE, next_rank(), 4, 1, MPI_BYTE, windows[0]);
    MPI_Win_free(&windows[2]);
    MPI_Win_fence(0, windows[0]);
    MPI_Win_free(&windows[0]);
    CHECK_EQUAL(found, 3);
    CHECK_BYTES(memory, expected, sizeof memory);
}

static void only_one_rank_needs_to_expose_memory(void)
{
    MPI_Win win;
    long counter = 0, one = 1;
    bool exposes = world_rank == world_size - 1;
    MPI_Win_create(exposes ? &counter : NULL, exposes ? sizeof counter : 0, 1, MPI_INFO_NULL,
                   MPI_COMM_WORLD, &win);
    CHECK_WINDOW(win, SERVED);
    MPI_Win_lock_all(0, win);
    MPI_Accumulate(&one, 1, MPI_LONG, world_size - 1, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK_EQUAL(counter, exposes ? world_size : 0);
}

static void asking_for_addresses_leaves_the_heap_as_it_is(void)
{
    enum { BYTES = 256 * 1024 }; /* whole pages of any size */
    unsigned char *memory = allocate(BYTES), *expected = allocate(BYTES), *base;
    MPI_Aint size;
    MPI_Win win;
    int unit;
    memset(memory, 7, BYTES);
    memset(expected, 7, BYTES);
    MPI_Win_create(memory, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    CHECK_WINDOW(win, SERVED);
    MPI_Win_shared_query(win, world_rank, &size, &unit, &base);
    CHECK(base == memory && size == BYTES);
    MPI_Win_free(&win);
    CHECK_BYTES(memory, expected, BYTES);
    free(expected);
    free(memory);
}

static void many_regions_come_and_go(const struct window *window)
{
    enum { REGIONS = 700 };
    static long memory[REGIONS][2]; /* only the first of each two is attached */
    MPI_Win win = window->win;
    MPI_Aint remote = address_on_next_rank(memory);
    long one = 1;
    memset(memory, 0, sizeof memory);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < REGIONS; i++)
        MPI_Win_attach(win, memory[i * 11 % REGIONS], sizeof(long));
    for (int step = 1; step <= 2; step++) {
        settle(window);
        for (int i = 0; i < REGIONS; i += step)
            MPI_Accumulate(&one, 1, MPI_LONG, next_rank(), remote + i * (MPI_Aint)sizeof memory[0],
                           1, MPI_LONG, MPI_SUM, win);
        settle(window);
        for (int i = 2 - step; i < REGIONS; i += 2)
            MPI_Win_detach(win, memory[i]);
    }
    MPI_Win_unlock_all(win);
    for (int i = 0; i < REGIONS; i++)
        CHECK(memory[i][0] == 2 - i % 2 && memory[i][1] == 0);
}

static void one_type_may_span_regions_of_every_kind(const struct window *window)
{
    static long in_data[2];
    long on_stack[2], *on_heap = allocate(2 * sizeof(long)), *shareable, values[8], found[8];
    MPI_Alloc_mem(2 * sizeof(long), MPI_INFO_NULL, &shareable);
    long *regions[] = {on_stack, shareable, in_data, on_heap};
    MPI_Aint addresses[4];
    MPI_Datatype spanning;
    for (int i = 0; i < 4; i++) {
        MPI_Win_attach(window->win, regions[i], 2 * sizeof(long));
        addresses[i] = address_on_next_rank(regions[i]);
    }
    for (int i = 0; i < 8; i++)
        values[i] = i + 1;
    MPI_Type_create_hindexed_block(4, 2, addresses, MPI_LONG, &spanning);
    MPI_Type_commit(&spanning);
    MPI_Win_lock_all(0, window->win);
    MPI_Put(values, 8, MPI_LONG, next_rank(), 0, 1, spanning, window->win);
    MPI_Win_flush_all(window->win);
    MPI_Get_accumulate(values, 8, MPI_LONG, found, 8, MPI_LONG, next_rank(), 0, 1, spanning,
                       MPI_SUM, window->win);
    settle(window);
    CHECK_BYTES(found, values, sizeof values);
    MPI_Get(found, 8, MPI_LONG, next_rank(), 0, 1, spanning, window->win);
    settle(window);
    MPI_Win_unlock_all(window->win);
    for (int i = 0; i < 8; i++)
        CHECK(regions[i / 2][i % 2] == 2 * values[i] && found[i] == 2 * values[i]);
    for (int i = 0; i < 4; i++)
        MPI_Win_detach(window->win, regions[i]);
    MPI_Type_free(&spanning);
    MPI_Free_mem(shareable);
    free(on_heap);
}

static void only_attached_addresses_can_be_reached(const struct window *window)
{
    long memory[4] = {0}, values[3] = {1, 1, 1};
    MPI_Win win = window->win;
    MPI_Aint remote = address_on_next_rank(memory);
    MPI_Datatype ends;
    int next = next_rank();
    MPI_Type_vector(2, 1, 3, MPI_LONG, &ends);
    MPI_Type_commit(&ends);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    CHECK_SUCCESS(MPI_Win_attach(win, &memory[0], sizeof(long)));
    CHECK_SUCCESS(MPI_Win_attach(win, &memory[2], sizeof(long)));
    /* As on the host, this passes unless checks are on; either way it detaches nothing. */
    CHECK((MPI_Win_detach(win, &memory[1]) != MPI_SUCCESS) == (getenv("SHMLANE_CHECK") != NULL));
    CHECK(MPI_Win_attach(win, &memory[3], -1) != MPI_SUCCESS);
    settle(window);
    CHECK_CLASS(MPI_Put(values, 1, MPI_LONG, next, remote + 8, 1, MPI_LONG, win),
                MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Put(values, 3, MPI_LONG, next, remote, 3, MPI_LONG, win), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Put(values, 2, MPI_LONG, next, remote, 1, ends, win), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Put(values, 1, MPI_LONG, next, 0, 1, MPI_LONG, win), MPI_ERR_RMA_RANGE);
    CHECK_SUCCESS(MPI_Put(values, 1, MPI_LONG, next, remote + 16, 1, MPI_LONG, win));
    settle(window);
    CHECK_SUCCESS(MPI_Win_detach(win, &memory[2]));
    settle(window);
    CHECK_CLASS(MPI_Accumulate(values, 1, MPI_LONG, next, remote + 16, 1, MPI_LONG, MPI_SUM, win),
                MPI_ERR_RMA_RANGE);
    settle(window);
    CHECK_BYTES(memory, ((long[]){0, 0, 1, 0}), sizeof memory);
    CHECK_SUCCESS(MPI_Win_detach(win, &memory[0]));
    MPI_Win_unlock_all(win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL);
    MPI_Type_free(&ends);
}

/* Each rank's table of regions keeps changing while its neighbour uses the one that stays. */
static void attaching_does_not_disturb_access_to_other_regions(const struct window *window)
{
    enum { ROUNDS = 2000, CHURN = 50 };
    static long passing[CHURN];
    MPI_Win_lock_all(0, window->win);
    for (int round = 0; round < ROUNDS; round++) {
        if (round / CHURN % 2 == 0)
            MPI_Win_attach(window->win, &passing[round % CHURN], sizeof(long));
        else
            MPI_Win_detach(window->win, &passing[round % CHURN]);
        CHECK_EQUAL(fetch_and_op(window, next_rank(), 0, 1, MPI_SUM), round);
    }
    MPI_Win_unlock_all(window->win);
}

void own_memory_cases(void)
{
    RUN(windows_may_overlap_and_start_at_any_byte);
    RUN(only_one_rank_needs_to_expose_memory);
    RUN_SERVED(asking_for_addresses_leaves_the_heap_as_it_is);
    RUN_ON(DYNAMIC_HEAP, many_regions_come_and_go);
    RUN_ON(DYNAMIC_HEAP, one_type_may_span_regions_of_every_kind);
    RUN_SERVED_ON(DYNAMIC_HEAP, only_attached_addresses_can_be_reached);
    RUN_ON(DYNAMIC_HEAP | DYNAMIC_ALLOC_MEM, attaching_does_not_disturb_access_to_other_regions);
}
