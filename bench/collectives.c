/* Barrier, broadcast and the reductions on all ranks, called back to back. The size is that of the
 * whole vector. Reductions sum, and the root is rank 0. */
#include "issue.h"
#include "team.h"

#define BUSY_SECONDS 5e-3

enum shape { NO_DATA, FROM_ROOT, SUM_AT_ROOT, SUM, SUM_SCATTERED, PREFIX, PREFIX_BEFORE };

struct collective {
    struct issuer issuer;
    enum shape shape;
    bool equal_blocks; /* the vector is rounded up to a multiple of the ranks */
};

struct state {
    struct arguments arguments;
    int *firsts; /* of each rank's block */
    int counts[];
};

static const struct collective *collective_of(const struct trial *trial)
{
    return trial->method->detail;
}

/* ---- Buffers and answers ---- */

static const char *open_collective(struct trial *trial)
{
    const struct collective *collective = collective_of(trial);
    struct vector *vector = &trial->vector;
    if (collective->equal_blocks)
        vector->count = (vector->count + team.size - 1) / team.size * team.size;
    trial->input = vector_allocate(vector, vector->count);
    trial->output = vector_allocate(vector, vector->count);

    struct state *state = trial->state = allocate(1, sizeof *state + 2 * sizeof(int) * team.size);
    state->firsts = state->counts + team.size;
    for (int rank = 0, first = 0; rank < team.size; first += state->counts[rank++]) {
        state->counts[rank] = vector->count / team.size + (rank < vector->count % team.size);
        state->firsts[rank] = first;
    }
    const bool sends = collective->shape == FROM_ROOT && team.rank == ROOT;
    state->arguments =
        (struct arguments){.in = trial->input,
                           .out = sends ? trial->input : trial->output,
                           .count = collective->equal_blocks ? state->counts[0] : vector->count,
                           .type = vector->type,
                           .received.counts = state->counts,
                           .op = MPI_SUM,
                           .root = ROOT,
                           .comm = trial->side->world};
    trial->arguments = &state->arguments;
    form_open(trial);
    return NULL;
}

static bool gets_answer(const struct trial *trial)
{
    switch (collective_of(trial)->shape) {
    case FROM_ROOT:
        return team.rank != ROOT;
    case SUM_AT_ROOT:
        return team.rank == ROOT;
    case PREFIX_BEFORE:
        return team.rank > 0;
    default:
        return true;
    }
}

/* This rank's right answer. */
struct piece {
    struct span span;
    struct pattern pattern;
};

static struct piece piece_of(const struct trial *trial)
{
    const struct state *state = trial->state;
    enum shape shape = collective_of(trial)->shape;
    struct piece piece = {{0, trial->vector.count, 1}, sum_of_ranks(0, team.size)};
    if (shape == FROM_ROOT)
        piece.pattern = of_rank(ROOT);
    else if (shape == PREFIX || shape == PREFIX_BEFORE)
        piece.pattern = sum_of_ranks(0, team.rank + (shape == PREFIX));
    else if (shape == SUM_SCATTERED)
        piece.span = (struct span){state->firsts[team.rank], state->counts[team.rank], 1};
    return piece;
}

static void fill_collective(struct trial *trial)
{
    struct piece piece = piece_of(trial);
    vector_fill(&trial->vector, trial->input, of_rank(team.rank));
    if (gets_answer(trial))
        span_fill(&trial->vector, trial->output, piece.span, unlike(piece.pattern));
}

/* A barrier is right if nobody leaves before a late rank enters. Clocks agree only on one node. */
static bool check_barrier(struct trial *trial)
{
    trial->unverifiable = team.nodes > 1;
    if (trial->unverifiable)
        return true;
    team_barrier();
    if (team.rank == team.size - 1)
        compute_for(500e-6);
    double last_entry = now();
    trial->method->run(trial, 1);
    double left = now();
    team_max(&last_entry, 1);
    return left >= last_entry;
}

static bool check_collective(struct trial *trial)
{
    if (collective_of(trial)->shape == NO_DATA)
        return check_barrier(trial);
    struct piece piece = piece_of(trial);
    return !gets_answer(trial) ||
           span_holds(&trial->vector, trial->output, piece.span, piece.pattern);
}

static const struct fixture fixture = {.open = open_collective,
                                       .fill = fill_collective,
                                       .check = check_collective,
                                       .close = form_close};

/* ---- Overlap: the root's time, while the others start, compute and only then wait ---- */

static const char *open_overlap(struct trial *trial)
{
    return team.size < 2 ? "needs two ranks" : open_collective(trial);
}

static void run_overlap(struct trial *trial, long calls)
{
    if (team.rank == ROOT)
        form_run(trial, calls);
}

static void start_and_compute(struct trial *trial)
{
    if (team.rank == ROOT)
        return;
    MPI_Request request;
    collective_of(trial)->issuer.issue(trial, IMMEDIATE, &request);
    compute_for(BUSY_SECONDS);
    trial->mpi->Wait(&request, MPI_STATUS_IGNORE);
}

