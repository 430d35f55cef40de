/* Exchanges by every algorithm. Calls follow one another with no barrier between them, so that
 * quick ranks come to reuse slots that slow ones are still reading. */
#include "coll/exchange_team.h"
#include "p2p/p2p.h"
#include "ranks.h"

enum { UNTOUCHED = 0xa5 };

/* Only `sender` sends and only `receiver` receives; either may be EVERYONE. */
struct trial {
    int number, sender, receiver;
    size_t bytes;
    bool varied, in_place;
};

/* It is symmetric, as an exchange in place needs. */
static size_t length_between(const struct trial *trial, int a, int b)
{
    return trial->varied ? trial->bytes * (size_t)((a + b + trial->number) % 4) / 3 : trial->bytes;
}

static unsigned char byte_between(const struct trial *trial, int from, int to, size_t index)
{
    return (unsigned char)(index % 251 + 7 * (size_t)from + 31 * (size_t)to +
                           (size_t)trial->number);
}

static bool is_among(int rank, int chosen)
{
    return chosen == EVERYONE || chosen == rank;
}

static void run_trial(struct team *team, const struct trial *trial, enum algorithm algorithm)
{
    struct block sends[MOST_RANKS], receives[MOST_RANKS];
    struct p2p_operation operations[2 * MOST_RANKS];
    uint16_t peers[MOST_RANKS];
    struct exchange exchange = {.sends = trial->in_place ? receives : sends,
                                .receives = receives,
                                .operations = operations,
                                .size = rank_count,
                                .rank = my_rank,
                                .peers = peers,
                                .context = 100 + (uint64_t)trial->number,
                                .by_rank = true,
                                .in_place = trial->in_place};
    const size_t room = trial->bytes + 1;
    unsigned char *out = zeros(2 * room * (size_t)rank_count),
                  *in = out + room * (size_t)rank_count;
    describe("trial %d of %zu bytes by algorithm %d", trial->number, trial->bytes, algorithm);
    memset(in, UNTOUCHED, room * (size_t)rank_count);
    for (int rank = 0; rank < rank_count; rank++) {
        const size_t bytes = length_between(trial, my_rank, rank), at = room * (size_t)rank;
        peers[rank] = (uint16_t)peer_of(rank);
        for (size_t i = 0; i < bytes; i++)
            (trial->in_place ? in : out)[at + i] = byte_between(trial, my_rank, rank, i);
        if (rank != my_rank && is_among(my_rank, trial->sender) && is_among(rank, trial->receiver))
            sends[exchange.send_count++] = (struct block){buffer_packed(out + at), bytes, rank, 0};
        if (rank != my_rank && is_among(rank, trial->sender) && is_among(my_rank, trial->receiver))
            receives[exchange.receive_count++] =
                (struct block){buffer_packed(in + at), bytes, rank, 0};
    }
    const bool agreed = !trial->varied && trial->sender == EVERYONE && trial->receiver == EVERYONE;
    if (algorithm == ALGORITHM_AUTO) {
        exchange_start(&exchange);
        exchange_wait(&exchange);
    } else {
        team_run_exchange(team, &exchange, algorithm, agreed ? trial->bytes : 0);
    }
    CHECK(exchange.outcome.state == EXCHANGE_SOUND);
    for (const struct block *block = receives; block < receives + exchange.receive_count; block++) {
        const unsigned char *got = (unsigned char *)block->buffer.base;
        for (size_t i = 0; i < block->bytes; i++)
            CHECK(got[i] == byte_between(trial, block->rank, my_rank, i));
        CHECK(got[block->bytes] == UNTOUCHED);
    }
    free(out);
}

static void with_engine(void (*body)(struct team *team))
{
    CHECK(p2p_open());
    meet();
    p2p_connect();
    struct team *team = team_of_all(NULL, 4);
    body(team);
    team_leave(team);
    meet();
    p2p_stop_helper();
    meet();
}

/* ALGORITHM_AUTO stands for the nonblocking way, which needs no team. */
static const enum algorithm ways[] = {ALGORITHM_AUTO, ALGORITHM_FLAT, ALGORITHM_PAIRWISE,
                                      ALGORITHM_BRUCK};

static void try_every_pattern(struct team *team)
{
    /* Within a cell, a short slot and a long one; more than a slot; more than is swapped at once.
     */
    const size_t lengths[] = {3, 100, 1500, team->chunk / 2 + 9, SWAPPED_AT_ONCE + 70};
    int number = 0;
    for (size_t length = 0; length < LENGTH(lengths) - (rank_count > 3); length++) {
        for (size_t way = 0; way < LENGTH(ways); way++) {
            const int root = number % rank_count;
            const size_t bytes = lengths[length];
            const struct trial trials[] = {{number, EVERYONE, EVERYONE, bytes, false, false},
                                           {number + 1, EVERYONE, EVERYONE, bytes, true, false},
                                           {number + 2, EVERYONE, EVERYONE, bytes, way % 2, true},
                                           {number + 3, EVERYONE, root, bytes, length % 2, false},
                                           {number + 4, root, EVERYONE, bytes, length % 2, false}};
            for (size_t i = 0; i < LENGTH(trials); i++)
                run_trial(team, &trials[i], ways[way]);
            number += LENGTH(trials);
        }
    }
}

static void run_every_pattern(void)
{
    with_engine(try_every_pattern);
}

TEST(every_pattern_arrives_by_every_algorithm)
{
    for (int ranks = 2; ranks <= 5; ranks++)
        run_ranks(ranks, run_every_pattern);
}

static void run_ahead(struct team *team)
{
    for (int number = 0; number < 6 * CELLS; number++) {
        const bool gathers = number < 3 * CELLS;
        const struct trial trial = {
            number, gathers ? EVERYONE : 1, gathers ? 1 : EVERYONE, number % 3 ? 8 : 2000, false,
            false};
        run_trial(team, &trial, ALGORITHM_FLAT);
    }
}

RANKS_TEST(senders_that_run_ahead_do_not_overwrite_what_is_unread, 4)
{
    with_engine(run_ahead);
}

RUN_TESTS(cmocka_unit_test(every_pattern_arrives_by_every_algorithm),
          cmocka_unit_test(senders_that_run_ahead_do_not_overwrite_what_is_unread))
