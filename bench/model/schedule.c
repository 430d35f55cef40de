#include "schedule.h"

#include "coll/nbc_tree.h"
#include "exchange.h"
#include "tree.h"

#include <stdio.h>

static struct slot slot_at(int owner, uint32_t sequence, size_t bytes)
{
    return (struct slot){.owner = owner, .sequence = sequence, .bytes = bytes};
}

static void take(struct actor *actor, int rank, uint32_t sequence, size_t bytes)
{
    act_await(actor, rank, sequence);
    act_read(actor, slot_at(rank, sequence, bytes), 0, bytes);
}

static void give(struct actor *actor, uint32_t sequence, size_t bytes, int readers)
{
    const struct slot slot = slot_at(actor->rank, sequence, bytes);
    act_claim(actor, slot, readers);
    act_write(actor, slot, 0, bytes);
    act_publish(actor, sequence);
}

/* Reads one part of the slots of the first `ranks` ranks. */
static void fold(struct actor *actor, struct slot slot, int part, size_t bytes, int ranks)
{
    const bool together = ranks > 2 && slot.bytes <= SHORT_SLOT_BYTES;
    if (together)
        act_await_many(actor, NULL, ranks, slot.sequence);
    for (slot.owner = 0; slot.owner < ranks; slot.owner++) {
        if (slot.owner == actor->rank)
            continue;
        if (!together)
            act_await(actor, slot.owner, slot.sequence);
        if (together && slot.parts == 0 && slot.bytes <= FETCHED_AHEAD)
            act_stream(actor, slot, bytes);
        else
            act_read(actor, slot, part, bytes);
    }
    if (together && slot.bytes > CELL_BYTES)
        act_join(actor);
}

/* Each rank reads its own part of a slot, so the slot is written part by part. */
static void scatter_flat(struct actor *actor, const struct reduction *reduction, struct piece piece)
{
    const struct blocks blocks = blocks_of(reduction, actor->size);
    const int first = (int)(piece.position / blocks.longest);
    const int last = (int)((piece.position + piece.bytes - 1) / blocks.longest);
    const struct slot slot = {actor->rank, ++actor->sequence, piece.bytes, last - first + 1};
    act_claim(actor, slot, EVERYONE);
    for (int owner = first; owner <= last; owner++) {
        const struct reduction theirs = {.keep_from = block_start(&blocks, owner),
                                         .keep_to = block_start(&blocks, owner + 1)};
        if (slot.parts > 1 || owner != actor->rank)
            act_write(actor, slot, owner - first, kept_of(&theirs, piece).bytes);
    }
    act_publish(actor, slot.sequence);
    const size_t kept = kept_of(reduction, piece).bytes;
    if (kept > 0) {
        fold(actor, slot, actor->rank - first, kept, actor->size);
        actor->settled = slot.sequence - 1;
    }
    act_finish(actor, slot.sequence);
}

/* Also the flat barrier, whose piece is empty. */
static void flat(struct actor *actor, const struct reduction *reduction, struct piece piece)
{
    const bool is_scan = reduction->collective == COLLECTIVE_SCAN;
    const bool keeps = reduction->root == EVERYONE || reduction->root == actor->rank;
    const uint32_t sequence = ++actor->sequence;
    if (actor->rank != (is_scan ? actor->size - 1 : reduction->root))
        give(actor, sequence, piece.bytes, reduction->root);
    if (keeps)
        fold(actor, slot_at(actor->rank, sequence, piece.bytes), 0, piece.bytes,
             ranks_combined(reduction, actor->rank, actor->size));
    if (keeps && !is_scan)
        actor->settled = sequence - 1;
    act_finish(actor, sequence);
}

static void chain(struct actor *actor, const struct reduction *reduction, struct piece piece)
{
    const uint32_t sequence = ++actor->sequence;
    if (actor->rank > 0)
        take(actor, actor->rank - 1, sequence, piece.bytes);
    if (actor->rank < actor->size - 1) {
        give(actor, sequence, piece.bytes, actor->rank + 1);
        act_work(actor, kept_of(reduction, piece).bytes);
    }
    act_finish(actor, sequence);
}

