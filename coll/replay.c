#include "coll/replay.h"

#include "coll/tree_pass.h"

struct replayer {
    const struct team_topology *topology;
    const struct combiner *combiner;
    struct pass pass;
    const unsigned char *const *contributions;
    size_t step;
};

/* It is short enough for the running sum to stay in the first cache. */
size_t replay_step(const struct reduction *what)
{
    if (what->combiner->whole)
        return what->bytes;
    return smaller(round_up(8 * KIB, what->combiner->unit), what->bytes);
}

/* A pass in which nothing is cut into slices, and each rank finishes alone. */
static struct pass replay_pass(const struct team_topology *topology, const struct reduction *what)
{
    struct pass pass = pass_of(topology, what, ALGORITHM_TREE, what->bytes, SIZE_MAX);
    pass.finish_height = 0;
    return pass;
}

size_t replay_scratch(const struct team_topology *topology, const struct reduction *what,
                      enum algorithm order)
{
    const size_t levels =
        order == ALGORITHM_TREE ? replay_pass(topology, what).tree->root->height : 0;
    return (levels + (what->out.layout != NULL)) * round_up(replay_step(what), CACHE_LINE);
}

/* Returns where the value is: in `result`, unless it is one rank's contribution. */
static const void *fold_by_tree(const struct replayer *replayer, struct fold *fold, void *result,
                                unsigned char *scratch)
{
    const struct piece piece = fold->range;
    const void *sum = NULL;
    for (struct operand operand; fold_next(fold, &operand);) {
        const void *value = replayer->contributions[operand.slice.worker] + piece.position;
        if (operand.slice.stage > 0) {
            struct fold below;
            operand.slice.range = piece;
            fold_for_slice(&below, &replayer->pass, &operand.slice);
            value = fold_by_tree(replayer, &below, sum ? scratch : result,
                                 scratch + round_up(replayer->step, CACHE_LINE));
        }
        if (sum)
            combine(replayer->combiner, result, sum, value, piece.bytes);
        sum = sum ? result : value;
    }
    return sum;
}

/* Ranks 0 to count - 1, or with an `owner` the whole ring that ends at it. */
static const void *fold_in_order(const struct replayer *replayer, int owner, int count,
                                 struct piece piece, void *result)
{
    const void *sum = NULL;
    for (int i = 0; i < count; i++) {
        const int rank = owner < 0 ? i : ring_after(replayer->topology, owner, i + 1);
        const void *operand = replayer->contributions[rank] + piece.position;
        if (sum)
            combine(replayer->combiner, result, sum, operand, piece.bytes);
        sum = sum ? result : operand;
    }
    return sum;
}

static void replay_range(const struct replayer *replayer, const struct reduction *what,
                         enum algorithm order, struct piece range, int owner,
                         unsigned char *scratch)
{
    const struct team_topology *topology = replayer->topology;
    const int count = ranks_combined(what, topology->rank, topology->size);
    const size_t output_bytes = what->out.layout ? round_up(replayer->step, CACHE_LINE) : 0;
    for (size_t done = 0; done < range.bytes; done += replayer->step) {
        const struct piece piece = {range.position + done,
                                    smaller(range.bytes - done, replayer->step)};
        void *result = result_place(what, piece, scratch);
        if (order != ALGORITHM_TREE) {
            deliver(what, piece, fold_in_order(replayer, owner, count, piece, result));
            continue;
        }
        struct fold fold;
        fold_for_result(&fold, &replayer->pass, topology->rank, piece);
        deliver(what, piece, fold_by_tree(replayer, &fold, result, scratch + output_bytes));
    }
}

void replay(const struct team_topology *topology, const struct reduction *what,
            enum algorithm order, const unsigned char *const *contributions, unsigned char *scratch)
{
    struct replayer replayer = {.topology = topology,
                                .combiner = what->combiner,
                                .contributions = contributions,
                                .step = replay_step(what)};
    if (order == ALGORITHM_TREE)
        replayer.pass = replay_pass(topology, what);
    if (order != ALGORITHM_RING) {
        replay_range(&replayer, what, order, kept_of(what, (struct piece){0, what->bytes}), -1,
                     scratch);
        return;
    }
    const struct blocks blocks = blocks_of(what, topology->size);
    for (int owner = 0; owner < topology->size; owner++)
        replay_range(&replayer, what, order,
                     kept_of(what, block_piece(&blocks, owner, 0, SIZE_MAX)), owner, scratch);
}
