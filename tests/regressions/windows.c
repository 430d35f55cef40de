/* Faults in windows that the suites of docs/outside-suites.md, or a review, once found. */
#include "harness.h"

#include <string.h>

/* MPI_SUM is not defined on MPI_BYTE, but hosts let it pass when there is nothing to add. */
static void empty_accumulate_takes_any_predefined_op(void)
{
    char *base, origin = 1, result = 2;
    MPI_Win win;
    MPI_Win_allocate(1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_WINDOW(win, SERVED);
    *base = 3;
    CHECK_SUCCESS(MPI_Win_fence(0, win));
    CHECK_SUCCESS(MPI_Accumulate(&origin, 0, MPI_BYTE, next_rank(), 0, 0, MPI_BYTE, MPI_SUM, win));
    CHECK_SUCCESS(MPI_Get_accumulate(&origin, 0, MPI_BYTE, &result, 0, MPI_BYTE, next_rank(), 0, 0,
                                     MPI_BYTE, MPI_SUM, win));
    CHECK_SUCCESS(MPI_Win_fence(0, win));
    CHECK_EQUAL(result, 2);
    CHECK_EQUAL(*base, 3);
    MPI_Win_free(&win);
}

static void empty_part_of_a_noncontiguous_window_has_no_address(void)
{
    MPI_Info info = info_with("alloc_shared_noncontig", "true");
    void *base;
    MPI_Win win;
    MPI_Win_allocate_shared(world_rank % 2 ? 0 : 100, 1, info, MPI_COMM_WORLD, &base, &win);
    CHECK_WINDOW(win, SERVED);
    for (int rank = 0; rank < world_size; rank++) {
        MPI_Aint bytes;
        int unit;
        test_context("the part of rank %d", rank);
        MPI_Win_shared_query(win, rank, &bytes, &unit, &base);
        CHECK(rank % 2 ? bytes == 0 && !base : bytes >= 100 && base);
    }
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

/* The rank whose segment holds the window must not free it while another's callback runs. */
static int check_late(MPI_Win win, int key, void *own, void *extra)
{
    (void)win, (void)key, (void)extra;
    if (world_rank > 0)
        sleep_seconds(0.02);
    CHECK(has_pattern(own, 4096, world_rank));
    return MPI_SUCCESS;
}

static void memory_outlasts_every_ranks_delete_callback(void)
{
    void *own;
    int key;
    MPI_Win win;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, check_late, &key, NULL);
    MPI_Win_allocate_shared(4 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    CHECK_WINDOW(win, SERVED);
    fill_pattern(own, 4096, world_rank);
    MPI_Win_set_attr(win, key, own);
    CHECK_SUCCESS(MPI_Win_free(&win));
    MPI_Win_free_keyval(&key);
}

/* Past its first 64 communicators, MPICH's constructors wait for an unfinished MPI_Comm_idup. The
 * probes leave that at each of its steps in turn. Open MPI by itself can hang in a split of the
 * same parent. */
static void constructors_work_beside_an_unfinished_duplicate(void)
{
    enum { LIVE = 80, ROUNDS = 8 };
    MPI_Comm live[LIVE], copy, alone, parent = MPI_COMM_WORLD;
    MPI_Info info = info_with("no_locks", "false");
    if (host_is("Open MPI"))
        MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    for (int i = 0; i < LIVE; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &live[i]);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        MPI_Win win;
        int *own, found;
        MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
        for (int i = 0; i < round / 2 + 1; i++) {
            sleep_seconds(0.001 * (1 + world_rank));
            MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        }
        if (round % 2)
            MPI_Comm_split(parent, world_rank, 0, &alone);
        MPI_Win_allocate(sizeof *own, 1, info, MPI_COMM_WORLD, &own, &win);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_WINDOW(win, SERVED);
        MPI_Win_fence(0, win);
        MPI_Put(&world_rank, 1, MPI_INT, next_rank(), 0, 1, MPI_INT, win);
        MPI_Win_fence(0, win);
        CHECK_EQUAL(*own, previous_rank());
        MPI_Win_free(&win);
        MPI_Comm_free(&copy);
        if (round % 2)
            MPI_Comm_free(&alone);
    }
    for (int i = 0; i < LIVE; i++)
        MPI_Comm_free(&live[i]);
    if (parent != MPI_COMM_WORLD)
        MPI_Comm_free(&parent);
    MPI_Info_free(&info);
}

static MPI_Win last_window;
static int *last_memory;

/* The world's callbacks run after those of MPI_COMM_SELF, and so after the library's own. */
static int put_while_finalizing(MPI_Comm comm, int key, void *value, void *extra)
{
    MPI_Datatype type;
    (void)comm, (void)key, (void)value, (void)extra;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Win_fence(0, last_window);
    MPI_Put((int[]){5, 6}, 2, MPI_INT, next_rank(), 0, 1, type, last_window);
    MPI_Win_fence(0, last_window);
    CHECK(last_memory[0] == 5 && last_memory[2] == 6);
    MPI_Type_free(&type);
    return MPI_Win_free(&last_window);
}

static void a_window_takes_new_types_in_the_last_callbacks(void)
{
    int key;
    MPI_Win_allocate(4 * sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &last_memory, &last_window);
    CHECK_WINDOW(last_window, SERVED);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, put_while_finalizing, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    MPI_Comm_free_keyval(&key);
}

enum flavour { ALLOCATED, SHARED, SHARED_APART, FLAVOURS };

static void check_zeroed_and_soil(enum flavour flavour, int bytes)
{
    MPI_Info info = info_with("alloc_shared_noncontig", flavour == SHARED_APART ? "true" : "false");
    MPI_Win win;
    char *own;
    test_context("flavour %d, %d bytes", flavour, bytes);
    if (flavour == ALLOCATED)
        MPI_Win_allocate(bytes, 1, info, MPI_COMM_WORLD, &own, &win);
    else
        MPI_Win_allocate_shared(bytes, 1, info, MPI_COMM_WORLD, &own, &win);
    CHECK_WINDOW(win, SERVED);
    CHECK(all_bytes_are(own, bytes, 0));
    memset(own, 0xd1, bytes);
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

/* MPI does not promise it, but the host's windows are new pages. */
static void a_new_window_is_zero_whatever_was_freed_before(void)
{
    for (int bytes = 24; bytes < 3000000; bytes *= 18) {
        for (int round = 0; round < 2 * FLAVOURS; round++) {
            void *block;
            MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block);
            memset(block, 0xd2, bytes);
            MPI_Free_mem(block);
            check_zeroed_and_soil(round / 2, bytes);
        }
    }
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(empty_accumulate_takes_any_predefined_op);
    RUN(empty_part_of_a_noncontiguous_window_has_no_address);
    RUN_SERVED(a_new_window_is_zero_whatever_was_freed_before);
    RUN(memory_outlasts_every_ranks_delete_callback);
    RUN(constructors_work_beside_an_unfinished_duplicate);
    if (!host_is("Open MPI")) /* which has closed its windows by then */
        RUN(a_window_takes_new_types_in_the_last_callbacks);
    const int status = test_finalize();
    CHECK(!last_memory || last_window == MPI_WIN_NULL);
    return status;
}
