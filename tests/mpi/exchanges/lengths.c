/* Every call in every form, and the lengths at which the library changes method. */
#include "exchanges.h"

enum { BOTH_WIDTHS = 2, BOTH_PLACES = 2 };

static void every_call_works_in_every_form_and_width_and_in_place(void)
{
    static const size_t lengths[] = {5, SHORT, MEDIUM};
    unsigned turn = 0;
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        const int variants = FORMS * BOTH_WIDTHS * (is_neighbourhood(kind) ? 1 : BOTH_PLACES);
        for (int i = 0; i < variants * LENGTH(lengths); i++) {
            const int variant = i % variants;
            struct exchange exchange =
                exchange_for(ring, kind, variant % FORMS, lengths[i / variants], turn++);
            exchange.large_counts = variant / FORMS % BOTH_WIDTHS;
            exchange.in_place = variant / FORMS / BOTH_WIDTHS;
            exchange_run(exchange);
        }
    }
}

static void every_rank_can_be_the_root(void)
{
    for (enum exchange_kind kind = GATHER; kind <= SCATTERV; kind++) {
        for (int turn = 0; turn < FORMS * world_size; turn++) {
            struct exchange exchange =
                exchange_for(ring, kind, turn % FORMS, 20 + 100 * turn, turn);
            exchange.pattern.root = turn / FORMS;
            exchange_run(exchange);
        }
    }
}

static void empty_blocks_need_no_buffers(void)
{
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        for (int turn = 0; turn < 2 * FORMS; turn++) {
            struct exchange exchange = exchange_for(ring, kind, turn % FORMS, 0, turn);
            exchange.spread = EVEN;
            exchange_prepare(&exchange);
            for (int direction = SEND; direction <= RECEIVE && turn >= FORMS; direction++)
                if (exchange.arguments.halves[direction].buffer != MPI_IN_PLACE)
                    exchange.arguments.halves[direction].buffer = NULL;
            exchange_start(&exchange);
            exchange_finish(&exchange);
            exchange_release(&exchange);
        }
    }
    run_kinds(ring, ALLTOALL, NEIGHBOR_ALLTOALLW, 1);
}

/* Short lengths run in every form. The longer ones take the forms in turn. */
static void check_length(size_t bytes)
{
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        for (enum form form = BLOCKING; form <= PERSISTENT; form++) {
            struct exchange exchange = exchange_for(ring, kind, form, bytes, bytes);
            if (exchange.spread == UNEVEN)
                exchange.spread = EVEN;
            if (bytes < 20 * KIB || form == (kind + bytes) % FORMS)
                exchange_run(exchange);
        }
    }
}

/* A limit may apply to one block, to a rank's blocks for its peers, or to all its blocks. Chunks
 * are a power of two long on most machines. */
static void blocks_arrive_on_both_sides_of_every_limit(void)
{
    static const size_t limits[] = {40,       48,       56,       2 * KIB,  8 * KIB,
                                    16 * KIB, 32 * KIB, 64 * KIB, 128 * KIB};
    const int sharers[] = {1, world_size - 1, world_size};
    for (int i = 0; i < LENGTH(limits); i++) {
        for (int j = 0; j < LENGTH(sharers); j++) {
            if (j > 0 && sharers[j] <= 1)
                continue;
            check_length(limits[i] / sharers[j]);
            check_length(limits[i] / sharers[j] + 1);
        }
    }
}

static void blocks_of_a_mebibyte_arrive(void)
{
    check_length(MIB / world_size + 1);
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        struct exchange exchange = exchange_for(ring, kind, kind % FORMS, MIB + kind % 2, kind);
        exchange.spread = world_size > 3 ? LOPSIDED : EVEN;
        exchange_run(exchange);
    }
}

/* No rank but the two can tell from its own arguments that the exchange is a long one. */
static void one_long_block_arrives_among_short_ones(void)
{
    static const size_t lengths[] = {100, 3 * KIB, MEDIUM, LONG};
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        for (int turn = 0; turn < FORMS * LENGTH(lengths) && is_irregular(kind); turn++) {
            struct exchange exchange =
                exchange_for(ring, kind, turn % FORMS, lengths[turn / FORMS], turn);
            exchange.spread = LOPSIDED;
            exchange_run(exchange);
        }
    }
}

void length_cases(void)
{
    RUN(every_call_works_in_every_form_and_width_and_in_place);
    RUN(every_rank_can_be_the_root);
    RUN(empty_blocks_need_no_buffers);
    RUN(blocks_arrive_on_both_sides_of_every_limit);
    RUN(blocks_of_a_mebibyte_arrive);
    RUN(one_long_block_arrives_among_short_ones);
}
