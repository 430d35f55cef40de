#include "coll/choice.h"

#include "coll/control_block.h"
#include "shm/node.h"

#define ANY SIZE_MAX

struct tuning tuning;

/* Rows for 2 ranks are measured; the others are modelled. See docs/model.md. */
static const struct rule built_in[] = {
    /* collective, algorithm, least ranks, most ranks, most bytes */
    {COLLECTIVE_BARRIER, ALGORITHM_FLAT, 1, 16, ANY},
    {COLLECTIVE_BARRIER, ALGORITHM_TREE, 1, ANY, ANY},

    {COLLECTIVE_BCAST, ALGORITHM_FLAT, 1, 32, ANY},
    {COLLECTIVE_BCAST, ALGORITHM_TREE, 1, ANY, ANY},

    {COLLECTIVE_REDUCE, ALGORITHM_FLAT, 1, 2, ANY},
    {COLLECTIVE_REDUCE, ALGORITHM_FLAT, 3, 8, 512},
    {COLLECTIVE_REDUCE, ALGORITHM_FLAT, 9, 16, CELL_BYTES},
    {COLLECTIVE_REDUCE, ALGORITHM_TREE, 3, 4, 2 * KIB},
    {COLLECTIVE_REDUCE, ALGORITHM_TREE, 5, 8, 8 * KIB},
    {COLLECTIVE_REDUCE, ALGORITHM_TREE, 9, 16, 64 * KIB},
    {COLLECTIVE_REDUCE, ALGORITHM_RING, 3, 16, ANY},
    {COLLECTIVE_REDUCE, ALGORITHM_TREE, 17, ANY, ANY},

    {COLLECTIVE_ALLREDUCE, ALGORITHM_FLAT, 1, 2, 8 * KIB},
    {COLLECTIVE_ALLREDUCE, ALGORITHM_FLAT, 3, 8, 256},
    {COLLECTIVE_ALLREDUCE, ALGORITHM_FLAT, 9, 16, CELL_BYTES},
    {COLLECTIVE_ALLREDUCE, ALGORITHM_TREE, 3, 4, 2 * KIB},
    {COLLECTIVE_ALLREDUCE, ALGORITHM_TREE, 5, 8, 8 * KIB},
    {COLLECTIVE_ALLREDUCE, ALGORITHM_TREE, 9, 16, 64 * KIB},
    {COLLECTIVE_ALLREDUCE, ALGORITHM_RING, 1, 16, ANY},
    {COLLECTIVE_ALLREDUCE, ALGORITHM_TREE, 17, ANY, ANY},

    {COLLECTIVE_REDUCE_SCATTER, ALGORITHM_FLAT, 1, 8, 2 * KIB},
    {COLLECTIVE_REDUCE_SCATTER, ALGORITHM_SLICES, 1, 2, 32 * KIB},
    {COLLECTIVE_REDUCE_SCATTER, ALGORITHM_TREE, 3, 8, 8 * KIB},
    {COLLECTIVE_REDUCE_SCATTER, ALGORITHM_TREE, 9, 32, 128 * KIB},
    {COLLECTIVE_REDUCE_SCATTER, ALGORITHM_TREE, 33, 64, 512 * KIB},
    {COLLECTIVE_REDUCE_SCATTER, ALGORITHM_TREE, 65, ANY, MIB},
    {COLLECTIVE_REDUCE_SCATTER, ALGORITHM_RING, 1, ANY, ANY},

    {COLLECTIVE_SCAN, ALGORITHM_FLAT, 1, 8, 256},
    {COLLECTIVE_SCAN, ALGORITHM_FLAT, 9, 32, CELL_BYTES},
    {COLLECTIVE_SCAN, ALGORITHM_TREE, 5, 8, 64 * KIB},
    {COLLECTIVE_SCAN, ALGORITHM_TREE, 9, 32, 256 * KIB},
    {COLLECTIVE_SCAN, ALGORITHM_TREE, 33, ANY, 2 * MIB},
    {COLLECTIVE_SCAN, ALGORITHM_CHAIN, 1, ANY, ANY},

    /* From here on, the bytes are those of all a rank's blocks together. */
    {COLLECTIVE_ALLGATHER, ALGORITHM_FLAT, 1, 2, 4 * KIB},
    {COLLECTIVE_ALLGATHER, ALGORITHM_PAIRWISE, 2, 2, 4 * MIB},
    {COLLECTIVE_ALLGATHER, ALGORITHM_FLAT, 1, 15, ANY},
    {COLLECTIVE_ALLGATHER, ALGORITHM_FLAT, 16, 48, 2 * KIB},
    {COLLECTIVE_ALLGATHER, ALGORITHM_FLAT, 49, 96, KIB},
    {COLLECTIVE_ALLGATHER, ALGORITHM_TREE, 16, ANY, ANY},

    {COLLECTIVE_GATHER, ALGORITHM_FLAT, 1, ANY, 4 * KIB},
    {COLLECTIVE_GATHER, ALGORITHM_PAIRWISE, 1, 2, 256 * KIB},
    {COLLECTIVE_GATHER, ALGORITHM_FLAT, 1, ANY, ANY},

    {COLLECTIVE_SCATTER, ALGORITHM_FLAT, 1, 2, 4 * KIB},
    {COLLECTIVE_SCATTER, ALGORITHM_FLAT, 3, ANY, 32 * KIB},
    {COLLECTIVE_SCATTER, ALGORITHM_PAIRWISE, 1, ANY, ANY},

    {COLLECTIVE_ALLTOALL, ALGORITHM_BRUCK, 32, ANY, 2 * KIB},
    {COLLECTIVE_ALLTOALL, ALGORITHM_FLAT, 1, ANY, 32 * KIB},
    {COLLECTIVE_ALLTOALL, ALGORITHM_PAIRWISE, 1, ANY, ANY},
};

