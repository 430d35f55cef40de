/* Which receive gets which message. */
#include "messages.h"

enum { MESSAGES = 36 };

static int length_of(int message)
{
    return typical_lengths[(7 * message + message / 4) % LENGTH(typical_lengths)] - message % 8;
}

/* Every receive matches the next message, through any of the four patterns. */
static void check_order(bool posted)
{
    unsigned char *out[MESSAGES], *in[MESSAGES];
    MPI_Request sends[MESSAGES], receives[MESSAGES];
    MPI_Status statuses[MESSAGES];
    attach_buffer(MESSAGES / 3, STREAMED);
    for (int phase = 0; phase < 2; phase++) {
        for (int i = 0; i < MESSAGES; i++) {
            if (phase == posted) {
                out[i] = patterned(length_of(i), i);
                sends[i] = send_by((struct way){i % 3, NONBLOCKING + i / 3 % 2, false}, out[i],
                                   length_of(i), i % 2);
            } else {
                in[i] = blank(STREAMED);
                MPI_Irecv(in[i], STREAMED, MPI_BYTE, i % 5 < 2 ? MPI_ANY_SOURCE : ring.previous,
                          i % 7 < 3 ? MPI_ANY_TAG : i % 2, ring.comm, &receives[i]);
            }
        }
        MPI_Barrier(ring.comm);
    }
    MPI_Waitall(MESSAGES, receives, statuses);
    for (int i = 0; i < MESSAGES; i++) {
        test_context("message %d", i);
        finish(sends[i], MPI_STATUS_IGNORE);
        CHECK_STATUS(&statuses[i], ring.previous, i % 2, length_of(i));
        CHECK(received_exactly(in[i], length_of(i), i));
        free(out[i]);
        free(in[i]);
    }
    CHECK_ROUTE("MPI_Irecv");
    detach_buffer();
    MPI_Barrier(ring.comm);
}

static void posted_receives_match_in_order(void)
{
    check_order(true);
}

static void unexpected_messages_match_in_order(void)
{
    check_order(false);
}

static void a_tag_picks_the_oldest_of_its_messages(void)
{
    int *highest, found, values[] = {0, 1, 2, 3, 4, 5};
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &highest, &found);
    const int sent[] = {0, *highest, 7, *highest, 0, 7};
    const int asked[] = {7, *highest, MPI_ANY_TAG, 0, MPI_ANY_TAG, MPI_ANY_TAG};
    const int expected[] = {2, 1, 0, 4, 3, 5};
    MPI_Request requests[LENGTH(sent)];
    MPI_Status statuses[LENGTH(sent)];
    for (int i = 0; i < LENGTH(sent); i++)
        MPI_Isend(&values[i], 1, MPI_INT, ring.next, sent[i], ring.comm, &requests[i]);
    for (int i = 0; i < LENGTH(sent); i++) {
        MPI_Recv(&found, 1, MPI_INT, ring.previous, asked[i], ring.comm, statuses);
        CHECK_EQUAL(found, expected[i]);
        CHECK_STATUS(statuses, ring.previous, sent[expected[i]], sizeof found);
    }
    MPI_Waitall(LENGTH(sent), requests, statuses);
    CHECK_ROUTE("MPI_Isend");
    CHECK_ROUTE("MPI_Recv");
}

/* On nine ranks there are more senders than rings that a receiver watches. */
static void each_of_many_senders_keeps_its_order(void)
{
    enum { EACH = 400, WORDS = 64 };
    int *seen = allocate(ring.size * sizeof *seen), words[WORDS] = {0};
    for (int i = 0; ring.rank != 0 && i < EACH; i++) {
        words[0] = EACH * ring.rank + i;
        (i % 50 == ring.rank ? MPI_Ssend : MPI_Send)(words, 1 + i % WORDS, MPI_INT, 0, i,
                                                     ring.comm);
    }
    for (int i = 0; ring.rank == 0 && i < EACH * (ring.size - 1); i++) {
        MPI_Status status;
        const int wanted = 1 + i / 3 % (ring.size - 1);
        MPI_Recv(words, WORDS, MPI_INT, i % 3 || seen[wanted] == EACH ? MPI_ANY_SOURCE : wanted,
                 MPI_ANY_TAG, ring.comm, &status);
        const int source = words[0] / EACH, number = seen[source]++;
        CHECK_EQUAL(words[0] % EACH, number);
        CHECK_STATUS(&status, source, number, (1 + number % WORDS) * sizeof(int));
    }
    if (ring.size > 1)
        CHECK_ROUTE(ring.rank ? "MPI_Send" : "MPI_Recv");
    free(seen);
    MPI_Barrier(ring.comm);
}

static void every_rank_streams_to_every_rank_at_once(void)
{
    const int size = ring.size;
    unsigned char *out = patterned(STREAMED, ring.rank), *in[size];
    MPI_Request requests[size][2];
    for (int rank = 0; rank < size; rank++) {
        in[rank] = blank(STREAMED);
        MPI_Isend(out, STREAMED - rank, MPI_BYTE, rank, 0, ring.comm, &requests[rank][0]);
        MPI_Irecv(in[rank], STREAMED, MPI_BYTE, rank, 0, ring.comm, &requests[rank][1]);
    }
    for (int rank = 0; rank < size; rank++) {
        finish(requests[rank][0], MPI_STATUS_IGNORE);
        finish(requests[rank][1], MPI_STATUS_IGNORE);
        CHECK(received_exactly(in[rank], STREAMED - ring.rank, rank));
        free(in[rank]);
    }
    CHECK_ROUTE("MPI_Isend");
    free(out);
}

void order_cases(void)
{
    RUN(posted_receives_match_in_order);
    RUN(unexpected_messages_match_in_order);
    RUN(a_tag_picks_the_oldest_of_its_messages);
    RUN_IF_SERVED(each_of_many_senders_keeps_its_order);
    RUN(every_rank_streams_to_every_rank_at_once);
}
