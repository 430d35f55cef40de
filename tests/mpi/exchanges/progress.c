/* Ranks that are out of step: one finishes while its peers stay out of MPI, or runs far ahead. */
#include "exchanges.h"

#include <stdlib.h>

/* Runs `step` on one rank at a time, from `first` round the ring. The others make no MPI call. */
static void take_turns(int first, void (*step)(struct exchange *), struct exchange *exchange)
{
    for (int place = 0; place < world_size; place++) {
        const int rank = (first + place) % world_size;
        if (rank == world_rank) {
            step(exchange);
            beacon_raise();
        }
        beacon_await(rank);
    }
}

static void finish_by_testing(struct exchange *exchange)
{
    for (int ended = false; !ended;)
        CHECK_SUCCESS(MPI_Test(&exchange->request, &ended, MPI_STATUS_IGNORE));
    exchange_check(exchange);
}

static void check_progress(struct exchange exchange, int turn)
{
    exchange_prepare(&exchange);
    if (exchange.form == PERSISTENT)
        CHECK_SUCCESS(exchange_issue(&exchange));
    exchange_describe(&exchange);
    take_turns(turn % world_size, exchange_start, &exchange);
    take_turns(turn / 2 % world_size, turn % 3 ? exchange_finish : finish_by_testing, &exchange);
    exchange_release(&exchange);
}

static void a_rank_finishes_while_its_peers_make_no_call(void)
{
    static const size_t lengths[] = {TINY, MEDIUM, LONG};
    int turn = 0;
    beacons_reset();
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++)
        for (int i = 0; i < LENGTH(lengths); i++)
            for (enum form form = NONBLOCKING; form <= PERSISTENT; form++, turn++)
                check_progress(typed_exchange_for(ring, kind, form, lengths[i], turn), turn + kind);
}

static void very_long_blocks_move_while_the_peers_make_no_call(void)
{
    beacons_reset();
    for (int turn = 0; turn < 4; turn++) {
        struct exchange exchange =
            exchange_for(ring, ALLTOALLV, turn % 2 ? PERSISTENT : NONBLOCKING, 5 * MIB, turn);
        exchange.spread = LOPSIDED;
        exchange.in_place = turn / 2;
        check_progress(exchange, turn);
    }
}

/* An algorithm that passes blocks on would need calls from the ranks in between. */
static void no_algorithm_needs_calls_from_the_peers(void)
{
    static const char *const algorithms[] = {"alltoall=bruck", "pairwise", "flat"};
    struct topology *own = ring_create(MPI_COMM_WORLD);
    beacons_reset();
    for (int i = 0; i < LENGTH(algorithms); i++) {
        test_subject(algorithms[i]);
        set_comm_info(own->comm, "shmlane_algorithm", algorithms[i]);
        for (enum exchange_kind kind = ALLTOALL; kind <= ALLGATHERV; kind++)
            check_progress(exchange_for(own, kind, NONBLOCKING, 8, i), i + kind);
    }
    topology_free(own);
}

/* The pause only makes it likely that the others get ahead. Each call has data of its own. */
static void check_running_ahead(enum exchange_kind kind, enum form form, size_t bytes, int calls)
{
    struct exchange exchange = exchange_for(ring, kind, form, bytes, 0);
    exchange.spread = EVEN;
    exchange_prepare(&exchange);
    for (int call = 0; call < calls; call++) {
        const int late = is_gather(kind) ? exchange.pattern.root : exchange.pattern.root + 1;
        if (call == 1 && world_rank == late % world_size)
            sleep_seconds(0.005);
        exchange_start(&exchange);
        exchange_finish(&exchange);
    }
    exchange_release(&exchange);
}

static void a_rank_that_only_sends_may_run_far_ahead(void)
{
    for (enum exchange_kind kind = GATHER; kind <= SCATTERV; kind++) {
        for (enum form form = BLOCKING; form <= PERSISTENT; form++) {
            check_running_ahead(kind, form, 8, 400);
            check_running_ahead(kind, form, kind % 2 ? SHORT : 10 * SHORT, 150);
        }
    }
}

/* Starting is local, even for the first call on a communicator. */
static void a_rank_starts_hundreds_before_the_others_start_one(void)
{
    enum { CALLS = 40 * EXCHANGE_KINDS };
    struct topology *fresh = ring_create(MPI_COMM_WORLD);
    struct exchange *exchanges = allocate(CALLS * sizeof *exchanges);
    const int early = world_size - 1;
    beacons_reset();
    if (world_rank != early)
        beacon_await(early);
    for (int i = 0; i < CALLS; i++) {
        exchanges[i] =
            exchange_for(fresh, i % EXCHANGE_KINDS, NONBLOCKING, i % 3 ? 8 : 12 * KIB, i);
        exchange_prepare(&exchanges[i]);
        exchange_start(&exchanges[i]);
    }
    beacon_raise();
    for (int i = CALLS - 1; i >= 0; i--) {
        exchange_finish(&exchanges[i]);
        exchange_release(&exchanges[i]);
    }
    free(exchanges);
    topology_free(fresh);
}

void progress_cases(void)
{
    RUN_SERVED(a_rank_finishes_while_its_peers_make_no_call);
    RUN_SERVED(very_long_blocks_move_while_the_peers_make_no_call);
    RUN_SERVED(no_algorithm_needs_calls_from_the_peers);
    RUN(a_rank_that_only_sends_may_run_far_ahead);
    RUN(a_rank_starts_hundreds_before_the_others_start_one);
}