static void share_slices(struct actor *actor, const struct reduction *reduction,
                         const struct blocks *blocks, size_t done, size_t most,
                         struct slot operands)
{
    const struct slot own = slot_at(actor->rank, ++actor->sequence, most);
    const size_t mine = block_piece(blocks, actor->rank, done, most).bytes;
    if (mine > 0) {
        act_claim(actor, own, reduction->root);
        fold(actor, operands, actor->rank, mine, actor->size);
        act_write(actor, own, 0, mine);
        act_publish(actor, own.sequence);
    }
    for (int step = 0; step < actor->size && reduction->keep_to > 0; step++) {
        const int owner = ring_after(actor->topology, actor->rank, step);
        const size_t bytes = block_piece(blocks, owner, done, most).bytes;
        if (bytes > 0)
            act_await(actor, owner, own.sequence);
        act_read(actor, slot_at(owner, own.sequence, most), 0, bytes);
    }
    if (reduction->collective == COLLECTIVE_ALLREDUCE)
        actor->settled = operands.sequence - 1;
}

static void slices(struct actor *actor, const struct reduction *reduction)
{
    const struct blocks blocks = blocks_of(reduction, actor->size);
    const size_t owners = (blocks.bytes + blocks.longest - 1) / blocks.longest;
    const size_t most = smaller(round_down(actor->chunk / owners, ELEMENT_BYTES), blocks.longest);
    for (size_t done = 0; done < blocks.longest; done += most) {
        const struct slot slot = {actor->rank, ++actor->sequence, owners * most, (int)owners};
        act_claim(actor, slot, EVERYONE);
        for (int owner = 0; owner < (int)owners; owner++)
            if (owner != actor->rank)
                act_write(actor, slot, owner, block_piece(&blocks, owner, done, most).bytes);
        act_publish(actor, slot.sequence);

        const size_t mine = block_piece(&blocks, actor->rank, done, most).bytes;
        if (reduction->collective != COLLECTIVE_REDUCE_SCATTER) {
            share_slices(actor, reduction, &blocks, done, most, slot);
        } else if (mine > 0) {
            fold(actor, slot, actor->rank, mine, actor->size);
            actor->settled = slot.sequence - 1;
        }
        act_finish(actor, actor->sequence);
    }
}

static void ring(struct actor *actor, const struct reduction *reduction)
{
    const struct team_topology *topology = actor->topology;
    const struct blocks blocks = blocks_of(reduction, actor->size);
    const size_t most = smaller(actor->chunk, blocks.longest);
    /* Here `stage` is the flag, so even a payload that fits a cell moves a line of its own. */
    const size_t slot_bytes = larger(most, CACHE_LINE);
    const int before = ring_after(topology, actor->rank, -1);
    const bool scatters = reduction->collective == COLLECTIVE_REDUCE_SCATTER;
    for (size_t done = 0; done < blocks.longest; done += most) {
        const uint32_t sequence = actor->sequence +=
            LONG_SLOTS / 2; /* so it alternates two slots */
        if (!scatters)
            act_claim(actor, slot_at(actor->rank, sequence, slot_bytes), EVERYONE);
        for (int step = 0; step < actor->size; step++) {
            const int owner = ring_after(topology, actor->rank, -step - 1);
            const struct slot slot = slot_at(ring_after(topology, owner, 1 + actor->migrations),
                                             scatters ? 0 : sequence, slot_bytes);
            const size_t bytes = block_piece(&blocks, owner, done, most).bytes;
            if (step > 0)
                act_reach_stage(actor, before, actor->stage);
            if (owner == actor->rank && (scatters || owner == reduction->root))
                act_read(actor, slot, 0, bytes);
            else
                act_write(actor, slot, 0, bytes);
            act_announce_stage(actor, ++actor->stage);
        }
        if (reduction->collective == COLLECTIVE_ALLREDUCE)
            act_work(actor, block_piece(&blocks, actor->rank, done, most).bytes);
        for (int step = 1; step < actor->size; step++) {
            const int owner = ring_after(topology, actor->rank, -step);
            const size_t bytes = kept_of(reduction, block_piece(&blocks, owner, done, most)).bytes;
            if (bytes > 0)
                act_reach_stage(actor, owner, actor->stage);
            act_read(actor, slot_at(ring_after(topology, owner, 1), sequence, slot_bytes), 0,
                     bytes);
        }
        act_finish_with_all(actor, sequence);
        actor->migrations = (actor->migrations + scatters) % actor->size;
    }
}

