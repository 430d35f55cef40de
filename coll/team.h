/* A team: ranks of one node that make the same sequence of collective calls.
 *
 * The sequence is cut into numbered steps, counted alike by all members. In a step a member may
 * claim its slot, fill it and publish it, and may await the slots of others. Publishing stores the
 * step's number in a cell that only its owner writes, so nothing is ever reset. A short payload
 * travels in the cell's own line.
 *
 * Cells and slots are reused in rotation. A claim names the slot's readers, and the next claim of
 * the same memory waits until those members have finished that step. It seldom has to look: after
 * any collective that heard from everybody, all earlier steps are known to be finished.
 *
 * A team that has lost a member stops publishing, so nobody takes its leftovers for a result. */
#ifndef COLL_TEAM_H
#define COLL_TEAM_H

#include "coll/choice.h"
#include "coll/control_block.h"
#include "coll/topology.h"
#include "shm/copy.h"

/* The readers of a slot: a single rank, or else all members or the writer's tree neighbours. */
enum { EVERYONE = -1, NEIGHBOURS = -2 };

struct use { /* the last claim of a cell or a slot */
    uint64_t sequence;
    int readers;
};

struct team {
    struct lease lease;
    struct team_topology *topology;
    struct control_block *own;
    struct slots *slots;     /* its own, or NULL */
    struct slots *set_aside; /* those that it was prepared with, if it has changed them */
    int size, rank, most_members;
    bool failed; /* a member has died */
    /* For a call in which this member may take no step while others do, such as one that it
     * refuses. */
    bool was_called;
    size_t chunk;      /* the length of a long slot */
    uint64_t sequence; /* the number of the last step that has begun */
    uint64_t settled;  /* every member has finished all steps up to this one */
    uint64_t stage;    /* the control block's `stage` at the end of the ring's last round */
    int migrations;    /* how far round the ring the migrating slots have moved */
    struct {
        uint64_t from, to; /* `sequence` before and after */
        enum collective collective;
    } skipped; /* the last run of team_skip_step */
    struct use cell_uses[CELLS], long_uses[LONG_SLOTS];
    struct forced forced;
    struct {
        size_t key;
        enum algorithm algorithm;
    } chosen[COLLECTIVE_COUNT];  /* the last answer of algorithm_for */
    struct nbc_log *_Atomic log; /* of its nonblocking collectives, once it has had one */
    void (*leave_log)(struct nbc_log *), (*free_log)(struct nbc_log *);
    uint64_t *known;           /* each member's `finished` when it was last read */
    uint64_t control_blocks[]; /* node offsets */
};

/* Returns NULL without memory. A team without slots can only run barriers. The caller gathers
 * everybody's team_address into `control_blocks`, or else all members call team_discard. */
struct team *team_new(struct team_topology *topology, bool with_slots);
/* The same in two steps, for a caller that gives out its address before it knows the members. In
 * between, it may change `slots`. */
struct team *team_prepare(int most_members, bool with_slots);
void team_adopt(struct team *team, struct team_topology *topology);
/* Takes a team that no peer reads any more back to the first step. */
void team_reset(struct team *team);
void team_discard(struct team *team);
/* Local. The control block is freed once every member has left. */
void team_leave(struct team *team);
void team_force(struct team *team, const struct forced *forced);

/* Members make the same calls, so if this one has made none, nobody has read its control block. */
static inline bool team_is_unused(const struct team *team)
{
    return team->sequence == 0 && !team->log && !team->was_called;
}

static inline uint64_t team_address(const struct team *team)
{
    return team ? node_offset(team->own) : 0;
}

static inline struct control_block *team_control_block(const struct team *team, int rank)
{
    return node_at(team->control_blocks[rank]);
}

__attribute__((cold)) struct slots *slots_await(const struct control_block *control_block);

static inline struct slots *slots_of(const struct control_block *control_block)
{
    /* Pairs with team_adopt. */
    const uint64_t offset = atomic_load_explicit(&control_block->slots, memory_order_acquire);
    return unlikely(offset & SLOTS_PROVISIONAL) ? slots_await(control_block) : node_at(offset);
}

static inline enum algorithm team_algorithm(struct team *team, enum collective collective,
                                            size_t bytes, bool ordered)
{
    const size_t key = 2 * (bytes + 1) + ordered;
    if (unlikely(team->chosen[collective].key != key)) {
        team->chosen[collective].key = key;
        team->chosen[collective].algorithm =
            algorithm_for(&team->forced, collective, team->size, bytes, ordered);
    }
    return team->chosen[collective].algorithm;
}

