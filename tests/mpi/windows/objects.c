/* A window as an MPI object: attributes, group, name, info, sizes and units, and freeing. */
#include "windows.h"

#include <stdint.h>
#include <string.h>

static void *attribute(MPI_Win win, int key)
{
    void *value = NULL;
    int found = 0;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found);
    return value;
}

static void check_attributes(MPI_Win win, const void *base, MPI_Aint size, int unit, int flavour)
{
    CHECK(size == 0 || attribute(win, MPI_WIN_BASE) == base);
    CHECK_EQUAL(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE), size);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_DISP_UNIT), unit);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR), flavour);
    CHECK_EQUAL(*(int *)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
}

static void check_group(MPI_Win win, MPI_Comm comm)
{
    MPI_Group of_window, of_comm;
    int relation;
    MPI_Win_get_group(win, &of_window);
    MPI_Comm_group(comm, &of_comm);
    MPI_Group_compare(of_window, of_comm, &relation);
    CHECK_EQUAL(relation, MPI_IDENT);
    MPI_Group_free(&of_window);
    MPI_Group_free(&of_comm);
}

static bool has_hint(MPI_Win win, const char *key, const char *expected)
{
    MPI_Info info;
    char value[64] = "";
    int found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, key, sizeof value - 1, value, &found);
    MPI_Info_free(&info);
    return found && strcmp(value, expected) == 0;
}

static void attributes_and_group_describe_the_window(const struct window *window)
{
    if (window->flavour & (DYNAMIC_HEAP | DYNAMIC_ALLOC_MEM)) {
        check_attributes(window->win, MPI_BOTTOM, 0, 1, MPI_WIN_FLAVOR_DYNAMIC);
        CHECK(attribute(window->win, MPI_WIN_BASE) == MPI_BOTTOM);
    } else {
        check_attributes(window->win, window->base, WINDOW_BYTES, 1,
                         window->flavour == ALLOCATED ? MPI_WIN_FLAVOR_ALLOCATE
                         : window->flavour == SHARED  ? MPI_WIN_FLAVOR_SHARED
                                                      : MPI_WIN_FLAVOR_CREATE);
    }
    check_group(window->win, MPI_COMM_WORLD);
    CHECK(MPI_Win_f2c(MPI_Win_c2f(window->win)) == window->win);
}

static int count_deletion(MPI_Win win, int key, void *value, void *state)
{
    (void)key, (void)state;
    CHECK(win != MPI_WIN_NULL);
    ++*(int *)value;
    return MPI_SUCCESS;
}

/* The host's handle of a freed window may be used again for the next one. */
static void a_new_window_inherits_nothing_from_a_freed_one(void)
{
    long memory[8];
    int key, deletions = 0;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL);
    for (int round = 0; round < 4; round++) {
        MPI_Win win;
        MPI_Errhandler handler;
        char name[MPI_MAX_OBJECT_NAME];
        void *value;
        int found, length;
        MPI_Aint size = 8L * (round + 1);
        MPI_Win_create(memory + round, size, round + 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        CHECK_WINDOW(win, SERVED);
        check_attributes(win, memory + round, size, round + 1, MPI_WIN_FLAVOR_CREATE);
        MPI_Win_get_attr(win, key, &value, &found);
        MPI_Win_get_name(win, name, &length);
        MPI_Win_get_errhandler(win, &handler);
        CHECK(!found && length == 0 && handler == MPI_ERRORS_ARE_FATAL);
        CHECK(!has_hint(win, "accumulate_ordering", "none"));

        MPI_Win_set_name(win, "halo");
        MPI_Win_get_name(win, name, &length);
        CHECK(strcmp(name, "halo") == 0);
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        CHECK_SUCCESS(MPI_Win_call_errhandler(win, MPI_ERR_OTHER));
        if (round >= 1) {
            MPI_Info info = info_with("accumulate_ordering", "none");
            MPI_Win_set_info(win, info);
            MPI_Info_free(&info);
        }
        if (round >= 2) {
            MPI_Win_set_attr(win, key, &deletions);
            CHECK(attribute(win, key) == &deletions);
        }
        MPI_Win_free(&win);
        CHECK_EQUAL(deletions, round >= 2 ? round - 1 : 0);
    }
    MPI_Win_free_keyval(&key);
}

static void hints_are_kept(void)
{
    MPI_Win win;
    void *base;
    MPI_Info info = info_with("no_locks", "true");
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Info_set(info, "nobody_knows_this_key", "x");
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "8192");
    MPI_Win_allocate(24, 1, info, MPI_COMM_WORLD, &base, &win);
    MPI_Info_free(&info);
    CHECK_WINDOW(win, SERVED);
    /* Open MPI 5 forgets these hints on its own windows too. */
    CHECK(host_is("Open MPI v5") || has_hint(win, "no_locks", "true"));
    CHECK(host_is("Open MPI v5") || has_hint(win, "accumulate_ordering", "none"));
    CHECK(host_only() || (uintptr_t)base % 8192 == 0);
    MPI_Win_free(&win);
}

