#include "cases.h"

#define UNTOUCHED UINT64_C(0x5a5a5a5a5a5a5a5a)

#define REDUCTIONS(collective)                                                                     \
    {collective, ALGORITHM_FLAT}, {collective, ALGORITHM_TREE}, {collective, ALGORITHM_SLICES},    \
    {                                                                                              \
        collective, ALGORITHM_RING                                                                 \
    }
const struct method methods[] = {
    REDUCTIONS(COLLECTIVE_REDUCE),         REDUCTIONS(COLLECTIVE_ALLREDUCE),
    REDUCTIONS(COLLECTIVE_REDUCE_SCATTER), {COLLECTIVE_SCAN, ALGORITHM_FLAT},
    {COLLECTIVE_SCAN, ALGORITHM_CHAIN},    {COLLECTIVE_SCAN, ALGORITHM_TREE},
};

struct team *scattered_team(void)
{
    struct place places[MOST_RANKS];
    for (int rank = 0; rank < rank_count; rank++)
        places[rank] = (struct place){(rank + 1) % 2, (rank + 1) % 2, rank % 6};
    if (my_rank == 0)
        node_header(0)->private_cache = 1;
    meet();
    return team_of_all(places, rank_count % 5 == 1 ? TREE_FAN_IN : 2 + rank_count % 2);
}

void force_method(struct team *team, struct method method)
{
    struct forced forced = {0};
    forced.algorithm[method.collective] = (uint8_t)method.algorithm;
    team_force(team, &forced);
    CHECK(team_algorithm(team, method.collective, 8, false) == method.algorithm);
}

/* x -> high * x + low, first for `a` and then for `b`. */
static uint64_t composed(uint64_t a, uint64_t b)
{
    return ((a >> 32) * (b >> 32)) << 32 | (uint32_t)((b >> 32) * a + b);
}

static void compose(const struct combiner *combiner, void *result, const void *left,
                    const void *right, size_t bytes)
{
    CHECK(bytes % combiner->unit == 0);
    for (size_t i = 0; i < bytes / 8; i++)
        ((uint64_t *)result)[i] =
            composed(((const uint64_t *)left)[i], ((const uint64_t *)right)[i]);
}

union word {
    uint64_t bits;
    double real;
};

static uint64_t operand(const struct reduction_case *one, int rank, size_t index)
{
    const uint64_t bits = scramble(one->number << 32 | (uint64_t)rank << 24 | index);
    if (one->arithmetic == ROUNDING_SUM)
        return (union word){.real = 1.0 / (double)(1 + bits % 1000)}.bits;
    return bits | (uint64_t)1 << 32; /* an odd factor loses nothing */
}

static void choose_blocks(struct reduction_case *one, size_t count, bool uneven)
{
    const size_t unit = one->combiner.unit, share = count / (size_t)rank_count + 1;
    one->bounds[0] = 0;
    for (int rank = 0; rank < rank_count; rank++)
        one->bounds[rank + 1] =
            one->bounds[rank] +
            round_up(8 * share, unit) * (uneven ? scramble(one->number + (uint64_t)rank) % 3 : 1);
    one->what.bounds = uneven ? one->bounds : NULL;
    one->what.bytes = one->bounds[rank_count];
    one->what.keep_from = one->bounds[my_rank];
    one->what.keep_to = one->bounds[my_rank + 1];
}

static size_t step_of(const struct buffer *buffer)
{
    return buffer->layout ? 2 : 1;
}

static uint64_t *untouched_words(size_t bytes)
{
    return memset(zeros(2 * bytes + 8), (unsigned char)UNTOUCHED, 2 * bytes + 8);
}

void case_open(struct reduction_case *one, struct method method, enum arithmetic arithmetic,
               size_t count, uint64_t number)
{
    const uint64_t common = scramble(number), own = scramble(common + (uint64_t)my_rank);
    *one = (struct reduction_case){.arithmetic = arithmetic, .number = number};
    one->spaced = layout_of(shape_block(8), 16);
    one->combiner = (struct combiner){
        .custom = compose, .unit = 24, .ordered = common >> 8 & 1, .noncommutative = true};
    if (arithmetic != COMPOSITION)
        one->combiner = (struct combiner){
            .kernel =
                kernels->of[arithmetic == ROUNDING_SUM ? ELEMENT_DOUBLE : ELEMENT_UINT64][OP_SUM],
            .unit = 8};

    struct reduction *what = &one->what;
    what->collective = method.collective;
    what->combiner = &one->combiner;
    what->bytes = round_up(8 * count, one->combiner.unit);
    what->root =
        method.collective == COLLECTIVE_REDUCE ? (int)(common % (uint64_t)rank_count) : EVERYONE;
    what->exclusive = method.collective == COLLECTIVE_SCAN && common & 1;
    if (method.collective == COLLECTIVE_REDUCE_SCATTER)
        choose_blocks(one, count, common & 1);
    else if (what->root == EVERYONE ? my_rank >= what->exclusive : my_rank == what->root)
        what->keep_to = what->bytes;
    what->in_place = own % 3 == 0 && (what->root == EVERYONE || what->root == my_rank);

    one->in = untouched_words(what->bytes);
    one->out = untouched_words(what->bytes);
    what->in = (struct buffer){(char *)one->in, (own >> 8) % 3 ? NULL : &one->spaced, 0};
    what->out = (struct buffer){(char *)one->out, (own >> 16) % 3 ? NULL : &one->spaced, 0};
    if (what->in_place)
        what->out = buffer_from(what->in, what->keep_from);
    for (size_t i = 0; i < what->bytes / 8; i++)
        one->in[i * step_of(&what->in)] = operand(one, my_rank, i);
    describe("%s by %s of %zu bytes, arithmetic %d, case %lu", collective_names[method.collective],
             algorithms[method.algorithm].name, what->bytes, arithmetic, number);
}

static bool is_result(const struct reduction_case *one, size_t index, uint64_t found)
{
    const int ranks =
        one->what.collective == COLLECTIVE_SCAN ? my_rank + !one->what.exclusive : rank_count;
    union word sum = {operand(one, 0, index)};
    for (int rank = 1; rank < ranks; rank++) {
        const union word term = {operand(one, rank, index)};
        if (one->arithmetic == ROUNDING_SUM)
            sum.real += term.real;
        else
            sum.bits = one->arithmetic == COMPOSITION ? composed(sum.bits, term.bits)
                                                      : sum.bits + term.bits;
    }
    if (one->arithmetic != ROUNDING_SUM)
        return found == sum.bits;
    return __builtin_fabs((union word){found}.real - sum.real) < 1e-14 * sum.real;
}

void case_check(const struct reduction_case *one)
{
    const struct reduction *what = &one->what;
    const size_t count = what->bytes / 8, from = what->keep_from / 8, to = what->keep_to / 8;
    const size_t in_step = step_of(&what->in), out_step = step_of(&what->out);
    for (size_t at = 0; at <= 2 * count; at++) {
        const size_t in = at / in_step, out = from + at / out_step;
        if (at % in_step > 0 || in >= count)
            CHECK(one->in[at] == UNTOUCHED);
        else if (what->in_place && in >= from && in < to)
            CHECK(is_result(one, in, one->in[at]));
        else
            CHECK(one->in[at] == operand(one, my_rank, in));
        if (what->in_place || at % out_step > 0 || out >= to)
            CHECK(one->out[at] == UNTOUCHED);
        else
            CHECK(is_result(one, out, one->out[at]));
    }
}

void case_close(struct reduction_case *one)
{
    shape_release(one->spaced.shape);
    free(one->in);
    free(one->out);
}
