/* Reductions whose op needs more at once than a slot holds. Their operands are copied to private
 * memory, and combined in rank order or along the binary tree. */
#include "coll/exchange_team.h"
#include "coll/reduction.h"
#include "ops/fill.h"
#include "shm/remote.h"

/* Each rank in turn broadcasts its piece, and whoever keeps that piece combines them. */
static void by_broadcasts(struct team *team, const struct reduction *reduction, struct piece piece)
{
    const int ranks = ranks_combined(reduction, team->rank, team->size);
    const bool keeps = kept_of(reduction, piece).bytes > 0;
    const struct buffer own = buffer_from(reduction->in, piece.position);
    unsigned char *sum = reduction->room, *operand = sum + piece.bytes;
    for (int rank = 0; rank < team->size; rank++) {
        const struct buffer place = buffer_packed(operand);
        const bool needs = keeps && rank < ranks;
        if (!team_bcast(team, rank == team->rank ? &own : needs ? &place : NULL, piece.bytes, rank))
            return;
        if (!needs)
            continue;
        if (rank == team->rank)
            buffer_copy(&place, &own, piece.bytes);
        if (rank > 0)
            combine(reduction->combiner, operand, sum, operand, piece.bytes);
        operand = sum;
        sum = (unsigned char *)place.base;
    }
    deliver(reduction, piece, sum);
}

/* Steps in which a member may send its `data` to another, or else receive it from one. The ranks
 * that are -1 say what it does not do. */
static void hand_over(struct team *team, unsigned char *data, size_t bytes, int to, int from)
{
    const struct buffer buffer = buffer_packed(data);
    for (size_t done = 0; done < bytes && !team->failed; done += team->chunk) {
        const size_t length = smaller(bytes - done, team->chunk);
        const uint64_t sequence = ++team->sequence;
        if (to >= 0) {
            fill_shared(team_claim(team, sequence, length, to), &buffer, done, length);
            team_publish(team, sequence);
        } else if (from >= 0) {
            copy_bytes(data + done, team_await(team, from, sequence, length), length);
        }
        team_finish(team, sequence);
    }
}

/* At each level, the leaders of a node's later children hand their sums to that of the first. */
static void by_tree(struct team *team, const struct reduction *reduction, struct piece piece)
{
    const struct tree *tree = &team->topology->binary_tree;
    const struct tree_node *own = tree_leaf(tree, team->rank);
    unsigned char *sum = reduction->room, *operand = sum + piece.bytes;
    buffer_read(sum, &reduction->in, piece.position, piece.bytes);
    for (int height = 1; height <= tree->root->height; height++) {
        const struct tree_node *parent = tree_parent(tree, own);
        const bool meets = parent->height == height && tree_leader(tree, own) == team->rank;
        const bool leads = meets && own->first == parent->first;
        assert(parent->child_count == 2); /* on the few ranks for which this is served */
        hand_over(team, leads ? operand : sum, piece.bytes,
                  meets && !leads ? tree_leader(tree, parent) : -1,
                  leads ? tree_leader(tree, own + 1) : -1);
        if (leads && !team->failed) {
            combine(reduction->combiner, operand, sum, operand, piece.bytes);
            unsigned char *spent = sum;
            sum = operand;
            operand = spent;
        }
        own = meets ? parent : own;
    }
    if (reduction->root == EVERYONE) {
        const struct buffer result =
            team->rank == 0 ? buffer_packed(sum) : buffer_from(reduction->out, piece.position);
        team_bcast(team, &result, piece.bytes, 0);
    } else if (reduction->root != 0) {
        hand_over(team, sum, piece.bytes, team->rank == 0 ? reduction->root : -1,
                  team->rank == reduction->root ? 0 : -1);
    }
    if (!team->failed && (reduction->root != EVERYONE || team->rank == 0))
        deliver(reduction, piece, sum);
}

/* The part of a piece that another member keeps. */
static struct piece kept_by(const struct reduction *reduction, const struct blocks *blocks,
                            int rank, struct piece piece)
{
    struct reduction theirs = {.keep_to = reduction->bytes};
    if (reduction->collective == COLLECTIVE_REDUCE_SCATTER)
        theirs = (struct reduction){.keep_from = block_start(blocks, rank),
                                    .keep_to = block_start(blocks, rank + 1)};
    else if (reduction->root == EVERYONE ? reduction->exclusive && rank == 0
                                         : reduction->root != rank)
        theirs.keep_to = 0;
    return kept_of(&theirs, piece);
}

static struct block block_of(struct buffer buffer, size_t bytes, struct piece step, int rank)
{
    const size_t done = smaller(step.position, bytes);
    return (struct block){buffer_from(buffer, done), smaller(bytes - done, step.bytes),
                          .rank = rank};
}

/* What one step can carry to each other member: a slot also holds a list of their lengths. */
static size_t share_of_slot(const struct team *team)
{
    assert(team->size > 1);
    return round_down(team->chunk / (size_t)(team->size - 1) - sizeof(uint64_t), CACHE_LINE);
}

/* Where lines move slowly, the kernel's one copy of a long operand beats two through a slot.
 * Returns false on all members if one could not be reached. */
