/* Long vectors between two ranks, which may go as messages or through the kernel. */
#include "collectives.h"
#include "support/system.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static const int lengths[] = {(128 << 10) / 8 - 1, (128 << 10) / 8, (1 << 20) / 8 + 1};

static double broadcast_value(int turn, int index)
{
    return 3.0 * index + turn;
}

/* The ranks take turns to finish while the other makes no call. Rank 1's doubles may have gaps. */
static void check_broadcast(enum form form, int root, int count, int stride_of_rank_1)
{
    const size_t stride = world_rank == 1 ? (size_t)stride_of_rank_1 : 1;
    double *data = allocate((size_t)count * stride * sizeof *data);
    MPI_Datatype type;
    MPI_Request request;
    MPI_Type_vector(count, 1, (int)stride, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    if (form == PERSISTENT)
        MPI_Bcast_init(data, 1, type, root, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int turn = 0; turn < 2; turn++) {
        test_context("root %d, %d doubles, stride %d, turn %d", root, count, stride_of_rank_1,
                     turn);
        for (int i = 0; i < count && world_rank == root; i++)
            data[i * stride] = broadcast_value(turn, i);
        beacons_reset();
        if (form == PERSISTENT)
            MPI_Start(&request);
        else
            MPI_Ibcast(data, 1, type, root, MPI_COMM_WORLD, &request);
        if (turn == 1)
            MPI_Type_free(&type);
        if (world_rank != turn)
            beacon_await(turn);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        beacon_raise();
        for (size_t i = 0; i < (size_t)count * stride; i++)
            CHECK(data[i] == (i % stride ? 0 : broadcast_value(turn, (int)(i / stride))));
    }
    if (form == PERSISTENT)
        MPI_Request_free(&request);
    free(data);
}

static void a_long_broadcast_needs_no_further_call_from_the_peer(void)
{
    for (enum form form = NONBLOCKING; form <= PERSISTENT; form++) {
        for (int i = 0; i < LENGTH(lengths); i++)
            for (int variant = 0; variant < 4; variant++)
                check_broadcast(form, variant % 2, lengths[i], 1 + variant / 2);
        CHECK_CALLS(call_name(BCAST, form), SERVED);
    }
}

static void ranks_that_disagree_on_the_length_of_a_broadcast_get_an_error(void)
{
    static const int bytes[] = {0, 8, 5000, 300000};
    enum { GUARD = 64 };
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int pair = 0; pair < LENGTH(bytes) * LENGTH(bytes); pair++) {
        const int sent = bytes[pair / LENGTH(bytes)], expected = bytes[pair % LENGTH(bytes)];
        const int own = world_rank == 0 ? sent : expected;
        char *buffer = allocate((size_t)own + GUARD);
        MPI_Request request;
        test_context("%d bytes sent and %d expected", sent, expected);
        memset(buffer, world_rank == 0, (size_t)own);
        MPI_Ibcast(buffer, own, MPI_BYTE, 0, MPI_COMM_WORLD, &request);
        const int result = MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (world_rank == 1)
            CHECK_CLASS(result, sent == expected ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
        CHECK(all_bytes_are(buffer + own, GUARD, 0));
        free(buffer);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK_CALLS("MPI_Ibcast", SERVED);
}

static void an_ordered_op_gets_long_operands_in_rank_order(void)
{
    static const enum kind kinds[] = {ALLREDUCE, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK};
    struct operand operand = user_operand(DENSE_ORDERED);
    for (int k = 0; k < LENGTH(kinds); k++) {
        for (int i = 0; i < 2 * LENGTH(lengths); i++)
            call_run((struct call){kinds[k], BLOCKING, MPI_COMM_WORLD, &operand,
                                   .count = lengths[i / 2], .in_place = i % 2, .seed = i});
        CHECK_CALLS(call_name(kinds[k], BLOCKING), SERVED);
    }
    user_operand_free(&operand);
}

static void both_work_if_one_rank_is_refused_cross_process_access(void)
{
    if (world_rank == 1)
        deny_system_call(SYS_process_vm_readv, EPERM);
    a_long_broadcast_needs_no_further_call_from_the_peer();
    an_ordered_op_gets_long_operands_in_rank_order();
}

void pair_cases(void)
{
    CHECK_EQUAL(world_size, 2);
    RUN_SERVED(a_long_broadcast_needs_no_further_call_from_the_peer);
    RUN_SERVED(ranks_that_disagree_on_the_length_of_a_broadcast_get_an_error);
    RUN_SERVED(an_ordered_op_gets_long_operands_in_rank_order);
    RUN_SERVED(both_work_if_one_rank_is_refused_cross_process_access);
}
