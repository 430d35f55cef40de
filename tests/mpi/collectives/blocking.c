/* The blocking collectives on one node, as the built-in table runs them. */
#include "collectives.h"
#include "support/system.h"

#include <pthread.h>
#include <stdlib.h>

static void every_length_works(void)
{
    struct operand bytes = predefined_operand(MPI_UINT8_T, MPI_BXOR);
    struct operand doubles = predefined_operand(MPI_DOUBLE, MPI_SUM);
    struct call call = {.comm = MPI_COMM_WORLD, .operand = &bytes};
    for (int length = 0; length <= 130; length++)
        run_collectives(BARRIER, ALLGATHERV, call, length);
    for (int power = 256; power <= 256 * 1024; power *= 2)
        for (int length = power - 1; length <= power + 1; length++)
            run_collectives(BCAST, ALLGATHERV, call, length);
    call.operand = &doubles;
    for (int length = 8; length < 6000000; length = length * 3 + 8)
        run_collectives(BCAST, ALLGATHERV, call, length);
    CHECK_COMM(MPI_COMM_WORLD, SERVED);
    check_collectives(ALLGATHERV, BLOCKING, SERVED);
}

static void every_root_works(void)
{
    struct operand operand = predefined_operand(MPI_INT, MPI_MAX);
    for (int root = 0; root < world_size; root++) {
        for (int count = 1; count < 100000; count *= 40) {
            struct call call = {BCAST,          BLOCKING,     MPI_COMM_WORLD, &operand,
                                .count = count, .root = root, .seed = root};
            call_run(call);
            call.collective = REDUCE;
            call_run(call);
            call.in_place = true;
            call_run(call);
        }
    }
}

static void nobody_leaves_a_barrier_before_the_last_arrives(void)
{
    for (int late = 0; late < world_size; late++) {
        beacons_reset();
        if (world_rank == late) {
            sleep_seconds(0.01);
            beacon_raise();
        }
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(beacon_is_raised(late));
    }
}

/* Rooted collectives and scans let a rank run ahead, into buffers that others have yet to read. */
static void ranks_that_run_ahead_overwrite_nothing(void)
{
    static const enum kind collectives[] = {BCAST, REDUCE, SCAN, EXSCAN};
    struct operand operand = predefined_operand(MPI_LONG, MPI_SUM);
    for (int i = 0; i < 2 * LENGTH(collectives); i++) {
        if (world_rank == (i % 2 ? 0 : world_size - 1))
            sleep_seconds(0.005);
        for (int round = 0; round < 100; round++)
            call_run((struct call){collectives[i / 2], BLOCKING, MPI_COMM_WORLD, &operand,
                                   .count = round % 10 == 9 ? 700 : 2, .seed = round});
    }
}

static void any_sequence_of_collectives_works(void)
{
    struct operand operand = predefined_operand(MPI_INT, MPI_SUM);
    for (unsigned round = 0; round < scaled(3000); round++) {
        unsigned long long choice = scramble(round, 0);
        int most = choice % 50 == 0 ? 40000 : choice % 5 == 0 ? 600 : 16;
        call_run((struct call){(enum kind)((choice >> 8) % COLLECTIVE_COUNT), BLOCKING,
                               MPI_COMM_WORLD, &operand, .count = (int)((choice >> 16) % most),
                               .root = (int)((choice >> 40) % world_size),
                               .in_place = choice >> 60 & 1, .seed = round});
    }
}

static void waiting_in_a_collective_keeps_the_host_moving(void)
{
    enum { BYTES = 1 << 20 };
    struct operand operand = predefined_operand(MPI_INT, MPI_SUM);
    void *message = allocate(BYTES);
    for (enum kind collective = BARRIER; collective < COLLECTIVE_COUNT; collective++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (world_rank == 1)
            MPI_Irecv(message, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
        if (world_rank == 0) {
            fill_pattern(message, BYTES, collective);
            sleep_seconds(0.003);
            MPI_Ssend(message, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        }
        call_run((struct call){collective, BLOCKING, MPI_COMM_WORLD, &operand, .count = 1,
                               .root = collective == REDUCE});
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(world_rank > 1 || has_pattern(message, BYTES, collective));
    }
    free(message);
}

static void *use_communicator(void *argument)
{
    struct operand operand = user_operand(HOLES_ORDERED);
    struct call call = {.comm = *(MPI_Comm *)argument, .operand = &operand};
    for (int round = 0; round < (host_only() ? 1 : 12); round++) {
        call.form = (enum form)(round % 3);
        run_collectives(BARRIER, EXSCAN, call, round % 4 ? 20 : 50000);
    }
    user_operand_free(&operand);
    return NULL;
}

static void threads_use_different_communicators_at_once(void)
{
    MPI_Comm comms[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int turn = 0; turn < 3; turn++) { /* in a different order on each rank */
        int i = (turn + world_rank) % 3;
        CHECK_EQUAL(pthread_create(&threads[i], NULL, use_communicator, &comms[i]), 0);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 3; i++) {
        CHECK_COMM(comms[i], SERVED);
        MPI_Comm_free(&comms[i]);
    }
    CHECK_CALLS("MPI_Iallreduce", SERVED);
}

void blocking_cases(void)
{
    int level;
    MPI_Query_thread(&level);
    RUN(every_length_works);
    RUN(every_root_works);
    RUN(nobody_leaves_a_barrier_before_the_last_arrives);
    RUN(ranks_that_run_ahead_overwrite_nothing);
    RUN(any_sequence_of_collectives_works);
    if (world_size > 1)
        RUN(waiting_in_a_collective_keeps_the_host_moving);
    if (level == MPI_THREAD_MULTIPLE)
        RUN(threads_use_different_communicators_at_once);
}