static bool pull_operands(struct team *team, const struct reduction *reduction, struct piece kept,
                          unsigned char *const *operands, int ranks)
{
    const bool can_pull = !reduction->in.layout && !remote_calls_are_filtered();
    const char *own = can_pull ? reduction->in.base : NULL;
    char *inputs[team->size];
    if (!team_exchange(team, &own, inputs, sizeof own))
        return false;
    for (int rank = 0; rank < team->size; rank++)
        if (!inputs[rank])
            return false;
    bool has_all = true;
    for (int rank = 0; rank < ranks && has_all; rank++) {
        if (rank == team->rank)
            buffer_read(operands[rank], &reduction->in, kept.position, kept.bytes);
        else
            has_all = remote_copy(team->topology->members[rank].peer, READING, operands[rank],
                                  inputs[rank] + kept.position, kept.bytes);
    }
    return team_all(team, has_all); /* until then, no member may change its input */
}

static void swap_operands(struct team *team, const struct reduction *reduction,
                          const struct blocks *blocks, struct piece piece, size_t longest,
                          unsigned char *const *operands, int ranks)
{
    const struct piece kept = kept_of(reduction, piece);
    for (struct piece step = {0, share_of_slot(team)}; step.position < longest && !team->failed;
         step.position += step.bytes) {
        struct block sends[team->size], receives[team->size];
        struct exchange exchange = {.sends = sends,
                                    .receives = receives,
                                    .size = team->size,
                                    .rank = team->rank,
                                    .by_rank = true};
        for (int rank = 0; rank < team->size; rank++) {
            if (rank == team->rank)
                continue;
            const struct piece theirs = kept_by(reduction, blocks, rank, piece);
            const bool is_needed = team->rank < ranks_combined(reduction, rank, team->size);
            sends[exchange.send_count++] = block_of(buffer_from(reduction->in, theirs.position),
                                                    is_needed ? theirs.bytes : 0, step, rank);
            receives[exchange.receive_count++] =
                block_of(buffer_packed(operands[rank]), rank < ranks ? kept.bytes : 0, step, rank);
        }
        const struct block from = block_of(buffer_from(reduction->in, kept.position),
                                           team->rank < ranks ? kept.bytes : 0, step, team->rank);
        struct own_copy copy = {buffer_packed(operands[team->rank] + step.position), from.buffer,
                                from.bytes};
        exchange.copies = &copy;
        exchange.copy_count = copy.bytes > 0;
        team_run_exchange(team, &exchange, ALGORITHM_FLAT, 0);
    }
}

/* All operands travel at once. The last goes to where the result belongs, if it can. */
static void by_exchange(struct team *team, const struct reduction *reduction,
                        const struct blocks *blocks, struct piece piece, size_t longest)
{
    enum { LEAST_PULLED = 128 << 10 };
    const struct piece kept = kept_of(reduction, piece);
    const int ranks = kept.bytes > 0 ? ranks_combined(reduction, team->rank, team->size) : 0;
    unsigned char *operands[team->size];
    for (int rank = 0; rank < team->size; rank++)
        operands[rank] = reduction->room + (size_t)rank * longest;
    if (ranks > 0 && !reduction->in_place)
        operands[ranks - 1] = result_place(reduction, kept, operands[ranks - 1]);

    /* If only one member keeps a result, the two copies through a slot overlap. */
    const bool pulls = node_prefers_one_copy() && longest >= LEAST_PULLED &&
                       (reduction->collective == COLLECTIVE_ALLREDUCE ||
                        reduction->collective == COLLECTIVE_REDUCE_SCATTER);
    if (!pulls || !pull_operands(team, reduction, kept, operands, ranks))
        swap_operands(team, reduction, blocks, piece, longest, operands, ranks);
    if (team->failed || ranks == 0)
        return;
    for (int rank = 1; rank < ranks; rank++)
        combine(reduction->combiner, operands[rank], operands[rank - 1], operands[rank],
                kept.bytes);
    deliver(reduction, kept, operands[ranks - 1]);
}

void reduce_large_units(struct team *team, const struct reduction *reduction)
{
    const bool whole = reduction->combiner->whole;
    const bool scatters = reduction->collective == COLLECTIVE_REDUCE_SCATTER;
    const struct blocks blocks = blocks_of(reduction, team->size);
    const size_t step = whole ? reduction->bytes : reduction->combiner->unit;
    const size_t longest = whole && scatters ? blocks.longest : step;
    /* The room must hold an operand of each rank, and a slot two lines for each. */
    const bool exchanges = (size_t)team->size * longest <= 2 * step &&
                           (size_t)team->size * 2 * CACHE_LINE <= team->chunk;
    for (size_t position = 0; position < reduction->bytes && !team->failed; position += step) {
        if (team_reduction_algorithm(team, reduction) == ALGORITHM_TREE)
            by_tree(team, reduction, (struct piece){position, step});
        else if (exchanges)
            by_exchange(team, reduction, &blocks, (struct piece){position, step}, longest);
        else if (!whole || !scatters)
            by_broadcasts(team, reduction, (struct piece){position, step});
        else
            for (int owner = 0; owner < team->size && !team->failed; owner++)
                by_broadcasts(team, reduction, block_piece(&blocks, owner, 0, SIZE_MAX));
    }
}
