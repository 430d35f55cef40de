/* Completing, restarting, cancelling and freeing the requests of messages. */
#include "messages.h"

enum completion { WAIT, TEST, GET_STATUS, WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME };
/* The places in one array. The generalized request is the host's, and so are the barrier and the
 * all-to-all under SHMLANE_DISABLE=nbc. */
enum { LONG_IN, GENERALIZED, SHORT_OUT, NOTHING, SHORT_IN, BARRIER, ALLTOALL, LONG_OUT, REQUESTS };

static const struct way nonblocking = {STANDARD, NONBLOCKING, false};
static const struct way persistent = {STANDARD, PERSISTENT, false};

static int query_generalized(void *state, MPI_Status *status)
{
    (void)state;
    status->MPI_SOURCE = 0;
    status->MPI_TAG = GENERALIZED;
    MPI_Status_set_cancelled(status, false);
    return MPI_Status_set_elements(status, MPI_BYTE, 5);
}

static int free_generalized(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel_generalized(void *state, int is_complete)
{
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

/* One call of MPI. Returns how many requests it has completed, and lists them. The first three
 * ways try only `next`. */
static int try_to_complete(enum completion way, MPI_Request *requests, int next, int *indices,
                           MPI_Status *statuses)
{
    int done = 1;
    for (int i = 0; i < REQUESTS; i++)
        indices[i] = way < WAITALL ? next : i;
    switch (way) {
    case GET_STATUS:
        MPI_Request_get_status(requests[next], &done, statuses);
        if (done)
            MPI_Wait(&requests[next], MPI_STATUS_IGNORE);
        return done;
    case WAIT:
        MPI_Wait(&requests[next], statuses);
        return 1;
    case TEST:
        MPI_Test(&requests[next], &done, statuses);
        return done;
    case WAITALL:
        MPI_Waitall(REQUESTS, requests, statuses);
        return REQUESTS;
    case TESTALL:
        MPI_Testall(REQUESTS, requests, &done, statuses);
        return done ? REQUESTS : 0;
    case WAITANY:
        MPI_Waitany(REQUESTS, requests, indices, statuses);
        return indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : 1;
    case TESTANY:
        MPI_Testany(REQUESTS, requests, indices, &done, statuses);
        return done && indices[0] == MPI_UNDEFINED ? MPI_UNDEFINED : done;
    case WAITSOME:
        MPI_Waitsome(REQUESTS, requests, &done, indices, statuses);
        CHECK(done != 0);
        return done;
    default:
        MPI_Testsome(REQUESTS, requests, &done, indices, statuses);
        return done;
    }
}

static void check_completion(enum completion way)
{
    unsigned char *out = patterned(STREAMED, way), *in = blank(STREAMED), *little = blank(8);
    int indices[REQUESTS], ranks[ring.size], all[ring.size];
    MPI_Request requests[REQUESTS];
    MPI_Status statuses[REQUESTS];
    test_context("way %d", way);
    for (int rank = 0; rank < ring.size; rank++)
        ranks[rank] = ring.rank;
    requests[NOTHING] = MPI_REQUEST_NULL;
    requests[LONG_IN] = receive_by(persistent, in, STREAMED, LONG_IN, NULL);
    requests[SHORT_IN] = receive_by(nonblocking, little, 8, SHORT_IN, NULL);
    MPI_Grequest_start(query_generalized, free_generalized, cancel_generalized, NULL,
                       &requests[GENERALIZED]);
    MPI_Grequest_complete(requests[GENERALIZED]);
    MPI_Ibarrier(ring.comm, &requests[BARRIER]);
    MPI_Ialltoall(ranks, 1, MPI_INT, all, 1, MPI_INT, ring.comm, &requests[ALLTOALL]);
    requests[LONG_OUT] = send_by(nonblocking, out, STREAMED, LONG_IN);
    requests[SHORT_OUT] = send_by(nonblocking, out, 8, SHORT_IN);
    for (unsigned left = (1u << REQUESTS) - 1 - (1u << NOTHING); left;) {
        const int done = try_to_complete(way, requests, __builtin_ctz(left), indices, statuses);
        CHECK(done != MPI_UNDEFINED);
        for (int i = 0; i < done; i++) {
            const int index = indices[i];
            CHECK(left >> index & 1 || (index == NOTHING && done == REQUESTS));
            left &= ~(1u << index);
            CHECK_EQUAL(requests[index] == MPI_REQUEST_NULL, index != LONG_IN);
            if (index == LONG_IN || index == SHORT_IN) {
                const int bytes = index == LONG_IN ? STREAMED : 8;
                CHECK_STATUS(&statuses[i], ring.previous, index, bytes);
                CHECK(received_exactly(index == LONG_IN ? in : little, bytes, way));
            }
            if (index == GENERALIZED)
                CHECK_STATUS(&statuses[i], 0, GENERALIZED, 5);
            for (int rank = 0; index == ALLTOALL && rank < ring.size; rank++)
                CHECK_EQUAL(all[rank], rank);
        }
    }
    if (way >= WAITANY) /* an inactive request counts as a null one */
        CHECK_EQUAL(try_to_complete(way, requests, 0, indices, statuses), MPI_UNDEFINED);
    MPI_Request_free(&requests[LONG_IN]);
    free(out);
    free(in);
    free(little);
}

static void every_wait_and_test_mixes_our_requests_with_the_hosts(void)
{
    for (enum completion way = WAIT; way <= TESTSOME; way++)
        check_completion(way);
}

/* The rounds differ in their senders' tags, so a restart must not keep the last match. */
static void persistent_requests_restart_with_their_wildcards(void)
{
    for (int i = 0; i < LENGTH(typical_lengths); i++) {
        const int bytes = typical_lengths[i];
        unsigned char *out = blank(bytes), *in = blank(bytes);
        MPI_Request sends[2], receive;
        MPI_Status statuses[2];
        MPI_Send_init(out, bytes, MPI_BYTE, ring.next, 0, ring.comm, &sends[0]);
        MPI_Ssend_init(out, bytes, MPI_BYTE, ring.next, 1, ring.comm, &sends[1]);
        MPI_Recv_init(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, ring.comm, &receive);
        for (int round = 0; round < 4; round++) {
            MPI_Request both[] = {sends[round % 2], receive};
            fill_pattern(out, bytes, round);
            MPI_Startall(2, both);
            MPI_Waitall(2, both, statuses);
            CHECK_STATUS(&statuses[1], ring.previous, round % 2, bytes);
            CHECK(received_exactly(in, bytes, round));
        }
        finish(receive, statuses);
        CHECK_STATUS(statuses, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
        MPI_Request_free(&sends[0]);
        MPI_Request_free(&sends[1]);
        free(out);
        free(in);
    }
    CHECK_ROUTE("MPI_Recv_init");
    MPI_Barrier(ring.comm);
}

static bool cancel(MPI_Request *request)
{
    MPI_Status status;
    CHECK_SUCCESS(MPI_Cancel(request));
    CHECK_SUCCESS(MPI_Wait(request, &status));
    return was_cancelled(&status);
}

static void a_cancelled_receive_takes_no_message(void)
{
    int in[2] = {-1, -1};
    MPI_Request once = receive_by(nonblocking, &in[0], sizeof(int), MPI_ANY_TAG, NULL);
    MPI_Request again = receive_by(persistent, &in[1], sizeof(int), 0, NULL);
    CHECK(cancel(&once) && cancel(&again));
    MPI_Barrier(ring.comm);
    MPI_Start(&again);
    MPI_Ssend(&ring.rank, sizeof(int), MPI_BYTE, ring.next, 0, ring.comm);
    for (int ended = false; !ended;)
        MPI_Request_get_status(again, &ended, MPI_STATUS_IGNORE);
    CHECK(!cancel(&again));
    CHECK(in[0] == -1 && in[1] == ring.previous);
    MPI_Request_free(&again);
}

/* There are more than a ring holds, so some have not left their sender. */
static void a_send_is_either_cancelled_or_delivered(void)
{
    enum { SENDS = 200, LAST_TAG = SENDS };
    unsigned char *out = patterned(STREAMED, 1), *in = blank(STREAMED);
    MPI_Request requests[SENDS];
    bool cancelled[SENDS];
    for (int i = 0; i < SENDS; i++)
        requests[i] = send_by((struct way){i % 3 ? STANDARD : SYNCHRONOUS, NONBLOCKING, false}, out,
                              typical_lengths[i % 4], i);
    for (int i = SENDS - 1; i >= 0; i--) {
        cancelled[i] = cancel(&requests[i]);
        CHECK(cancelled[i] || i % 3); /* no receive has been posted for a synchronous one */
    }
    MPI_Sendrecv_replace(cancelled, SENDS, MPI_C_BOOL, ring.next, LAST_TAG, ring.previous, LAST_TAG,
                         ring.comm, MPI_STATUS_IGNORE);
    for (int i = 0, found; i < SENDS; i++) {
        test_context("send %d", i);
        MPI_Iprobe(ring.previous, i, ring.comm, &found, MPI_STATUS_IGNORE);
        CHECK_EQUAL(found, !cancelled[i]);
        if (found) {
            memset(in, FILLER, STREAMED);
            MPI_Recv(in, STREAMED, MPI_BYTE, ring.previous, i, ring.comm, MPI_STATUS_IGNORE);
            CHECK(received_exactly(in, typical_lengths[i % 4], 1));
        }
    }
    free(out);
    free(in);
    MPI_Barrier(ring.comm);
}

static void requests_that_are_freed_while_active_still_deliver(void)
{
    for (int turn = 0; turn < 4 * LENGTH(typical_lengths); turn++) {
        const int bytes = typical_lengths[turn / 4];
        const struct way way = {turn % 2 ? SYNCHRONOUS : STANDARD, NONBLOCKING + turn / 2 % 2,
                                false};
        unsigned char *out = patterned(bytes, turn), *in = blank(bytes);
        MPI_Request request = send_by(way, out, bytes, 0);
        CHECK_SUCCESS(MPI_Request_free(&request));
        CHECK(request == MPI_REQUEST_NULL);
        MPI_Barrier(ring.comm);
        MPI_Recv(in, bytes, MPI_BYTE, ring.previous, 0, ring.comm, MPI_STATUS_IGNORE);
        CHECK(received_exactly(in, bytes, turn));
        MPI_Barrier(ring.comm);
        free(out);
        free(in);
    }
}

static void a_freed_receive_still_takes_its_message(void)
{
    static int first;
    int second;
    MPI_Request request = receive_by(nonblocking, &first, sizeof first, 0, NULL);
    MPI_Request_free(&request);
    for (int value = 1; value <= 2; value++)
        MPI_Send(&value, sizeof value, MPI_BYTE, ring.next, 0, ring.comm);
    MPI_Recv(&second, sizeof second, MPI_BYTE, ring.previous, 0, ring.comm, MPI_STATUS_IGNORE);
    CHECK(first == 1 && second == 2);
}

void request_cases(void)
{
    RUN(every_wait_and_test_mixes_our_requests_with_the_hosts);
    RUN(persistent_requests_restart_with_their_wildcards);
    RUN_IF_SERVED(a_cancelled_receive_takes_no_message);
    RUN_IF_SERVED(a_send_is_either_cancelled_or_delivered);
    RUN(requests_that_are_freed_while_active_still_deliver);
    RUN_IF_SERVED(a_freed_receive_still_takes_its_message);
}
