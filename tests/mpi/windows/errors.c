/* Erroneous calls reach the window's error handler with the standard class, and change no data. */
#include "windows.h"

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

enum { ANY_CLASS = -1 };

static int handler_calls, handled_code;
static MPI_Win handled_window;

static void note_error(MPI_Win *win, int *code, ...)
{
    handler_calls++;
    handled_window = *win;
    handled_code = *code;
}

#define REFUSED(call, class) check_refused(__LINE__, #call, window->win, call, class)

static void check_refused(int line, const char *call, MPI_Win win, int code, int class)
{
    if (code == MPI_SUCCESS)
        test_fail(__FILE__, line, "%s succeeded", call);
    if (class != ANY_CLASS)
        check_class(__FILE__, line, call, code, class);
    check_equal(__FILE__, line, "the number of calls of the handler", handler_calls, 1);
    check_equal(__FILE__, line, "the handler's window", (intptr_t)handled_window, (intptr_t)win);
    check_class(__FILE__, line, "the handler's code", handled_code, class_of(code));
    handler_calls = 0;
}

static void catch_errors(const struct window *window)
{
    MPI_Errhandler handler;
    MPI_Win_create_errhandler(note_error, &handler);
    MPI_Win_set_errhandler(window->win, handler);
    MPI_Errhandler_free(&handler);
}

/* Also shows that the window is still usable. */
static void check_nothing_changed(const struct window *window)
{
    CHECK_EQUAL(handler_calls, 0);
    MPI_Win_set_errhandler(window->win, MPI_ERRORS_ARE_FATAL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, window->win);
    CHECK(all_bytes_are(window->base, WINDOW_BYTES, 0));
    MPI_Win_unlock(world_rank, window->win);
}