/* Processors fetch a line's neighbour with it, so consecutive steps take every other cell. That
 * takes up to a tenth off a barrier between chiplets. */
static inline size_t cell_index(uint64_t sequence)
{
    return (2 * sequence + sequence / (CELLS / 2) % 2) % CELLS;
}

/* Where a step's data lies in a control block. The length picks the kind of slot, so the writer and
 * its readers must give the same `bytes`, at most a chunk. */
static inline unsigned char *team_slot(const struct team *team, struct control_block *control_block,
                                       uint64_t sequence, size_t bytes)
{
    if (bytes <= CELL_BYTES)
        return control_block->cells[cell_index(sequence)].payload;
    if (bytes <= SHORT_SLOT_BYTES)
        return slots_of(control_block)->short_slots[sequence % CELLS];
    return slots_of(control_block)->long_slots + sequence % LONG_SLOTS * team->chunk;
}

/* How much a step carries of a vector that flows one way. With several steps, the writer and its
 * readers copy at the same time, unless they share a core. */
static inline size_t flowing_piece(size_t bytes, size_t chunk)
{
    enum { PIECES = 8, GRAIN = 8 << 10 };
    return smaller(chunk, round_up(larger(bytes / PIECES, 1), GRAIN));
}

static inline size_t team_flowing_piece(const struct team *team, size_t bytes)
{
    return node.oversubscribed ? team->chunk : flowing_piece(bytes, team->chunk);
}

/* A chunk of memory for this member's own use. */
static inline unsigned char *team_scratch(const struct team *team, size_t index)
{
    return slots_of(team->own)->long_slots + (LONG_SLOTS + index) * team->chunk;
}

/* A chunk that is handed from member to member; see reduce_ring.c. */
static inline unsigned char *team_migrating_slot(const struct team *team, int rank)
{
    return slots_of(team_control_block(team, rank))->long_slots +
           (LONG_SLOTS + SCRATCH_SLOTS) * team->chunk;
}

static inline struct waiter team_waiter(const struct team *team, int rank)
{
    return waiter_for(&team_control_block(team, rank)->head.event,
                      team->topology->members[rank].peer);
}

void team_wait(struct team *team, int rank, const _Atomic uint64_t *counter, uint64_t value);
void team_wait_for_readers(struct team *team, const struct use *use);

static inline void team_reuse(struct team *team, struct use *use, uint64_t sequence, int readers)
{
    if (unlikely(use->sequence > team->settled))
        team_wait_for_readers(team, use);
    *use = (struct use){sequence, readers};
}

/* Returns this member's slot for a step, once its earlier readers are done with it. */
ALWAYS_INLINE unsigned char *team_claim(struct team *team, uint64_t sequence, size_t bytes,
                                        int readers)
{
    team_reuse(team, &team->cell_uses[sequence % CELLS], sequence, readers);
    if (bytes > SHORT_SLOT_BYTES)
        team_reuse(team, &team->long_uses[sequence % LONG_SLOTS], sequence, readers);
    /* After a failure the readers may still be reading the slot. */
    if (unlikely(team->failed) && bytes > 0)
        return team_scratch(team, 0);
    return team_slot(team, team->own, sequence, bytes);
}

static inline bool team_has_claimed(const struct team *team, uint64_t sequence)
{
    return team->cell_uses[sequence % CELLS].sequence == sequence;
}

/* A hint, once a step is published: the next is likely to be as long. */
static inline void team_expect(const struct team *team, uint64_t sequence, size_t bytes)
{
    if (bytes > OWNED_BEFORE_A_COPY && bytes <= OWNED_WHEN_BUSY && !node.oversubscribed &&
        team->long_uses[(sequence + 1) % LONG_SLOTS].sequence <= team->settled)
        own_lines(team_slot(team, team->own, sequence + 1, bytes), bytes);
}

/* Advances one of this member's counters; pairs with team_reach. */
static inline void team_announce(struct team *team, _Atomic uint64_t *counter, uint64_t value)
{
    if (likely(!team->failed))
        atomic_store_explicit(counter, value, memory_order_release);
    eventcount_notify(&team->own->head.event);
}

static inline void team_reach(struct team *team, int rank, const _Atomic uint64_t *counter,
                              uint64_t value)
{
    if (atomic_load_explicit(counter, memory_order_acquire) < value)
        team_wait(team, rank, counter, value);
}

