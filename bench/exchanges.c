/* The collectives that only move data, called back to back. The size is that of the whole vector:
 * a block for each rank, or for each neighbour. */
#include "issue.h"
#include "team.h"

enum flow { GATHER, SCATTER, ALLGATHER, ALLTOALL };
enum division {
    EQUAL,   /* the vector is rounded up to equal blocks */
    UNEQUAL, /* the vector is kept, so blocks may differ by an element */
    COLUMNS, /* as EQUAL, but a block to send is some columns of a matrix */
};
enum reach { ALL_RANKS, NEIGHBOURS };

struct exchange {
    struct issuer issuer;
    enum flow flow;
    enum division division;
    enum reach reach;
};

struct state {
    struct arguments arguments;
    int peers;         /* the blocks of a whole vector */
    int rows, columns; /* of a block; one row unless the division is COLUMNS */
};

static const struct exchange *exchange_of(const struct trial *trial)
{
    return trial->method->detail;
}

/* ---- The ring ---- */

/* Two ranks are joined by one edge each way, not two: MPICH 4.0 confuses repeated edges. */
int ring_degree(void)
{
    return team.size > 2 ? 2 : 1;
}

/* Block 0 comes from the left and block 1 from the right; each goes on in the same direction. */
static int ring_source(int block)
{
    return (team.rank + (block == 0 ? team.size - 1 : 1)) % team.size;
}

MPI_Comm ring_of(struct side *side)
{
    if (side->ring == MPI_COMM_NULL) {
        const int sources[] = {ring_source(0), ring_source(1)};
        const int targets[] = {ring_source(1), ring_source(0)};
        side->mpi->Dist_graph_create_adjacent(side->world, ring_degree(), sources, MPI_UNWEIGHTED,
                                              ring_degree(), targets, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                              0, &side->ring);
        side->mpi->Barrier(side->ring); /* as in side_open */
    }
    return side->ring;
}

/* ---- Who sends what ---- */

/* A block of some rank's input. */
struct source {
    int rank, block;
};

static struct source source_of(const struct exchange *exchange, int received_block)
{
    if (exchange->flow == SCATTER)
        return (struct source){ROOT, team.rank};
    if (exchange->reach == NEIGHBOURS)
        return (struct source){ring_source(received_block),
                               exchange->flow == ALLTOALL ? received_block : 0};
    return (struct source){received_block, exchange->flow == ALLTOALL ? team.rank : 0};
}

/* The longer blocks rotate with the sender, so that all ranks of an all-to-all receive as much. */
static int count_of(const struct trial *trial, struct source source)
{
    const int peers = ((const struct state *)trial->state)->peers, count = trial->vector.count;
    return count / peers + ((source.rank + source.block) % peers < count % peers);
}

static int first_of(const struct trial *trial, struct source source)
{
    if (exchange_of(trial)->division == COLUMNS)
        return source.block * ((const struct state *)trial->state)->columns;
    int first = 0;
    for (int block = 0; block < source.block; block++)
        first += count_of(trial, (struct source){source.rank, block});
    return first;
}

/* ---- The arguments ---- */

static void place(const struct vector *vector, struct blocks *blocks, int index, int first,
                  int count)
{
    blocks->counts[index] = count;
    blocks->firsts[index] = first;
    blocks->wide_offsets[index] = blocks->offsets[index] = first * (int)vector->width;
    blocks->types[index] = vector->type;
}

/* Rounds the vector up as its division needs. Blocks of columns are about square. */
static void divide(struct trial *trial)
{
    struct state *state = trial->state;
    const enum division division = exchange_of(trial)->division;
    const int block = (trial->vector.count + state->peers - 1) / state->peers;
    state->columns = division == COLUMNS ? 1 : block;
    while (division == COLUMNS && 4L * state->columns * state->columns <= block)
        state->columns *= 2;
    state->rows = (block + state->columns - 1) / state->columns;
    state->arguments.count = state->rows * state->columns;
    if (division != UNEQUAL)
        trial->vector.count = state->peers * state->arguments.count;
}

