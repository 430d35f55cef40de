/* Every blocking algorithm. Calls follow one another with no barrier between them, so that quick
 * ranks come to reuse slots that slow ones are still reading. */
#include "cases.h"

/* In words: a cell, just over one, a short slot, just over one, and more than all long slots. */
static const size_t counts[] = {1, CELL_BYTES / 8 + 1, SHORT_SLOT_BYTES / 8,
                                SHORT_SLOT_BYTES / 8 + 1, (LONG_SLOTS + 1) * LEAST_CHUNK / 8 + 3};

/* Large teams stop at a few chunks, to save time. */
static size_t count_at(size_t index)
{
    return rank_count > 4 ? smaller(counts[index], 3 * LEAST_CHUNK / 8 + 3) : counts[index];
}

static void reduce_every_way(struct team *team)
{
    uint64_t number = 1000 * (uint64_t)rank_count;
    for (size_t length = 0; length < LENGTH(counts); length++) {
        for (size_t method = 0; method < METHODS; method++) {
            /* Large teams share the cases among them. */
            if (rank_count > 5 && (method + length + (size_t)rank_count) % 4 > 0)
                continue;
            struct reduction_case one;
            const bool ordered = (++number + length) % 4 == 0;
            force_method(team, methods[method]);
            for (int pass = 0; pass <= ordered; pass++) {
                case_open(&one, methods[method], pass ? COMPOSITION : WRAPPING_SUM,
                          count_at(length), number);
                CHECK(team_reduce(team, &one.what));
                case_check(&one);
                case_close(&one);
            }
        }
    }
}

static void broadcast(struct team *team, size_t count, int root)
{
    uint64_t *words = zeros(8 * count + 8);
    const struct buffer buffer = buffer_packed(words);
    const bool keeps = my_rank == root || my_rank % 5 != 3;
    describe("bcast of %zu words from %d", count, root);
    for (size_t i = 0; my_rank == root && i < count; i++)
        words[i] = i * count + (size_t)root + 1;
    CHECK(team_bcast(team, keeps ? &buffer : NULL, 8 * count, root));
    for (size_t i = 0; keeps && i <= count; i++)
        CHECK(words[i] == (i < count ? i * count + (size_t)root + 1 : 0));
    free(words);
}

static void spread_every_way(struct team *team)
{
    int *arrived = shared_zeros(2 * MOST_RANKS * sizeof *arrived);
    for (int round = 0; round < 2 * (int)LENGTH(counts); round++) {
        const enum algorithm algorithm = round % 2 ? ALGORITHM_TREE : ALGORITHM_FLAT;
        force_method(team, (struct method){COLLECTIVE_BCAST, algorithm});
        broadcast(team, count_at((size_t)round / 2), round * 7 % rank_count);

        int *marks = arrived + round % 2 * MOST_RANKS;
        force_method(team, (struct method){COLLECTIVE_BARRIER, algorithm});
        marks[my_rank] = round + 1;
        CHECK(team_barrier(team));
        for (int rank = 0; rank < rank_count; rank++)
            CHECK(marks[rank] == round + 1);
    }
}

static void run_every_algorithm(void)
{
    struct team *team = scattered_team();
    reduce_every_way(team);
    spread_every_way(team);
    team_leave(team);
}

TEST(every_algorithm_is_right_on_1_to_17_ranks)
{
    for (int ranks = 1; ranks <= MOST_RANKS; ranks++)
        run_ranks(ranks, run_every_algorithm);
}

RANKS_TEST(ranks_that_run_ahead_do_not_overwrite_what_is_unread, 4)
{
    struct team *team = scattered_team();
    for (enum algorithm algorithm = ALGORITHM_FLAT; algorithm <= ALGORITHM_TREE; algorithm++) {
        force_method(team, (struct method){COLLECTIVE_BCAST, algorithm});
        for (size_t round = 0; round < 3 * CELLS; round++)
            broadcast(team, 1 + round % 9, 1);
    }
    for (size_t method = 0; method < METHODS; method++) {
        struct reduction_case cases[CELLS + 2];
        force_method(team, methods[method]);
        for (size_t i = 0; i < LENGTH(cases); i++)
            case_open(&cases[i], methods[method], WRAPPING_SUM, method % 2 ? 300 : 3,
                      4 * i + method);
        for (size_t i = 0; i < LENGTH(cases); i++)
            CHECK(team_reduce(team, &cases[i].what));
        for (size_t i = 0; i < LENGTH(cases); i++) {
            case_check(&cases[i]);
            case_close(&cases[i]);
        }
    }
    team_leave(team);
}

RANKS_TEST(the_short_path_reduces_in_place_and_apart, 4)
{
    struct team *team = scattered_team();
    for (int round = 0; round < 60; round++) {
        const int root = round % 5 - 1; /* from EVERYONE on */
        const size_t count = counts[round % 3];
        int64_t in[SHORT_SLOT_BYTES / 8], apart[LENGTH(in)];
        int64_t *out = root != EVERYONE && root != my_rank ? NULL : round % 2 ? in : apart;
        for (size_t i = 0; i < count; i++)
            in[i] = (int64_t)(i + (size_t)round) << my_rank;
        CHECK(
            team_reduce_short(team, kernels->of[ELEMENT_INT64][OP_SUM], in, out, 8 * count, root));
        for (size_t i = 0; out && i < count; i++)
            CHECK(out[i] == 15 * (int64_t)(i + (size_t)round));
    }
    team_leave(team);
}

static void reduce_long_units(void)
{
    enum { UNIT = 3 * LEAST_CHUNK / 2 };
    struct team *team = scattered_team();
    unsigned char *room = zeros(2 * UNIT);
    for (size_t method = 0; method < METHODS; method++) {
        struct reduction_case one;
        if (methods[method].collective == COLLECTIVE_REDUCE_SCATTER)
            continue;
        case_open(&one, methods[method], COMPOSITION, 2 * UNIT / 8, method);
        one.combiner.unit = UNIT;
        one.what.room = room;
        CHECK(team_reduce(team, &one.what));
        case_check(&one);
        case_close(&one);
    }
    free(room);
    team_leave(team);
}

TEST(a_unit_may_be_longer_than_a_slot)
{
    for (int ranks = 2; ranks <= 7; ranks++)
        run_ranks(ranks, reduce_long_units);
}

/* A first cache has a set for each line of a page. */
RANKS_TEST(the_flags_of_different_ranks_lie_in_different_cache_sets, 16)
{
#ifdef RANKS_ARE_THREADS
    rank_skip("they are one node rank");
#endif
    struct team *team = team_of_all(NULL, TREE_FAN_IN);
    int in_set[4096 / CACHE_LINE] = {0};
    for (int rank = 0; rank < rank_count; rank++)
        CHECK(++in_set[(uintptr_t)team_cell(team, rank, 1) % 4096 / CACHE_LINE] <= 4);
    team_leave(team);
}

RUN_TESTS(cmocka_unit_test(every_algorithm_is_right_on_1_to_17_ranks),
          cmocka_unit_test(ranks_that_run_ahead_do_not_overwrite_what_is_unread),
          cmocka_unit_test(the_short_path_reduces_in_place_and_apart),
          cmocka_unit_test(the_flags_of_different_ranks_lie_in_different_cache_sets),
          cmocka_unit_test(a_unit_may_be_longer_than_a_slot))
