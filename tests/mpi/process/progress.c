/* The host's own operations move while a rank makes only served calls in which it never waits.
 * Needs two ranks, and SHMLANE_DISABLE=p2p. */
#include "harness.h"

#include <stdatomic.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
enum { SENDER, RECEIVER, ARRIVED = -1 };

static MPI_Win win;
/* Each rank's part of the window. The rounds are kept in the sender's, and read outside MPI. */
static struct part {
    int inbox;
    _Atomic int entered;  /* by the receiver; or ARRIVED */
    _Atomic int finished; /* by the sender */
} * own, *rounds;

static void allreduce(void)
{
    int sum;
    MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(sum, SENDER + RECEIVER);
}

static void barrier(void)
{
    MPI_Barrier(WORLD);
}

static void bcast_from_sender(void)
{
    int value = 5 + world_rank;
    MPI_Bcast(&value, 1, MPI_INT, SENDER, WORLD);
    CHECK_EQUAL(value, 5 + SENDER);
}

static void reduce_to_receiver(void)
{
    int sum = -1;
    MPI_Reduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, RECEIVER, WORLD);
    CHECK_EQUAL(sum, world_rank == RECEIVER ? SENDER + RECEIVER : -1);
}

static void iallreduce_and_wait(void)
{
    MPI_Request request;
    int sum;
    MPI_Iallreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, SENDER + RECEIVER);
}

static void fence(void)
{
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void put_and_flush(void)
{
    const int value = own->inbox + 1;
    MPI_Put(&value, 1, MPI_INT, world_rank, 0, 1, MPI_INT, win);
    MPI_Win_flush(world_rank, win);
    CHECK_EQUAL(own->inbox, value);
}

static void lock_and_unlock(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, win);
    MPI_Win_unlock(world_rank, win);
}

/* The ranks go in step, so the number of rounds does not follow the machine's speed. */
static void receive_in_rounds(MPI_Request *request, void (*call)(void))
{
    enum { MOST_ROUNDS = 200, TESTS_IN_A_ROUND = 200 };
    for (int round = 1, done = false;; round++) {
        for (int i = 0; i < TESTS_IN_A_ROUND && !done; i++)
            MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (done && round > 1)
            break;
        CHECK_THAT(round <= MOST_ROUNDS, "the message has stalled");
        rounds->entered = round;
        call();
        while (rounds->finished != round)
            sleep_seconds(100e-6);
    }
    rounds->entered = ARRIVED;
}

static void arrive_last_in_every_round(void (*call)(void))
{
    for (int round = 1;; round++) {
        while (rounds->entered != round && rounds->entered != ARRIVED)
            sleep_seconds(100e-6);
        if (rounds->entered == ARRIVED)
            return;
        sleep_seconds(0.002);
        call();
        rounds->finished = round;
    }
}

/* The receiver cannot fetch a message with gaps by itself: the sender has to pack each fragment. */
static void check_that_a_send_moves(const char *name, void (*call)(void))
{
    enum { COUNT = 300000 };
    long *data = allocate(sizeof(long[COUNT][2]));
    MPI_Datatype spaced;
    MPI_Request request;
    test_subject(name);
    MPI_Type_vector(COUNT, 1, 2, MPI_LONG, &spaced);
    MPI_Type_commit(&spaced);
    if (world_rank == SENDER)
        rounds->entered = rounds->finished = 0;
    MPI_Barrier(WORLD);
    forget_calls();
    if (world_rank == SENDER) {
        for (long i = 0; i < 2L * COUNT; i++)
            data[i] = i;
        MPI_Isend(data, 1, spaced, RECEIVER, 0, WORLD, &request);
        arrive_last_in_every_round(call);
    } else {
        MPI_Irecv(data, 1, spaced, SENDER, 0, WORLD, &request);
        receive_in_rounds(&request, call);
        for (long i = 0; i < 2L * COUNT; i++)
            CHECK_EQUAL(data[i], i % 2 ? 0 : i);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_CALLS(name, SERVED);
    CHECK_CALLS(world_rank == SENDER ? "MPI_Isend" : "MPI_Irecv", FORWARDED);
    MPI_Type_free(&spaced);
    free(data);
}

static void a_send_moves_during_collectives(void)
{
    check_that_a_send_moves("MPI_Allreduce", allreduce);
    check_that_a_send_moves("MPI_Barrier", barrier);
    check_that_a_send_moves("MPI_Bcast", bcast_from_sender);
    check_that_a_send_moves("MPI_Reduce", reduce_to_receiver);
    check_that_a_send_moves("MPI_Iallreduce", iallreduce_and_wait);
    CHECK_COMM(WORLD, SERVED);
}

static void a_send_moves_during_one_sided_calls(void)
{
    check_that_a_send_moves("MPI_Win_fence", fence);
    check_that_a_send_moves("MPI_Win_unlock", lock_and_unlock);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    check_that_a_send_moves("MPI_Win_flush", put_and_flush);
    MPI_Win_unlock_all(win);
    CHECK_WINDOW(win, SERVED);
}

/* The last case. It leaves the sender with more acknowledgements than the host's queue holds. */
static void finalize_returns_after_many_freed_sends(void)
{
    static int numbers[1500];
    for (int i = 0; world_rank == SENDER && i < LENGTH(numbers); i++) {
        MPI_Request request;
        numbers[i] = 3 * i;
        MPI_Issend(&numbers[i], 1, MPI_INT, RECEIVER, 1, WORLD, &request);
        MPI_Request_free(&request);
    }
    MPI_Sendrecv(NULL, 0, MPI_INT, next_rank(), 2, NULL, 0, MPI_INT, next_rank(), 2, WORLD,
                 MPI_STATUS_IGNORE);
    sleep_seconds(world_rank == SENDER ? 0.15 : 0.02);
    for (int i = 0; world_rank == RECEIVER && i < LENGTH(numbers); i++) {
        MPI_Recv(&numbers[i], 1, MPI_INT, SENDER, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(numbers[i], 3 * i);
    }
    MPI_Barrier(WORLD);
    CHECK_CALLS("MPI_Barrier", SERVED);
}

int main(int argc, char **argv)
{
    MPI_Aint bytes;
    int unit;
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    CHECK_EQUAL(world_size, 2);
    MPI_Win_allocate_shared(64, sizeof(int), MPI_INFO_NULL, WORLD, &own, &win);
    MPI_Win_shared_query(win, SENDER, &bytes, &unit, &rounds);
    RUN(a_send_moves_during_collectives);
    RUN(a_send_moves_during_one_sided_calls);
    MPI_Win_free(&win);
    RUN(finalize_returns_after_many_freed_sends);
    return test_finalize();
}
