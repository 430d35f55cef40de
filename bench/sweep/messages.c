/* Messages between ranks 0 and 1, in each mode. The size is that of one message. */
#include "bench/team.h"
#include "data.h"

enum mode_of_send { STANDARD, SYNCHRONOUS, BUFFERED, PROBED, MATCHED, WILDCARD, POLLED, STARTED };

struct state {
    struct payload payload;
    char *sent, *received;
    int peer;
    MPI_Request requests[2 * OUTSTANDING]; /* the receives, and then the sends */
    MPI_Status statuses[2 * OUTSTANDING];
};

#define SENDING(state, index)                                                                      \
    (state)->sent + (index) * (state)->payload.span, (state)->payload.count, (state)->payload.type
#define RECEIVING(state, index)                                                                    \
    (state)->received + (index) * (state)->payload.span, (state)->payload.count,                   \
        (state)->payload.type

static enum mode_of_send mode_of(const struct trial *trial)
{
    return case_of(trial)->variant;
}

static const char *open_messages(struct trial *trial)
{
    if (team.size < 2 && !uses(trial, ALONE))
        return "needs two ranks";
    const int count = outstanding(trial);
    struct state *state = trial->state = allocate(1, sizeof *state);
    state->payload = payload_open(trial, trial->vector.count * trial->vector.width);
    state->sent = buffer_for(trial, SENT, count * state->payload.span);
    state->received = buffer_for(trial, RECEIVED, count * state->payload.span);
    state->peer = uses(trial, ALONE) ? team.rank : !team.rank;
    for (int i = 0; in_pair() && mode_of(trial) == STARTED && i < count; i++) {
        trial->mpi->Recv_init(RECEIVING(state, i), state->peer, 0, trial->side->world,
                              &state->requests[i]);
        trial->mpi->Send_init(SENDING(state, i), state->peer, 0, trial->side->world,
                              &state->requests[count + i]);
    }
    return NULL;
}

static void close_messages(struct trial *trial)
{
    struct state *state = trial->state;
    for (int i = 0; in_pair() && mode_of(trial) == STARTED && i < 2 * outstanding(trial); i++)
        trial->mpi->Request_free(&state->requests[i]);
    payload_close(trial, &state->payload);
}

/* An MPI may not yet have noticed that the last messages have left. */
static void attach(struct trial *trial)
{
    const size_t bytes = 3 * (trial->vector.count * trial->vector.width + 16 + MPI_BSEND_OVERHEAD);
    if (in_pair() && mode_of(trial) == BUFFERED)
        trial->mpi->Buffer_attach(buffer_for(trial, ATTACHED, bytes), (int)bytes);
}

static void detach(struct trial *trial)
{
    void *buffer = NULL;
    int bytes = 0;
    if (in_pair() && mode_of(trial) == BUFFERED)
        trial->mpi->Buffer_detach(&buffer, &bytes);
}

static const struct fixture fixture = {
    .open = open_messages, .before = attach, .after = detach, .close = close_messages};

/* ---- Blocking calls ---- */

static void send(struct trial *trial, long call)
{
    const struct state *state = trial->state;
    const struct calls *mpi = trial->mpi;
    prepare_call(trial, call, state->sent, state->payload.span);
    (mode_of(trial) == SYNCHRONOUS ? mpi->Ssend
     : mode_of(trial) == BUFFERED
         ? mpi->Bsend
         : mpi->Send)(SENDING(state, 0), state->peer, 0, trial->side->world);
}

static void receive(struct trial *trial)
{
    struct state *state = trial->state;
    const MPI_Comm comm = trial->side->world;
    const bool any = mode_of(trial) == WILDCARD;
    if (mode_of(trial) == MATCHED) {
        MPI_Message message;
        trial->mpi->Mprobe(state->peer, 0, comm, &message, state->statuses);
        trial->mpi->Mrecv(RECEIVING(state, 0), &message, state->statuses);
        return;
    }
    if (mode_of(trial) == PROBED)
        trial->mpi->Probe(state->peer, 0, comm, state->statuses);
    trial->mpi->Recv(RECEIVING(state, 0), any ? MPI_ANY_SOURCE : state->peer, any ? MPI_ANY_TAG : 0,
                     comm, state->statuses);
}

static void run_round_trip(struct trial *trial, long calls)
{
    for (long i = 0; in_pair() && i < 2 * calls; i++) {
        if (i % 2 == team.rank)
            send(trial, i / 2);
        else
            receive(trial);
    }
}

static void run_stream(struct trial *trial, long calls)
{
    for (long i = 0; in_pair() && i < calls; i++) {
        if (team.rank == ORIGIN)
            send(trial, i);
        else
            receive(trial);
    }
}

