/* Many exchanges at once, and what a program may do while they are pending. */
#include "exchanges.h"

#include <pthread.h>
#include <stdlib.h>

enum { PENDING = 4 * EXCHANGE_KINDS };

/* Prepares PENDING exchanges of every kind and of mixed lengths, for release_all. */
static struct exchange *prepare_all(const struct topology *topology, enum form form, unsigned turn)
{
    static const size_t lengths[] = {TINY, MEDIUM, SHORT, TINY, 3 * MEDIUM};
    struct exchange *exchanges = allocate(PENDING * sizeof *exchanges);
    for (int i = 0; i < PENDING; i++) {
        exchanges[i] = (route_of(form) == SERVED ? typed_exchange_for : exchange_for)(
            topology, i % EXCHANGE_KINDS, form, lengths[i % LENGTH(lengths)], turn * PENDING + i);
        exchange_prepare(&exchanges[i]);
    }
    return exchanges;
}

static void start_all(struct exchange *exchanges)
{
    for (int i = 0; i < PENDING; i++)
        exchange_start(&exchanges[i]);
}

/* A permutation that differs among ranks, since these steps share no factor with PENDING. */
static int in_own_order(int place, int turn)
{
    static const int steps[] = {1, PENDING - 1, 5, 11, 25};
    return (place * steps[(world_rank + turn) % LENGTH(steps)] + 3 * world_rank) % PENDING;
}

static void finish_all(struct exchange *exchanges, int turn)
{
    for (int place = 0; place < PENDING; place++)
        exchange_finish(&exchanges[in_own_order(place, turn)]);
}

static void release_all(struct exchange *exchanges)
{
    for (int i = 0; i < PENDING; i++)
        exchange_release(&exchanges[i]);
    free(exchanges);
}

static void pending_exchanges_are_completed_in_any_order(void)
{
    for (int turn = 0; turn < 2; turn++) {
        struct exchange *exchanges = prepare_all(ring, NONBLOCKING, turn);
        start_all(exchanges);
        finish_all(exchanges, turn);
        release_all(exchanges);
    }
}

static void each_result_is_there_when_its_request_is_reported(void)
{
    struct exchange *exchanges = prepare_all(ring, NONBLOCKING, 2);
    MPI_Request requests[PENDING];
    MPI_Status statuses[PENDING];
    start_all(exchanges);
    for (int i = 0; i < PENDING; i++) {
        requests[i] = exchanges[i].request;
        exchanges[i].request = MPI_REQUEST_NULL;
    }
    for (int left = PENDING, count = 0, indices[PENDING]; left > 0; left -= count) {
        CHECK_SUCCESS((world_rank % 2 ? MPI_Waitsome : MPI_Testsome)(PENDING, requests, &count,
                                                                     indices, statuses));
        CHECK(count >= 0);
        for (int i = 0; i < count; i++)
            exchange_check(&exchanges[indices[i]]);
    }
    release_all(exchanges);
}

static void blocking_collectives_pass_pending_ones(void)
{
    struct exchange *exchanges = prepare_all(ring, NONBLOCKING, 3);
    for (int i = 0; i < PENDING; i++) {
        int ranks = 1;
        exchange_start(&exchanges[i]);
        exchange_run(exchange_for(ring, i % EXCHANGE_KINDS, BLOCKING, i % 3 ? TINY : MEDIUM, i));
        MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, ring->comm);
        CHECK_EQUAL(ranks, world_size);
    }
    finish_all(exchanges, 0);
    release_all(exchanges);
}

static void wildcard_receives_and_probes_see_no_block(void)
{
    MPI_Comm comm = ring->comm;
    for (enum form form = NONBLOCKING; form <= PERSISTENT; form++) {
        struct exchange *exchanges = prepare_all(ring, form, 4);
        MPI_Request wildcard;
        int found, value = -1;
        start_all(exchanges);
        MPI_Barrier(comm);
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
        MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &wildcard);
        finish_all(exchanges, 0);
        run_kinds(ring, ALLTOALL, NEIGHBOR_ALLTOALLW, 5 * KIB);
        MPI_Test(&wildcard, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
        MPI_Barrier(comm);
        MPI_Send(&world_rank, 1, MPI_INT, next_rank(), 0, comm);
        MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, previous_rank());
        release_all(exchanges);
    }
}

