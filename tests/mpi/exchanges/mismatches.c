/* A send and its receive that differ in length, with and without SHMLANE_CHECK. */
#include "exchanges.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct lengths {
    size_t sent, expected;
};

/* All blocks have one of the two lengths, but for those that one rank gives the other. The turn
 * decides whether that is the sender or the receiver, and which block, which may be a rank's own.
 */
static struct exchange mismatched(enum exchange_kind kind, enum form form, struct lengths lengths,
                                  unsigned turn)
{
    const bool typed = turn % 3 == 0 && lengths.sent % TINY == 0 && lengths.expected % TINY == 0;
    struct exchange exchange =
        (typed ? typed_exchange_for : exchange_for)(ring, kind, form, 0, turn);
    const struct pattern *pattern = &exchange.pattern;
    const unsigned choice = exchange.seed / 64;
    const enum direction direction = choice % 2;
    int rank = (int)(choice / 2 % world_size);
    if (pattern_blocks(pattern, rank, direction) == 0)
        rank = pattern->root;
    exchange.spread = EVEN;
    exchange.in_place = false;
    exchange.bytes = direction == SEND ? lengths.expected : lengths.sent;
    exchange.mismatch =
        (struct mismatch){true, rank, (int)(choice / 64 % pattern_blocks(pattern, rank, direction)),
                          direction, direction == SEND ? lengths.sent : lengths.expected};
    return exchange;
}

static struct lengths lengths_of(const struct exchange *exchange, int receiver, int index)
{
    const struct origin origin = pattern_origin(&exchange->pattern, receiver, index);
    return (struct lengths){block_bytes(exchange, origin.rank, SEND, origin.index),
                            block_bytes(exchange, receiver, RECEIVE, index)};
}

static bool receives_a_mismatch(const struct exchange *exchange)
{
    for (int i = 0; i < pattern_blocks(&exchange->pattern, world_rank, RECEIVE); i++) {
        const struct lengths lengths = lengths_of(exchange, world_rank, i);
        if (lengths.sent != lengths.expected)
            return true;
    }
    return false;
}

/* Returns the code of the call that completes the exchange. The calls before it must succeed. */
static int outcome_of(struct exchange *exchange)
{
    if (exchange->form == BLOCKING) {
        exchange_fill(exchange);
        return exchange_issue(exchange);
    }
    exchange_start(exchange);
    return MPI_Wait(&exchange->request, MPI_STATUS_IGNORE);
}

/* Each faulty exchange is followed by a sound one of its kind, which would meet any leftovers. */
static void visit_mismatches(const struct lengths *lengths, int count, bool every_kind,
                             void (*check)(const struct exchange *exchange, int code))
{
    static char subject[96];
    unsigned turn = 0;
    MPI_Comm_set_errhandler(ring->comm, MPI_ERRORS_RETURN);
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        if (!every_kind && (kind == ALLTOALL || kind == ALLGATHER || kind == ALLGATHERV))
            continue;
        for (int i = 0; i < FORMS * count; i++, turn++) {
            struct exchange exchange =
                mismatched(kind, i % FORMS, lengths[i / FORMS], turn + i / FORMS);
            const struct mismatch *mismatch = &exchange.mismatch;
            snprintf(subject, sizeof subject, "rank %d %s %zu bytes in block %d", mismatch->rank,
                     mismatch->direction == SEND ? "sends" : "expects", mismatch->bytes,
                     mismatch->index);
            test_subject(subject);
            exchange_prepare(&exchange);
            for (int runs = exchange.form == PERSISTENT ? 2 : 1; runs > 0; runs--)
                check(&exchange, outcome_of(&exchange));
            exchange_release(&exchange);
            exchange_run(exchange_for(ring, kind, exchange.form, i % 2 ? 8 : SHORT, turn));
        }
    }
    MPI_Comm_set_errhandler(ring->comm, MPI_ERRORS_ARE_FATAL);
}

