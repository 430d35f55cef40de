/* Every collective in its three forms, and MPI_Reduce_local. The size is that of the whole vector,
 * rounded to equal blocks. */
#include <ctype.h>
#include <stdlib.h>

#include "bench/issue.h"
#include "bench/team.h"
#include "data.h"

enum trait_of_collective {
    ROOTED = 1 << 0,
    REDUCES = 1 << 1,
    SENDS_BLOCKS = 1 << 2, /* one for each peer */
    RECEIVES_BLOCKS = 1 << 3,
    ON_RING = 1 << 4,
    MINOR = 1 << 5,
    BOTH_BLOCKS = SENDS_BLOCKS | RECEIVES_BLOCKS,
};

static const struct collective {
    const char *name;
    void (*issue)(struct trial *, enum form, MPI_Request *);
    unsigned traits;
} collectives[] = {
    {"barrier", issue_barrier, 0},
    {"bcast", issue_bcast, ROOTED},
    {"reduce", issue_reduce, REDUCES | ROOTED},
    {"allreduce", issue_allreduce, REDUCES},
    {"reduce_scatter", issue_reduce_scatter, REDUCES | SENDS_BLOCKS | MINOR},
    {"reduce_scatter_block", issue_reduce_scatter_block, REDUCES | SENDS_BLOCKS},
    {"scan", issue_scan, REDUCES},
    {"exscan", issue_exscan, REDUCES | MINOR},
    {"allgather", issue_allgather, RECEIVES_BLOCKS},
    {"allgatherv", issue_allgatherv, RECEIVES_BLOCKS | MINOR},
    {"gather", issue_gather, RECEIVES_BLOCKS | ROOTED},
    {"gatherv", issue_gatherv, RECEIVES_BLOCKS | ROOTED | MINOR},
    {"scatter", issue_scatter, SENDS_BLOCKS | ROOTED},
    {"scatterv", issue_scatterv, SENDS_BLOCKS | ROOTED | MINOR},
    {"alltoall", issue_alltoall, BOTH_BLOCKS},
    {"alltoallv", issue_alltoallv, BOTH_BLOCKS},
    {"alltoallw", issue_alltoallw, BOTH_BLOCKS | MINOR},
    {"neighbor_allgather", issue_neighbor_allgather, RECEIVES_BLOCKS | ON_RING | MINOR},
    {"neighbor_allgatherv", issue_neighbor_allgatherv, RECEIVES_BLOCKS | ON_RING | MINOR},
    {"neighbor_alltoall", issue_neighbor_alltoall, BOTH_BLOCKS | ON_RING},
    {"neighbor_alltoallv", issue_neighbor_alltoallv, BOTH_BLOCKS | ON_RING | MINOR},
    {"neighbor_alltoallw", issue_neighbor_alltoallw, BOTH_BLOCKS | ON_RING | MINOR},
};

/* There is one set of arguments for each outstanding call, or for each root. */
struct state {
    struct payload payload;
    struct blocks blocks;
    char *sent;
    size_t sent_bytes;
    int count;
    MPI_Request *requests;
    MPI_Status statuses[OUTSTANDING];
    struct arguments arguments[];
};

static const struct collective *collective_of(const struct trial *trial)
{
    return case_of(trial)->call;
}

static void issue(struct trial *trial, int index)
{
    struct state *state = trial->state;
    trial->arguments = &state->arguments[index];
    collective_of(trial)->issue(trial, case_of(trial)->variant, &state->requests[index]);
}

static void put_in_place(const struct collective *collective, struct arguments *call, int rank)
{
    if (collective->traits & ROOTED && rank != call->root)
        return;
    if ((collective->traits & (ROOTED | SENDS_BLOCKS)) == (ROOTED | SENDS_BLOCKS))
        call->out = MPI_IN_PLACE;
    else
        call->in = MPI_IN_PLACE;
}