/* With more ranks than cores, each step that depends on another costs a round of the scheduler,
 * and lines move only between the few cores. These rows come before the ones above. */
static const struct rule oversubscribed[] = {
    {COLLECTIVE_BARRIER, ALGORITHM_FLAT, 1, ANY, ANY},
    {COLLECTIVE_BCAST, ALGORITHM_FLAT, 1, ANY, ANY},
    {COLLECTIVE_REDUCE, ALGORITHM_FLAT, 1, ANY, ANY},
    {COLLECTIVE_ALLREDUCE, ALGORITHM_FLAT, 3, ANY, 4 * KIB},
    {COLLECTIVE_ALLREDUCE, ALGORITHM_SLICES, 3, ANY, 256 * KIB},
    {COLLECTIVE_REDUCE_SCATTER, ALGORITHM_FLAT, 3, ANY, ANY},
    {COLLECTIVE_SCAN, ALGORITHM_FLAT, 3, ANY, 4 * KIB},
    {COLLECTIVE_ALLGATHER, ALGORITHM_FLAT, 1, ANY, ANY},
    {COLLECTIVE_ALLTOALL, ALGORITHM_FLAT, 1, ANY, 32 * KIB},
};

static bool applies(const struct rule *rule, enum collective collective, size_t ranks)
{
    return rule->collective == collective && ranks >= rule->least_ranks &&
           ranks <= rule->most_ranks;
}

static enum algorithm first_fit(const struct rule *rules, size_t count, enum collective collective,
                                size_t ranks, size_t bytes)
{
    for (const struct rule *rule = rules; rule < rules + count; rule++)
        if (applies(rule, collective, ranks) && bytes <= rule->most_bytes)
            return rule->algorithm;
    return ALGORITHM_AUTO;
}

static enum algorithm forced_algorithm(const struct forced *forced, enum collective collective)
{
    return forced->algorithm[collective] ? forced->algorithm[collective]
                                         : tuning.forced.algorithm[collective];
}

enum algorithm algorithm_for(const struct forced *forced, enum collective collective, int ranks,
                             size_t bytes, bool ordered)
{
    enum algorithm algorithm = forced_algorithm(forced, collective);
    if (!algorithm)
        algorithm = first_fit(tuning.rules, tuning.rule_count, collective, (size_t)ranks, bytes);
    if (algorithm == ALGORITHM_HOST)
        algorithm = ALGORITHM_AUTO;
    if (!algorithm && node.oversubscribed)
        algorithm =
            first_fit(oversubscribed, LENGTH(oversubscribed), collective, (size_t)ranks, bytes);
    if (!algorithm)
        algorithm = first_fit(built_in, LENGTH(built_in), collective, (size_t)ranks, bytes);
    if (!ordered || algorithms[algorithm].in_rank_order)
        return algorithm;
    if (algorithm_runs(ALGORITHM_SLICES, collective))
        return ALGORITHM_SLICES;
    return collective == COLLECTIVE_SCAN && bytes > CELL_BYTES ? ALGORITHM_CHAIN : ALGORITHM_FLAT;
}

/* In this function and the next, a row decides the lengths from `least` to its own limit, and
 * leaves the longer ones to the rows after it. */
bool host_is_chosen(const struct forced *forced, enum collective collective, int ranks,
                    size_t least, size_t most)
{
    if (forced_algorithm(forced, collective) || ranks == 0)
        return forced_algorithm(forced, collective) == ALGORITHM_HOST;
    for (const struct rule *rule = tuning.rules; rule < tuning.rules + tuning.rule_count; rule++) {
        if (!applies(rule, collective, (size_t)ranks) || rule->most_bytes < least)
            continue;
        if (rule->algorithm != ALGORITHM_HOST || rule->most_bytes >= most)
            return rule->algorithm == ALGORITHM_HOST;
        least = rule->most_bytes + 1;
    }
    return false;
}

size_t host_is_chosen_from(const struct forced *forced, enum collective collective, int ranks)
{
    if (forced_algorithm(forced, collective) || ranks == 0)
        return forced_algorithm(forced, collective) == ALGORITHM_HOST ? 0 : ANY;
    size_t least = 0;
    for (const struct rule *rule = tuning.rules; rule < tuning.rules + tuning.rule_count; rule++) {
        if (!applies(rule, collective, (size_t)ranks) || rule->most_bytes < least)
            continue;
        if (rule->algorithm == ALGORITHM_HOST)
            return least;
        if (rule->most_bytes == ANY)
            break;
        least = rule->most_bytes + 1;
    }
    return ANY;
}
