/* One-sided operations from rank 0 to rank 1, on each kind of memory and in each kind of epoch. A
 * derived type describes the target, and the origin is contiguous. */
#include "bench/team.h"
#include "bench/window.h"
#include "data.h"

enum epoch { FLUSH, HOST_WAIT, LOCK, LOCK_ALL, FENCE, PSCW, EPOCHS };

/* In all but `host_wait`, an idle target waits in a call that shmlane serves. */
static const char *const epoch_names[EPOCHS] = {"flush",    "host_wait", "lock",
                                                "lock_all", "fence",     "pscw"};
static const char *const flavour_names[] = {[ALLOCATED] = "allocate",
                                            [ON_ALLOC_MEM] = "alloc_mem",
                                            [ON_MALLOC] = "malloc",
                                            [DYNAMIC] = "dynamic"};

enum access {
    PUT,
    GET,
    ACCUMULATE,
    GET_ACCUMULATE,
    RPUT,
    RGET,
    RACCUMULATE,
    RGET_ACCUMULATE,
    FETCH_ADD,
    COMPARE_SWAP
};

enum { ANY_USE = REWRITTEN | ODD | STRIDED | INDEXED | MANY | ALONE };

static const struct call {
    const char *name, *mpi_name;
    enum access access;
    unsigned admits;
    bool in_every_epoch;
} calls[] = {
    {"put", "MPI_Put", PUT, ANY_USE | STRUCTS, true},
    {"get", "MPI_Get", GET, (ANY_USE | STRUCTS) & ~REWRITTEN, true},
    {"accumulate", "MPI_Accumulate", ACCUMULATE, ANY_USE | PAIRS, true},
    {"get_accumulate", "MPI_Get_accumulate", GET_ACCUMULATE, ANY_USE, false},
    {"rput", "MPI_Rput", RPUT, 0, false},
    {"rget", "MPI_Rget", RGET, 0, false},
    {"raccumulate", "MPI_Raccumulate", RACCUMULATE, 0, false},
    {"rget_accumulate", "MPI_Rget_accumulate", RGET_ACCUMULATE, 0, false},
    {"fetch_add", "MPI_Fetch_and_op", FETCH_ADD, MANY | ALONE, true},
    {"compare_swap", "MPI_Compare_and_swap", COMPARE_SWAP, MANY | ALONE, true},
};

struct state {
    struct payload payload;
    char *sent, *received;
    int origin;
    MPI_Aint places[OUTSTANDING];
    MPI_Group origins, targets;
};

static enum epoch epoch_of(const struct trial *trial)
{
    return case_of(trial)->variant % EPOCHS;
}

static const char *open_access(struct trial *trial)
{
    const struct window *window = window_acquire(trial->side, case_of(trial)->variant / EPOCHS);
    struct state *state = trial->state = allocate(1, sizeof *state);
    trial->win = window->handle;
    state->payload = payload_open(trial, trial->vector.count * trial->vector.width);
    const size_t span = state->payload.span;
    state->sent = buffer_for(trial, SENT, outstanding(trial) * span);
    state->received = buffer_for(trial, RECEIVED, outstanding(trial) * span);
    state->origin = uses(trial, ALONE) ? team.target : ORIGIN;
    const size_t room = window_room() > span ? window_room() / span : 1;
    for (int i = 0; i < OUTSTANDING; i++)
        state->places[i] =
            window->displacement + (MPI_Aint)(i % room * span) + (uses(trial, ODD) ? 5 : 0);
    state->origins = group_of(state->origin);
    state->targets = group_of(team.target);
    return NULL;
}

static void close_access(struct trial *trial)
{
    struct state *state = trial->state;
    MPI_Group_free(&state->origins);
    MPI_Group_free(&state->targets);
    payload_close(trial, &state->payload);
}

static void issue(struct trial *trial, int index)
{
    const struct state *state = trial->state;
    const struct calls *mpi = trial->mpi;
    const struct payload *data = &state->payload;
    char *in = state->sent + index * data->span, *out = state->received + index * data->span;
    const MPI_Aint place = state->places[index];
    MPI_Request request = MPI_REQUEST_NULL;
#define FROM in, data->base_count, data->base
#define INTO out, data->base_count, data->base
#define TARGET team.target, place, data->count, data->type
    switch (((const struct call *)case_of(trial)->call)->access) {
    case PUT:
        mpi->Put(FROM, TARGET, trial->win);
        return;
    case GET:
        mpi->Get(INTO, TARGET, trial->win);
        return;
    case ACCUMULATE:
        mpi->Accumulate(FROM, TARGET, data->op, trial->win);
        return;
    case GET_ACCUMULATE:
        mpi->Get_accumulate(FROM, INTO, TARGET, data->op, trial->win);
        return;
    case FETCH_ADD:
        mpi->Fetch_and_op(in, out, MPI_INT64_T, team.target, place, MPI_SUM, trial->win);
        return;
    case COMPARE_SWAP:
        mpi->Compare_and_swap(in, in, out, MPI_INT64_T, team.target, place, trial->win);
        return;
    case RPUT:
        mpi->Rput(FROM, TARGET, trial->win, &request);
        break;
    case RGET:
        mpi->Rget(INTO, TARGET, trial->win, &request);
        break;
    case RACCUMULATE:
        mpi->Raccumulate(FROM, TARGET, data->op, trial->win, &request);
        break;
    case RGET_ACCUMULATE:
        mpi->Rget_accumulate(FROM, INTO, TARGET, data->op, trial->win, &request);
        break;
    }
#undef FROM
#undef INTO
#undef TARGET
    mpi->Wait(&request, MPI_STATUS_IGNORE);
}

