/* Point-to-point messages. */
#include "messages.h"

#include "team.h"

enum { SIDES = 2, BURST = 64 };

static const double BUSY_SECONDS = 10e-3;
/* For the peer to start its half and leave MPI, before the timed half starts. */
static const double HEAD_START_SECONDS = 200e-6;

/* ---- Buffers: a number of messages side by side, each with a pattern of its own ---- */

static void *message_at(const struct trial *trial, void *buffer, int index)
{
    return (char *)buffer + (size_t)index * trial->vector.count * trial->vector.width;
}

static struct pattern pattern_of(int rank, int index)
{
    return add_times(of_rank(rank), (struct pattern){1, 1}, (long)index * team.size);
}

static void allocate_messages(struct trial *trial, int count)
{
    trial->input = vector_allocate(&trial->vector, (size_t)count * trial->vector.count);
    trial->output = vector_allocate(&trial->vector, (size_t)count * trial->vector.count);
}

static void fill_message(struct trial *trial, int index, int source)
{
    vector_fill(&trial->vector, message_at(trial, trial->input, index),
                pattern_of(team.rank, index));
    vector_fill(&trial->vector, message_at(trial, trial->output, index),
                unlike(pattern_of(source, index)));
}

static bool has_message(struct trial *trial, int index, int source)
{
    return vector_holds(&trial->vector, message_at(trial, trial->output, index),
                        pattern_of(source, index));
}

static void start_send(struct trial *trial, int index, int rank, MPI_Request *request)
{
    trial->mpi->Isend(message_at(trial, trial->input, index), trial->vector.count,
                      trial->vector.type, rank, 0, trial->side->world, request);
}

static void start_receive(struct trial *trial, int index, int rank, MPI_Request *request)
{
    trial->mpi->Irecv(message_at(trial, trial->output, index), trial->vector.count,
                      trial->vector.type, rank, 0, trial->side->world, request);
}

/* ---- One message between ranks 0 and 1 ---- */

static int partner(void)
{
    return team.rank == ORIGIN ? team.target : ORIGIN;
}

const char *open_pair(struct trial *trial)
{
    if (team.size < 2)
        return "needs two ranks";
    if (in_pair())
        allocate_messages(trial, 1);
    return NULL;
}

void fill_pair(struct trial *trial)
{
    if (in_pair())
        fill_message(trial, 0, partner());
}

bool check_pair(struct trial *trial)
{
    return !in_pair() || has_message(trial, 0, partner());
}

void make_round_trips(struct trial *trial, long count, int peer, MPI_Comm comm)
{
    const struct vector *vector = &trial->vector;
    for (long i = 0; i < 2 * count; i++) {
        if (i % 2 == team.rank)
            trial->mpi->Send(trial->input, vector->count, vector->type, peer, 0, comm);
        else
            trial->mpi->Recv(trial->output, vector->count, vector->type, peer, 0, comm,
                             MPI_STATUS_IGNORE);
    }
}

static void run_round_trip(struct trial *trial, long calls)
{
    if (in_pair())
        make_round_trips(trial, calls, partner(), trial->side->world);
}

static const struct fixture pair_fixture = {
    .open = open_pair, .fill = fill_pair, .check = check_pair};

/* ---- A halo exchange on a ring of all ranks ---- */

/* Message 0 travels up the ring, and message 1 down. */
static int halo_source(int index)
{
    return (team.rank + (index == 0 ? team.size - 1 : 1)) % team.size;
}

static const char *open_halo(struct trial *trial)
{
    allocate_messages(trial, SIDES);
    return NULL;
}

static void fill_halo(struct trial *trial)
{
    for (int i = 0; i < SIDES; i++)
        fill_message(trial, i, halo_source(i));
}

static void run_halo(struct trial *trial, long calls)
{
    const int sources[SIDES] = {halo_source(0), halo_source(1)};
    MPI_Request requests[2 * SIDES];
    MPI_Status statuses[2 * SIDES];
    for (long call = 0; call < calls; call++) {
        for (int i = 0; i < SIDES; i++)
            start_receive(trial, i, sources[i], &requests[i]);
        for (int i = 0; i < SIDES; i++)
            start_send(trial, i, sources[!i], &requests[SIDES + i]);
        trial->mpi->Waitall(2 * SIDES, requests, statuses);
    }
}

static bool check_halo(struct trial *trial)
{
    return has_message(trial, 0, halo_source(0)) && has_message(trial, 1, halo_source(1));
}

static const struct fixture halo_fixture = {
    .open = open_halo, .fill = fill_halo, .check = check_halo};

/* ---- A burst each way. All have one tag, so the check covers their order ---- */

static const char *open_burst(struct trial *trial)
{
    if (team.size < 2)
        return "needs two ranks";
    allocate_messages(trial, BURST);
    return NULL;
}

static void fill_burst(struct trial *trial)
{
    for (int i = 0; i < BURST; i++)
        fill_message(trial, i, partner());
}