/* Rank r has 2r ints, so rank 0 has nothing, and a unit of r ints. */
static void sizes_and_units_are_the_targets(void)
{
    for (int large = 0; large <= 1; large++) {
        MPI_Win win;
        int *base, unit = world_rank ? 4 * world_rank : 1, next = next_rank();
        MPI_Aint size = 8L * world_rank;
        if (large)
            MPI_Win_allocate_c(size, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
        else
            MPI_Win_allocate(size, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
        CHECK_WINDOW(win, SERVED);
        check_attributes(win, base, size, unit, MPI_WIN_FLAVOR_ALLOCATE);
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        MPI_Win_fence(0, win);
        if (next > 0)
            CHECK_SUCCESS(MPI_Put(&next, 1, MPI_INT, next, 1, 1, MPI_INT, win));
        if (!host_only()) {
            CHECK_CLASS(MPI_Put(&next, 1, MPI_INT, next, next ? 2 : 0, 1, MPI_INT, win),
                        MPI_ERR_RMA_RANGE);
            /* Times a unit of 4, this is 0 modulo 2 to the 64. */
            CHECK_CLASS(MPI_Put(&next, 1, MPI_INT, next, (MPI_Aint)1 << 62, 1, MPI_INT, win),
                        MPI_ERR_RMA_RANGE);
        }
        MPI_Win_fence(0, win);
        CHECK(world_rank == 0 || base[world_rank] == world_rank);
        MPI_Win_free(&win);
    }
}

static MPI_Aint shared_size(int rank)
{
    return rank % 3 == 0 && world_size > 1 ? 0 : 1001 * rank + 5;
}

static void check_shared_query(MPI_Win win, bool contiguous)
{
    char *expected = NULL, *first = NULL, *base, *large_base;
    MPI_Aint size, large_size, large_unit;
    int unit;
    for (int rank = 0; rank < world_size; rank++) {
        MPI_Win_shared_query(win, rank, &size, &unit, &base);
        MPI_Win_shared_query_c(win, rank, &large_size, &large_unit, &large_base);
        CHECK(size == shared_size(rank) && large_size == size);
        if (size == 0)
            continue;
        CHECK(unit == rank + 1 && large_unit == unit && large_base == base);
        CHECK(!contiguous || !expected || base == expected);
        CHECK(has_pattern(base, size, rank));
        expected = base + size;
        first = first ? first : base;
    }
    MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &base);
    CHECK(base == first && size == shared_size(world_size > 1));
}

static void shared_windows_are_contiguous_unless_told_otherwise(void)
{
    for (int contiguous = 0; contiguous <= 1; contiguous++) {
        MPI_Win win;
        char *base;
        MPI_Aint size = shared_size(world_rank);
        MPI_Info info = info_with("alloc_shared_noncontig", "true");
        if (contiguous)
            MPI_Win_allocate_shared(size, world_rank + 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base,
                                    &win);
        else
            MPI_Win_allocate_shared_c(size, world_rank + 1, info, MPI_COMM_WORLD, &base, &win);
        MPI_Info_free(&info);
        CHECK_WINDOW(win, SERVED);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
        fill_pattern(base, size, world_rank);
        settle(&(struct window){.win = win});
        check_shared_query(win, contiguous);
        MPI_Win_unlock_all(win);
        MPI_Win_free(&win);
    }
}

static void a_window_outlives_its_communicator(void)
{
    MPI_Comm reversed;
    MPI_Win win;
    int *base, rank, size;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == 2, -world_rank, &reversed);
    MPI_Comm_rank(reversed, &rank);
    MPI_Comm_size(reversed, &size);
    MPI_Win_allocate(16, 4, MPI_INFO_NULL, reversed, &base, &win);
    CHECK_WINDOW(win, SERVED);
    check_group(win, reversed);
    MPI_Comm_free(&reversed);
    MPI_Group group;
    MPI_Win_get_group(win, &group);
    MPI_Win_post(group, 0, win);
    MPI_Win_start(group, 0, win);
    MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    CHECK_EQUAL(*base, (rank + size - 1) % size);
    MPI_Group_free(&group);
    MPI_Win_free(&win);
}

static void freeing_waits_for_a_late_origin(void)
{
    MPI_Win win;
    long memory[2] = {0}, value = 7;
    MPI_Win_create_c(memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    CHECK_WINDOW(win, SERVED);
    if (world_rank == world_size - 1) {
        sleep_seconds(0.02);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_free(&win);
    CHECK_EQUAL(memory[0], world_rank == 0 ? 7 : 0);
}

void object_cases(void)
{
    RUN_ON(EVERY_FLAVOUR, attributes_and_group_describe_the_window);
    RUN(a_new_window_inherits_nothing_from_a_freed_one);
    RUN(hints_are_kept);
    RUN(sizes_and_units_are_the_targets);
    RUN(shared_windows_are_contiguous_unless_told_otherwise);
    RUN(a_window_outlives_its_communicator);
    RUN(freeing_waits_for_a_late_origin);
}
