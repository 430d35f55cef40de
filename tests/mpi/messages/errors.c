/* Errors go to the handler of the call's communicator. That of the world stays fatal. */
#include "messages.h"

static const struct way nonblocking = {STANDARD, NONBLOCKING, false};

static void truncation_writes_nothing_past_the_buffer(void)
{
    for (int turn = 0; turn < 6 * LENGTH(typical_lengths); turn++) {
        const int bytes = typical_lengths[turn / 6], posted = turn % 2;
        const int room = (const int[]){0, bytes / 2, bytes - 1}[turn / 2 % 3];
        unsigned char *out = patterned(bytes, turn), *in = blank(bytes);
        MPI_Request receiving = MPI_REQUEST_NULL;
        MPI_Status status;
        test_context("%d bytes into %d, %s", bytes, room, posted ? "posted" : "unexpected");
        if (posted)
            receiving = receive_by(nonblocking, in, room, turn, NULL);
        MPI_Barrier(ring.comm);
        const MPI_Request sending = send_by(nonblocking, out, bytes, turn);
        MPI_Barrier(ring.comm);
        CHECK_CLASS(posted ? MPI_Wait(&receiving, &status)
                           : MPI_Recv(in, room, MPI_BYTE, ring.previous, turn, ring.comm, &status),
                    MPI_ERR_TRUNCATE);
        CHECK(status.MPI_SOURCE == ring.previous && status.MPI_TAG == turn);
        CHECK(receiving == MPI_REQUEST_NULL);
        finish(sending, MPI_STATUS_IGNORE);
        CHECK(all_bytes_are(in + room, bytes - room + MARGIN, FILLER));

        MPI_Sendrecv(out, bytes, MPI_BYTE, ring.next, 0, in, bytes, MPI_BYTE, ring.previous, 0,
                     ring.comm, MPI_STATUS_IGNORE);
        CHECK(received_exactly(in, bytes, turn));
        free(out);
        free(in);
    }
}

static void truncation_leaves_the_gaps_of_a_type_alone(void)
{
    for (int i = 0; i < LENGTH(typical_lengths); i++) {
        const int bytes = typical_lengths[i], room = bytes / 2 - 1;
        unsigned char *out = patterned(bytes, i), *in = blank(2 * bytes);
        MPI_Datatype spaced;
        MPI_Type_vector(room, 1, 2, MPI_BYTE, &spaced);
        MPI_Type_commit(&spaced);
        CHECK_CLASS(MPI_Sendrecv(out, bytes, MPI_BYTE, ring.next, 0, in, 1, spaced, ring.previous,
                                 0, ring.comm, MPI_STATUS_IGNORE),
                    MPI_ERR_TRUNCATE);
        for (int at = 0; at < 2 * bytes; at++)
            CHECK(in[at] == FILLER || (at % 2 == 0 && at < 2 * room));
        MPI_Type_free(&spaced);
        free(out);
        free(in);
    }
    CHECK_ROUTE("MPI_Sendrecv");
}

static void truncation_is_named_in_its_status_of_an_array(void)
{
    const char out[8] = "abcdefg";
    char in[2][8];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int i = 0; i < 2; i++) {
        requests[i] = receive_by(nonblocking, in[i], 8 - i, 0, NULL);
        finish(send_by(nonblocking, out, 8, 0), MPI_STATUS_IGNORE);
    }
    CHECK_CLASS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_SUCCESS(statuses[0].MPI_ERROR);
    CHECK_CLASS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK_BYTES(in[0], out, 8);
}

static void a_message_that_ends_within_an_element_fares_as_on_the_host(void)
{
    int out[2] = {7, 8}, in[4] = {0};
    MPI_Datatype spaced;
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    CHECK_CLASS(MPI_Sendrecv(out, sizeof(int) - 1, MPI_BYTE, ring.next, 0, in, 1, spaced,
                             ring.previous, 0, ring.comm, MPI_STATUS_IGNORE),
                host_is("Open MPI") ? MPI_SUCCESS : MPI_ERR_TYPE);
    CHECK_SUCCESS(MPI_Sendrecv(out, 1, MPI_INT, ring.next, 0, in, 1, spaced, ring.previous, 0,
                               ring.comm, MPI_STATUS_IGNORE));
    CHECK(in[0] == 7 && in[2] == 0);
    CHECK_ROUTE("MPI_Sendrecv");
    MPI_Type_free(&spaced);
}

