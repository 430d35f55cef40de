/* Long queues, floods and threads. */
#include "messages.h"

#include <pthread.h>
#include <stdatomic.h>

enum { QUEUED = 100000 };

/* A search of a list would take some billion steps for each of these two. */
static void many_posted_receives_are_matched_in_reverse(void)
{
    int *in = allocate(QUEUED * sizeof *in);
    MPI_Request *requests = allocate(QUEUED * sizeof *requests);
    for (int tag = 0; tag < QUEUED; tag++)
        MPI_Irecv(&in[tag], 1, MPI_INT, tag % 3 ? ring.previous : MPI_ANY_SOURCE, tag, ring.comm,
                  &requests[tag]);
    MPI_Barrier(ring.comm);
    for (int tag = QUEUED - 1; tag >= 0; tag--)
        MPI_Send(&(int){tag + ring.rank}, 1, MPI_INT, ring.next, tag, ring.comm);
    for (int tag = 0; tag < QUEUED; tag++) {
        MPI_Wait(&requests[tag], MPI_STATUS_IGNORE);
        CHECK_EQUAL(in[tag], tag + ring.previous);
    }
    CHECK_ROUTE("MPI_Irecv");
    free(requests);
    free(in);
}

static void many_unexpected_messages_are_received_in_reverse(void)
{
    for (int tag = 0; tag < QUEUED; tag++)
        MPI_Send(&(int){tag + ring.rank}, 1, MPI_INT, ring.next, tag, ring.comm);
    for (int tag = QUEUED - 1, in; tag >= 0; tag--) {
        MPI_Recv(&in, 1, MPI_INT, tag % 3 ? ring.previous : MPI_ANY_SOURCE, tag, ring.comm,
                 MPI_STATUS_IGNORE);
        CHECK_EQUAL(in, tag + ring.previous);
    }
    CHECK_ROUTE("MPI_Recv");
    MPI_Barrier(ring.comm);
}

/* Rank 0 takes nothing until every other has started all its sends, which come to 128 MiB. */
static void a_flood_arrives_whole_and_in_order(void)
{
    enum { LONGEST = 64 * KIB, SHIFTS = 251 };
    const int each = 4096 / (ring.size - 1);
    unsigned char *out = patterned(LONGEST + SHIFTS, 0), *in = blank(LONGEST);
    MPI_Request *requests = allocate(each * sizeof *requests);
    for (int i = 0; ring.rank > 0 && i < each; i++)
        MPI_Isend(out + i % SHIFTS, i * 4099 % LONGEST, MPI_BYTE, 0, 0, ring.comm, &requests[i]);
    if (ring.rank > 0)
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, ring.comm);
    for (int rank = 1; ring.rank == 0 && rank < ring.size; rank++)
        MPI_Recv(NULL, 0, MPI_BYTE, rank, 1, ring.comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < each; i++) {
        for (int rank = 1; ring.rank == 0 && rank < ring.size; rank++) {
            MPI_Status status;
            MPI_Recv(in, LONGEST, MPI_BYTE, rank, 0, ring.comm, &status);
            CHECK_STATUS(&status, rank, 0, i * 4099 % LONGEST);
            CHECK_BYTES(in, out + i % SHIFTS, i * 4099 % LONGEST);
        }
        if (ring.rank > 0)
            finish(requests[i], MPI_STATUS_IGNORE);
    }
    CHECK_ROUTE(ring.rank ? "MPI_Isend" : "MPI_Recv");
    free(requests);
    free(out);
    free(in);
}

void load_cases(void)
{
    CHECK(ring.size > 1);
    RUN_IF_SERVED(many_posted_receives_are_matched_in_reverse);
    RUN_IF_SERVED(many_unexpected_messages_are_received_in_reverse);
    RUN_IF_SERVED(a_flood_arrives_whole_and_in_order);
}

/* ---- MPI_THREAD_MULTIPLE ---- */

enum { THREADS = 3, ROUNDS = 60 };

static void run_threads(void *(*body)(void *number))
{
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        CHECK_EQUAL(pthread_create(&threads[i], NULL, body, &numbers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *pass_round_on_own_tag(void *number)
{
    const int tag = *(int *)number;
    for (int round = 0; round < ROUNDS; round++) {
        const int bytes = typical_lengths[(round + tag) % LENGTH(typical_lengths)];
        unsigned char *out = patterned(bytes, THREADS * round + tag), *in = blank(bytes);
        MPI_Request request;
        MPI_Status status;
        (round % 3 ? MPI_Isend : MPI_Issend)(out, bytes, MPI_BYTE, ring.next, tag, ring.comm,
                                             &request);
        MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, tag, ring.comm, &status);
        finish(request, MPI_STATUS_IGNORE);
        CHECK_STATUS(&status, ring.previous, tag, bytes);
        CHECK(received_exactly(in, bytes, THREADS * round + tag));
        free(out);
        free(in);
    }
    return NULL;
}

static void each_thread_keeps_its_order(void)
{
    run_threads(pass_round_on_own_tag);
    CHECK_ROUTE("MPI_Recv");
    MPI_Barrier(ring.comm);
}

static atomic_int deliveries[THREADS * ROUNDS];

static void *send_and_take_any(void *number)
{
    for (int round = 0; round < ROUNDS; round++) {
        const int out = *(int *)number * ROUNDS + round;
        MPI_Message message;
        MPI_Status status;
        int in;
        MPI_Send(&out, 1, MPI_INT, ring.next, out, ring.comm);
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, ring.comm, &message, &status);
        MPI_Mrecv(&in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        CHECK_EQUAL(in, status.MPI_TAG);
        deliveries[in]++;
    }
    return NULL;
}

static void each_message_goes_to_one_of_the_threads_that_probe(void)
{
    run_threads(send_and_take_any);
    for (int i = 0; i < LENGTH(deliveries); i++)
        CHECK_EQUAL(atomic_exchange(&deliveries[i], 0), 1);
    CHECK_ROUTE("MPI_Mrecv");
    MPI_Barrier(ring.comm);
}

static MPI_Request never_matched;

/* The delay gives the others time to fall asleep. They need not. */
static void *wait_or_wake(void *number)
{
    MPI_Request request = never_matched;
    MPI_Status status;
    int value = 0;
    if (*(int *)number == 0) {
        MPI_Recv(&value, 1, MPI_INT, ring.rank, 0, ring.comm, &status);
        CHECK_EQUAL(value, 7);
    } else if (*(int *)number == 1) {
        MPI_Wait(&request, &status);
        CHECK(was_cancelled(&status));
    } else {
        sleep_seconds(0.02);
        MPI_Ssend(&(int){7}, 1, MPI_INT, ring.rank, 0, ring.comm);
        MPI_Cancel(&request);
    }
    return NULL;
}

static void a_thread_wakes_others_by_sending_and_by_cancelling(void)
{
    MPI_Irecv(NULL, 0, MPI_INT, ring.rank, 1, ring.comm, &never_matched);
    run_threads(wait_or_wake);
    CHECK_ROUTE("MPI_Ssend");
}

void thread_cases(void)
{
    int level;
    MPI_Query_thread(&level);
    CHECK_THAT(level == MPI_THREAD_MULTIPLE, "this group needs TEST_THREADS=1");
    RUN(each_thread_keeps_its_order);
    RUN(each_message_goes_to_one_of_the_threads_that_probe);
    RUN_IF_SERVED(a_thread_wakes_others_by_sending_and_by_cancelling);
}