static void access_outside_the_window_is_a_range_error(const struct window *window)
{
    MPI_Win win = window->win;
    MPI_Request request;
    MPI_Datatype forward, backward;
    int next = next_rank(), values[2] = {1, 1}, result[2] = {9, 9};
    MPI_Aint start = at(window, next, 0), last = at(window, next, WINDOW_BYTES - 4);
    MPI_Type_vector(2, 1, WINDOW_BYTES / 4, MPI_INT, &forward);
    MPI_Type_vector(2, 1, -1, MPI_INT, &backward);
    MPI_Type_commit(&forward);
    MPI_Type_commit(&backward);
    catch_errors(window);
    MPI_Win_lock_all(0, win);
    REFUSED(MPI_Put(values, 2, MPI_INT, next, last, 2, MPI_INT, win), MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Get(result, 1, MPI_INT, next, last + 1, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Accumulate(values, 2, MPI_INT, next, last, 2, MPI_INT, MPI_SUM, win),
            MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Get_accumulate(values, 2, MPI_INT, result, 2, MPI_INT, next, last, 2, MPI_INT,
                               MPI_SUM, win),
            MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Fetch_and_op(values, result, MPI_INT, next, last + 4, MPI_SUM, win),
            MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Compare_and_swap(values, values, result, MPI_INT, next, last + 4, win),
            MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Rput(values, 2, MPI_INT, next, last, 2, MPI_INT, win, &request), MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Put(values, 2, MPI_INT, next, start, 1, forward, win), MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Put(values, 2, MPI_INT, next, start, 1, backward, win), MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Put(values, 2, MPI_INT, next, INTPTR_MAX - 3, 2, MPI_INT, win), MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Put(values, 1, MPI_INT, next, start - 4, 1, MPI_INT, win), ANY_CLASS);
    const MPI_Aint outside[] = {start - 8, last, last + 4, INTPTR_MAX - 7};
    for (size_t i = 0; i < LENGTH(outside); i++) { /* single words have shortcuts of their own */
        const MPI_Aint where = outside[i];
        const int class = i == 0 ? ANY_CLASS : MPI_ERR_RMA_RANGE;
        REFUSED(MPI_Put(values, 1, MPI_LONG, next, where, 1, MPI_LONG, win), class);
        REFUSED(MPI_Get(result, 1, MPI_LONG, next, where, 1, MPI_LONG, win), class);
        REFUSED(MPI_Accumulate(values, 1, MPI_DOUBLE, next, where, 1, MPI_DOUBLE, MPI_SUM, win),
                class);
        REFUSED(MPI_Fetch_and_op(values, result, MPI_LONG, next, where, MPI_SUM, win), class);
        REFUSED(MPI_Compare_and_swap(values, values, result, MPI_LONG, next, where, win), class);
    }
    /* This count of ints is 4 bytes, modulo 2 to the 64. */
    MPI_Count wraps = ((MPI_Count)1 << 62) + 1;
    REFUSED(MPI_Put_c(values, wraps, MPI_INT, next, start, wraps, MPI_INT, win), ANY_CLASS);
    MPI_Win_flush(next, win);
    CHECK(result[0] == 9 && result[1] == 9);
    CHECK_SUCCESS(MPI_Get(result, 1, MPI_INT, next, last, 1, MPI_INT, win));
    MPI_Win_unlock_all(win);
    CHECK_EQUAL(result[0], 0);
    MPI_Type_free(&forward);
    MPI_Type_free(&backward);
    check_nothing_changed(window);
}

static void counts_that_would_overrun_a_buffer_are_errors(const struct window *window)
{
    MPI_Win win = window->win;
    int next = next_rank(), values[3] = {1, 1, 1}, result[3] = {9, 9, 9};
    MPI_Aint start = at(window, next, 0);
    catch_errors(window);
    MPI_Win_lock_all(0, win);
    REFUSED(MPI_Put(values, 3, MPI_INT, next, start, 2, MPI_INT, win), ANY_CLASS);
    REFUSED(MPI_Get(result, 2, MPI_INT, next, start, 3, MPI_INT, win), ANY_CLASS);
    REFUSED(MPI_Accumulate(values, 3, MPI_INT, next, start, 2, MPI_INT, MPI_SUM, win), ANY_CLASS);
    REFUSED(MPI_Get_accumulate(values, 3, MPI_INT, result, 2, MPI_INT, next, start, 3, MPI_INT,
                               MPI_SUM, win),
            ANY_CLASS);
    REFUSED(MPI_Get_accumulate(values, 3, MPI_INT, result, 3, MPI_INT, next, start, 2, MPI_INT,
                               MPI_SUM, win),
            ANY_CLASS);
    MPI_Win_unlock_all(win);
    CHECK(result[0] == 9 && result[2] == 9);
    check_nothing_changed(window);
}

static void checking_reports_any_mismatch_of_counts_or_types(const struct window *window)
{
    MPI_Win win = window->win;
    int next = next_rank(), values[3] = {1, 1, 1};
    MPI_Aint start = at(window, next, 0);
    catch_errors(window);
    MPI_Win_lock_all(0, win);
    REFUSED(MPI_Put(values, 2, MPI_INT, next, start, 3, MPI_INT, win), ANY_CLASS);
    REFUSED(MPI_Get(values, 3, MPI_INT, next, start, 2, MPI_INT, win), ANY_CLASS);
    REFUSED(MPI_Accumulate(values, 2, MPI_INT, next, start, 3, MPI_INT, MPI_SUM, win), ANY_CLASS);
    REFUSED(MPI_Put(values, 2, MPI_INT, next, start, 2, MPI_FLOAT, win), MPI_ERR_TYPE);
    REFUSED(MPI_Accumulate(values, 2, MPI_INT, next, start, 2, MPI_FLOAT, MPI_SUM, win),
            MPI_ERR_TYPE);
    MPI_Win_unlock_all(win);
    check_nothing_changed(window);
}

static void bad_ranks_counts_and_types_are_named(const struct window *window)
{
    MPI_Win win = window->win;
    MPI_Datatype uncommitted;
    int next = next_rank(), values[2] = {1, 1}, result;
    MPI_Aint start = at(window, next, 0);
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    catch_errors(window);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, world_size, 0, win), MPI_ERR_RANK);
    MPI_Win_lock_all(0, win);
    REFUSED(MPI_Put(values, 1, MPI_INT, world_size, start, 1, MPI_INT, win), MPI_ERR_RANK);
    REFUSED(MPI_Get(values, 1, MPI_INT, -7, start, 1, MPI_INT, win), MPI_ERR_RANK);
    REFUSED(MPI_Fetch_and_op(values, &result, MPI_INT, INT_MAX, start, MPI_SUM, win), MPI_ERR_RANK);
    REFUSED(MPI_Compare_and_swap(values, values + 1, &result, MPI_INT, world_size, start, win),
            MPI_ERR_RANK);
    REFUSED(MPI_Win_flush(world_size, win), MPI_ERR_RANK);
    REFUSED(MPI_Put(values, -1, MPI_INT, next, start, -1, MPI_INT, win), MPI_ERR_COUNT);
    REFUSED(MPI_Accumulate(values, 1, MPI_INT, next, start, -1, MPI_INT, MPI_SUM, win),
            MPI_ERR_COUNT);
    REFUSED(MPI_Put(values, 1, MPI_DATATYPE_NULL, next, start, 1, MPI_INT, win), MPI_ERR_TYPE);
    REFUSED(MPI_Get(values, 1, MPI_INT, next, start, 1, MPI_DATATYPE_NULL, win), MPI_ERR_TYPE);
    REFUSED(MPI_Put(values, 2, MPI_INT, next, start, 1, uncommitted, win), MPI_ERR_TYPE);
    REFUSED(MPI_Compare_and_swap(values, values + 1, &result, MPI_FLOAT, next, start, win),
            MPI_ERR_TYPE);
    REFUSED(MPI_Put(NULL, 1, MPI_INT, next, start, 1, MPI_INT, win), ANY_CLASS);
    REFUSED(MPI_Fetch_and_op(values, NULL, MPI_INT, next, start, MPI_SUM, win), ANY_CLASS);
    MPI_Win_unlock_all(win);
    MPI_Type_free(&uncommitted);
    check_nothing_changed(window);
}

