/* On a crowded node, blocking calls that go to the host yield while they wait. They must mean the
 * same as ever. Run this with SHMLANE_DISABLE=p2p,coll, so that the calls are the host's. */
#include "support/pattern.h"

#include <stdlib.h>

#define WORLD MPI_COMM_WORLD

enum { SENDS = 6, RECEIVES = 6, LONGEST = 300000 };

static void send_by(int way, const void *data, int count, int to, int tag)
{
    MPI_Request request;
    if (way == 0)
        MPI_Send(data, count, MPI_BYTE, to, tag, WORLD);
    else if (way == 1)
        MPI_Send_c(data, count, MPI_BYTE, to, tag, WORLD);
    else if (way == 2)
        MPI_Ssend(data, count, MPI_BYTE, to, tag, WORLD);
    else if (way == 3)
        MPI_Ssend_c(data, count, MPI_BYTE, to, tag, WORLD);
    else if (way == 4)
        MPI_Bsend(data, count, MPI_BYTE, to, tag, WORLD);
    else if (MPI_Isend(data, count, MPI_BYTE, to, tag, WORLD, &request) == MPI_SUCCESS)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void receive_by(int way, void *data, int from, MPI_Status *status)
{
    MPI_Message message;
    if (way == 0) {
        MPI_Recv(data, LONGEST, MPI_BYTE, from, MPI_ANY_TAG, WORLD, status);
    } else if (way == 1) {
        MPI_Recv_c(data, LONGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, status);
    } else if (way == 2) {
        MPI_Probe(from, MPI_ANY_TAG, WORLD, status);
        MPI_Recv(data, LONGEST, MPI_BYTE, from, status->MPI_TAG, WORLD, MPI_STATUS_IGNORE);
    } else if (way == 3) {
        MPI_Mprobe(from, MPI_ANY_TAG, WORLD, &message, status);
        MPI_Mrecv(data, LONGEST, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    } else if (way == 4) {
        for (int found = 0; !found;)
            MPI_Improbe(from, MPI_ANY_TAG, WORLD, &found, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv_c(data, LONGEST, MPI_BYTE, &message, status);
    } else {
        for (int found = 0; !found;)
            MPI_Iprobe(from, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Recv(data, LONGEST, MPI_BYTE, from, MPI_ANY_TAG, WORLD, status);
    }
}

static void check_status(const MPI_Status *status, int source, int tag, int bytes)
{
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    CHECK_EQUAL(count, bytes);
    CHECK_EQUAL(status->MPI_SOURCE, source);
    CHECK_EQUAL(status->MPI_TAG, tag);
}

static void every_send_meets_every_receive_round_the_ring(void)
{
    int room = 2 * (LONGEST + MPI_BSEND_OVERHEAD);
    void *data = allocate(LONGEST), *buffer = allocate(room);
    MPI_Buffer_attach(buffer, room);
    for (int turn = 0; turn < SENDS * RECEIVES; turn++) {
        int count = turn % 5 ? turn : LONGEST - turn;
        MPI_Status status;
        test_context("send %d, receive %d", turn / RECEIVES, turn % RECEIVES);
        fill_pattern(data, count, world_rank == 0 ? turn : -1);
        if (world_rank == 0)
            send_by(turn / RECEIVES, data, count, next_rank(), turn);
        receive_by(turn % RECEIVES, data, previous_rank(), &status);
        check_status(&status, previous_rank(), turn, count);
        CHECK(has_pattern(data, count, turn));
        if (world_rank != 0)
            send_by(turn / RECEIVES, data, count, next_rank(), turn);
    }
    MPI_Buffer_detach(&buffer, &room);
    free(buffer);
    free(data);
}

static void exchanges_shift_data_round_the_ring(void)
{
    void *out = allocate(LONGEST), *in = allocate(LONGEST);
    int next = next_rank(), previous = previous_rank();
    for (int turn = 0; turn < 8; turn++) {
        int count = turn < 4 ? 10 : LONGEST, way = turn % 4;
        MPI_Status status;
        fill_pattern(out, count, world_rank + turn);
        if (way == 0)
            MPI_Sendrecv(out, count, MPI_BYTE, next, turn, in, LONGEST, MPI_BYTE, previous, turn,
                         WORLD, &status);
        else if (way == 1)
            MPI_Sendrecv_c(out, count, MPI_BYTE, next, turn, in, LONGEST, MPI_BYTE, previous, turn,
                           WORLD, &status);
        else if (way == 2)
            MPI_Sendrecv_replace(out, count, MPI_BYTE, next, turn, previous, turn, WORLD, &status);
        else
            MPI_Sendrecv_replace_c(out, count, MPI_BYTE, next, turn, previous, turn, WORLD,
                                   &status);
        check_status(&status, previous, turn, count);
        CHECK(has_pattern(way < 2 ? in : out, count, previous + turn));
    }
    free(out);
    free(in);
}

static void ready_sends_arrive(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int found[2] = {-1, -1};
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&found[i], 1, MPI_INT, previous_rank(), i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    MPI_Rsend(&world_rank, 1, MPI_INT, next_rank(), 0, WORLD);
    MPI_Rsend_c(&world_rank, 1, MPI_INT, next_rank(), 1, WORLD);
    MPI_Waitall(2, requests, statuses);
    CHECK(found[0] == previous_rank() && found[1] == previous_rank());
}

static void the_null_process_gives_an_empty_status(void)
{
    MPI_Status status;
    int value = 3, found = 4;
    MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(&found, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    status.MPI_SOURCE = 0;
    MPI_Probe(MPI_PROC_NULL, 0, WORLD, &status);
    check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    status.MPI_SOURCE = 0;
    MPI_Sendrecv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, &found, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD,
                 &status);
    check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    CHECK_EQUAL(found, 4);
}

/* The world's handler stays fatal. */
static void errors_go_to_the_calls_own_communicator(void)
{
    MPI_Comm comm;
    int values[2] = {1, 2}, found;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Send(values, 1, MPI_INT, world_size, 0, comm), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Sendrecv(values, 1, MPI_INT, world_size, 0, &found, 1, MPI_INT, 0, 0, comm,
                             MPI_STATUS_IGNORE),
                MPI_ERR_RANK);
    MPI_Barrier(comm);
    if (world_rank == 0)
        MPI_Send(values, 2, MPI_INT, 1, 0, comm);
    if (world_rank == 1)
        CHECK_CLASS(MPI_Recv(&found, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    MPI_Comm_free(&comm);
}

/* Each rank sends 100 * itself + the receiver + 1. */
enum { MOST_RANKS = 16 };
static int out[MOST_RANKS], in[MOST_RANKS], ones[MOST_RANKS], steps[MOST_RANKS], bytes[MOST_RANKS];
static MPI_Count ones_c[MOST_RANKS];
static MPI_Aint steps_c[MOST_RANKS], bytes_c[MOST_RANKS];
static MPI_Datatype ints[MOST_RANKS];

/* Checks that the first `count` entries came from ranks `first` onwards, and clears them. */
static void check_received(int code, int first, int count)
{
    CHECK_SUCCESS(code);
    for (int i = 0; i < MOST_RANKS; i++) {
        CHECK_EQUAL(in[i], i < count ? 100 * (first + i) + world_rank + 1 : 0);
        in[i] = 0;
    }
}

static void forwarded_collectives_move_the_right_data(void)
{
    int root = world_size - 1, at_root = world_rank == root ? world_size : 0, all = world_size;
    CHECK(world_size <= MOST_RANKS);
    for (int i = 0; i < world_size; i++) {
        out[i] = 100 * world_rank + i + 1;
        ones_c[i] = ones[i] = 1;
        steps_c[i] = steps[i] = i;
        bytes_c[i] = bytes[i] = i * (int)sizeof(int);
        ints[i] = MPI_INT;
    }
    check_received(MPI_Gather(out + root, 1, MPI_INT, in, 1, MPI_INT, root, WORLD), 0, at_root);
    check_received(MPI_Gather_c(out + root, 1, MPI_INT, in, 1, MPI_INT, root, WORLD), 0, at_root);
    check_received(MPI_Gatherv(out + root, 1, MPI_INT, in, ones, steps, MPI_INT, root, WORLD), 0,
                   at_root);
    check_received(MPI_Gatherv_c(out + root, 1, MPI_INT, in, ones_c, steps_c, MPI_INT, root, WORLD),
                   0, at_root);
    check_received(MPI_Scatter(out, 1, MPI_INT, in, 1, MPI_INT, root, WORLD), root, 1);
    check_received(MPI_Scatter_c(out, 1, MPI_INT, in, 1, MPI_INT, root, WORLD), root, 1);
    check_received(MPI_Scatterv(out, ones, steps, MPI_INT, in, 1, MPI_INT, root, WORLD), root, 1);
    check_received(MPI_Scatterv_c(out, ones_c, steps_c, MPI_INT, in, 1, MPI_INT, root, WORLD), root,
                   1);
    check_received(MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD), 0, all);
    check_received(MPI_Alltoall_c(out, 1, MPI_INT, in, 1, MPI_INT, WORLD), 0, all);
    check_received(MPI_Alltoallv(out, ones, steps, MPI_INT, in, ones, steps, MPI_INT, WORLD), 0,
                   all);
    check_received(
        MPI_Alltoallv_c(out, ones_c, steps_c, MPI_INT, in, ones_c, steps_c, MPI_INT, WORLD), 0,
        all);
    check_received(MPI_Alltoallw(out, ones, bytes, ints, in, ones, bytes, ints, WORLD), 0, all);
    check_received(MPI_Alltoallw_c(out, ones_c, bytes_c, ints, in, ones_c, bytes_c, ints, WORLD), 0,
                   all);

    MPI_Comm ring;
    int next = next_rank(), previous = previous_rank(), *sent = out + next;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, ones, 1, &next, ones, MPI_INFO_NULL, 0,
                                   &ring);
    check_received(MPI_Neighbor_allgather(sent, 1, MPI_INT, in, 1, MPI_INT, ring), previous, 1);
    check_received(MPI_Neighbor_allgather_c(sent, 1, MPI_INT, in, 1, MPI_INT, ring), previous, 1);
    check_received(MPI_Neighbor_allgatherv(sent, 1, MPI_INT, in, ones, steps, MPI_INT, ring),
                   previous, 1);
    check_received(MPI_Neighbor_allgatherv_c(sent, 1, MPI_INT, in, ones_c, steps_c, MPI_INT, ring),
                   previous, 1);
    check_received(MPI_Neighbor_alltoall(sent, 1, MPI_INT, in, 1, MPI_INT, ring), previous, 1);
    check_received(MPI_Neighbor_alltoall_c(sent, 1, MPI_INT, in, 1, MPI_INT, ring), previous, 1);
    check_received(
        MPI_Neighbor_alltoallv(sent, ones, steps, MPI_INT, in, ones, steps, MPI_INT, ring),
        previous, 1);
    check_received(MPI_Neighbor_alltoallv_c(sent, ones_c, steps_c, MPI_INT, in, ones_c, steps_c,
                                            MPI_INT, ring),
                   previous, 1);
    check_received(MPI_Neighbor_alltoallw(sent, ones, bytes_c, ints, in, ones, bytes_c, ints, ring),
                   previous, 1);
    check_received(
        MPI_Neighbor_alltoallw_c(sent, ones_c, bytes_c, ints, in, ones_c, bytes_c, ints, ring),
        previous, 1);
    MPI_Comm_free(&ring);
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++)
        if (kind != ALLGATHER && kind != ALLGATHERV)
            CHECK_CALLS(exchange_traits[kind].names[BLOCKING], FORWARDED);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(every_send_meets_every_receive_round_the_ring);
    RUN(exchanges_shift_data_round_the_ring);
    RUN(ready_sends_arrive);
    RUN(the_null_process_gives_an_empty_status);
    RUN(errors_go_to_the_calls_own_communicator);
    RUN(forwarded_collectives_move_the_right_data);
    return test_finalize();
}
