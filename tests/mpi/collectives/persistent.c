/* Persistent collectives. */
#include "collectives.h"
#include "requests.h"

static void every_start_reads_the_buffers_afresh(void)
{
    /* With a negative lower bound, the host writes outside a buffer of its own. */
    struct operand operands[] = {predefined_operand(MPI_FLOAT, MPI_MIN),
                                 user_operand(host_only() ? DENSE_ORDERED : HOLES_ORDERED)};
    for (int i = 0; i < LENGTH(operands); i++)
        for (int bytes = 0; bytes < 300000; bytes = 15 * bytes + 4)
            run_collectives(
                BARRIER, EXSCAN,
                (struct call){.form = PERSISTENT, .comm = MPI_COMM_WORLD, .operand = &operands[i]},
                bytes);
    user_operand_free(&operands[1]);
    check_collectives(EXSCAN, PERSISTENT, SERVED);
}

static void persistent_requests_complete_in_every_way(void)
{
    for (enum completion way = 0; way < COMPLETION_COUNT; way++)
        check_completion(PERSISTENT, way);
}

static void ranks_may_start_them_in_different_orders(void)
{
    enum { CALLS = 2 * (EXSCAN + 1) };
    struct operand operand = predefined_operand(MPI_LONG, MPI_SUM);
    struct call calls[CALLS];
    for (int i = 0; i < CALLS; i++) {
        calls[i] = (struct call){(enum kind)(i / 2), PERSISTENT,  MPI_COMM_WORLD,
                                 &operand,           .count = 20, .root = i % world_size,
                                 .seed = 100 * i};
        call_prepare(&calls[i]);
    }
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < CALLS; i++)
            call_start(&calls[(i * (2 * world_rank + 1) + round) % CALLS]);
        call_run(
            (struct call){ALLREDUCE, (enum form)(round % 2), MPI_COMM_WORLD, &operand, .count = 1});
        for (int i = 0; i < CALLS; i++) {
            MPI_Wait(&calls[i].request, MPI_STATUS_IGNORE);
            call_check(&calls[i]);
        }
    }
    for (int i = 0; i < CALLS; i++)
        call_release(&calls[i]);
}

/* A broadcast's root, and a reduction's other ranks, finish at once and start again. */
static void a_rank_that_runs_ahead_overwrites_nothing(void)
{
    struct operand operand = predefined_operand(MPI_INT, MPI_SUM);
    for (enum kind collective = BCAST; collective <= EXSCAN; collective++) {
        struct call call = {collective, PERSISTENT, MPI_COMM_WORLD, &operand, .count = 100};
        call_prepare(&call);
        if (world_rank == (collective == REDUCE ? 0 : world_size - 1))
            sleep_seconds(0.005);
        for (int round = 0; round < 100; round++) {
            call_start(&call);
            MPI_Wait(&call.request, MPI_STATUS_IGNORE);
            call_check(&call);
        }
        call_release(&call);
    }
}

static void an_inactive_request_is_complete_and_may_be_freed(void)
{
    MPI_Request request;
    MPI_Status status;
    int value = 1, sum = -1, done = 0;
    MPI_Allreduce_init(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Test(&request, &done, &status);
    CHECK(done && status.MPI_TAG == MPI_ANY_TAG && status.MPI_SOURCE == MPI_ANY_SOURCE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(request != MPI_REQUEST_NULL && sum == -1);
    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
}

static void one_startall_takes_collectives_and_messages(void)
{
    MPI_Request requests[3];
    MPI_Status statuses[3];
    int value, sum, received;
    MPI_Recv_init(&received, 1, MPI_INT, previous_rank(), 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Allreduce_init(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[1]);
    MPI_Send_init(&value, 1, MPI_INT, next_rank(), 0, MPI_COMM_WORLD, &requests[2]);
    for (value = 1; value < 5; value++) {
        MPI_Startall(3, requests);
        MPI_Waitall(3, requests, statuses);
        CHECK(received == value && sum == value * world_size);
    }
    for (int i = 0; i < 3; i++)
        MPI_Request_free(&requests[i]);
    CHECK_CALLS("MPI_Allreduce_init", SERVED);
}

static void a_request_outlives_its_type_op_and_communicator(void)
{
    struct operand operand = user_operand(HOLES_ORDERED), handles = operand;
    struct call call = {SCAN, PERSISTENT, MPI_COMM_NULL, &operand, .count = 30};
    MPI_Comm_dup(MPI_COMM_WORLD, &call.comm);
    call_prepare(&call);
    user_operand_free(&handles);
    MPI_Comm_free(&call.comm);
    struct operand successor = user_operand(HOLES_COMMUTATIVE);
    for (int round = 0; round < 3; round++) {
        call_start(&call);
        MPI_Wait(&call.request, MPI_STATUS_IGNORE);
        call_check(&call);
    }
    call_release(&call);
    user_operand_free(&successor);
    CHECK_CALLS("MPI_Scan_init", SERVED);
}

static void starting_an_active_request_is_an_error(void)
{
    MPI_Request request;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    CHECK_SUCCESS(MPI_Start(&request));
    CHECK_CLASS(MPI_Start(&request), MPI_ERR_REQUEST);
    CHECK_SUCCESS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_SUCCESS(MPI_Request_free(&request));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

void persistent_cases(void)
{
    RUN(every_start_reads_the_buffers_afresh);
    RUN_SERVED(persistent_requests_complete_in_every_way); /* MPICH fails from Testall on */
    RUN(ranks_may_start_them_in_different_orders);
    RUN(a_rank_that_runs_ahead_overwrites_nothing);
    RUN_SERVED(an_inactive_request_is_complete_and_may_be_freed);
    RUN(one_startall_takes_collectives_and_messages);
    RUN_SERVED(a_request_outlives_its_type_op_and_communicator);
    RUN_SERVED(starting_an_active_request_is_an_error);
}
