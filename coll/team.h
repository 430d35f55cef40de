/* A team: ranks of one node that make the same sequence of collective calls.
 *
 * The sequence is cut into numbered turns, counted alike by all members. In a turn a member may
 * claim its slot, fill it and publish it, and may await the slots of others. Publishing stores the
 * turn's number in a cell that only its owner writes, so nothing is ever reset. A short payload
 * travels in the cell's own line.
 *
 * Cells and slots are reused in rotation. A claim names the slot's audience, and the next claim of
 * the same memory waits until those members have finished that turn. It seldom has to look: after
 * any collective that heard from everybody, all earlier turns are known to be finished.
 *
 * A team that has lost a member stops publishing, so nobody takes its leftovers for a result. */
#ifndef COLL_TEAM_H
#define COLL_TEAM_H

#include "coll/choice.h"
#include "coll/roster.h"
#include "shm/lease.h"
#include "shm/wait.h"

enum {
    CELLS = 16,
    CELL_BYTES = CACHE_LINE - sizeof(uint64_t),
    SHORT_SLOT_BYTES = 2048, /* one for each cell: 32 KiB in all */
    LONG_SLOTS = 16, /* a slot has then left its readers' own caches before it is written again */
    SCRATCH_SLOTS = 2,
    ROVING_SLOTS = 1,
    LEAST_CHUNK = 16 << 10,
};
/* An audience is one of these or a rank. */
enum { EVERYONE = -1, NEIGHBOURS = -2 };

struct cell { /* written by its owner alone */
    alignas(CACHE_LINE) unsigned char payload[CELL_BYTES];
    _Atomic uint64_t turn;
};
static_assert(sizeof(struct cell) == CACHE_LINE, "a cell is one line");

/* Where a record's payload is. In the middle two cases the record holds its node offset. */
enum payload_place { IN_RECORD, IN_BLOCK, ON_LOAN, AFTER_RECORD };

/* One member's part in a nonblocking operation; see stream.h. */
struct record {
    alignas(CACHE_LINE) unsigned char payload[CACHE_LINE - 3 * sizeof(uint64_t)];
    uint64_t next;      /* the node offset of the writer's following record */
    uint32_t unretired; /* how many operations the writer had not retired, this one included */
    uint32_t shape;     /* 4 times the operation's bytes as the writer sees them, plus the place */
    /* Twice the number of the operation that it holds; or one more than twice the number of the
     * last operation that the writer has spilled instead. */
    _Atomic uint64_t number;
};
static_assert(sizeof(struct record) == CACHE_LINE, "a record is one line");

struct stream_head {
    struct lease_head lease;
    alignas(CACHE_LINE) struct bell bell; /* for everything that the owner publishes */
    int spill_tag;                        /* written once, before the owner first spills */
    struct record first;
};

struct board { /* one per member, in its own segment */
    struct stream_head head;
    alignas(CACHE_LINE) _Atomic uint64_t finished; /* it has read all it needs up to this turn */
    alignas(CACHE_LINE) _Atomic uint64_t stage;    /* its progress round the ring */
    alignas(2 * CACHE_LINE) struct cell cells[CELLS];
    unsigned char short_slots[CELLS][SHORT_SLOT_BYTES];
    alignas(4096) unsigned char long_slots[]; /* then the others; no pages until they are used */
};

struct use {
    uint64_t turn;
    int audience;
};

struct team {
    struct lease lease;
    struct roster *roster;
    struct board *own;
    int size, rank;
    bool failed;      /* a member has died */
    size_t chunk;     /* the length of a long slot */
    uint64_t turn;    /* the last that has begun */
    uint64_t settled; /* everybody has finished up to this one */
    uint64_t stage;
    int roved; /* how far round the ring the roving slots have moved */
    struct use cell_uses[CELLS], long_uses[LONG_SLOTS];
    struct forced forced;
    struct {
        size_t key;
        enum algorithm algorithm;
    } chosen[COLLECTIVE_COUNT]; /* the last answer of algorithm_for */
    struct stream *_Atomic stream;
    uint64_t *known;   /* each member's `finished` when it was last read */
    uint64_t boards[]; /* node offsets */
};