static const struct fixture overlap_fixture = {.open = open_overlap,
                                               .fill = fill_collective,
                                               .after = start_and_compute,
                                               .check = check_collective,
                                               .once = true,
                                               .busy_seconds = BUSY_SECONDS};

/* ---- MPI_Reduce_local, on the root alone ---- */

static const char *open_local(struct trial *trial)
{
    trial->input = vector_allocate(&trial->vector, trial->vector.count);
    trial->output = vector_allocate(&trial->vector, trial->vector.count);
    return NULL;
}

static void fill_local(struct trial *trial)
{
    if (team.rank == ROOT) {
        vector_fill(&trial->vector, trial->input, of_rank(0));
        vector_fill(&trial->vector, trial->output, of_rank(1));
    }
}

static void run_local(struct trial *trial, long calls)
{
    if (team.rank == ROOT)
        for (long i = 0; i < calls; i++)
            trial->mpi->Reduce_local(trial->input, trial->output, trial->vector.count,
                                     trial->vector.type, MPI_SUM);
}

static bool check_local(struct trial *trial)
{
    struct pattern sum = add_times(of_rank(1), of_rank(0), trial->calls);
    return team.rank != ROOT || vector_holds(&trial->vector, trial->output, sum);
}

static const struct fixture local_fixture = {
    .open = open_local, .fill = fill_local, .check = check_local};

/* ---- The table ---- */

/* clang-format off */
#define METHOD(fixture, run, issue, form, shape, equal_blocks)                                     \
    &(const struct method){NULL, &fixture, run,                                                    \
                           &(const struct collective){{issue, form}, shape, equal_blocks}}

/* name, shape, equal blocks, floor, traits of all forms, of the blocking one, of the others */
#define COLLECTIVES(X)                                                                             \
    X(Barrier, barrier, NO_DATA, false, flag_swap_floor, 0, ACROSS_NODES, DEFAULT)                 \
    X(Bcast, bcast, FROM_ROOT, false, memcpy_floor, SIZED, ACROSS_NODES, 0)                        \
    X(Reduce, reduce, SUM_AT_ROOT, false, sum_floor, SIZED, ACROSS_NODES, 0)                       \
    X(Allreduce, allreduce, SUM, false, sum_floor, SIZED, ACROSS_NODES, DEFAULT)                   \
    X(Reduce_scatter, reduce_scatter, SUM_SCATTERED, false, sum_floor, SIZED, ACROSS_NODES, 0)     \
    X(Reduce_scatter_block, reduce_scatter_block, SUM_SCATTERED, true, sum_floor, SIZED,           \
      ACROSS_NODES, 0)                                                                             \
    X(Scan, scan, PREFIX, false, sum_floor, SIZED, 0, 0)                                           \
    X(Exscan, exscan, PREFIX_BEFORE, false, sum_floor, SIZED, 0, 0)

#define BLOCKING_ROW(Name, name, shape, equal, floor, traits, blocking, others)                    \
    {"coll." #name, "MPI_" #Name, "MPI_" #Name, traits | blocking | DEFAULT,                       \
     METHOD(fixture, form_run, issue_##name, BLOCKING, shape, equal), &floor, NULL},
#define NONBLOCKING_ROWS(Name, name, shape, equal, floor, traits, blocking, others)                \
    {"nbc.i" #name, "MPI_I" #name " and MPI_Wait", "MPI_I" #name, traits | others | NONBLOCKING,   \
     METHOD(fixture, form_run, issue_##name, IMMEDIATE, shape, equal), &floor, NULL},              \
    {"nbc." #name "_init", "MPI_Start and MPI_Wait after MPI_" #Name "_init",                      \
     "MPI_" #Name "_init", traits | others | NONBLOCKING,                                          \
     METHOD(fixture, form_run, issue_##name, PERSISTENT, shape, equal), &floor, NULL},

static const struct operation blocking[] = {
    COLLECTIVES(BLOCKING_ROW)
    {"coll.reduce_local", "MPI_Reduce_local", "MPI_Reduce_local", SIZED | LOCAL,
     &(const struct method){.fixture = &local_fixture, .run = run_local}, &sum_floor, NULL},
};

static const struct operation nonblocking[] = {
    COLLECTIVES(NONBLOCKING_ROWS)
    {"nbc.overlap", "MPI_Iallreduce and MPI_Wait while the others start it and compute for 5 ms",
     "MPI_Iallreduce", SIZED | DEFAULT | NONBLOCKING,
     METHOD(overlap_fixture, run_overlap, issue_allreduce, IMMEDIATE, SUM, false), NULL, NULL},
};
/* clang-format on */

const struct family collective_family = {blocking, LENGTH(blocking)};
const struct family nonblocking_family = {nonblocking, LENGTH(nonblocking)};
