/* Nonblocking collectives: results, and the many ways to complete a request. */
#include "collectives.h"
#include "requests.h"

#include <stdlib.h>
#include <sys/mman.h>

static void check_results(MPI_Comm comm, const struct operand *operand)
{
    for (int bytes = 0; bytes < 500000; bytes = 7 * bytes + 4)
        run_collectives(BARRIER, EXSCAN,
                        (struct call){.form = NONBLOCKING, .comm = comm, .operand = operand},
                        bytes);
}

static void results_are_those_of_the_blocking_calls(void)
{
    struct operand operands[] = {predefined_operand(MPI_INT, MPI_SUM),
                                 predefined_operand(MPI_DOUBLE_INT, MPI_MAXLOC),
                                 user_operand(HOLES_ORDERED), user_operand(HOLES_COMMUTATIVE)};
    MPI_Comm in_fragments;
    MPI_Comm_dup(MPI_COMM_WORLD, &in_fragments);
    set_comm_info(in_fragments, "shmlane_extensions", "true");
    for (int i = 0; i < LENGTH(operands); i++) {
        if (operands[i].element || world_size <= FEW_RANKS)
            check_results(MPI_COMM_WORLD, &operands[i]);
        if (!operands[i].element)
            check_results(in_fragments, &operands[i]);
    }
    MPI_Comm_free(&in_fragments);
    user_operand_free(&operands[2]);
    user_operand_free(&operands[3]);
    check_collectives(EXSCAN, NONBLOCKING, SERVED);
}

static void the_size_limit_is_four_mebibytes_over_all_ranks(void)
{
    struct operand operand = predefined_operand(MPI_UINT8_T, MPI_BXOR);
    struct call call = {ALLREDUCE, NONBLOCKING, MPI_COMM_WORLD, &operand,
                        .count = (4 << 20) / world_size};
    call_run(call);
    CHECK_CALLS("MPI_Iallreduce", SERVED);
    forget_calls();
    call.count++;
    call.by_host = true;
    call_run(call);
    if (world_size > 1)
        CHECK_CALLS("MPI_Iallreduce", FORWARDED);
    for (call.form = NONBLOCKING; call.form <= PERSISTENT; call.form++)
        run_collectives(BCAST, EXSCAN, call, call.count + 100);
}

static void sums_have_the_bits_of_the_blocking_calls(void)
{
    struct operand operand = rounding_operand(MPI_DOUBLE);
    for (enum kind collective = REDUCE; collective <= EXSCAN; collective++) {
        /* Past the size limit the host adds, in its own order. */
        const bool scatters = collective == REDUCE_SCATTER || collective == REDUCE_SCATTER_BLOCK;
        const int most = (4 << 20) / (int)sizeof(double) / world_size / (scatters ? world_size : 1);
        for (int count = 3; count < 20000 && count + 2 <= most; count *= 17) {
            struct call calls[3];
            for (enum form form = BLOCKING; form <= PERSISTENT; form++) {
                calls[form] = (struct call){collective, form,           MPI_COMM_WORLD,
                                            &operand,   .count = count, .root = world_size / 2};
                call_prepare(&calls[form]);
                call_start(&calls[form]);
                MPI_Wait(&calls[form].request, MPI_STATUS_IGNORE);
                if (collective != EXSCAN || world_rank > 0)
                    CHECK_BYTES(calls[form].receive, calls[BLOCKING].receive,
                                calls[form].receive_count * sizeof(double));
            }
            for (enum form form = BLOCKING; form <= PERSISTENT; form++)
                call_release(&calls[form]);
        }
        CHECK_CALLS(call_name(collective, NONBLOCKING), SERVED);
    }
}

static void requests_complete_in_every_way_among_the_hosts(void)
{
    for (enum completion way = 0; way < COMPLETION_COUNT; way++)
        check_completion(NONBLOCKING, way);
    check_collectives(EXSCAN, NONBLOCKING, SERVED);
}

static void hundreds_may_be_outstanding_and_finish_in_any_order(void)
{
    enum { CALLS = 400 };
    struct operand operand = predefined_operand(MPI_LONG, MPI_SUM);
    struct call *calls = allocate(CALLS * sizeof *calls);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < CALLS; i++) {
            calls[i] = (struct call){(enum kind)(i % (EXSCAN + 1)),
                                     NONBLOCKING,
                                     MPI_COMM_WORLD,
                                     &operand,
                                     .count = i % 13 ? 1 + i % 9 : 3000,
                                     .root = i % world_size,
                                     .in_place = i % 3 == 0,
                                     .seed = i + round};
            call_prepare(&calls[i]);
            call_start(&calls[i]);
            if (i % 50 == 0)
                run_collectives(BARRIER, ALLREDUCE,
                                (struct call){.comm = MPI_COMM_WORLD, .operand = &operand}, i);
        }
        for (int turn = 0; turn < CALLS; turn++) {
            struct call *call = &calls[world_rank % 2 ? CALLS - 1 - turn : turn * 7 % CALLS];
            MPI_Wait(&call->request, MPI_STATUS_IGNORE);
            call_check(call);
            call_release(call);
        }
    }
    free(calls);
    check_collectives(EXSCAN, NONBLOCKING, SERVED);
}

