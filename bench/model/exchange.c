#include "exchange.h"

#include "coll/allgather_tree.h"
#include "coll/bruck.h"
#include "tree.h"

/* A part of another rank's slot. */
struct source {
    int rank, part;
};

/* The library prefetches the first `ahead` bytes of each part. Parts that are no longer than that
 * arrive together; a longer one still costs a latency of its own. */
static void read_parts(struct actor *actor, struct slot slot, const struct source *sources,
                       int count, size_t bytes, size_t ahead)
{
    const int together = bytes <= ahead ? IN_FLIGHT / (int)((bytes - 1) / CACHE_LINE + 1) : 0;
    for (int i = 0; i < count; i++) {
        slot.owner = sources[i].rank;
        if (together)
            act_prefetch(actor, slot, sources[i].part, bytes);
        else
            act_read(actor, slot, sources[i].part, bytes);
        if (together && ((i + 1) % together == 0 || i + 1 == count))
            act_join(actor);
    }
}

static void await_sources(struct actor *actor, const struct source *sources, int count,
                          uint32_t sequence)
{
    int ranks[MOST_RANKS];
    for (int i = 0; i < count; i++)
        ranks[i] = sources[i].rank;
    act_await_many(actor, ranks, count, sequence);
}

static void give_parts(struct actor *actor, struct slot slot, size_t bytes, int readers)
{
    act_claim(actor, slot, readers);
    for (int part = 0; part < slot.parts; part++)
        act_write(actor, slot, part, bytes);
    act_publish(actor, slot.sequence);
}

/* ---- Flat ---- */

static size_t blocks_sent(int ranks, struct call call)
{
    return call.collective == COLLECTIVE_ALLTOALL ? (size_t)ranks - 1 : 1;
}

/* How much of each block one step carries. */
static size_t piece_for(int ranks, size_t chunk, struct call call)
{
    const size_t blocks = blocks_sent(ranks, call);
    return call.bytes * blocks <= chunk ? call.bytes : round_down(chunk / blocks, CACHE_LINE);
}

/* The library takes senders as they come. Here they come in its order of looking. */
static void flat_step(struct actor *actor, struct call call, size_t bytes)
{
    const int others = actor->size - 1, blocks = (int)blocks_sent(actor->size, call);
    const struct slot slot = {actor->rank, ++actor->sequence,
                              room_beside_note((size_t)blocks * bytes), blocks};
    const bool has_one_reader = call.collective == COLLECTIVE_ALLTOALL && others == 1;
    give_parts(actor, slot, bytes, has_one_reader ? 1 - actor->rank : EVERYONE);
    act_work(actor, bytes);

    struct source sources[MOST_RANKS];
    for (int i = 0; i < others; i++) {
        const int rank = (actor->rank + 1 + i) % actor->size;
        sources[i] = (struct source){rank, blocks > 1 ? actor->rank - (actor->rank > rank) : 0};
    }
    await_sources(actor, sources, others, slot.sequence);
    read_parts(actor, slot, sources, others, bytes, CACHE_LINE);
    act_finish_with_all(actor, slot.sequence);
}

/* ---- Bruck ---- */

/* Handling each block of a group costs about as much as copying a line. */
static void handle_blocks(struct actor *actor)
{
    act_work(actor, (size_t)actor->size * CACHE_LINE);
}

/* A rank gives a group to each of the `groups` ranks that lie `spacing` apart in the ring, and
 * takes one from each in the other direction. */
static void bruck_step(struct actor *actor, int groups, int spacing, size_t group_bytes)
{
    const struct slot slot = {actor->rank, ++actor->sequence,
                              room_beside_note((size_t)groups * group_bytes), groups};
    handle_blocks(actor);
    give_parts(actor, slot, group_bytes, EVERYONE);

    struct source sources[MOST_RANKS];
    for (int i = 0; i < groups; i++)
        sources[i] = (struct source){ring_after(actor->topology, actor->rank, -i * spacing), i};
    await_sources(actor, sources, groups, slot.sequence);
    read_parts(actor, slot, sources, groups, group_bytes, FETCHED_AHEAD);
}

static void bruck(struct actor *actor, size_t bytes)
{
    int radix = 1;
    while (radix * radix < actor->size)
        radix++;
    const int rows = (actor->size + radix - 1) / radix;
    const uint32_t before = actor->sequence;
    bruck_step(actor, radix, 1, (size_t)rows * bytes);
    bruck_step(actor, rows, radix, (size_t)radix * bytes);
    handle_blocks(actor);
    actor->settled = before;
    act_finish(actor, actor->sequence);
    act_work(actor, bytes);
}

bool exchange_takes_bruck(int ranks, size_t chunk, struct call call)
{
    return call.algorithm == ALGORITHM_BRUCK &&
           bruck_fits(&(struct team){.size = ranks, .chunk = chunk}, call.bytes);
}

bool exchange_fits_slots(const struct machine *machine, struct call call)
{
    return piece_for(machine->size, machine->chunk, call) > 0;
}

void exchange_perform(struct actor *actor, struct call call)
{
    const size_t piece = piece_for(actor->size, actor->chunk, call);
    if (exchange_takes_bruck(actor->size, actor->chunk, call))
        bruck(actor, call.bytes);
    else if (call.algorithm == ALGORITHM_TREE && allgather_tree_fits(call.bytes))
        tree_allgather(actor, call.bytes);
    else
        for (size_t done = 0; done < call.bytes && actor->script->step_count <= MOST_STEPS;
             done += piece)
            flat_step(actor, call, smaller(piece, call.bytes - done));
}