static void describe_input(struct trial *trial)
{
    struct state *state = trial->state;
    const struct exchange *exchange = exchange_of(trial);
    struct blocks *sent = &state->arguments.sent;
    *sent = blocks_new(exchange->flow == SCATTER || exchange->flow == ALLTOALL ? state->peers : 1);
    for (int i = 0; i < sent->number; i++) {
        const struct source source = {team.rank, i};
        place(&trial->vector, sent, i, first_of(trial, source), count_of(trial, source));
        if (exchange->division == COLUMNS) {
            sent->counts[i] = 1;
            trial->mpi->Type_vector(state->rows, state->columns, state->peers * state->columns,
                                    trial->vector.type, &sent->types[i]);
            trial->mpi->Type_commit(&sent->types[i]);
        }
    }
    state->arguments.in = trial->input = vector_allocate(&trial->vector, trial->vector.count);
}

static void describe_output(struct trial *trial)
{
    struct state *state = trial->state;
    const struct exchange *exchange = exchange_of(trial);
    struct blocks *received = &state->arguments.received;
    *received = blocks_new(exchange->flow == SCATTER ? 1 : state->peers);
    int end = 0;
    for (int i = 0; i < received->number; end += received->counts[i++])
        place(&trial->vector, received, i, end, count_of(trial, source_of(exchange, i)));
    state->arguments.out = trial->output = vector_allocate(&trial->vector, end);
}

/* MPICH 4.0 and Intel MPI keep stale state in a persistent scatter. On two ranks the second start
 * loses its block, and on more the job aborts, so pairs of ranks try it first. */
bool host_restarts_a_scatter(void)
{
    MPI_Comm pair;
    MPI_Request request;
    int blocks[2], received = 0;
    host_calls.Comm_split(MPI_COMM_WORLD, team.rank / 2, 0, &pair);
    host_calls.Scatter_init(blocks, 1, MPI_INT, &received, 1, MPI_INT, 0, pair, MPI_INFO_NULL,
                            &request);
    for (int start = 1; start <= 2; start++) {
        blocks[0] = blocks[1] = start;
        host_calls.Start(&request);
        host_calls.Wait(&request, MPI_STATUS_IGNORE);
    }
    host_calls.Request_free(&request);
    host_calls.Comm_free(&pair);
    return team_all(received == 2);
}

static const char *open_exchange(struct trial *trial)
{
    const struct issuer *issuer = &exchange_of(trial)->issuer;
    if (issuer->issue == issue_scatter && issuer->form == PERSISTENT && team.size > 2 &&
        !host_restarts_a_scatter())
        return "the host aborts in this call";
    const bool on_ring = exchange_of(trial)->reach == NEIGHBOURS;
    struct state *state = trial->state = allocate(1, sizeof *state);
    trial->arguments = &state->arguments;
    state->peers = on_ring ? ring_degree() : team.size;
    state->arguments.comm = on_ring ? ring_of(trial->side) : trial->side->world;
    state->arguments.type = trial->vector.type;
    divide(trial);
    describe_input(trial);
    describe_output(trial);
    form_open(trial);
    return NULL;
}

static void close_exchange(struct trial *trial)
{
    struct arguments *arguments = trial->state;
    form_close(trial);
    if (exchange_of(trial)->division == COLUMNS)
        for (int i = 0; i < arguments->sent.number; i++)
            trial->mpi->Type_free(&arguments->sent.types[i]);
    blocks_free(&arguments->sent);
    blocks_free(&arguments->received);
}

/* ---- Answers ---- */

/* A row of a received block: where it lies, and what it should hold. */
struct piece {
    void *data;
    struct span span;
    struct pattern pattern;
};

static int count_pieces(const struct trial *trial)
{
    const struct state *state = trial->state;
    if (exchange_of(trial)->flow == GATHER && team.rank != ROOT)
        return 0;
    return state->arguments.received.number * state->rows;
}

static struct piece piece_at(const struct trial *trial, int index)
{
    const struct state *state = trial->state;
    const int block = index / state->rows, row = index % state->rows;
    const struct source source = source_of(exchange_of(trial), block);
    const size_t at = state->arguments.received.firsts[block] + row * state->columns;
    return (struct piece){(char *)trial->output + at * trial->vector.width,
                          {first_of(trial, source) + row * state->peers * state->columns,
                           count_of(trial, source) / state->rows, 1},
                          of_rank(source.rank)};
}