static void never_called(void *in, void *inout, int *count, MPI_Datatype *type)
{
    test_fail(__FILE__, __LINE__, "called with %p, %p, %d, %p", in, inout, *count, (void *)type);
}

static void ops_that_do_not_fit_are_refused(const struct window *window)
{
    MPI_Win win = window->win;
    MPI_Op user_op;
    MPI_Datatype mixed;
    int next = next_rank();
    double values[2] = {1, 1}, result[2];
    MPI_Aint start = at(window, next, 0);
    MPI_Op_create(never_called, 1, &user_op);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_LONG}, &mixed);
    MPI_Type_commit(&mixed);
    catch_errors(window);
    MPI_Win_lock_all(0, win);
    REFUSED(MPI_Accumulate(values, 1, MPI_DOUBLE, next, start, 1, MPI_DOUBLE, MPI_OP_NULL, win),
            MPI_ERR_OP);
    REFUSED(MPI_Accumulate(values, 1, MPI_DOUBLE, next, start, 1, MPI_DOUBLE, user_op, win),
            MPI_ERR_OP);
    REFUSED(MPI_Fetch_and_op(values, result, MPI_DOUBLE, next, start, user_op, win), MPI_ERR_OP);
    REFUSED(MPI_Accumulate(values, 1, MPI_DOUBLE, next, start, 1, MPI_DOUBLE, MPI_NO_OP, win),
            MPI_ERR_OP);
    REFUSED(MPI_Accumulate(values, 1, MPI_DOUBLE, next, start, 1, MPI_DOUBLE, MPI_BXOR, win),
            MPI_ERR_OP);
    REFUSED(MPI_Fetch_and_op(values, result, MPI_DOUBLE, next, start, MPI_MAXLOC, win), MPI_ERR_OP);
    REFUSED(MPI_Accumulate(values, 1, mixed, next, start, 1, mixed, MPI_SUM, win), MPI_ERR_TYPE);
    REFUSED(MPI_Fetch_and_op(values, result, mixed, next, start, MPI_SUM, win), MPI_ERR_TYPE);
    MPI_Win_unlock_all(win);
    MPI_Type_free(&mixed);
    MPI_Op_free(&user_op);
    check_nothing_changed(window);
}