static inline void team_publish(struct team *team, uint64_t sequence)
{
    team_announce(team, &team->own->cells[cell_index(sequence)].sequence, sequence);
}

/* A cell may end with a note of 8 bytes that describes the step's data, which then stays clear of
 * it. The writer and its readers give team_slot the room instead of the length. */
enum { NOTE_BYTES = 8, NOTE_AT = CELL_BYTES - NOTE_BYTES };

static inline size_t room_beside_note(size_t bytes)
{
    return bytes <= NOTE_AT ? bytes : larger(bytes, CELL_BYTES + 1);
}

static inline void team_publish_with_note(struct team *team, uint64_t sequence, const void *note)
{
    if (likely(!team->failed))
        memcpy(team->own->cells[cell_index(sequence)].payload + NOTE_AT, note, NOTE_BYTES);
    team_publish(team, sequence);
}

static inline void team_read_note(const struct control_block *writer, uint64_t sequence, void *note)
{
    memcpy(note, writer->cells[cell_index(sequence)].payload + NOTE_AT, NOTE_BYTES);
}

static inline const struct cell *team_cell(const struct team *team, int rank, uint64_t sequence)
{
    return &team_control_block(team, rank)->cells[cell_index(sequence)];
}

static inline bool team_has_published(const struct team *team, int rank, uint64_t sequence)
{
    return atomic_load_explicit(&team_cell(team, rank, sequence)->sequence, memory_order_acquire) >=
           sequence; /* pairs with team_announce */
}

/* Waits until a member has published a step, and returns its slot. */
ALWAYS_INLINE unsigned char *team_await(struct team *team, int rank, uint64_t sequence,
                                        size_t bytes)
{
    struct control_block *control_block = team_control_block(team, rank);
    team_reach(team, rank, &control_block->cells[cell_index(sequence)].sequence, sequence);
    return team_slot(team, control_block, sequence, bytes);
}

/* A hint, as soon as this member has heard what it awaits in a step. Others may be polling its next
 * cell by the time it publishes that, so the line is won back while the call returns. Between
 * chiplets that takes up to a third off each of a series of short collectives. Asking sooner gains
 * nothing, since a member that is ahead takes the line again. So does asking while a slot is still
 * to be read. */
static inline void team_expect_next_step(const struct team *team, uint64_t sequence)
{
    prefetch_for_writing(&team->own->cells[cell_index(sequence + 1)]);
}

/* A hint, once this member has read the short slots of a step: the next is likely to be as long.
 * Asking for more lines than these would hold up the return. */
static inline void team_expect_short_slot(const struct team *team, uint64_t sequence, size_t bytes)
{
    enum { LEAST_BYTES = 256, MOST_OWNED = 1024 };
    if (bytes > LEAST_BYTES && !node.oversubscribed)
        own_lines(team_slot(team, team->own, sequence + 1, bytes), smaller(bytes, MOST_OWNED));
}

/* Tells the writers that this member has read all that it needs up to a step. */
static inline void team_finish(struct team *team, uint64_t sequence)
{
    team_announce(team, &team->own->finished, sequence);
}

/* Ends a step in which this member heard, directly or not, from all the others. */
static inline void team_finish_with_all(struct team *team, uint64_t sequence)
{
    team->settled = sequence - 1;
    team_finish(team, sequence);
}

/* How many misses a core overlaps, and how much of a run of lines is asked for ahead of its use.
 * The processor's own prefetcher takes over from there. */
enum { IN_FLIGHT = 16, FETCHED_AHEAD = 8 * CACHE_LINE };

static inline void fetch_ahead(const unsigned char *data, size_t bytes)
{
    for (size_t at = 0; at < smaller(bytes, FETCHED_AHEAD); at += CACHE_LINE)
        __builtin_prefetch(data + at);
}

struct awaited {
    int rank;
    uint64_t sequence;
};

/* Awaits up to IN_FLIGHT steps of other members, with all their lines in flight at once. */
void team_await_together(struct team *team, const struct awaited *awaited, int count);

/* Awaits `count` members, or the first `count` ranks if `ranks` is NULL, with all their lines in
 * flight at once. The caller itself is skipped. It also starts to fetch their slots of `bytes`. */
void team_await_many(struct team *team, const int *ranks, int count, uint64_t sequence,
                     size_t bytes);

#endif
