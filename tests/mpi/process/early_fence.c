/* The info key shmlane_early_fence, on at least 2 ranks. */
#include "harness.h"
#include "support/system.h"

#include <string.h>

#define KEY "shmlane_early_fence"

enum kind { ON_HEAP, ALLOCATED, SHARED };

static long *open_window(enum kind kind, const char *value, MPI_Win *win)
{
    static long heap;
    long *own = &heap;
    MPI_Info info = info_with(KEY, value);
    if (kind == ON_HEAP)
        MPI_Win_create(own, sizeof *own, 1, info, MPI_COMM_WORLD, win);
    else if (kind == ALLOCATED)
        MPI_Win_allocate(sizeof *own, 1, info, MPI_COMM_WORLD, &own, win);
    else
        MPI_Win_allocate_shared(sizeof *own, 1, info, MPI_COMM_WORLD, &own, win);
    MPI_Info_free(&info);
    CHECK_WINDOW(*win, SERVED);
    *own = 0;
    beacons_reset();
    return own;
}

static bool reports_the_key(MPI_Win win)
{
    MPI_Info info;
    char value[8];
    int found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, KEY, sizeof value - 1, value, &found);
    MPI_Info_free(&info);
    return found && strcmp(value, "true") == 0;
}

static void an_opening_fence_waits_only_for_those_that_are_accessed(void)
{
    const long value = 2;
    for (enum kind kind = ON_HEAP; kind <= ALLOCATED; kind++) {
        MPI_Win win;
        long *own = open_window(kind, "true", &win);
        CHECK(reports_the_key(win));
        if (world_rank > 0) {
            beacon_await(0);
            sleep_seconds(0.005);
        }
        *own = 1;
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
        if (world_rank == 0) {
            MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
            beacon_raise();
            MPI_Put(&value, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
        }
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        CHECK_EQUAL(*own, world_rank <= 1 ? value : 1);
        CHECK_CALLS("MPI_Win_fence", SERVED);
        MPI_Win_free(&win);
    }
}

/* Rank 0 stores to the memory of rank 1, which does not know that. */
static void check_that_the_fence_orders_a_store(MPI_Win win, const long *own)
{
    CHECK(!reports_the_key(win));
    if (world_rank == 0) {
        MPI_Aint bytes;
        int unit;
        long *theirs;
        sleep_seconds(0.005);
        MPI_Win_shared_query(win, 1, &bytes, &unit, &theirs);
        CHECK_EQUAL(bytes, sizeof *theirs);
        *theirs = 7;
    }
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    CHECK_EQUAL(*own, world_rank == 1 ? 7 : 0);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_free(&win);
}

static void the_key_counts_only_from_all_ranks_and_not_on_a_shared_window(void)
{
    MPI_Win win;
    const long *own = open_window(ALLOCATED, world_rank == 0 ? "false" : "true", &win);
    check_that_the_fence_orders_a_store(win, own);
    own = open_window(SHARED, "true", &win);
    check_that_the_fence_orders_a_store(win, own);
}

static void no_rank_gets_the_address_of_a_peers_memory(void)
{
    MPI_Win win;
    long *own = open_window(ALLOCATED, "true", &win), *base;
    for (int rank = 0; rank < world_size; rank++) {
        MPI_Aint bytes;
        int unit;
        MPI_Win_shared_query(win, rank, &bytes, &unit, &base);
        CHECK_EQUAL(bytes, rank == world_rank ? sizeof *own : 0);
        CHECK(base == (rank == world_rank ? own : NULL));
    }
    MPI_Win_free(&win);
}

static void a_value_that_is_neither_true_nor_false_is_refused(void)
{
    MPI_Win win;
    int class;
    MPI_Info info = info_with(KEY, "perhaps");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &win), &class);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK_EQUAL(class, MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    beacons_open();
    RUN_SERVED(an_opening_fence_waits_only_for_those_that_are_accessed);
    RUN_SERVED(the_key_counts_only_from_all_ranks_and_not_on_a_shared_window);
    RUN_SERVED(no_rank_gets_the_address_of_a_peers_memory);
    RUN_SERVED(a_value_that_is_neither_true_nor_false_is_refused);
    return test_finalize();
}