static void run_sendrecv(struct trial *trial, long calls)
{
    struct state *state = trial->state;
    for (long i = 0; in_pair() && i < calls; i++) {
        prepare_call(trial, i, state->sent, state->payload.span);
        if (uses(trial, IN_PLACE))
            trial->mpi->Sendrecv_replace(SENDING(state, 0), state->peer, 0, state->peer, 0,
                                         trial->side->world, state->statuses);
        else
            trial->mpi->Sendrecv(SENDING(state, 0), state->peer, 0, RECEIVING(state, 0),
                                 state->peer, 0, trial->side->world, state->statuses);
    }
}

/* ---- Requests ---- */

static void run_isendrecv(struct trial *trial, long calls)
{
    struct state *state = trial->state;
    for (long i = 0; in_pair() && i < calls; i++) {
        prepare_call(trial, i, state->sent, state->payload.span);
        trial->mpi->Isendrecv(SENDING(state, 0), state->peer, 0, RECEIVING(state, 0), state->peer,
                              0, trial->side->world, state->requests);
        trial->mpi->Wait(state->requests, state->statuses);
    }
}

static void start_swap(struct trial *trial, int count)
{
    struct state *state = trial->state;
    const struct calls *mpi = trial->mpi;
    if (mode_of(trial) == STARTED) {
        mpi->Startall(2 * count, state->requests);
        return;
    }
    for (int i = 0; i < count; i++)
        mpi->Irecv(RECEIVING(state, i), state->peer, 0, trial->side->world, &state->requests[i]);
    for (int i = 0; i < count; i++)
        (mode_of(trial) == SYNCHRONOUS ? mpi->Issend : mpi->Isend)(
            SENDING(state, i), state->peer, 0, trial->side->world, &state->requests[count + i]);
}

static void run_swap(struct trial *trial, long calls)
{
    struct state *state = trial->state;
    const int count = outstanding(trial);
    for (long call = 0; in_pair() && call < calls; call++) {
        prepare_call(trial, call, state->sent, state->payload.span);
        start_swap(trial, count);
        if (mode_of(trial) != POLLED)
            trial->mpi->Waitall(2 * count, state->requests, state->statuses);
        for (int done = mode_of(trial) != POLLED; !done;)
            trial->mpi->Testall(2 * count, state->requests, &done, state->statuses);
    }
}

static void run_waitany(struct trial *trial, long calls)
{
    struct state *state = trial->state;
    const int count = outstanding(trial);
    for (long call = 0; in_pair() && call < calls; call++) {
        start_swap(trial, count);
        for (int i = 0, index = 0; i < 2 * count; i++)
            trial->mpi->Waitany(2 * count, state->requests, &index, state->statuses);
    }
}

void add_message_cases(void)
{
    enum { ANY_DATA = REWRITTEN | ODD | DERIVED | LATE };
    static const struct {
        const char *name, *mpi_name;
        void (*run)(struct trial *, long calls);
        enum mode_of_send mode;
        unsigned admits;
    } calls[] = {
        {"msg.send", "MPI_Send", run_round_trip, STANDARD, ANY_DATA},
        {"msg.ssend", "MPI_Ssend", run_round_trip, SYNCHRONOUS, REWRITTEN},
        {"msg.bsend", "MPI_Bsend", run_round_trip, BUFFERED, REWRITTEN | STRIDED},
        {"msg.probe", "MPI_Probe", run_round_trip, PROBED, REWRITTEN},
        {"msg.mprobe", "MPI_Mprobe", run_round_trip, MATCHED, REWRITTEN},
        {"msg.wildcard", "MPI_Recv", run_round_trip, WILDCARD, 0},
        {"msg.stream", "MPI_Send", run_stream, STANDARD, ANY_DATA},
        {"msg.sendrecv", "MPI_Sendrecv", run_sendrecv, STANDARD, ANY_DATA | IN_PLACE | ALONE},
        {"msg.isendrecv", "MPI_Isendrecv", run_isendrecv, STANDARD, REWRITTEN | ALONE},
        {"msg.isend", "MPI_Isend", run_swap, STANDARD, ANY_DATA | MANY | ALONE},
        {"msg.issend", "MPI_Issend", run_swap, SYNCHRONOUS, REWRITTEN | MANY},
        {"msg.testall", "MPI_Isend", run_swap, POLLED, REWRITTEN | MANY},
        {"msg.waitany", "MPI_Isend", run_waitany, STANDARD, MANY},
        {"msg.send_init", "MPI_Send_init", run_swap, STARTED, REWRITTEN | STRIDED | MANY | ALONE},
    };
    for (size_t i = 0; i < LENGTH(calls); i++)
        cases_add(&(struct sweep_call){calls[i].name, calls[i].mpi_name, SIZED, calls[i].admits,
                                       &fixture, calls[i].run, NULL, calls[i].mode, false});
}