/* In MPICH 4.0, a persistent allgather that is started again moves only part of its blocks. */
static bool host_restarts_an_allgather(void)
{
    enum { COUNT = 4096 };
    int *blocks = allocate((size_t)team.size * COUNT, sizeof(int));
    MPI_Request request;
    bool right = true;
    host_calls.Allgather_init(MPI_IN_PLACE, 0, MPI_INT, blocks, COUNT, MPI_INT, MPI_COMM_WORLD,
                              MPI_INFO_NULL, &request);
    for (int start = 1; start <= 2; start++) {
        blocks[(team.rank + 1) * COUNT - 1] = start;
        host_calls.Start(&request);
        host_calls.Wait(&request, MPI_STATUS_IGNORE);
        for (int rank = 0; rank < team.size; rank++)
            right &= blocks[(rank + 1) * COUNT - 1] == start;
    }
    host_calls.Request_free(&request);
    free(blocks);
    return team_all(right);
}

/* In MPICH 4.0, a persistent gather copies the root's own block once, when it is made. */
static bool host_restarts_a_gather(void)
{
    int own = 0, *blocks = allocate((size_t)team.size, sizeof(int));
    MPI_Request request;
    host_calls.Gather_init(&own, 1, MPI_INT, blocks, 1, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                           &request);
    own = 1;
    host_calls.Start(&request);
    host_calls.Wait(&request, MPI_STATUS_IGNORE);
    const bool right = team.rank != 0 || blocks[0] == 1;
    host_calls.Request_free(&request);
    free(blocks);
    return team_all(right);
}

static bool host_restarts(const struct collective *collective, bool in_place)
{
    return collective->issue == issue_scatter     ? host_restarts_a_scatter()
           : collective->issue == issue_gather    ? in_place || host_restarts_a_gather()
           : collective->issue == issue_allgather ? host_restarts_an_allgather()
                                                  : true;
}

static const char *open_collective(struct trial *trial)
{
    const struct collective *collective = collective_of(trial);
    const bool alone = uses(trial, ALONE), is_persistent = case_of(trial)->variant == PERSISTENT;
    if (is_persistent && !alone && !host_restarts(collective, uses(trial, IN_PLACE)))
        return "the host cannot restart this call";
    const int ranks = alone ? 1 : team.size, rank = alone ? 0 : team.rank;
    const int blocks = collective->traits & ON_RING       ? ring_degree()
                       : collective->traits & BOTH_BLOCKS ? ranks
                                                          : 1;
    const int count = uses(trial, MOVING_ROOT) ? ranks : outstanding(trial);
    struct state *state = trial->state =
        allocate(1, sizeof *state + count * sizeof(struct arguments));
    const struct payload payload = state->payload =
        payload_open(trial, trial->vector.count * trial->vector.width / blocks);
    state->count = count;
    state->requests = allocate(count, sizeof(MPI_Request));
    state->blocks = blocks_new(blocks);
    for (int i = 0; i < blocks; i++) {
        state->blocks.counts[i] = payload.count;
        state->blocks.firsts[i] = i * payload.count;
        state->blocks.wide_offsets[i] = state->blocks.offsets[i] = i * (int)payload.span;
        state->blocks.types[i] = payload.type;
    }

    const size_t span = payload.span * blocks;
    char *received = buffer_for(trial, RECEIVED, span * outstanding(trial));
    state->sent = buffer_for(trial, SENT, span * outstanding(trial));
    state->sent_bytes = collective->traits & SENDS_BLOCKS ? span : payload.span;
    for (int i = 0; i < count; i++) {
        const size_t offset = uses(trial, MANY) ? i * span : 0;
        struct arguments *call = &state->arguments[i];
        *call = (struct arguments){.in = state->sent + offset,
                                   .out = received + offset,
                                   .count = payload.count,
                                   .type = payload.type,
                                   .sent = state->blocks,
                                   .received = state->blocks,
                                   .op = payload.op,
                                   .root = uses(trial, MOVING_ROOT) ? i : ROOT,
                                   .comm = alone                          ? MPI_COMM_SELF
                                           : collective->traits & ON_RING ? ring_of(trial->side)
                                                                          : trial->side->world};
        if (collective->issue == issue_bcast && rank == call->root)
            call->out = call->in;
        if (uses(trial, IN_PLACE))
            put_in_place(collective, call, rank);
        if (is_persistent)
            issue(trial, i);
    }
    return NULL;
}