static void exchanges_take_no_message_of_the_program(void)
{
    enum { TAGS = 40 };
    MPI_Request requests[TAGS];
    MPI_Status statuses[TAGS];
    for (int tag = 0; tag < TAGS; tag++)
        MPI_Isend(&world_rank, 1, MPI_INT, next_rank(), tag, ring->comm, &requests[tag]);
    run_kinds(ring, ALLTOALL, NEIGHBOR_ALLTOALLW, MEDIUM);
    for (int tag = 0, value; tag < TAGS; tag++) {
        MPI_Recv(&value, 1, MPI_INT, previous_rank(), MPI_ANY_TAG, ring->comm, statuses);
        CHECK(value == previous_rank() && statuses[0].MPI_TAG == tag);
    }
    MPI_Waitall(TAGS, requests, statuses);
}

static void ranks_start_persistent_requests_in_different_orders(void)
{
    struct exchange *exchanges = prepare_all(ring, PERSISTENT, 5);
    for (int i = 0; i < PENDING; i++)
        CHECK_SUCCESS(exchange_issue(&exchanges[i]));
    for (int turn = 0; turn < 3; turn++) {
        MPI_Request requests[PENDING];
        for (int place = 0; place < PENDING; place++) {
            struct exchange *exchange = &exchanges[in_own_order(place, turn)];
            requests[place] = exchange->request;
            if (turn == 1)
                exchange_fill(exchange);
            else
                exchange_start(exchange);
        }
        if (turn == 1)
            CHECK_SUCCESS(MPI_Startall(PENDING, requests));
        finish_all(exchanges, turn + 2);
    }
    release_all(exchanges);
}

static void a_persistent_request_that_never_starts_moves_nothing(void)
{
    struct exchange *exchanges = prepare_all(ring, PERSISTENT, 6);
    for (int i = 0; i < PENDING; i++) {
        const struct side *side = &exchanges[i].sides[RECEIVE];
        CHECK_SUCCESS(exchange_issue(&exchanges[i]));
        CHECK_SUCCESS(MPI_Wait(&exchanges[i].request, MPI_STATUS_IGNORE));
        CHECK(all_bytes_are(side->memory, side->bytes, 0));
    }
    release_all(exchanges);
    run_kinds(ring, ALLTOALL, NEIGHBOR_ALLTOALLW, SHORT);
}

/* The host hands freed handles out again at once, here to types and a communicator that are used
 * before the old requests complete. */
static void types_and_communicators_may_be_freed_while_requests_are_pending(void)
{
    for (enum form form = NONBLOCKING; form <= PERSISTENT; form++) {
        struct topology *doomed = ring_create(MPI_COMM_WORLD);
        struct exchange *exchanges = prepare_all(doomed, form, 7);
        for (int i = 0; i < PENDING; i++) {
            exchange_start(&exchanges[i]);
            exchange_free_types(&exchanges[i]);
        }
        MPI_Comm_free(&doomed->comm);
        struct topology *heir = ring_create(MPI_COMM_WORLD);
        run_kinds(heir, ALLTOALL, NEIGHBOR_ALLTOALLW, SHORT);
        finish_all(exchanges, 1);
        if (form == PERSISTENT) {
            start_all(exchanges);
            finish_all(exchanges, 2);
        }
        release_all(exchanges);
        topology_free(heir);
        topology_free(doomed);
    }
}

static void *exchange_in_a_thread(void *topology)
{
    for (size_t bytes = 10; bytes < LONG; bytes *= 20)
        run_kinds(topology, ALLTOALL, NEIGHBOR_ALLTOALLW, bytes);
    return NULL;
}

static void threads_exchange_on_their_own_communicators(void)
{
    enum { THREADS = 3 };
    pthread_t threads[THREADS];
    struct topology *rings[THREADS];
    for (int i = 0; i < THREADS; i++)
        rings[i] = ring_create(MPI_COMM_WORLD);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, exchange_in_a_thread, rings[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        topology_free(rings[i]);
}

void request_cases(void)
{
    int level;
    MPI_Query_thread(&level);
    RUN(pending_exchanges_are_completed_in_any_order);
    RUN(each_result_is_there_when_its_request_is_reported);
    RUN(blocking_collectives_pass_pending_ones);
    RUN(wildcard_receives_and_probes_see_no_block);
    RUN(exchanges_take_no_message_of_the_program);
    RUN(ranks_start_persistent_requests_in_different_orders);
    RUN(a_persistent_request_that_never_starts_moves_nothing);
    RUN(types_and_communicators_may_be_freed_while_requests_are_pending);
    if (level == MPI_THREAD_MULTIPLE)
        RUN(threads_exchange_on_their_own_communicators);
}