/* Ranks past the largest power of two hand their vectors to a partner, and get the result back. */
static void doubling(struct actor *actor, size_t bytes)
{
    const int rounds = 31 - __builtin_clz((unsigned)actor->size), core = 1 << rounds;
    const int rank = actor->rank, extra = rank ^ core;
    const uint32_t first = actor->sequence + 1, last = first + (uint32_t)rounds + 1;
    if (rank >= core) {
        give(actor, first, bytes, extra);
        take(actor, extra, last, bytes);
    } else {
        if (extra < actor->size)
            take(actor, extra, first, bytes);
        for (int round = 0; round < rounds; round++) {
            const uint32_t sequence = first + 1 + (uint32_t)round;
            give(actor, sequence, bytes, rank ^ (1 << round));
            take(actor, rank ^ (1 << round), sequence, bytes);
            act_finish(actor, sequence);
        }
        if (extra < actor->size)
            give(actor, last, bytes, extra);
    }
    actor->sequence = last;
    actor->settled = first - 1;
    act_finish(actor, last);
}

static void bcast(struct actor *actor, enum algorithm algorithm, size_t bytes)
{
    const bool is_tree = algorithm == ALGORITHM_TREE, is_root = actor->rank == ROOT;
    const uint32_t sequence = ++actor->sequence;
    if (bytes + sizeof(size_t) > CELL_BYTES) /* the cell also carries the length */
        bytes = larger(bytes, CELL_BYTES + 1);
    if (!is_root)
        take(actor, is_tree ? tree_toward(actor->topology, actor->rank, ROOT) : ROOT, sequence,
             bytes);
    if (is_root || (is_tree && tree_neighbour(actor->topology, actor->rank, 1) >= 0)) {
        give(actor, sequence, bytes, is_tree ? NEIGHBOURS : EVERYONE);
        act_work(actor, is_root ? 0 : bytes);
    }
    if (!is_root && actor->size == 2)
        act_finish_with_all(actor, sequence);
    else
        act_finish(actor, sequence);
}

struct reduction schedule_reduction(const struct actor *actor, struct call call)
{
    static const struct combiner doubles = {.unit = ELEMENT_BYTES};
    struct reduction reduction = {.collective = call.collective,
                                  .combiner = call.bytes > 0 ? &doubles : NULL,
                                  .bytes = call.bytes,
                                  .keep_to = call.bytes,
                                  .root = EVERYONE};
    if (call.collective == COLLECTIVE_REDUCE) {
        reduction.root = ROOT;
        reduction.keep_to = actor->rank == ROOT ? call.bytes : 0;
    } else if (call.collective == COLLECTIVE_REDUCE_SCATTER) {
        const struct blocks blocks = blocks_of(&reduction, actor->size);
        reduction.keep_from = block_start(&blocks, actor->rank);
        reduction.keep_to = block_start(&blocks, actor->rank + 1);
    }
    return reduction;
}

static void pass_chunk(struct actor *actor, struct call call, const struct reduction *reduction,
                       struct piece piece)
{
    if (call.algorithm == RECURSIVE_DOUBLING)
        doubling(actor, piece.bytes);
    else if (call.collective == COLLECTIVE_BCAST)
        bcast(actor, call.algorithm, piece.bytes);
    else if (call.algorithm == ALGORITHM_CHAIN)
        chain(actor, reduction, piece);
    else if (call.algorithm == ALGORITHM_TREE)
        tree_perform(actor, reduction, piece);
    else if (call.collective == COLLECTIVE_REDUCE_SCATTER)
        scatter_flat(actor, reduction, piece);
    else
        flat(actor, reduction, piece);
}