static void run_collective(struct trial *trial, long calls)
{
    struct state *state = trial->state;
    const enum form form = case_of(trial)->variant;
    const int at_once = outstanding(trial);
    int first = 0;
    for (long call = 0; call < calls; call++) {
        prepare_call(trial, call, state->sent, state->sent_bytes);
        for (int i = first; i < first + at_once; i++) {
            if (form == PERSISTENT)
                trial->mpi->Start(&state->requests[i]);
            else
                issue(trial, i);
        }
        if (at_once > 1)
            trial->mpi->Waitall(at_once, state->requests, state->statuses);
        else if (form != BLOCKING)
            trial->mpi->Wait(&state->requests[first], MPI_STATUS_IGNORE);
        first = first + at_once < state->count ? first + at_once : 0;
    }
}

static void close_collective(struct trial *trial)
{
    struct state *state = trial->state;
    for (int i = 0; case_of(trial)->variant == PERSISTENT && i < state->count; i++)
        trial->mpi->Request_free(&state->requests[i]);
    free(state->requests);
    blocks_free(&state->blocks);
    payload_close(trial, &state->payload);
}

static const struct fixture fixture = {.open = open_collective, .close = close_collective};

static void issue_reduce_local(struct trial *trial, enum form form, MPI_Request *request)
{
    (void)form, (void)request;
    const struct arguments *call = trial->arguments;
    trial->mpi->Reduce_local(call->in, call->out, call->count, call->type, call->op);
}

static unsigned admitted(const struct collective *collective, enum form form)
{
    unsigned admits = form == BLOCKING ? LATE : MANY;
    /* On one rank, the persistent gather of MPICH 4.0 copies nothing. */
    if (!(collective->traits & ON_RING) &&
        !(form == PERSISTENT && collective->issue == issue_gather))
        admits |= ALONE;
    if (collective->issue == issue_barrier)
        return admits;
    admits |= REWRITTEN | ODD | (collective->traits & ROOTED ? MOVING_ROOT : 0);
    /* MPICH 4.0 lets go of a persistent collective's type and op at every start, and then aborts.
     */
    if (form != PERSISTENT)
        admits |= collective->traits & REDUCES ? PAIRS | USER_OP | RECORD : DERIVED;
    if (!(collective->traits & ON_RING) && collective->issue != issue_bcast)
        admits |= IN_PLACE;
    return admits;
}

void add_collective_cases(void)
{
    static const struct collective local = {"reduce_local", issue_reduce_local, REDUCES};
    cases_add(&(struct sweep_call){"coll.reduce_local", "MPI_Reduce_local", SIZED | LOCAL,
                                   ODD | PAIRS | USER_OP | RECORD, &fixture, run_collective, &local,
                                   BLOCKING, false});
    for (enum form form = BLOCKING; form <= PERSISTENT; form++) {
        for (size_t i = 0; i < LENGTH(collectives); i++) {
            const struct collective *collective = &collectives[i];
            char lower[32], name[48], mpi_name[40];
            snprintf(lower, sizeof lower, "%s%s%s", form == IMMEDIATE ? "i" : "", collective->name,
                     form == PERSISTENT ? "_init" : "");
            snprintf(name, sizeof name, "%s.%s", form == BLOCKING ? "coll" : "nbc", lower);
            snprintf(mpi_name, sizeof mpi_name, "MPI_%c%s", toupper(*lower), lower + 1);
            cases_add(&(struct sweep_call){
                name, mpi_name, collective->issue == issue_barrier ? 0 : SIZED,
                admitted(collective, form), &fixture, run_collective, collective, form,
                form == PERSISTENT || collective->traits & MINOR});
        }
    }
}
