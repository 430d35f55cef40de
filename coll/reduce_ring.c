/* Long reductions with the fewest copies. In a round each rank copies one piece into its slot: that
 * of its predecessor's block. Each following rank in the ring then adds its own input to the slot
 * in place, and the block's owner adds last. So a rank copies in only 1/size of its vector, and a
 * partial sum crosses each boundary in the machine at most twice.
 *
 * A rank advances its `stage` after each slot that it has written, which hands that slot on to its
 * successor.
 *
 * A slot is quickest to write for the rank that last read it. In a reduce-scatter that is the
 * block's owner alone. So the owner fills that same slot in the next round, and the slots migrate
 * round the ring by one place a round. */
#include "coll/reduction.h"

struct round {
    uint64_t sequence, stage;
    size_t done, most;
    bool migrates;
};

/* The slot in which the block of `owner` is summed. */
static unsigned char *slot_of(const struct team *team, const struct round *round, int owner)
{
    if (round->migrates)
        return team_migrating_slot(team, ring_after(team->topology, owner, 1 + team->migrations));
    struct control_block *control_block =
        team_control_block(team, ring_after(team->topology, owner, 1));
    return team_slot(team, control_block, round->sequence, round->most);
}

/* Two runs of a slot come faster than one; see fetch_two_runs in shm/copy.c. The owner delivers as
 * it goes, since the members that collect the result take its lines away. Between the chiplets of a
 * Zen 3, the two take a sixth off an allreduce of 1 MiB. */
static void add_in_two_runs(const struct reduction *reduction, struct piece piece,
                            unsigned char *result, const unsigned char *slot,
                            const unsigned char *own, bool delivers)
{
    const size_t stride = round_down(KIB, reduction->combiner->unit);
    const size_t run = round_up((piece.bytes + 1) / 2, stride);
    for (size_t done = 0; done < run; done += stride) {
        for (size_t at = done; at < piece.bytes; at += run) {
            const size_t bytes = smaller(piece.bytes - at, stride);
            reduction->combiner->kernel(result + at, slot + at, own + at, bytes);
            if (delivers)
                deliver(reduction, (struct piece){piece.position + at, bytes}, result + at);
        }
    }
}

static void circulate(struct team *team, const struct reduction *reduction,
                      const struct blocks *blocks, const struct round *round)
{
    const int before = ring_after(team->topology, team->rank, -1);
    struct piece piece = block_piece(blocks, before, round->done, round->most);
    buffer_read(round->migrates ? slot_of(team, round, before)
                                : team_claim(team, round->sequence, round->most, EVERYONE),
                &reduction->in, piece.position, piece.bytes);
    team_announce(team, &team->own->stage, round->stage + 1);

    for (int step = 1; step < team->size; step++) {
        const int owner = ring_after(team->topology, team->rank, -step - 1);
        void *slot = slot_of(team, round, owner), *result = slot;
        piece = block_piece(blocks, owner, round->done, round->most);
        team_reach(team, before, &team_control_block(team, before)->stage,
                   round->stage + (uint64_t)step);
        if (team->failed)
            return;
        bool is_delivered = owner != team->rank;
        if (piece.bytes > 0) {
            if (owner == team->rank && (round->migrates || owner == reduction->root))
                result = result_place(reduction, piece, slot);
            const unsigned char *own = own_input(team, reduction, piece);
            if (lines_migrate() && reduction->combiner->kernel) {
                const bool delivers = !is_delivered && !reduction->out.layout &&
                                      !result_is_streamed(piece.bytes, fresh_bytes(reduction));
                add_in_two_runs(reduction, piece, result, slot, own, delivers);
                is_delivered |= delivers;
            } else {
                combine(reduction->combiner, result, slot, own, piece.bytes);
            }
        }
        team_announce(team, &team->own->stage, round->stage + (uint64_t)step + 1);
        if (!is_delivered)
            deliver(reduction, piece, result);
    }
}

static void collect(struct team *team, const struct reduction *reduction,
                    const struct blocks *blocks, const struct round *round)
{
    for (int step = 1; step < team->size; step++) {
        const int owner = ring_after(team->topology, team->rank, -step);
        const struct piece piece = block_piece(blocks, owner, round->done, round->most);
        if (kept_of(reduction, piece).bytes == 0)
            continue;
        team_reach(team, owner, &team_control_block(team, owner)->stage,
                   round->stage + (uint64_t)team->size);
        if (!team->failed)
            deliver_from_peer(reduction, piece, slot_of(team, round, owner));
    }
}

void reduce_ring(struct team *team, const struct reduction *reduction)
{
    const struct blocks blocks = blocks_of(reduction, team->size);
    const size_t most = smaller(round_down(team->chunk, reduction->combiner->unit), blocks.longest);
    for (size_t done = 0; done < blocks.longest && !team->failed; done += most) {
        /* Rounds keep the ranks together, so two slots are enough, and those stay in the cache.
         * Advancing the sequence by half the rotation alternates between them. */
        const struct round round = {team->sequence += LONG_SLOTS / 2, team->stage, done, most,
                                    reduction->collective == COLLECTIVE_REDUCE_SCATTER};
        team->stage += (uint64_t)team->size;
        circulate(team, reduction, &blocks, &round);
        collect(team, reduction, &blocks, &round);
        team_finish_with_all(team, round.sequence);
        team->migrations = (team->migrations + round.migrates) % team->size;
    }
}
