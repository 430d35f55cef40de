#include "script.h"

#include <stdlib.h>

/* The areas of a control block. */
enum {
    FIRST_CELL = 0,
    FIRST_SHORT_SLOT = FIRST_CELL + CELLS,
    FIRST_LONG_SLOT = FIRST_SHORT_SLOT + CELLS,
    FINISHED = FIRST_LONG_SLOT + LONG_SLOTS,
    STAGE,
    AREAS
};

/* A slot whose readers take ranges of it moves in at most so many parts. */
enum { GRANULES = 32 };

struct script *script_new(const struct machine *machine)
{
    const size_t size = (size_t)machine->size;
    struct script *script = or_exit(calloc(1, sizeof *script + size * sizeof(struct actor)));
    script->size = machine->size;
    script->regions =
        or_exit(calloc(size * AREAS * larger(size, GRANULES), sizeof *script->regions));
    for (int rank = 0; rank < machine->size; rank++)
        script->actors[rank] = (struct actor){.script = script,
                                              .topology = machine->topology,
                                              .rank = rank,
                                              .size = machine->size,
                                              .chunk = machine->chunk};
    return script;
}

void script_free(struct script *script)
{
    for (int rank = 0; rank < script->size; rank++)
        free(script->actors[rank].steps);
    free(script->regions);
    free(script);
}

static uint32_t region_of(const struct actor *actor, int owner, uint32_t area, int part)
{
    struct script *script = actor->script;
    const size_t size = (size_t)script->size;
    uint32_t *region = &script->regions[((size_t)part * AREAS + area) * size + (size_t)owner];
    if (!*region)
        *region = ++script->region_count;
    return *region;
}

static uint32_t cell_of(const struct actor *actor, int owner, uint32_t sequence)
{
    return region_of(actor, owner, FIRST_CELL + sequence % CELLS, 0);
}

static void record(struct actor *actor, enum action action, uint32_t region, uint32_t amount)
{
    if (++actor->script->step_count > MOST_STEPS)
        return;
    if (actor->step_count == actor->capacity) {
        actor->capacity = larger(16, 2 * actor->capacity);
        actor->steps = or_exit(reallocarray(actor->steps, actor->capacity, sizeof *actor->steps));
    }
    actor->steps[actor->step_count++] = (struct step){action, region, amount};
}

static uint32_t lines_in(size_t bytes)
{
    return (uint32_t)(round_up(bytes, CACHE_LINE) / CACHE_LINE);
}

static void wait_until_finished(struct actor *actor, int rank, uint64_t sequence)
{
    if (rank != actor->rank)
        record(actor, STEP_RECALL, region_of(actor, rank, FINISHED, 0), (uint32_t)sequence);
}

static void wait_for_readers(struct actor *actor, struct use use)
{
    const struct team_topology *topology = actor->topology;
    if (use.readers == EVERYONE) {
        for (int rank = 0; rank < actor->size; rank++)
            wait_until_finished(actor, rank, use.sequence);
    } else if (use.readers == NEIGHBOURS) {
        for (int i = 0, rank; (rank = tree_neighbour(topology, actor->rank, i)) >= 0; i++)
            wait_until_finished(actor, rank, use.sequence);
    } else {
        wait_until_finished(actor, use.readers, use.sequence);
    }
}

static void reuse(struct actor *actor, struct use *use, uint32_t sequence, int readers)
{
    if (use->sequence > actor->settled)
        wait_for_readers(actor, *use);
    *use = (struct use){sequence, readers};
}

void act_claim(struct actor *actor, struct slot slot, int readers)
{
    reuse(actor, &actor->cell_uses[slot.sequence % CELLS], slot.sequence, readers);
    if (slot.bytes > SHORT_SLOT_BYTES)
        reuse(actor, &actor->long_uses[slot.sequence % LONG_SLOTS], slot.sequence, readers);
}

static uint32_t area_of(struct slot slot)
{
    return slot.bytes <= SHORT_SLOT_BYTES ? FIRST_SHORT_SLOT + slot.sequence % CELLS
                                          : FIRST_LONG_SLOT + slot.sequence % LONG_SLOTS;
}