static void run_burst(struct trial *trial, long calls)
{
    const int peer = partner();
    MPI_Request requests[2 * BURST];
    MPI_Status statuses[2 * BURST];
    for (long call = 0; call < calls && in_pair(); call++) {
        for (int i = 0; i < BURST; i++)
            start_receive(trial, i, peer, &requests[i]);
        for (int i = 0; i < BURST; i++)
            start_send(trial, i, peer, &requests[BURST + i]);
        trial->mpi->Waitall(2 * BURST, requests, statuses);
    }
}

static bool check_burst(struct trial *trial)
{
    bool right = true;
    for (int i = 0; i < BURST && in_pair(); i++)
        right &= has_message(trial, i, partner());
    return right;
}

static const struct fixture burst_fixture = {
    .open = open_burst, .fill = fill_burst, .check = check_burst};

/* ---- Rank 0's half of a transfer, while rank 1 has started the other half and computes ---- */

static const char *open_busy(struct trial *trial)
{
    trial->state = allocate(1, sizeof(MPI_Request));
    return open_pair(trial);
}

static void start_busy_receiver(struct trial *trial)
{
    if (team.rank == team.target)
        start_receive(trial, 0, ORIGIN, trial->state);
    else if (team.rank == ORIGIN)
        compute_for(HEAD_START_SECONDS);
}

static void start_busy_sender(struct trial *trial)
{
    if (team.rank == team.target)
        start_send(trial, 0, ORIGIN, trial->state);
    else if (team.rank == ORIGIN)
        compute_for(HEAD_START_SECONDS);
}

/* Synchronous, so that it cannot end by buffering. */
static void run_busy_receiver(struct trial *trial, long calls)
{
    for (long i = 0; i < calls && team.rank == ORIGIN; i++)
        trial->mpi->Ssend(trial->input, trial->vector.count, trial->vector.type, team.target, 0,
                          trial->side->world);
}

static void run_busy_sender(struct trial *trial, long calls)
{
    for (long i = 0; i < calls && team.rank == ORIGIN; i++)
        trial->mpi->Recv(trial->output, trial->vector.count, trial->vector.type, team.target, 0,
                         trial->side->world, MPI_STATUS_IGNORE);
}

static void compute_and_wait(struct trial *trial)
{
    if (team.rank != team.target)
        return;
    compute_for(BUSY_SECONDS);
    trial->mpi->Wait(trial->state, MPI_STATUS_IGNORE);
}

static bool check_busy_receiver(struct trial *trial)
{
    return team.rank == ORIGIN || check_pair(trial);
}

static bool check_busy_sender(struct trial *trial)
{
    return team.rank != ORIGIN || check_pair(trial);
}

static const struct fixture busy_receiver_fixture = {.open = open_busy,
                                                     .fill = fill_pair,
                                                     .before = start_busy_receiver,
                                                     .after = compute_and_wait,
                                                     .check = check_busy_receiver,
                                                     .once = true,
                                                     .busy_seconds = BUSY_SECONDS};

static const struct fixture busy_sender_fixture = {.open = open_busy,
                                                   .fill = fill_pair,
                                                   .before = start_busy_sender,
                                                   .after = compute_and_wait,
                                                   .check = check_busy_sender,
                                                   .once = true,
                                                   .busy_seconds = BUSY_SECONDS};

/* ---- The table ---- */

static const struct method round_trip = {.fixture = &pair_fixture, .run = run_round_trip};
static const struct method halo = {.fixture = &halo_fixture, .run = run_halo};
static const struct method burst = {.fixture = &burst_fixture, .run = run_burst};
static const struct method busy_receiver = {.fixture = &busy_receiver_fixture,
                                            .run = run_busy_receiver};
static const struct method busy_sender = {.fixture = &busy_sender_fixture, .run = run_busy_sender};

static const struct operation operations[] = {
    {"msg.round_trip", "MPI_Send and MPI_Recv, from rank 0 to rank 1 and back", "MPI_Send",
     SIZED | DEFAULT, .method = &round_trip, .floor = &flag_swap_floor},
    {"msg.halo", "MPI_Irecv and MPI_Isend with both neighbours on a ring, and MPI_Waitall",
     "MPI_Isend", SIZED | DEFAULT, .method = &halo, .floor = &memcpy_floor},
    {"msg.burst", "64 messages of 8 bytes each way between ranks 0 and 1", "MPI_Isend", DEFAULT,
     .method = &burst},
    {"msg.busy_receiver", "MPI_Ssend to a rank that has posted its receive and computes",
     "MPI_Ssend", SIZED | DEFAULT, .method = &busy_receiver},
    {"msg.busy_sender", "MPI_Recv from a rank that has started its send and computes", "MPI_Recv",
     SIZED | DEFAULT, .method = &busy_sender},
};

const struct family message_family = {operations, LENGTH(operations)};
