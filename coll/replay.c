#include "coll/replay.h"

#include "coll/reduction.h"

struct replayer {
    const struct team_topology *topology;
    const struct combiner *combiner;
    const unsigned char *const *contributions;
    size_t step;
};

/* Short enough for the running sum to stay in the first cache. */
static size_t step_of(const struct reduction *what)
{
    if (what->combiner->whole)
        return what->bytes;
    return smaller(round_up(8 * KIB, what->combiner->unit), what->bytes);
}

size_t replay_scratch(const struct team_topology *topology, const struct reduction *what,
                      enum algorithm order)
{
    const size_t levels = order == ALGORITHM_TREE ? 2 * (size_t)topology->height + 1 : 0;
    return (levels + (what->out.layout != NULL)) * round_up(step_of(what), CACHE_LINE);
}

static const void *subtree(const struct replayer *replayer, int rank, int toward,
                           struct piece piece, void *result, unsigned char *scratch)
{
    const void *sum = replayer->contributions[rank] + piece.position;
    for (int i = 0, other; (other = tree_neighbour(replayer->topology, rank, i)) >= 0; i++) {
        if (other == toward)
            continue;
        const void *operand = subtree(replayer, other, rank, piece, scratch,
                                      scratch + round_up(replayer->step, CACHE_LINE));
        combine(replayer->combiner, result, sum, operand, piece.bytes);
        sum = result;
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
    const bool from_top = order == ALGORITHM_TREE && what->root == EVERYONE;
    const int root = from_top ? topology->tops[0] : what->root;
    const int count = ranks_combined(what, topology->rank, topology->size);
    const size_t output_bytes = what->out.layout ? round_up(replayer->step, CACHE_LINE) : 0;
    for (size_t done = 0; done < range.bytes; done += replayer->step) {
        const struct piece piece = {range.position + done,
                                    smaller(range.bytes - done, replayer->step)};
        void *result = result_place(what, piece, scratch);
        deliver(what, piece,
                order == ALGORITHM_TREE
                    ? subtree(replayer, root, -1, piece, result, scratch + output_bytes)
                    : fold_in_order(replayer, owner, count, piece, result));
    }
}

void replay(const struct team_topology *topology, const struct reduction *what,
            enum algorithm order, const unsigned char *const *contributions, unsigned char *scratch)
{
    const struct replayer replayer = {topology, what->combiner, contributions, step_of(what)};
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
