/* Starting a nonblocking collective is local, and finishing it needs no further call from a peer.
 */
#include "collectives.h"
#include "support/system.h"

#include <stdlib.h>

static void start_many(struct call *calls, int count, MPI_Comm comm, const struct operand *operand,
                       int length)
{
    for (int i = 0; i < count; i++) {
        calls[i] = (struct call){
            (enum kind)(i % (EXSCAN + 1)),         NONBLOCKING, comm, operand, .count = length,
            .root = i / (EXSCAN + 1) % world_size, .seed = i};
        call_prepare(&calls[i]);
        call_start(&calls[i]);
    }
}

static void finish_many(struct call *calls, int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Wait(&calls[i].request, MPI_STATUS_IGNORE);
        call_check(&calls[i]);
        call_release(&calls[i]);
    }
}

static void starting_never_waits_even_on_a_new_communicator(void)
{
    static struct call calls[300];
    struct operand operand = predefined_operand(MPI_INT, MPI_SUM);
    for (int from_idup = 0; from_idup <= 1; from_idup++) {
        MPI_Comm comm;
        MPI_Request request = MPI_REQUEST_NULL;
        int count = from_idup ? EXSCAN + 1 : LENGTH(calls);
        if (from_idup)
            MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
        else
            MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        beacons_reset();
        if (world_rank > 0)
            beacon_await(world_rank - 1);
        start_many(calls, count, comm, &operand, 700);
        beacon_raise();
        finish_many(calls, count);
        if (!from_idup)
            check_collectives(EXSCAN, NONBLOCKING, SERVED);
        MPI_Comm_free(&comm);
    }
}

static void a_rank_finishes_while_its_peers_stay_out_of_mpi(void)
{
    struct call calls[2 * (EXSCAN + 1)];
    struct operand operands[] = {predefined_operand(MPI_DOUBLE, MPI_SUM),
                                 user_operand(DENSE_ORDERED)};
    for (int turn = 0; turn < 4; turn++) {
        int first = turn % 2 ? 0 : world_size - 1;
        beacons_reset();
        start_many(calls, LENGTH(calls), MPI_COMM_WORLD, &operands[turn / 2], turn % 3 ? 2 : 10000);
        if (world_rank != first)
            beacon_await(previous_rank());
        finish_many(calls, LENGTH(calls));
        beacon_raise();
    }
    user_operand_free(&operands[1]);
    check_collectives(EXSCAN, NONBLOCKING, SERVED);
}

static void a_barrier_completes_only_after_all_have_started_it(void)
{
    for (int late = 0; late < world_size; late++) {
        MPI_Request request;
        int done = 0;
        beacons_reset();
        for (int rank = 0; rank < world_size && world_rank == late; rank++)
            if (rank != late)
                beacon_await(rank);
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
        for (int i = 0; i < 50 && world_rank != late; i++) {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            CHECK(!done);
        }
        beacon_raise();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK_CALLS("MPI_Ibarrier", SERVED);
}

enum host_call { IN_RECV, IN_COMM_SPLIT, IN_FILE_WRITE, HOST_CALL_COUNT };

static void make_host_call(enum host_call call, MPI_File file)
{
    MPI_Comm comm;
    if (call == IN_RECV && world_rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (call == IN_RECV && world_rank == 1) {
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else if (call == IN_COMM_SPLIT) {
        MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm);
        MPI_Comm_free(&comm);
    } else if (call == IN_FILE_WRITE) {
        CHECK_SUCCESS(MPI_File_write_all(file, &world_rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    }
}

/* Rank 0 enters the call before it waits, and cannot leave it until the others have waited. */
static void no_length_hangs_while_a_peer_is_in_a_host_call(void)
{
    struct operand operand = predefined_operand(MPI_LONG, MPI_SUM);
    struct call calls[ALLREDUCE + 1];
    MPI_File file = open_scratch_file(MPI_COMM_WORLD);
    for (enum host_call call = IN_RECV; call < HOST_CALL_COUNT; call++) {
        for (int length = 1; length < 600000; length *= 700) {
            start_many(calls, LENGTH(calls), MPI_COMM_WORLD, &operand, length);
            if (world_rank == 0)
                make_host_call(call, file);
            finish_many(calls, LENGTH(calls));
            if (world_rank > 0)
                make_host_call(call, file);
        }
    }
    MPI_File_close(&file);
}

static void waiting_for_a_collective_keeps_the_host_moving(void)
{
    enum { BYTES = 1 << 20 };
    void *message = allocate(BYTES);
    for (int by_testing = 0; by_testing <= 1; by_testing++) {
        MPI_Request receive = MPI_REQUEST_NULL, barrier;
        if (world_rank == 0)
            MPI_Irecv(message, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &receive);
        if (world_rank == 1) {
            fill_pattern(message, BYTES, by_testing);
            MPI_Ssend(message, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        }
        MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
        for (int done = !by_testing; !done;)
            MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
        MPI_Wait(&barrier, MPI_STATUS_IGNORE);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        CHECK(world_rank > 1 || has_pattern(message, BYTES, by_testing));
    }
    free(message);
}

/* The collective cannot complete until rank 0 has seen the message and said so. */
static void waiting_for_any_returns_a_message_before_a_stuck_collective(void)
{
    MPI_Request requests[2];
    int index;
    if (world_rank == 1) {
        sleep_seconds(0.01);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Ibarrier(MPI_COMM_WORLD, &requests[0]);
    if (world_rank == 0) {
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        CHECK_EQUAL(index, 1);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

void overlap_cases(void)
{
    if (world_size < 2)
        return;
    RUN(starting_never_waits_even_on_a_new_communicator);
    RUN_SERVED(a_rank_finishes_while_its_peers_stay_out_of_mpi);
    RUN(a_barrier_completes_only_after_all_have_started_it);
    RUN(no_length_hangs_while_a_peer_is_in_a_host_call);
    RUN(waiting_for_a_collective_keeps_the_host_moving);
    RUN(waiting_for_any_returns_a_message_before_a_stuck_collective);
}
