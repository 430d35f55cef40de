/* Chooses a reduction's algorithm, and holds those that combine in rank order. */
#include "coll/reduction.h"

#include "ops/fill.h"

bool team_reduce(struct team *team, const struct reduction *reduction)
{
    static void (*const functions[ALGORITHM_COUNT])(struct team *, const struct reduction *) = {
        [ALGORITHM_FLAT] = reduce_flat,     [ALGORITHM_TREE] = reduce_tree,
        [ALGORITHM_SLICES] = reduce_slices, [ALGORITHM_RING] = reduce_ring,
        [ALGORITHM_CHAIN] = reduce_chain,
    };
    if (team->size == 1) {
        const struct buffer kept = buffer_from(reduction->in, reduction->keep_from);
        if (!reduction->in_place)
            buffer_copy(&reduction->out, &kept, reduction->keep_to - reduction->keep_from);
    } else if (reduction->room) {
        reduce_large_units(team, reduction);
    } else if (reduction->bytes > 0) {
        functions[team_reduction_algorithm(team, reduction)](team, reduction);
    }
    return !team->failed;
}

struct blocks blocks_of(const struct reduction *reduction, int ranks)
{
    /* A shorter block would cost its owner more in waiting than it saves the others. */
    enum { SHORTEST = 4 * CACHE_LINE };
    struct blocks blocks = {.bounds = reduction->bounds, .bytes = reduction->bytes};
    const size_t share = (reduction->bytes + (size_t)ranks - 1) / (size_t)ranks;
    if (reduction->collective != COLLECTIVE_REDUCE_SCATTER)
        blocks.longest =
            smaller(round_up(round_up(share, SHORTEST), reduction->combiner->unit), blocks.bytes);
    else if (!blocks.bounds)
        blocks.longest = share;
    else
        for (int rank = 0; rank < ranks; rank++)
            blocks.longest = larger(blocks.longest, blocks.bounds[rank + 1] - blocks.bounds[rank]);
    return blocks;
}

/* Where the other ranks have put their operands. */
struct operands {
    uint64_t sequence;
    size_t slot_bytes, offset;
};

/* Combines a piece of the first `ranks` ranks from left to right. Returns where the result is:
 * in `result`, unless there was only one rank. */
static const void *fold(struct team *team, const struct reduction *reduction, struct piece piece,
                        struct operands operands, int ranks, void *result)
{
    const void *own = own_input(team, reduction, piece), *sum = NULL;
    if (ranks > 2 && operands.slot_bytes <= SHORT_SLOT_BYTES)
        team_await_many(team, NULL, ranks, operands.sequence,
                        operands.offset ? 0 : operands.slot_bytes);
    for (int rank = 0; rank < ranks && !team->failed; rank++) {
        const void *operand =
            rank == team->rank
                ? own
                : team_await(team, rank, operands.sequence, operands.slot_bytes) + operands.offset;
        if (rank == 0 || team->failed) {
            sum = operand;
            continue;
        }
        /* In place, the result's memory holds an operand until this rank's own is combined. */
        void *into = result == own && rank < team->rank ? team_scratch(team, 0) : result;
        combine(reduction->combiner, into, sum, operand, piece.bytes);
        sum = into;
    }
    return sum;
}

static void fold_and_deliver(struct team *team, const struct reduction *reduction,
                             struct piece piece, struct operands operands)
{
    const int ranks = ranks_combined(reduction, team->rank, team->size);
    void *result = result_place(reduction, piece, team_scratch(team, 0));
    const void *sum = fold(team, reduction, piece, operands, ranks, result);
    if (!team->failed)
        deliver(reduction, piece, sum);
}

void fill_around_kept(unsigned char *to, const struct reduction *reduction, struct piece piece)
{
    const struct piece kept = kept_in_chunk(reduction, piece);
    const size_t after = kept.position + kept.bytes;
    fill_shared(to, &reduction->in, piece.position, kept.position);
    fill_shared(to + after, &reduction->in, piece.position + after, piece.bytes - after);
}

/* An op that must be given whole vectors gets here only with those that fit a chunk. */
static size_t flowing_units(const struct team *team, const struct reduction *reduction)
{
    const size_t unit = reduction->combiner->unit;
    const size_t most =
        reduction->combiner->whole ? team->chunk : team_flowing_piece(team, reduction->bytes);
    return larger(round_down(most, unit), unit);
}

void reduce_flat(struct team *team, const struct reduction *reduction)
{
    const size_t chunk = reduction->root == EVERYONE
                             ? round_down(team->chunk, reduction->combiner->unit)
                             : flowing_units(team, reduction);
    const bool is_scan = reduction->collective == COLLECTIVE_SCAN;
    const bool is_read = team->rank != (is_scan ? team->size - 1 : reduction->root);
    for (size_t position = 0; position < reduction->bytes && !team->failed; position += chunk) {
        const struct piece piece = {position, smaller(reduction->bytes - position, chunk)};
        const struct piece kept = kept_of(reduction, piece);
        const uint64_t sequence = ++team->sequence;
        if (is_read) {
            void *slot = team_claim(team, sequence, piece.bytes, reduction->root);
            if (reduction->collective == COLLECTIVE_REDUCE_SCATTER)
                fill_around_kept(slot, reduction, piece);
            else
                fill_shared(slot, &reduction->in, position, piece.bytes);
            team_publish(team, sequence);
        }
        if (kept.bytes > 0)
            fold_and_deliver(team, reduction, kept,
                             (struct operands){sequence, piece.bytes, kept.position - position});
        if (kept.bytes > 0 && !is_scan)
            team_finish_with_all(team, sequence);
        else
            team_finish(team, sequence);
    }
}

