/* Fetch-add on a node window: inline, and through MPI with and without the extensions. */
#include "linked.h"

struct counter {
    MPI_Comm comm;
    MPI_Win win;
    int64_t *memory, last;
    shmlane_target target;
};

static const bool EXTENDED = true;

static const char *open_counter(struct trial *trial)
{
    int served = 0;
    const char *reason = NULL;
    if (team.nodes > 1)
        return "the ranks are on several nodes";
    struct counter *counter = trial->state = allocate(1, sizeof *counter);
    MPI_Comm_dup(MPI_COMM_WORLD, &counter->comm);
    MPI_Win_allocate(64, 8, MPI_INFO_NULL, counter->comm, &counter->memory, &counter->win);
    shmlane_win_served(counter->win, &served, &reason);
    if (!served || trial->method->detail == &EXTENDED) {
        MPI_Win_free(&counter->win);
        MPI_Comm_free(&counter->comm);
        if (!served)
            return reason;
        shmlane_win_allocate_node(64, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &counter->memory,
                                  &counter->comm, &counter->win);
    }
    shmlane_target_resolve(counter->win, team.target, 0, 1, MPI_INT64_T, &counter->target);
    MPI_Win_lock_all(0, counter->win);
    return NULL;
}

static void fill_counter(struct trial *trial)
{
    struct counter *counter = trial->state;
    if (team.rank == ORIGIN)
        shmlane_swap_int64(&counter->target, 0, 0, &counter->last);
    counter->last = -1;
}

static bool check_counter(struct trial *trial)
{
    const struct counter *counter = trial->state;
    return team.rank != ORIGIN || counter->last == trial->calls - 1;
}

static void close_counter(struct trial *trial)
{
    struct counter *counter = trial->state;
    MPI_Win_unlock_all(counter->win);
    MPI_Win_free(&counter->win);
    MPI_Comm_free(&counter->comm);
}

static void run_inline(struct trial *trial, long calls)
{
    struct counter *counter = trial->state;
    const shmlane_target target = counter->target;
    int64_t last = -1;
    if (team.rank != ORIGIN)
        return;
    for (long i = 0; i < calls; i++)
        shmlane_fetch_add_int64(&target, 0, 1, &last);
    counter->last = last;
}

static void run_fetch_and_op(struct trial *trial, long calls)
{
    struct counter *counter = trial->state;
    const int64_t one = 1;
    for (long i = 0; team.rank == ORIGIN && i < calls; i++) {
        MPI_Fetch_and_op(&one, &counter->last, MPI_INT64_T, team.target, 0, MPI_SUM, counter->win);
        MPI_Win_flush(team.target, counter->win);
    }
}

static const struct fixture fixture = {
    .open = open_counter, .fill = fill_counter, .check = check_counter, .close = close_counter};
static const struct method inline_add = {"inline", &fixture, run_inline, &EXTENDED};
static const struct method extended_add = {"extended", &fixture, run_fetch_and_op, &EXTENDED};
static const struct method plain_add = {"plain", &fixture, run_fetch_and_op, NULL};

static const struct operation operations[] = {
    {"linked.inline_fetch_add", "shmlane_fetch_add_int64, against MPI_Fetch_and_op with shmlane",
     .traits = LOCAL, .method = &inline_add, .floor = &xadd_floor, .baseline = &plain_add},
    {"linked.extended_fetch_add", "MPI_Fetch_and_op where user ops are allowed, against where not",
     .traits = LOCAL, .method = &extended_add, .floor = &xadd_floor, .baseline = &plain_add},
};

const struct family linked_window_family = {operations, LENGTH(operations)};
