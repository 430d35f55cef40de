/* On-node windows, the queries and the inline atomics. */
#include "linked.h"

static void each_node_gets_its_own_window(void)
{
    int size = 0, rank = 0, found, served;
    for (int other = 0; other < world_size; other++) {
        size += node_of(other) == node_of(world_rank);
        rank += node_of(other) == node_of(world_rank) && other < world_rank;
    }
    struct node_window window = node_window_open(64);
    CHECK_EQUAL(window.size, size);
    CHECK_EQUAL(window.rank, rank);
    const char *reason = NULL;
    CHECK_SUCCESS(shmlane_win_served(window.win, &served, &reason));
    CHECK(served && strcmp(reason, "") == 0);
    CHECK_SUCCESS(shmlane_comm_served(window.comm, &served, NULL));
    CHECK(served);
    CHECK_REFUSED(shmlane_win_served(window.win, NULL, NULL), MPI_ERR_ARG, "served");
    CHECK_REFUSED(shmlane_comm_served(MPI_COMM_NULL, &served, NULL), MPI_ERR_COMM, "comm");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_REFUSED(shmlane_win_served(MPI_WIN_NULL, &served, NULL), MPI_ERR_WIN, "win");
    MPI_Count accelerated, forwarded;
    CHECK_REFUSED(shmlane_call_counts("MPI_Nothing", &accelerated, &forwarded), MPI_ERR_ARG,
                  "name");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);

    MPI_Info info;
    char value[8];
    MPI_Win_get_info(window.win, &info);
    MPI_Info_get(info, SHMLANE_EXTENSIONS_KEY, sizeof value - 1, value, &found);
    CHECK(found && strcmp(value, "true") == 0);
    MPI_Info_free(&info);
    node_window_close(&window);
}

static void one_bad_argument_fails_all_ranks(void)
{
    void *base = &base;
    MPI_Comm world = MPI_COMM_WORLD, comm = MPI_COMM_NULL;
    MPI_Win win = MPI_WIN_NULL;
    const MPI_Info none = MPI_INFO_NULL;
    const bool last = world_rank == world_size - 1;
    CHECK_REFUSED(shmlane_win_allocate_node(last ? -1 : 8, 1, none, world, &base, &comm, &win),
                  MPI_ERR_SIZE, last ? "size is negative" : "failed on rank");
    CHECK_CLASS(
        shmlane_win_allocate_node(last ? (MPI_Aint)1 << 50 : 8, 1, none, world, &base, &comm, &win),
        MPI_ERR_NO_MEM);
    CHECK_REFUSED(shmlane_win_allocate_node(8, 0, none, world, &base, &comm, &win), MPI_ERR_DISP,
                  "disp_unit");
    CHECK_REFUSED(shmlane_win_allocate_node(8, 1, none, world, NULL, &comm, &win), MPI_ERR_ARG,
                  "baseptr");
    CHECK_REFUSED(shmlane_win_allocate_node(8, 1, none, world, &base, NULL, &win), MPI_ERR_ARG,
                  "node_comm");
    CHECK_REFUSED(shmlane_win_allocate_node(8, 1, none, world, &base, &comm, NULL), MPI_ERR_ARG,
                  "win is null");
    CHECK_REFUSED(shmlane_win_allocate_node(8, 1, none, MPI_COMM_NULL, &base, &comm, &win),
                  MPI_ERR_COMM, "comm");
    CHECK(base == &base && comm == MPI_COMM_NULL && win == MPI_WIN_NULL);
}