INLINE_AT_LINK bool team_reduce_short(struct team *team, kernel *apply, const void *in, void *out,
                                      size_t bytes, int root)
{
    const uint64_t sequence = ++team->sequence;
    const void *own = in;
    if (root != team->rank || in == out) {
        void *slot = team_claim(team, sequence, bytes, root);
        copy_bytes(slot, in, bytes);
        team_publish(team, sequence);
        if (in == out && team->rank > 1)
            own = slot;
    }
    if (!out) {
        team_finish(team, sequence);
        return !team->failed;
    }
    if (team->size > 2)
        team_await_many(team, NULL, team->size, sequence, bytes);
    const void *sum = team->rank == 0 ? own : team_await(team, 0, sequence, bytes);
    for (int rank = 1; rank < team->size; rank++) {
        const void *operand = rank == team->rank ? own : team_await(team, rank, sequence, bytes);
        if (rank == 1 && bytes <= CELL_BYTES) /* all have published by now */
            team_expect_next_step(team, sequence);
        if (unlikely(team->failed))
            return false;
        apply(out, sum, operand, bytes);
        sum = out;
    }
    if (root == EVERYONE)
        team_expect_short_slot(team, sequence, bytes);
    team_finish_with_all(team, sequence);
    return true;
}

/* The second half of a round of slices: owners publish their pieces of the result. */
static void share_slices(struct team *team, const struct reduction *reduction,
                         const struct blocks *blocks, size_t done, size_t most,
                         struct operands operands)
{
    const uint64_t sequence = ++team->sequence;
    const struct piece mine = block_piece(blocks, team->rank, done, most);
    if (mine.bytes > 0) {
        void *slot = team_claim(team, sequence, most, reduction->root);
        fold(team, reduction, mine, operands, team->size, slot);
        team_publish(team, sequence);
    }
    for (int step = 0; step < team->size && reduction->keep_to > reduction->keep_from; step++) {
        const int owner = ring_after(team->topology, team->rank, step);
        const struct piece piece = block_piece(blocks, owner, done, most);
        if (piece.bytes == 0)
            continue;
        const void *data = team_await(team, owner, sequence, most);
        if (!team->failed)
            deliver(reduction, piece, data);
    }
    if (reduction->collective == COLLECTIVE_ALLREDUCE && reduction->keep_to > reduction->keep_from)
        team->settled = operands.sequence - 1;
}

void reduce_slices(struct team *team, const struct reduction *reduction)
{
    const struct blocks blocks = blocks_of(reduction, team->size);
    const size_t owners =
        blocks.bounds ? (size_t)team->size : (blocks.bytes + blocks.longest - 1) / blocks.longest;
    const size_t most =
        smaller(round_down(team->chunk / owners, reduction->combiner->unit), blocks.longest);
    if (most == 0) { /* a slot cannot hold a unit for each owner; flat has the same order */
        reduce_flat(team, reduction);
        return;
    }
    for (size_t done = 0; done < blocks.longest && !team->failed; done += most) {
        const struct operands operands = {++team->sequence, owners * most,
                                          (size_t)team->rank * most};
        unsigned char *slot = team_claim(team, operands.sequence, operands.slot_bytes, EVERYONE);
        for (int owner = 0; owner < (int)owners; owner++) {
            const struct piece piece = block_piece(&blocks, owner, done, most);
            if (owner != team->rank)
                fill_shared(slot + (size_t)owner * most, &reduction->in, piece.position,
                            piece.bytes);
        }
        team_publish(team, operands.sequence);

        const struct piece mine = block_piece(&blocks, team->rank, done, most);
        if (reduction->collective != COLLECTIVE_REDUCE_SCATTER) {
            share_slices(team, reduction, &blocks, done, most, operands);
        } else if (mine.bytes > 0) {
            fold_and_deliver(team, reduction, mine, operands);
            team->settled = operands.sequence - 1;
        }
        team_finish(team, team->sequence);
    }
}

void reduce_chain(struct team *team, const struct reduction *reduction)
{
    const size_t chunk = flowing_units(team, reduction);
    const bool is_last = team->rank == team->size - 1;
    for (size_t position = 0; position < reduction->bytes; position += chunk) {
        const struct piece piece = {position, smaller(reduction->bytes - position, chunk)};
        const uint64_t sequence = ++team->sequence;
        const void *before =
            team->rank > 0 ? team_await(team, team->rank - 1, sequence, piece.bytes) : NULL;
        void *prefix = is_last ? result_place(reduction, piece, team_scratch(team, 0))
                               : team_claim(team, sequence, piece.bytes, team->rank + 1);
        if (team->failed)
            return;
        if (!before)
            fill_shared(prefix, &reduction->in, position, piece.bytes);
        else if (!is_last || !reduction->exclusive)
            combine(reduction->combiner, prefix, before, own_input(team, reduction, piece),
                    piece.bytes);
        if (!is_last)
            team_publish(team, sequence);
        deliver(reduction, piece, reduction->exclusive ? before : prefix);
        team_finish(team, sequence);
    }
}
