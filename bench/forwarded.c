/* Calls that shmlane hands to the host: the difference is what it adds to them. */
#include "messages.h"
#include "team.h"

static void run_test(struct trial *trial, long calls)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int done = 0;
    for (long i = 0; i < calls; i++)
        trial->mpi->Test(&request, &done, MPI_STATUS_IGNORE);
}

/* Messages on an intercommunicator are the host's even within a node. */
static const char *open_intercomm(struct trial *trial)
{
    const char *refusal = open_pair(trial);
    if (!refusal && in_pair()) {
        trial->state = allocate(1, sizeof(MPI_Comm));
        trial->mpi->Intercomm_create(MPI_COMM_SELF, 0, trial->side->pair, 1 - team.rank, 0,
                                     trial->state);
    }
    return refusal;
}

static void close_intercomm(struct trial *trial)
{
    if (in_pair())
        trial->mpi->Comm_free(trial->state);
}

static void run_send(struct trial *trial, long calls)
{
    if (!in_pair())
        return;
    MPI_Comm intercomm = *(MPI_Comm *)trial->state;
    for (long i = 0; i < calls; i++)
        trial->mpi->Send(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, intercomm);
}

static void run_pingpong(struct trial *trial, long calls)
{
    if (in_pair())
        make_round_trips(trial, calls, 0, *(MPI_Comm *)trial->state);
}

static const struct fixture send_fixture = {.open = open_intercomm, .close = close_intercomm};
static const struct fixture pingpong_fixture = {
    .open = open_intercomm, .fill = fill_pair, .check = check_pair, .close = close_intercomm};

static const struct method test = {.fixture = &no_fixture, .run = run_test};
static const struct method send = {.fixture = &send_fixture, .run = run_send};
static const struct method pingpong = {.fixture = &pingpong_fixture, .run = run_pingpong};

static const struct operation operations[] = {
    {"forward.test", "MPI_Test on a null request", .traits = FORWARDED | DEFAULT, .method = &test},
    {"forward.send", "MPI_Send to MPI_PROC_NULL on an intercommunicator",
     .traits = FORWARDED | DEFAULT, .method = &send},
    {"forward.pingpong", "a round trip of MPI_Send and MPI_Recv on an intercommunicator",
     .traits = FORWARDED | DEFAULT | SIZED, .method = &pingpong},
};

const struct family forwarded_family = {operations, LENGTH(operations)};
