/* A matched send and receive complete without a call from the peer. The ring must be the world. */
#include "messages.h"

enum { SENDER, RECEIVER };
enum absence { IN_OWN_CODE, IN_COMM_SPLIT, IN_FILE_OPEN };

struct load {
    int messages, bytes;
    enum mode mode;
};

/* Collective. Returns on the absent rank only once the other has come here. */
static void stay_away(enum absence absence, int absent)
{
    if (absence == IN_COMM_SPLIT) {
        MPI_Comm comm;
        MPI_Comm_split(ring.comm, 0, 0, &comm);
        MPI_Comm_free(&comm);
    } else if (absence == IN_FILE_OPEN) {
        MPI_File file = open_scratch_file(ring.comm);
        MPI_File_close(&file);
    } else if (ring.rank == absent) {
        beacon_await(SENDER + RECEIVER - absent);
    } else if (ring.rank <= RECEIVER) {
        beacon_raise();
    }
}

static void start(struct load load, unsigned char *data, MPI_Request *requests)
{
    const struct way way = {load.mode, NONBLOCKING, false};
    for (int i = 0; i < load.messages; i++, data += load.bytes)
        requests[i] = ring.rank == SENDER ? send_by(way, data, load.bytes, 0)
                                          : receive_by(way, data, load.bytes, 0, NULL);
}

/* The absent rank starts its side and leaves. Only then does the other start, and wait or test. */
static void check_progress(struct load load, enum absence absence, int absent, bool tests)
{
    const size_t total = (size_t)load.messages * load.bytes;
    const int count = ring.rank <= RECEIVER ? load.messages : 0;
    unsigned char *data = ring.rank == SENDER ? patterned(total, 1) : blank(count ? total : 0);
    MPI_Request *requests = allocate(count * sizeof *requests);
    MPI_Status *statuses = allocate(count * sizeof *statuses);
    test_context("%d of %d bytes, mode %d, rank %d absent, %s", load.messages, load.bytes,
                 load.mode, absent, tests ? "testing" : "waiting");
    beacons_reset();
    if (ring.rank == absent) {
        start(load, data, requests);
        beacon_raise();
    } else if (count) {
        beacon_await(absent);
        start(load, data, requests);
        for (int ended = !tests; !ended;)
            MPI_Testall(count, requests, &ended, statuses);
        MPI_Waitall(count, requests, statuses);
    }
    stay_away(absence, absent);
    MPI_Waitall(count, requests, statuses);
    CHECK(ring.rank != RECEIVER || received_exactly(data, total, 1));
    free(statuses);
    free(requests);
    free(data);
}

static const struct load loads[] = {
    {1, 3 * MIB, STANDARD},      {1, IN_A_CELL, SYNCHRONOUS}, {1, IN_CHUNKS, SYNCHRONOUS},
    {1000, IN_A_CELL, STANDARD}, {80, IN_CHUNKS, STANDARD},   {300, IN_A_CHUNK, SYNCHRONOUS},
};

static void messages_move_while_the_peer_is_in_its_own_code(void)
{
    for (int turn = 0; turn < 4 * LENGTH(loads); turn++)
        check_progress(loads[turn / 4], IN_OWN_CODE, turn % 2, turn / 2 % 2);
}

static void messages_move_while_the_peer_is_in_comm_split(void)
{
    for (int turn = 0; turn < 4; turn++)
        check_progress(loads[turn / 2], IN_COMM_SPLIT, turn % 2, false);
}

static void messages_move_while_the_peer_opens_a_file(void)
{
    for (int absent = SENDER; absent <= RECEIVER; absent++)
        check_progress(loads[0], IN_FILE_OPEN, absent, false);
}

static void a_buffered_message_moves_while_its_sender_is_away(void)
{
    attach_buffer(2, STREAMED);
    check_progress((struct load){2, STREAMED, BUFFERED}, IN_OWN_CODE, SENDER, false);
    detach_buffer();
}

static void a_send_is_cancelled_while_its_receiver_is_away(void)
{
    beacons_reset();
    if (ring.rank == SENDER) {
        MPI_Request request = send_by((struct way){SYNCHRONOUS, NONBLOCKING, false}, NULL, 0, 0);
        MPI_Status status;
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        CHECK(was_cancelled(&status));
    }
    stay_away(IN_OWN_CODE, RECEIVER);
}

void progress_cases(void)
{
    CHECK(ring.comm == MPI_COMM_WORLD && ring.size > 1);
    RUN_IF_SERVED(messages_move_while_the_peer_is_in_its_own_code);
    RUN(messages_move_while_the_peer_is_in_comm_split);
    RUN(messages_move_while_the_peer_opens_a_file);
    RUN_IF_SERVED(a_buffered_message_moves_while_its_sender_is_away);
    RUN_IF_SERVED(a_send_is_cancelled_while_its_receiver_is_away);
}
