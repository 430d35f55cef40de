#include "rma.h"
#include "team.h"

#define BUSY_SECONDS 10e-3

static bool has(const struct trial *trial, enum effect effect)
{
    return ((const struct access *)trial->method->detail)->effects & effect;
}

static bool is_origin(const struct trial *trial)
{
    return team.rank == ORIGIN || has(trial, ALL_RANKS);
}

static const char *open_window(struct trial *trial)
{
    const struct access *access = trial->method->detail;
    trial->win = window_acquire(trial->side, access->flavour)->handle;
    return NULL;
}

static const char *open_rma(struct trial *trial)
{
    const struct vector *vector = &trial->vector;
    open_window(trial);
    struct rma_state *state = trial->state = allocate(1, sizeof *state);
    *state = (struct rma_state){.displacement = trial->side->window->displacement,
                                .target_type = vector->type,
                                .target_count = vector->count,
                                .origin = group_of(ORIGIN),
                                .target = group_of(team.target)};
    if (has(trial, STRIDED)) {
        trial->mpi->Type_vector(vector->count, 1, 2, vector->type, &state->target_type);
        trial->mpi->Type_commit(&state->target_type);
        state->target_count = 1;
    }
    if (team.rank == ORIGIN) {
        trial->input = vector_allocate(vector, vector->count);
        trial->output = vector_allocate(vector, vector->count);
    }
    return NULL;
}

static void close_rma(struct trial *trial)
{
    struct rma_state *state = trial->state;
    if (has(trial, STRIDED))
        trial->mpi->Type_free(&state->target_type);
    MPI_Group_free(&state->origin);
    MPI_Group_free(&state->target);
}

/* ---- Answers ---- */

static struct pattern target_after(const struct trial *trial, long calls)
{
    struct pattern start = unlike(of_rank(ORIGIN));
    if (has(trial, WRITES) && calls > 0)
        return of_rank(ORIGIN);
    return add_times(start, of_rank(ORIGIN), has(trial, ADDS) ? calls : 0);
}

static struct span target_span(const struct trial *trial)
{
    return (struct span){0, trial->vector.count, has(trial, STRIDED) ? 2 : 1};
}

static void fill_rma(struct trial *trial)
{
    const struct vector *vector = &trial->vector;
    char *memory = trial->side->window->memory;
    ((struct rma_state *)trial->state)->fetched = -1;
    if (team.rank == ORIGIN) {
        vector_fill(vector, trial->input, of_rank(ORIGIN));
        vector_fill(vector, trial->output, unlike(target_after(trial, 0)));
    }
    if (team.rank != team.target)
        return;
    trial->mpi->Win_lock(MPI_LOCK_EXCLUSIVE, team.rank, 0, trial->win);
    if (has(trial, COUNTS))
        *(int64_t *)memory = 0;
    else
        span_fill(vector, memory, target_span(trial), target_after(trial, 0));
    if (has(trial, STRIDED)) /* the gaps */
        span_fill(vector, memory + vector->width, target_span(trial), of_rank(7));
    trial->mpi->Win_unlock(team.rank, trial->win);
}

static bool check_target(struct trial *trial)
{
    const struct vector *vector = &trial->vector;
    const char *memory = trial->side->window->memory;
    bool right = true;
    trial->mpi->Win_lock(MPI_LOCK_EXCLUSIVE, team.rank, 0, trial->win);
    if (has(trial, COUNTS))
        right &= *(const int64_t *)memory == trial->calls * (has(trial, ALL_RANKS) ? team.size : 1);
    else
        right &= span_holds(vector, memory, target_span(trial), target_after(trial, trial->calls));
    if (has(trial, STRIDED))
        right &= span_holds(vector, memory + vector->width, target_span(trial), of_rank(7));
    trial->mpi->Win_unlock(team.rank, trial->win);
    return right;
}

static bool check_fetched(const struct trial *trial)
{
    int64_t fetched = ((const struct rma_state *)trial->state)->fetched;
    if (has(trial, ALL_RANKS))
        return fetched >= trial->calls - 1 && fetched < trial->calls * team.size;
    if (has(trial, COUNTS))
        return fetched == trial->calls - 1;
    return vector_holds(&trial->vector, trial->output, target_after(trial, trial->calls - 1));
}

static bool check_rma(struct trial *trial)
{
    return (team.rank != team.target || check_target(trial)) &&
           (!is_origin(trial) || !has(trial, FETCHES) || check_fetched(trial));
}

/* ---- Epochs ---- */

/* The target waits in a call of its own side, as it would in a program. */
static void meet(struct trial *trial)
{
    if (has(trial, ALL_RANKS))
        trial->mpi->Barrier(trial->side->world);
    else if (in_pair())
        trial->mpi->Barrier(trial->side->pair);
}

static void lock(struct trial *trial)
{
    if (is_origin(trial)) {
        trial->mpi->Win_lock(MPI_LOCK_SHARED, team.target, 0, trial->win);
        trial->mpi->Win_flush(team.target, trial->win); /* a lock may be taken lazily */
    }
    if (has(trial, ALL_RANKS))
        meet(trial);
}

static void unlock(struct trial *trial)
{
    if (is_origin(trial))
        trial->mpi->Win_unlock(team.target, trial->win);
    meet(trial);
}

static const char *open_busy(struct trial *trial)
{
    return team.size < 2 ? "needs two ranks" : open_rma(trial);
}

static void let_target_leave_mpi(struct trial *trial)
{
    meet(trial);
    if (team.rank == ORIGIN)
        compute_for(BUSY_SECONDS / 20);
}

static void compute_then_meet(struct trial *trial)
{
    if (team.rank == team.target)
        compute_for(BUSY_SECONDS);
    meet(trial);
}

static void open_fence(struct trial *trial)
{
    trial->mpi->Win_fence(MPI_MODE_NOPRECEDE, trial->win);
}

static void close_fence(struct trial *trial)
{
    trial->mpi->Win_fence(MPI_MODE_NOSUCCEED, trial->win);
}

#define CHECKED .fill = fill_rma, .check = check_rma, .close = close_rma

const struct fixture locked_fixture = {CHECKED, .open = open_rma, .before = lock, .after = unlock};
const struct fixture epochs_fixture = {CHECKED, .open = open_rma, .after = meet};
const struct fixture busy_fixture = {CHECKED, .open = open_busy, .before = let_target_leave_mpi,
                                     .after = compute_then_meet, .busy_seconds = BUSY_SECONDS};
const struct fixture fence_fixture = {CHECKED, .open = open_rma, .before = open_fence,
                                      .after = close_fence};
const struct fixture creation_fixture = {.open = open_window};