/* Returns NULL without memory. A team without slots can only run barriers. The caller gathers
 * everybody's team_card into `boards`, or else all members call team_discard. */
struct team *team_new(struct roster *roster, bool with_slots);
void team_discard(struct team *team);
/* Local. The board is freed once every member has left. */
void team_leave(struct team *team);
void team_force(struct team *team, const struct forced *forced);

static inline uint64_t team_card(const struct team *team)
{
    return team ? node_offset(team->own) : 0;
}

static inline struct board *team_board(const struct team *team, int rank)
{
    return node_at(team->boards[rank]);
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

/* Writer and readers must give the same `bytes`, at most a chunk. */
static inline unsigned char *team_slot(const struct team *team, struct board *board, uint64_t turn,
                                       size_t bytes)
{
    if (bytes <= CELL_BYTES)
        return board->cells[turn % CELLS].payload;
    if (bytes <= SHORT_SLOT_BYTES)
        return board->short_slots[turn % CELLS];
    return board->long_slots + turn % LONG_SLOTS * team->chunk;
}

/* A chunk of memory for this member's own use. */
static inline unsigned char *team_scratch(const struct team *team, size_t index)
{
    return team->own->long_slots + (LONG_SLOTS + index) * team->chunk;
}

/* A chunk that is handed from member to member; see reduce_ring.c. */
static inline unsigned char *team_roving_slot(const struct team *team, int rank)
{
    return team_board(team, rank)->long_slots + (LONG_SLOTS + SCRATCH_SLOTS) * team->chunk;
}

void team_wait(struct team *team, int rank, const _Atomic uint64_t *counter, uint64_t value);
void team_wait_for_audience(struct team *team, const struct use *use);

static inline void team_reuse(struct team *team, struct use *use, uint64_t turn, int audience)
{
    if (unlikely(use->turn > team->settled))
        team_wait_for_audience(team, use);
    *use = (struct use){turn, audience};
}

ALWAYS_INLINE unsigned char *team_claim(struct team *team, uint64_t turn, size_t bytes,
                                        int audience)
{
    team_reuse(team, &team->cell_uses[turn % CELLS], turn, audience);
    if (bytes > SHORT_SLOT_BYTES)
        team_reuse(team, &team->long_uses[turn % LONG_SLOTS], turn, audience);
    /* After a failure the audience may still be reading the slot. */
    if (unlikely(team->failed) && bytes > 0)
        return team_scratch(team, 0);
    return team_slot(team, team->own, turn, bytes);
}

/* Advances one of this member's counters; pairs with team_reach. */
static inline void team_announce(struct team *team, _Atomic uint64_t *counter, uint64_t value)
{
    if (likely(!team->failed))
        atomic_store_explicit(counter, value, memory_order_release);
    bell_ring(&team->own->head.bell);
}

static inline void team_reach(struct team *team, int rank, const _Atomic uint64_t *counter,
                              uint64_t value)
{
    if (atomic_load_explicit(counter, memory_order_acquire) < value)
        team_wait(team, rank, counter, value);
}

static inline void team_publish(struct team *team, uint64_t turn)
{
    team_announce(team, &team->own->cells[turn % CELLS].turn, turn);
}

ALWAYS_INLINE unsigned char *team_await(struct team *team, int rank, uint64_t turn, size_t bytes)
{
    struct board *board = team_board(team, rank);
    team_reach(team, rank, &board->cells[turn % CELLS].turn, turn);
    return team_slot(team, board, turn, bytes);
}

static inline void team_finish(struct team *team, uint64_t turn)
{
    team_announce(team, &team->own->finished, turn);
}

/* Ends a turn in which this member heard, directly or not, from all the others. */
static inline void team_finish_with_all(struct team *team, uint64_t turn)
{
    team->settled = turn - 1;
    team_finish(team, turn);
}

/* Awaits `count` members, or the first `count` ranks if `ranks` is NULL, with all their lines in
 * flight at once. The caller itself is skipped. It also starts to fetch their slots of `bytes`. */
void team_await_many(struct team *team, const int *ranks, int count, uint64_t turn, size_t bytes);

#endif