static void touch(struct actor *actor, enum action action, struct slot slot, int part, size_t bytes)
{
    if (bytes == 0 || slot.bytes <= CELL_BYTES) /* the payload travels with the flag */
        return;
    /* Parts that are shorter than a line share one. */
    const size_t lines = lines_in(slot.bytes);
    if (lines < (size_t)slot.parts)
        part = (int)((size_t)part * lines / (size_t)slot.parts);
    record(actor, action, region_of(actor, slot.owner, area_of(slot), part), lines_in(bytes));
}

void act_write(struct actor *actor, struct slot slot, int part, size_t bytes)
{
    touch(actor, STEP_WRITE, slot, part, bytes);
}

void act_read(struct actor *actor, struct slot slot, int part, size_t bytes)
{
    touch(actor, STEP_READ, slot, part, bytes);
}

void act_prefetch(struct actor *actor, struct slot slot, int part, size_t bytes)
{
    touch(actor, STEP_PREFETCH, slot, part, bytes);
}

void act_stream(struct actor *actor, struct slot slot, size_t bytes)
{
    touch(actor, STEP_STREAM, slot, 0, bytes);
}

/* Touches each part of the slot that the range overlaps, whole. */
static void touch_range(struct actor *actor, enum action action, struct slot slot,
                        struct piece range)
{
    const size_t granule = round_up((slot.bytes + GRANULES - 1) / GRANULES, CACHE_LINE);
    for (size_t at = round_down(range.position, granule); at < range.position + range.bytes;
         at += granule)
        record(actor, action, region_of(actor, slot.owner, area_of(slot), (int)(at / granule)),
               lines_in(smaller(granule, slot.bytes - at)));
}

void act_write_range(struct actor *actor, struct slot slot, struct piece range)
{
    touch_range(actor, STEP_WRITE, slot, range);
}

void act_stream_range(struct actor *actor, struct slot slot, struct piece range)
{
    touch_range(actor, STEP_STREAM, slot, range);
}

void act_update_flag(struct actor *actor, uint32_t sequence)
{
    record(actor, STEP_ATOMIC, cell_of(actor, actor->rank, sequence), 1);
}

void act_join(struct actor *actor)
{
    record(actor, STEP_JOIN, 0, 0);
}

void act_work(struct actor *actor, size_t bytes)
{
    if (bytes > CELL_BYTES)
        record(actor, STEP_WORK, 0, lines_in(bytes));
}

void act_publish(struct actor *actor, uint32_t sequence)
{
    record(actor, STEP_SIGNAL, cell_of(actor, actor->rank, sequence), sequence);
}

void act_await(struct actor *actor, int rank, uint32_t sequence)
{
    if (rank != actor->rank)
        record(actor, STEP_AWAIT, cell_of(actor, rank, sequence), sequence);
}

void act_collect(struct actor *actor, int rank, uint32_t sequence)
{
    if (rank != actor->rank)
        record(actor, STEP_COLLECT, cell_of(actor, rank, sequence), sequence);
}

void act_await_many(struct actor *actor, const int *ranks, int count, uint32_t sequence)
{
    for (int i = 0; i < count; i++) {
        act_collect(actor, ranks ? ranks[i] : i, sequence);
        if ((i + 1) % IN_FLIGHT == 0 || i + 1 == count)
            act_join(actor);
    }
}

void act_announce_stage(struct actor *actor, uint32_t stage)
{
    record(actor, STEP_SIGNAL, region_of(actor, actor->rank, STAGE, 0), stage);
}

void act_reach_stage(struct actor *actor, int rank, uint32_t stage)
{
    record(actor, STEP_AWAIT, region_of(actor, rank, STAGE, 0), stage);
}

void act_finish(struct actor *actor, uint32_t sequence)
{
    record(actor, STEP_SIGNAL, region_of(actor, actor->rank, FINISHED, 0), sequence);
}

void act_finish_with_all(struct actor *actor, uint32_t sequence)
{
    actor->settled = sequence - 1;
    act_finish(actor, sequence);
}