static void check_truncation(const struct exchange *exchange, int code)
{
    CHECK_CLASS(code, receives_a_mismatch(exchange) ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    exchange_check(exchange);
}

static void a_block_that_is_too_long_is_truncated_at_its_receiver(void)
{
    static const struct lengths lengths[] = {
        {5, 4},    {2 * TINY, TINY}, {SHORT + 1, SHORT},  {MEDIUM, TINY}, {MEDIUM + TINY, MEDIUM},
        {LONG, 8}, {LONG, MEDIUM},   {LONG + TINY, LONG},
    };
    visit_mismatches(lengths, LENGTH(lengths), false, check_truncation);
}

static void check_acceptance(const struct exchange *exchange, int code)
{
    CHECK_SUCCESS(code);
    exchange_check(exchange);
}

static void a_block_that_is_too_short_fills_the_start_of_its_place(void)
{
    static const struct lengths lengths[] = {
        {4, 5},    {TINY, 2 * TINY}, {SHORT, SHORT + 1},  {TINY, MEDIUM}, {MEDIUM, MEDIUM + TINY},
        {8, LONG}, {MEDIUM, LONG},   {LONG, LONG + TINY},
    };
    visit_mismatches(lengths, LENGTH(lengths), false, check_acceptance);
}

/* Longer blocks of an all-to-all or an allgather take several steps, whose number must agree. */
static void short_blocks_may_disagree_in_every_kind(void)
{
    visit_mismatches((struct lengths[]){{9, 8}, {2 * TINY, TINY}}, 2, true, check_truncation);
    visit_mismatches((struct lengths[]){{8, 9}, {TINY, 2 * TINY}}, 2, true, check_acceptance);
}

/* The host's trees pass blocks on, and so spread a mismatch to other ranks. */
void mismatch_cases(void)
{
    RUN_SERVED(a_block_that_is_too_long_is_truncated_at_its_receiver);
    RUN_SERVED(a_block_that_is_too_short_fills_the_start_of_its_place);
    RUN_SERVED(short_blocks_may_disagree_in_every_kind);
}

static bool names_a_mismatch(const struct exchange *exchange, const char *message)
{
    for (int receiver = 0; receiver < world_size; receiver++) {
        for (int i = 0; i < pattern_blocks(&exchange->pattern, receiver, RECEIVE); i++) {
            const struct lengths lengths = lengths_of(exchange, receiver, i);
            char text[128];
            snprintf(text, sizeof text, "rank %d sends %zu bytes to rank %d, which expects %zu",
                     pattern_origin(&exchange->pattern, receiver, i).rank, lengths.sent, receiver,
                     lengths.expected);
            if (lengths.sent != lengths.expected && strstr(message, text))
                return true;
        }
    }
    return false;
}

/* Other ranks than the receiver may be told too. One that is not must have its data. */
static void check_diagnosis(const struct exchange *exchange, int code)
{
    char message[MPI_MAX_ERROR_STRING];
    int length;
    if (code == MPI_SUCCESS && !receives_a_mismatch(exchange)) {
        exchange_check(exchange);
        return;
    }
    CHECK_CLASS(code, MPI_ERR_COUNT);
    MPI_Error_string(code, message, &length);
    CHECK_THAT(names_a_mismatch(exchange, message), "the error \"%s\" names no mismatch", message);
}

static void a_disagreement_names_both_ranks_and_both_lengths(void)
{
    static const struct lengths lengths[] = {
        {5, 4},       {TINY, 2 * TINY}, {0, TINY}, {TINY, 0},
        {LONG, TINY}, {SHORT, LONG},    {0, LONG}, {LONG, 0},
    };
    CHECK(getenv("SHMLANE_CHECK"));
    visit_mismatches(lengths, LENGTH(lengths), true, check_diagnosis);
}

void disagreement_cases(void)
{
    RUN_SERVED(a_disagreement_names_both_ranks_and_both_lengths);
}