static void bad_arguments_have_the_standard_class(void)
{
    const MPI_Comm comm = ring.comm;
    MPI_Datatype uncommitted;
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    int data[2] = {5, 5}, other[2] = {0}, found;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    const struct {
        void *buffer;
        int count;
        MPI_Datatype type;
        int rank, tag, class;
    } rows[] = {
        {NULL, 1, MPI_INT, 0, 0, MPI_ERR_BUFFER},
        {data, -1, MPI_INT, 0, 0, MPI_ERR_COUNT},
        {data, 1, MPI_DATATYPE_NULL, 0, 0, MPI_ERR_TYPE},
        {data, 1, uncommitted, 0, 0, MPI_ERR_TYPE},
        {data, 1, MPI_INT, ring.size, 0, MPI_ERR_RANK},
        {data, 1, MPI_INT, -77, 0, MPI_ERR_RANK},
        {data, 1, MPI_INT, 0, -77, MPI_ERR_TAG},
    };
    for (int i = 0; i < LENGTH(rows); i++) {
        void *buffer = rows[i].buffer;
        const MPI_Datatype type = rows[i].type;
        const int count = rows[i].count, rank = rows[i].rank, tag = rows[i].tag;
        const int class = rows[i].class;
        test_context("row %d", i);
        CHECK_CLASS(MPI_Send(buffer, count, type, rank, tag, comm), class);
        CHECK_CLASS(MPI_Ssend_c(buffer, count, type, rank, tag, comm), class);
        CHECK_CLASS(MPI_Isend(buffer, count, type, rank, tag, comm, &request), class);
        CHECK_CLASS(MPI_Send_init(buffer, count, type, rank, tag, comm, &request), class);
        CHECK_CLASS(MPI_Recv(buffer, count, type, rank, tag, comm, &status), class);
        CHECK_CLASS(MPI_Irecv(buffer, count, type, rank, tag, comm, &request), class);
        CHECK_CLASS(MPI_Recv_init(buffer, count, type, rank, tag, comm, &request), class);
        CHECK_CLASS(
            MPI_Sendrecv(buffer, count, type, rank, tag, other, 2, MPI_INT, 0, 0, comm, &status),
            class);
        CHECK_CLASS(
            MPI_Sendrecv(other, 2, MPI_INT, 0, 0, buffer, count, type, rank, tag, comm, &status),
            class);
        CHECK_CLASS(
            MPI_Isendrecv(other, 2, MPI_INT, 0, 0, buffer, count, type, rank, tag, comm, &request),
            class);
        if (class == MPI_ERR_RANK || class == MPI_ERR_TAG) {
            CHECK_CLASS(MPI_Iprobe(rank, tag, comm, &found, &status), class);
            CHECK_CLASS(MPI_Mprobe(rank, tag, comm, &message, &status), class);
        }
    }
    CHECK_CLASS(MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, comm), MPI_ERR_TAG);
    CHECK_CLASS(MPI_Isend(data, 1, MPI_INT, 0, 0, comm, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Irecv(data, 1, MPI_INT, 0, 0, comm, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Iprobe(0, 0, comm, NULL, &status), MPI_ERR_ARG);
    MPI_Barrier(comm);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &status);
    CHECK(!found && data[0] == 5 && data[1] == 5);
    CHECK_ROUTE("MPI_Send");
    CHECK_ROUTE("MPI_Recv");
    MPI_Type_free(&uncommitted);
    MPI_Barrier(comm);
}

static void a_buffered_send_needs_room(void)
{
    unsigned char *data = patterned(STREAMED, 1);
    MPI_Request request;
    /* Open MPI may send one of up to 64 KiB without the buffer. */
    const int too_long = host_is("Open MPI") ? STREAMED : IN_CHUNKS;
    if (!host_is("Open MPI"))
        CHECK_CLASS(MPI_Bsend(data, 8, MPI_BYTE, ring.next, 1, ring.comm), MPI_ERR_BUFFER);
    attach_buffer(1, IN_A_CHUNK);
    CHECK_CLASS(MPI_Bsend(data, too_long, MPI_BYTE, ring.next, 1, ring.comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Ibsend(data, too_long, MPI_BYTE, ring.next, 1, ring.comm, &request),
                MPI_ERR_BUFFER);
    detach_buffer();
    attach_buffer(1, STREAMED);
    CHECK_SUCCESS(MPI_Bsend(data, STREAMED, MPI_BYTE, ring.next, 2, ring.comm));
    int version, subversion;
    MPI_Get_version(&version, &subversion);
    if (10 * version + subversion < 41) /* later, a communicator may have a buffer too */
        CHECK_CLASS(MPI_Bsend(data, STREAMED, MPI_BYTE, ring.next, 1, ring.comm), MPI_ERR_BUFFER);
    MPI_Barrier(ring.comm);
    MPI_Status status;
    MPI_Recv(data, STREAMED, MPI_BYTE, ring.previous, MPI_ANY_TAG, ring.comm, &status);
    CHECK_STATUS(&status, ring.previous, 2, STREAMED);
    detach_buffer();
    CHECK_ROUTE("MPI_Bsend");
    free(data);
}

static void an_active_request_cannot_be_started(void)
{
    int in = -1;
    MPI_Request request = receive_by((struct way){.form = PERSISTENT}, &in, sizeof in, 0, NULL);
    CHECK_CLASS(MPI_Start(&request), MPI_ERR_REQUEST);
    MPI_Send(&ring.rank, sizeof in, MPI_BYTE, ring.next, 0, ring.comm);
    finish(request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(in, ring.previous);
}

/* The hosts give some of these errors to the world, and end the job for others. */
void error_cases(void)
{
    const MPI_Comm outer = ring.comm;
    MPI_Comm_dup(outer, &ring.comm);
    MPI_Comm_set_errhandler(ring.comm, MPI_ERRORS_RETURN);
    RUN_IF_SERVED(truncation_writes_nothing_past_the_buffer);
    RUN_IF_SERVED(truncation_leaves_the_gaps_of_a_type_alone);
    RUN_IF_SERVED(truncation_is_named_in_its_status_of_an_array);
    RUN_IF_SERVED(a_message_that_ends_within_an_element_fares_as_on_the_host);
    RUN_IF_SERVED(bad_arguments_have_the_standard_class);
    RUN_IF_SERVED(a_buffered_send_needs_room);
    RUN_IF_SERVED(an_active_request_cannot_be_started);
    MPI_Comm_free(&ring.comm);
    ring.comm = outer;
}
