/* Probes, and the receives of matched messages. */
#include "messages.h"

enum { LENGTHS = LENGTH(typical_lengths) };
static const struct way nonblocking = {STANDARD, NONBLOCKING, false};

static void a_probe_describes_the_next_message_and_leaves_it(void)
{
    unsigned char *out = patterned(STREAMED, 1);
    MPI_Request sends[LENGTHS];
    MPI_Status status;
    for (int i = 0; i < LENGTHS; i++)
        sends[i] = send_by(nonblocking, out, typical_lengths[i], i);
    MPI_Probe(MPI_ANY_SOURCE, LENGTHS - 1, ring.comm, &status);
    CHECK_STATUS(&status, ring.previous, LENGTHS - 1, STREAMED);
    for (int i = 0, found; i < LENGTHS; i++) {
        unsigned char *in = blank(STREAMED);
        MPI_Iprobe(MPI_ANY_SOURCE, LENGTHS, ring.comm, &found, &status);
        CHECK(!found);
        while (!found)
            MPI_Iprobe(ring.previous, MPI_ANY_TAG, ring.comm, &found, &status);
        CHECK_STATUS(&status, ring.previous, i, typical_lengths[i]);
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, ring.comm, &status);
        CHECK_STATUS(&status, ring.previous, i, typical_lengths[i]);
        MPI_Recv(in, STREAMED, MPI_BYTE, ring.previous, i, ring.comm, &status);
        CHECK(received_exactly(in, typical_lengths[i], 1));
        free(in);
    }
    for (int i = 0; i < LENGTHS; i++)
        finish(sends[i], MPI_STATUS_IGNORE);
    CHECK_ROUTE("MPI_Probe");
    CHECK_ROUTE("MPI_Iprobe");
    free(out);
    MPI_Barrier(ring.comm);
}

static void receive_matched(int way, void *in, int room, MPI_Message *message, MPI_Status *status)
{
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_SUCCESS(way == 0   ? MPI_Mrecv(in, room, MPI_BYTE, message, status)
                  : way == 1 ? MPI_Mrecv_c(in, room, MPI_BYTE, message, status)
                  : way == 2 ? MPI_Imrecv(in, room, MPI_BYTE, message, &request)
                             : MPI_Imrecv_c(in, room, MPI_BYTE, message, &request));
    CHECK(*message == MPI_MESSAGE_NULL);
    finish(request, status);
}

static void matched_messages_are_hidden_and_received_in_any_order(void)
{
    unsigned char *out = patterned(STREAMED, 2);
    for (int turn = 0; turn < 4; turn++) {
        MPI_Request sends[LENGTHS];
        MPI_Message messages[LENGTHS];
        MPI_Status status;
        int found;
        for (int i = 0; i < LENGTHS; i++)
            sends[i] = send_by((struct way){turn % 2 ? SYNCHRONOUS : STANDARD, NONBLOCKING, false},
                               out, typical_lengths[i], turn);
        for (int i = 0; i < LENGTHS; i++) {
            for (found = (i + turn) % 2; !found;)
                MPI_Improbe(MPI_ANY_SOURCE, turn, ring.comm, &found, &messages[i], &status);
            if ((i + turn) % 2)
                MPI_Mprobe(ring.previous, MPI_ANY_TAG, ring.comm, &messages[i], &status);
            CHECK_STATUS(&status, ring.previous, turn, typical_lengths[i]);
        }
        MPI_Iprobe(ring.previous, turn, ring.comm, &found, &status);
        CHECK(!found);
        for (int i = LENGTHS - 1; i >= 0; i--) {
            unsigned char *in = blank(STREAMED);
            receive_matched((i + turn) % 4, in, STREAMED, &messages[i], &status);
            CHECK_STATUS(&status, ring.previous, turn, typical_lengths[i]);
            CHECK(received_exactly(in, typical_lengths[i], 2));
            free(in);
        }
        for (int i = 0; i < LENGTHS; i++)
            finish(sends[i], MPI_STATUS_IGNORE);
    }
    CHECK_ROUTE("MPI_Mprobe");
    CHECK_ROUTE("MPI_Improbe");
    CHECK_ROUTE("MPI_Mrecv");
    CHECK_ROUTE("MPI_Imrecv");
    free(out);
    MPI_Barrier(ring.comm);
}

static void a_matched_message_outlives_its_communicator(void)
{
    unsigned char *out = patterned(STREAMED, 3), *in = blank(STREAMED);
    MPI_Comm comm;
    MPI_Request request;
    MPI_Message message;
    MPI_Comm_dup(ring.comm, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Isend(out, STREAMED, MPI_BYTE, ring.next, 0, comm, &request);
    MPI_Mprobe(ring.previous, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    CHECK_CLASS(MPI_Mrecv(in, IN_CHUNKS, MPI_BYTE, &message, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK(all_bytes_are(in + IN_CHUNKS, STREAMED - IN_CHUNKS, FILLER));
    finish(request, MPI_STATUS_IGNORE);
    CHECK_ROUTE("MPI_Mrecv");
    free(out);
    free(in);
}

static void probes_find_the_null_process_at_once(void)
{
    MPI_Status statuses[5] = {{0}};
    MPI_Message messages[2];
    int found[2] = {0};
    MPI_Probe(MPI_PROC_NULL, 0, ring.comm, &statuses[0]);
    MPI_Iprobe(MPI_PROC_NULL, 0, ring.comm, &found[0], &statuses[1]);
    MPI_Mprobe(MPI_PROC_NULL, 0, ring.comm, &messages[0], &statuses[2]);
    MPI_Improbe(MPI_PROC_NULL, 0, ring.comm, &found[1], &messages[1], &statuses[3]);
    CHECK(found[0] && found[1]);
    CHECK(messages[0] == MPI_MESSAGE_NO_PROC && messages[1] == MPI_MESSAGE_NO_PROC);
    receive_matched(0, found, sizeof found, &messages[0], &statuses[4]);
    for (int i = 0; i < LENGTH(statuses); i++)
        CHECK_STATUS(&statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK_ROUTE("MPI_Mprobe");
}

void probe_cases(void)
{
    RUN(a_probe_describes_the_next_message_and_leaves_it);
    RUN(matched_messages_are_hidden_and_received_in_any_order);
    RUN_IF_SERVED(a_matched_message_outlives_its_communicator);
    RUN(probes_find_the_null_process_at_once);
}