static void perform_nonblocking(struct actor *actor, const struct reduction *reduction,
                                enum algorithm order)
{
    if (nbc_tree_takes(actor->topology,
                       &(struct nbc_operation){.what = *reduction, .order = order})) {
        tree_perform_nonblocking(actor, reduction, order);
        return;
    }
    /* Each member reads all records, and what it needs of all contributions. */
    struct slot slot = slot_at(actor->rank, ++actor->sequence, reduction->bytes);
    const struct piece kept = kept_of(reduction, (struct piece){0, slot.bytes});
    const bool has_payload = slot.bytes > RECORD_BYTES;
    if (has_payload)
        act_write_range(actor, slot, (struct piece){0, slot.bytes});
    act_publish(actor, slot.sequence);
    act_await_many(actor, NULL, actor->size, slot.sequence);
    const int ranks = ranks_combined(reduction, actor->rank, actor->size);
    for (slot.owner = 0; has_payload && kept.bytes > 0 && slot.owner < ranks; slot.owner++) {
        act_stream_range(actor, slot, kept);
        if (kept.bytes > FETCHED_AHEAD || slot.owner >= IN_FLIGHT)
            act_join(actor);
    }
    act_join(actor);
}

static void perform(struct actor *actor, struct call call)
{
    const struct reduction reduction = schedule_reduction(actor, call);
    if (is_exchange(call.collective)) {
        exchange_perform(actor, call);
    } else if (call.nonblocking) {
        perform_nonblocking(actor, &reduction, call.algorithm);
    } else if (call.algorithm == ALGORITHM_SLICES) {
        slices(actor, &reduction);
    } else if (call.algorithm == ALGORITHM_RING) {
        ring(actor, &reduction);
    } else {
        const bool flows =
            call.collective == COLLECTIVE_BCAST || call.algorithm == ALGORITHM_CHAIN ||
            (call.collective == COLLECTIVE_REDUCE && call.algorithm == ALGORITHM_FLAT);
        const size_t most = flows ? flowing_piece(call.bytes, actor->chunk) : actor->chunk;
        size_t position = 0;
        do {
            pass_chunk(actor, call, &reduction,
                       (struct piece){position, smaller(call.bytes - position, most)});
            position += most;
        } while (position < call.bytes);
    }
}

struct script *schedule_script(const struct machine *machine, struct call call)
{
    struct script *script = script_new(machine);
    for (int rank = 0; rank < machine->size; rank++)
        for (int made = 0; made <= call.repeats && script->step_count <= MOST_STEPS; made++)
            perform(&script->actors[rank], call);
    return script;
}

size_t schedule_length(const struct machine *machine, enum collective collective, size_t bytes)
{
    const size_t blocks = collective == COLLECTIVE_REDUCE_SCATTER ? (size_t)machine->size : 1;
    return collective == COLLECTIVE_BARRIER ? 0 : round_up(bytes, blocks * ELEMENT_BYTES);
}

bool schedule_exists(enum collective collective, enum algorithm algorithm)
{
    if (algorithm == RECURSIVE_DOUBLING)
        return collective == COLLECTIVE_BARRIER || collective == COLLECTIVE_ALLREDUCE;
    if (collective == COLLECTIVE_GATHER || collective == COLLECTIVE_SCATTER)
        return false;
    return algorithm != ALGORITHM_PAIRWISE && algorithm != ALGORITHM_HOST &&
           algorithm_runs(algorithm, collective);
}

enum algorithm schedule_chosen(const struct machine *machine, enum collective collective,
                               size_t bytes)
{
    const size_t blocks = is_exchange(collective) ? (size_t)machine->size : 1;
    return algorithm_for(&(struct forced){0}, collective, machine->size, blocks * bytes, false);
}