static void fill_exchange(struct trial *trial)
{
    vector_fill(&trial->vector, trial->input, of_rank(team.rank));
    for (int i = 0; i < count_pieces(trial); i++) {
        const struct piece piece = piece_at(trial, i);
        span_fill(&trial->vector, piece.data, piece.span, unlike(piece.pattern));
    }
}

static bool check_exchange(struct trial *trial)
{
    for (int i = 0; i < count_pieces(trial); i++) {
        const struct piece piece = piece_at(trial, i);
        if (!span_holds(&trial->vector, piece.data, piece.span, piece.pattern))
            return false;
    }
    return true;
}

static const struct fixture fixture = {
    .open = open_exchange, .fill = fill_exchange, .check = check_exchange, .close = close_exchange};

/* ---- The table ---- */

/* clang-format off */
/* name, traits of the blocking form, flow, division, reach */
#define EXCHANGES(X)                                                                               \
    X(Allgather, allgather, DEFAULT, ALLGATHER, EQUAL, ALL_RANKS)                                  \
    X(Allgatherv, allgatherv, DEFAULT, ALLGATHER, UNEQUAL, ALL_RANKS)                              \
    X(Gather, gather, 0, GATHER, EQUAL, ALL_RANKS)                                                 \
    X(Gatherv, gatherv, 0, GATHER, UNEQUAL, ALL_RANKS)                                             \
    X(Scatter, scatter, 0, SCATTER, EQUAL, ALL_RANKS)                                              \
    X(Scatterv, scatterv, 0, SCATTER, UNEQUAL, ALL_RANKS)                                          \
    X(Alltoall, alltoall, DEFAULT, ALLTOALL, EQUAL, ALL_RANKS)                                     \
    X(Alltoallv, alltoallv, 0, ALLTOALL, UNEQUAL, ALL_RANKS)                                       \
    X(Alltoallw, alltoallw, DEFAULT, ALLTOALL, COLUMNS, ALL_RANKS)                                 \
    X(Neighbor_allgather, neighbor_allgather, 0, ALLGATHER, EQUAL, NEIGHBOURS)                     \
    X(Neighbor_allgatherv, neighbor_allgatherv, 0, ALLGATHER, UNEQUAL, NEIGHBOURS)                 \
    X(Neighbor_alltoall, neighbor_alltoall, 0, ALLTOALL, EQUAL, NEIGHBOURS)                        \
    X(Neighbor_alltoallv, neighbor_alltoallv, 0, ALLTOALL, UNEQUAL, NEIGHBOURS)                    \
    X(Neighbor_alltoallw, neighbor_alltoallw, 0, ALLTOALL, COLUMNS, NEIGHBOURS)

#define METHOD(name, form, ...)                                                                    \
    &(const struct method){NULL, &fixture, form_run,                                               \
                           &(const struct exchange){{issue_##name, form}, __VA_ARGS__}}
#define BLOCKING_ROW(Name, name, traits, ...)                                                      \
    {"coll." #name, "MPI_" #Name, "MPI_" #Name, SIZED | traits,                                    \
     METHOD(name, BLOCKING, __VA_ARGS__), &memcpy_floor, NULL},
#define NONBLOCKING_ROWS(Name, name, traits, ...)                                                  \
    {"nbc.i" #name, "MPI_I" #name " and MPI_Wait", "MPI_I" #name, SIZED,                           \
     METHOD(name, IMMEDIATE, __VA_ARGS__), &memcpy_floor, NULL},                                   \
    {"nbc." #name "_init", "MPI_Start and MPI_Wait after MPI_" #Name "_init",                      \
     "MPI_" #Name "_init", SIZED, METHOD(name, PERSISTENT, __VA_ARGS__), &memcpy_floor, NULL},
/* clang-format on */

static const struct operation blocking[] = {EXCHANGES(BLOCKING_ROW)};
static const struct operation nonblocking[] = {EXCHANGES(NONBLOCKING_ROWS)};

const struct family exchange_family = {blocking, LENGTH(blocking)};
const struct family nonblocking_exchange_family = {nonblocking, LENGTH(nonblocking)};