static void calls_outside_their_epoch_are_sync_errors(const struct window *window)
{
    MPI_Win win = window->win, copy = win;
    int next = next_rank(), value = 1, result;
    MPI_Aint start = at(window, next, 0);
    catch_errors(window);
    REFUSED(MPI_Put(&value, 1, MPI_INT, next, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Fetch_and_op(&value, &result, MPI_INT, next, start, MPI_SUM, win),
            MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_test(win, &result), MPI_ERR_RMA_SYNC);

    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_free(&copy), MPI_ERR_RMA_SYNC);
    if (world_size > 1)
        REFUSED(MPI_Put(&value, 1, MPI_INT, world_rank, at(window, world_rank, 0), 1, MPI_INT, win),
                MPI_ERR_RMA_SYNC);
    MPI_Win_unlock(next, win);

    MPI_Win_lock_all(0, win);
    REFUSED(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    REFUSED(MPI_Win_post(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Put(&value, 1, MPI_INT, next, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    MPI_Win_complete(win);
    MPI_Win_wait(win);

    MPI_Win_fence(0, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    REFUSED(MPI_Put(&value, 1, MPI_INT, next, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    check_nothing_changed(window);
}

static void bad_synchronization_arguments_are_named(const struct window *window)
{
    MPI_Win win = window->win;
    catch_errors(window);
    REFUSED(MPI_Win_lock(12345, 0, 0, win), MPI_ERR_LOCKTYPE);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOPUT, win), MPI_ERR_ASSERT);
    REFUSED(MPI_Win_lock_all(MPI_MODE_NOSTORE, win), MPI_ERR_ASSERT);
    REFUSED(MPI_Win_fence(1, win), MPI_ERR_ASSERT);
    REFUSED(MPI_Win_post(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP);
    REFUSED(MPI_Win_start(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP);
    if (window->flavour != DYNAMIC_HEAP)
        REFUSED(MPI_Win_attach(win, &win, sizeof win), MPI_ERR_RMA_FLAVOR);
    check_nothing_changed(window);
}

static void bad_creation_arguments_go_to_the_communicator(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Win win;
    void *base;
    long memory;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_allocate(-1, 1, MPI_INFO_NULL, world, &base, &win), MPI_ERR_SIZE);
    CHECK_CLASS(MPI_Win_allocate_shared(-1, 1, MPI_INFO_NULL, world, &base, &win), MPI_ERR_SIZE);
    CHECK_CLASS(MPI_Win_create(&memory, -1, 1, MPI_INFO_NULL, world, &win), MPI_ERR_SIZE);
    int class = class_of(MPI_Win_allocate(8, 0, MPI_INFO_NULL, world, &base, &win));
    CHECK(class == MPI_ERR_DISP || class == MPI_ERR_ARG);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_NULL, &base, &win), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Put(&memory, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_WIN_NULL), MPI_ERR_WIN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
}

void error_cases(void)
{
    RUN_SERVED_ON(EVERY_FLAVOUR, access_outside_the_window_is_a_range_error);
    RUN_SERVED_ON(MAIN_FLAVOURS, counts_that_would_overrun_a_buffer_are_errors);
    if (getenv("SHMLANE_CHECK"))
        RUN_SERVED_ON(MAIN_FLAVOURS, checking_reports_any_mismatch_of_counts_or_types);
    RUN_ON(MAIN_FLAVOURS, bad_ranks_counts_and_types_are_named);
    RUN_SERVED_ON(MAIN_FLAVOURS, ops_that_do_not_fit_are_refused);
    RUN_SERVED_ON(MAIN_FLAVOURS, calls_outside_their_epoch_are_sync_errors);
    RUN_SERVED_ON(MAIN_FLAVOURS, bad_synchronization_arguments_are_named);
    RUN(bad_creation_arguments_go_to_the_communicator);
}