static void run_as_origin(struct trial *trial, long call)
{
    const struct state *state = trial->state;
    const struct calls *mpi = trial->mpi;
    const enum epoch epoch = epoch_of(trial);
    prepare_call(trial, call, state->sent, state->payload.span);
    if (epoch == LOCK)
        mpi->Win_lock(MPI_LOCK_EXCLUSIVE, team.target, 0, trial->win);
    else if (epoch == LOCK_ALL)
        mpi->Win_lock_all(0, trial->win);
    else if (epoch == PSCW)
        mpi->Win_start(state->targets, 0, trial->win);
    for (int i = 0; i < outstanding(trial); i++)
        issue(trial, i);
    if (epoch == LOCK)
        mpi->Win_unlock(team.target, trial->win);
    else if (epoch == LOCK_ALL)
        mpi->Win_unlock_all(trial->win);
    else if (epoch == PSCW)
        mpi->Win_complete(trial->win);
    else if (epoch != FENCE)
        mpi->Win_flush(team.target, trial->win);
}

static void run_access(struct trial *trial, long count)
{
    const struct state *state = trial->state;
    const bool exposes = epoch_of(trial) == PSCW && team.rank == team.target;
    for (long call = 0; call < count; call++) {
        if (exposes)
            trial->mpi->Win_post(state->origins, 0, trial->win);
        if (team.rank == state->origin)
            run_as_origin(trial, call);
        if (exposes)
            trial->mpi->Win_wait(trial->win);
        if (epoch_of(trial) == FENCE)
            trial->mpi->Win_fence(0, trial->win);
    }
}

static bool holds_lock(const struct trial *trial)
{
    return epoch_of(trial) <= HOST_WAIT &&
           team.rank == ((const struct state *)trial->state)->origin;
}

static void open_epoch(struct trial *trial)
{
    if (epoch_of(trial) == FENCE)
        trial->mpi->Win_fence(MPI_MODE_NOPRECEDE, trial->win);
    if (holds_lock(trial)) {
        trial->mpi->Win_lock(MPI_LOCK_SHARED, team.target, 0, trial->win);
        trial->mpi->Win_flush(team.target, trial->win); /* a lock may be taken lazily */
    }
}

static void close_epoch(struct trial *trial)
{
    if (epoch_of(trial) == FENCE)
        trial->mpi->Win_fence(MPI_MODE_NOSUCCEED, trial->win);
    if (holds_lock(trial))
        trial->mpi->Win_unlock(team.target, trial->win);
    if (epoch_of(trial) == HOST_WAIT)
        team_barrier();
    else if (in_pair())
        trial->mpi->Barrier(trial->side->pair);
}

static const struct fixture fixture = {
    .open = open_access, .before = open_epoch, .after = close_epoch, .close = close_access};

static void add_call(const struct call *call, enum flavour flavour, enum epoch epoch)
{
    char name[48];
    snprintf(name, sizeof name, "rma.%s.%s.%s", flavour_names[flavour], call->name,
             epoch_names[epoch]);
    /* What the data is like does not depend on the epoch. Memory from MPI_Alloc_mem is reached as
     * allocated memory is, and attached memory as the heap is. */
    const bool is_main = (flavour == ALLOCATED || flavour == ON_MALLOC) && epoch == FLUSH;
    cases_add(&(struct sweep_call){name, call->mpi_name, call->access < FETCH_ADD ? SIZED : 0,
                                   call->admits & (is_main ? ~0u : MANY | STRIDED), &fixture,
                                   run_access, call, flavour * EPOCHS + epoch,
                                   !is_main || !call->admits});
}

void add_window_cases(void)
{
    for (enum flavour flavour = ALLOCATED; flavour <= DYNAMIC; flavour++)
        for (const struct call *call = calls; call < calls + LENGTH(calls); call++)
            for (enum epoch epoch = FLUSH; epoch < (call->in_every_epoch ? EPOCHS : LOCK); epoch++)
                add_call(call, flavour, epoch);
}
