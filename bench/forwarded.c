/* Calls that shmlane hands to the host: the difference is what it adds to them. */
#include "operation.h"
#include "team.h"

static void run_test(struct trial *trial, long calls)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int done = 0;
    for (long i = 0; i < calls; i++)
        trial->mpi->Test(&request, &done, MPI_STATUS_IGNORE);
}

static void run_send(struct trial *trial, long calls)
{
    for (long i = 0; i < calls; i++)
        trial->mpi->Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, trial->side->world);
}

static const char *open_pingpong(struct trial *trial)
{
    if (team.size < 2)
        return "needs two ranks";
    if (in_pair()) {
        trial->input = vector_allocate(&trial->vector, trial->vector.count);
        trial->output = vector_allocate(&trial->vector, trial->vector.count);
    }
    return NULL;
}

static void fill_pingpong(struct trial *trial)
{
    if (in_pair()) {
        vector_fill(&trial->vector, trial->input, of_rank(team.rank));
        vector_fill(&trial->vector, trial->output, of_rank(team.rank));
    }
}

static void run_pingpong(struct trial *trial, long calls)
{
    const struct vector *vector = &trial->vector;
    MPI_Comm pair = trial->side->pair;
    if (!in_pair())
        return;
    for (long i = 0; i < 2 * calls; i++) {
        if (i % 2 == team.rank)
            trial->mpi->Send(trial->input, vector->count, vector->type, 1 - team.rank, 0, pair);
        else
            trial->mpi->Recv(trial->output, vector->count, vector->type, 1 - team.rank, 0, pair,
                             MPI_STATUS_IGNORE);
    }
}

static bool check_pingpong(struct trial *trial)
{
    return !in_pair() || vector_holds(&trial->vector, trial->output, of_rank(1 - team.rank));
}

static const struct fixture pingpong_fixture = {
    .open = open_pingpong, .fill = fill_pingpong, .check = check_pingpong};

static const struct method test = {.fixture = &no_fixture, .run = run_test};
static const struct method send = {.fixture = &no_fixture, .run = run_send};
static const struct method pingpong = {.fixture = &pingpong_fixture, .run = run_pingpong};

static const struct operation operations[] = {
    {"forward.test", "MPI_Test on a null request", .traits = FORWARDED | DEFAULT, .method = &test},
    {"forward.send", "MPI_Send to MPI_PROC_NULL", .traits = FORWARDED | DEFAULT, .method = &send},
    {"forward.pingpong", "a round trip of MPI_Send and MPI_Recv between ranks 0 and 1",
     .traits = FORWARDED | DEFAULT | SIZED, .method = &pingpong},
};

const struct family forwarded_family = {operations, LENGTH(operations)};