/* The rounds outlast a thread's budget, so both the inline and the library's path are taken. */
#define CHECK_ATOMICS(name, T, datatype)                                                           \
    do {                                                                                           \
        shmlane_target target;                                                                     \
        T old, seen[3];                                                                            \
        test_context(#name);                                                                       \
        CHECK_SUCCESS(shmlane_target_resolve(window.win, next, disp, 3, datatype, &target));       \
        for (int round = 0; round < 1000; round++) {                                               \
            CHECK(!shmlane_swap_##name(&target, 1, 5, &old) && old == (round ? 9 : 0));            \
            CHECK(!shmlane_fetch_add_##name(&target, 1, 2, &old) && old == 5);                     \
            CHECK(!shmlane_compare_swap_##name(&target, 1, 6, 1, &old) && old == 7);               \
            CHECK(!shmlane_compare_swap_##name(&target, 1, 7, 9, &old) && old == 7);               \
            if (round % 3 == 0) /* this leaves the stripe idle */                                  \
                MPI_Get_accumulate(NULL, 0, datatype, seen, 3, datatype, next, disp, 3, datatype,  \
                                   MPI_NO_OP, window.win);                                         \
            CHECK(!shmlane_load_##name(&target, 1, &old) && old == 9);                             \
        }                                                                                          \
        MPI_Win_flush(next, window.win);                                                           \
        CHECK(seen[0] == 0 && seen[1] == 9 && seen[2] == 0);                                       \
        disp += 24;                                                                                \
    } while (0)

static void inline_atomics_work_on_every_type(void)
{
    struct node_window window = node_window_open((size_t)6 * 24);
    const int next = (window.rank + 1) % window.size;
    MPI_Aint disp = 0;
    CHECK_ATOMICS(int32, int32_t, MPI_INT);
    CHECK_ATOMICS(uint32, uint32_t, MPI_UINT32_T);
    CHECK_ATOMICS(int64, int64_t, MPI_LONG);
    CHECK_ATOMICS(uint64, uint64_t, MPI_UINT64_T);
    CHECK_ATOMICS(float, float, MPI_FLOAT);
    CHECK_ATOMICS(double, double, MPI_DOUBLE);
    node_window_close(&window);
}

enum { THREADS = 3, TICKETS = 20000 };

static void take_tickets(int thread, void *target)
{
    int64_t last = -1, ticket;
    (void)thread;
    for (int i = 0; i < TICKETS; i++, last = ticket)
        CHECK(!shmlane_fetch_add_int64(target, 0, 1, &ticket) && ticket > last);
}

static void threads_share_a_target(void)
{
    struct node_window window = node_window_open(8);
    shmlane_target target;
    CHECK_SUCCESS(shmlane_target_resolve(window.win, 0, 0, 1, MPI_INT64_T, &target));
    run_threads(THREADS, take_tickets, &target);
    node_window_settle(&window);
    if (window.rank == 0)
        CHECK_EQUAL(*(int64_t *)window.base, window.size * THREADS * TICKETS);
    node_window_close(&window);
}

/* The short updates are enough to go without their fence, until a long one comes. */
static void rare_long_updates_lose_no_short_one(void)
{
    enum { COUNT = 64, ROUNDS = 4, UPDATES = 50000 };
    struct node_window window = node_window_open(COUNT * sizeof(int64_t));
    int64_t ones[COUNT], old;
    shmlane_target target;
    for (int i = 0; i < COUNT; i++)
        ones[i] = 1;
    CHECK_SUCCESS(shmlane_target_resolve(window.win, 0, 0, 1, MPI_INT64_T, &target));
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < UPDATES; i++) {
            CHECK(!shmlane_fetch_add_int64(&target, 0, 1, &old));
            CHECK(!MPI_Fetch_and_op(ones, &old, MPI_INT64_T, 0, 0, MPI_SUM, window.win));
        }
        MPI_Accumulate(ones, COUNT, MPI_INT64_T, 0, 0, COUNT, MPI_INT64_T, MPI_SUM, window.win);
    }
    node_window_settle(&window);
    if (window.rank == 0)
        CHECK_EQUAL(*(int64_t *)window.base, window.size * ROUNDS * (2 * UPDATES + 1));
    CHECK_CALLS("MPI_Fetch_and_op", SERVED);
    node_window_close(&window);
}

/* The sender goes on only once the spinning rank has acknowledged its synchronous send. */
static void a_loop_of_loads_keeps_the_host_moving(void)
{
    struct node_window window = node_window_open(8);
    shmlane_target flag;
    int64_t seen = 0;
    int message = window.rank;
    CHECK_SUCCESS(shmlane_target_resolve(window.win, 0, 0, 1, MPI_INT64_T, &flag));
    if (window.rank == 0 && window.size > 1) {
        MPI_Request request;
        MPI_Irecv(&message, 1, MPI_INT, 1, 0, window.comm, &request);
        shmlane_swap_int64(&flag, 0, 1, &seen);
        while (seen != 2)
            shmlane_load_int64(&flag, 0, &seen);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(message, 1);
    } else if (window.rank == 1) {
        while (seen != 1)
            shmlane_load_int64(&flag, 0, &seen);
        MPI_Ssend(&message, 1, MPI_INT, 0, 0, window.comm);
        shmlane_swap_int64(&flag, 0, 2, &seen);
    }
    node_window_close(&window);
}

static void bad_targets_are_refused(void)
{
    struct node_window window = node_window_open(32);
    const MPI_Win win = window.win;
    shmlane_target target = {0};
    int64_t old = 77;
    double real;
    CHECK_REFUSED(shmlane_load_int64(&target, 0, &old), MPI_ERR_ARG, "target is not resolved");
    CHECK_REFUSED(shmlane_target_resolve(win, 0, 0, 1, MPI_LONG, NULL), MPI_ERR_ARG, "target");
    CHECK_REFUSED(shmlane_target_resolve(win, -1, 0, 1, MPI_LONG, &target), MPI_ERR_RANK, "rank");
    CHECK_REFUSED(shmlane_target_resolve(win, 0, 0, -1, MPI_LONG, &target), MPI_ERR_COUNT, "count");
    CHECK_REFUSED(shmlane_target_resolve(win, 0, 0, 1, MPI_SHORT, &target), MPI_ERR_TYPE,
                  "datatype");
    CHECK_REFUSED(shmlane_target_resolve(win, 0, 4, 1, MPI_LONG, &target), MPI_ERR_DISP, "disp");
    CHECK_REFUSED(shmlane_target_resolve(win, 0, 8, 4, MPI_LONG, &target), MPI_ERR_RMA_RANGE,
                  "disp");
    CHECK_REFUSED(shmlane_target_resolve(win, 0, -8, 1, MPI_LONG, &target), MPI_ERR_RMA_RANGE,
                  "disp");
    CHECK_SUCCESS(shmlane_target_resolve(win, 0, 8, 2, MPI_LONG, &target));
    CHECK_REFUSED(shmlane_swap_int64(&target, 2, 1, &old), MPI_ERR_RMA_RANGE, "index is 2");
    CHECK_REFUSED(shmlane_swap_int64(&target, -1, 1, &old), MPI_ERR_RMA_RANGE, "index is -1");
    CHECK_REFUSED(shmlane_swap_int64(&target, 0, 1, NULL), MPI_ERR_ARG, "old is null");
    CHECK_REFUSED(shmlane_swap_int64(NULL, 0, 1, &old), MPI_ERR_ARG, "target is null");
    CHECK_REFUSED(shmlane_swap_double(&target, 0, 1, &real), MPI_ERR_TYPE, "resolved as int64");
    node_window_settle(&window);
    CHECK(old == 77 && all_bytes_are(window.base, 32, 0));
    node_window_close(&window);
    CHECK_REFUSED(shmlane_target_resolve(win, 0, 0, 1, MPI_LONG, &target), MPI_ERR_WIN, "win");

    shmlane_target fresh;
    window = node_window_open(32); /* most likely with the same handle */
    CHECK_SUCCESS(shmlane_target_resolve(window.win, 0, 8, 2, MPI_LONG, &fresh));
    CHECK_REFUSED(shmlane_swap_int64(&target, 0, 1, &old), MPI_ERR_WIN, "has been freed");
    CHECK(!shmlane_load_int64(&fresh, 0, &old) && old == 0);
    node_window_close(&window);
}

static void only_shared_memory_can_be_resolved(void)
{
    struct node_window node = node_window_open(8);
    shmlane_target target;
    int64_t own = 0, *shared, old;
    MPI_Win win;
    MPI_Alloc_mem(8, MPI_INFO_NULL, &shared);
    *shared = 0;
    MPI_Win_create(node.rank ? &own : shared, 8, 8, MPI_INFO_NULL, node.comm, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    if (node.size > 1 && node.rank != 1 && window_is_served(win))
        CHECK_REFUSED(shmlane_target_resolve(win, 1, 0, 1, MPI_LONG, &target), MPI_ERR_RMA_FLAVOR,
                      "MPI_Alloc_mem");
    MPI_Win_free(&win);
    MPI_Win_create(shared, 8, 8, MPI_INFO_NULL, node.comm, &win);
    CHECK_SUCCESS(shmlane_target_resolve(win, 0, 0, 1, MPI_LONG, &target));
    CHECK_SUCCESS(shmlane_fetch_add_int64(&target, 0, 1, &old));
    MPI_Win_free(&win);
    CHECK_EQUAL(*shared, node.rank ? 0 : node.size);
    MPI_Free_mem(shared);
    node_window_close(&node);
}

void run_windows(void)
{
    RUN(each_node_gets_its_own_window);
    RUN(one_bad_argument_fails_all_ranks);
    RUN(inline_atomics_work_on_every_type);
    RUN(threads_share_a_target);
    RUN(rare_long_updates_lose_no_short_one);
    RUN(a_loop_of_loads_keeps_the_host_moving);
    RUN(bad_targets_are_refused);
    RUN(only_shared_memory_can_be_resolved);
}

static void what_cannot_be_served_says_why(void)
{
    void *base;
    MPI_Comm comm;
    MPI_Win win;
    shmlane_target target;
    const char *reason;
    int served;
    CHECK_REFUSED(
        shmlane_win_allocate_node(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &comm, &win),
        MPI_ERR_UNSUPPORTED_OPERATION, "SHMLANE_DISABLE");
    CHECK_SUCCESS(shmlane_comm_served(MPI_COMM_WORLD, &served, &reason));
    CHECK(!served && strstr(reason, "SHMLANE_DISABLE"));
    MPI_Win_allocate(16, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_SUCCESS(shmlane_win_served(win, &served, &reason));
    CHECK(!served && strstr(reason, "SHMLANE_DISABLE"));
    CHECK_REFUSED(shmlane_target_resolve(win, 0, 0, 1, MPI_LONG, &target),
                  MPI_ERR_UNSUPPORTED_OPERATION, "SHMLANE_DISABLE");
    MPI_Win_free(&win);
}

void run_standing_aside(void)
{
    RUN(what_cannot_be_served_says_why);
}