static void one_request_may_linger_while_others_come_and_go(void)
{
    struct operand operand = predefined_operand(MPI_LONG, MPI_SUM);
    struct call lingering = {ALLREDUCE, NONBLOCKING, MPI_COMM_WORLD, &operand, .count = 40};
    call_prepare(&lingering);
    call_start(&lingering);
    if (world_rank > 0)
        MPI_Wait(&lingering.request, MPI_STATUS_IGNORE);
    for (int round = 1; round < 600; round++)
        call_run((struct call){ALLREDUCE, NONBLOCKING, MPI_COMM_WORLD, &operand,
                               .count = round % 50, .seed = round});
    MPI_Wait(&lingering.request, MPI_STATUS_IGNORE);
    call_check(&lingering);
    call_release(&lingering);
}

static void type_op_and_communicator_may_be_freed_while_pending(void)
{
    struct operand operand = user_operand(HOLES_ORDERED), handles = operand;
    struct call calls[EXSCAN + 1];
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (world_rank == world_size - 1)
        sleep_seconds(0.01);
    for (int i = 0; i < LENGTH(calls); i++) {
        calls[i] = (struct call){host_only() && i == REDUCE_SCATTER_BLOCK ? SCAN : (enum kind)i,
                                 NONBLOCKING,
                                 comm,
                                 &operand,
                                 .count = 200,
                                 .root = world_size - 1};
        call_prepare(&calls[i]);
        call_start(&calls[i]);
    }
    user_operand_free(&handles);
    struct operand successor = user_operand(HOLES_COMMUTATIVE); /* may get the same handles */
    MPI_Comm_free(&comm);
    for (int i = 0; i < LENGTH(calls) && world_rank > 0; i++)
        MPI_Wait(&calls[i].request, MPI_STATUS_IGNORE);
    /* The others have finished, and now want memory for a new communicator. */
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    run_collectives(
        BARRIER, EXSCAN,
        (struct call){.form = NONBLOCKING, .comm = comm, .operand = &successor, .seed = 50}, 10000);
    for (int i = 0; i < LENGTH(calls); i++) {
        MPI_Wait(&calls[i].request, MPI_STATUS_IGNORE);
        call_check(&calls[i]);
        call_release(&calls[i]);
    }
    MPI_Comm_free(&comm);
    user_operand_free(&successor);
    check_collectives(EXSCAN, NONBLOCKING, SERVED);
}

static void communicators_order_their_calls_independently(void)
{
    struct operand operand = predefined_operand(MPI_INT, MPI_SUM);
    struct call calls[2];
    for (int i = 0; i < 2; i++) {
        calls[i] = (struct call){ALLREDUCE, NONBLOCKING, MPI_COMM_NULL,
                                 &operand,  .count = 3,  .seed = 5 * i};
        MPI_Comm_dup(MPI_COMM_WORLD, &calls[i].comm);
        call_prepare(&calls[i]);
    }
    call_start(&calls[world_rank % 2]);
    call_start(&calls[1 - world_rank % 2]);
    for (int i = 0; i < 2; i++) {
        MPI_Wait(&calls[i].request, MPI_STATUS_IGNORE);
        call_check(&calls[i]);
        call_release(&calls[i]);
        MPI_Comm_free(&calls[i].comm);
    }
    CHECK_CALLS("MPI_Iallreduce", SERVED);
}

/* Any access to the buffer would be a fault. */
static void one_rank_in_place_touches_nothing(void)
{
    enum { BYTES = 1 << 20 };
    void *buffer = mmap(NULL, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Request request;
    CHECK(buffer != MAP_FAILED);
    MPI_Iallreduce(MPI_IN_PLACE, buffer, BYTES / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Scan_init(MPI_IN_PLACE, buffer, BYTES / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF,
                  MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    MPI_Ibcast(buffer, BYTES, MPI_BYTE, 0, MPI_COMM_SELF, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, buffer, BYTES, MPI_BYTE, MPI_COMM_SELF);
    munmap(buffer, BYTES);
    CHECK_CALLS("MPI_Iallreduce", SERVED);
    CHECK_CALLS("MPI_Scan_init", SERVED);
    CHECK_CALLS("MPI_Ibcast", SERVED);
    CHECK_CALLS("MPI_Allgather", SERVED);
}

void nonblocking_cases(void)
{
    RUN_SERVED(one_rank_in_place_touches_nothing);
    RUN(results_are_those_of_the_blocking_calls);
    RUN(the_size_limit_is_four_mebibytes_over_all_ranks);
    RUN(sums_have_the_bits_of_the_blocking_calls);
    RUN(requests_complete_in_every_way_among_the_hosts);
    RUN(hundreds_may_be_outstanding_and_finish_in_any_order);
    RUN(one_request_may_linger_while_others_come_and_go);
    RUN(type_op_and_communicator_may_be_freed_while_pending);
    RUN(communicators_order_their_calls_independently);
}
