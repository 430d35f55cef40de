/* What each member of a team keeps in its own segment for the others to read; see team.h. */
#ifndef COLL_CONTROL_BLOCK_H
#define COLL_CONTROL_BLOCK_H

#include "shm/lease.h"
#include "shm/wait.h"

enum {
    CELLS = 16,
    CELL_BYTES = CACHE_LINE - sizeof(uint64_t),
    RECORD_BYTES = CACHE_LINE - 3 * sizeof(uint64_t),
    SHORT_SLOT_BYTES = 2048, /* one for each cell: 32 KiB in all */
    LONG_SLOTS = 16, /* a slot has then left its readers' own caches before it is written again */
    SCRATCH_SLOTS = 2,
    MIGRATING_SLOTS = 1,
    LEAST_CHUNK = 16 << 10,
};

struct cell { /* written by its owner alone */
    alignas(CACHE_LINE) unsigned char payload[CELL_BYTES];
    _Atomic uint64_t sequence;
};
static_assert(sizeof(struct cell) == CACHE_LINE, "a cell is one line");

/* Where a record's payload is. For IN_BLOCK and ON_LOAN (payload.h), the record holds its node
 * offset. AFTER_RECORD is for a spilled message. */
enum payload_place { IN_RECORD, IN_BLOCK, ON_LOAN, AFTER_RECORD };

/* One member's part in a nonblocking operation (nbc_log.h), or a slice of it (nbc_tree.h). */
struct record {
    alignas(CACHE_LINE) unsigned char payload[RECORD_BYTES];
    _Atomic uint32_t claims; /* a bit for each stage whose slice somebody has begun to compute */
    uint32_t key;            /* nbc_tree_key, or 0 if the members do not share the work */
    uint32_t unretired;      /* how many operations the writer had not retired, this one included */
    uint32_t shape; /* 4 times the operation's bytes as the writer sees them, plus the place */
    _Atomic uint64_t number; /* of the operation that it holds */
};
static_assert(sizeof(struct record) == CACHE_LINE, "a record is one line");

struct ring_head { /* written by its owner alone; the records follow it (nbc_records.h) */
    alignas(CACHE_LINE) uint64_t capacity; /* a power of two, or 0 */
    _Atomic uint64_t
        spilled;           /* the last operation that was spilled while this ring was the newest */
    _Atomic uint64_t next; /* the node offset of the ring that has replaced it, or 0 */
};

struct log_head {
    struct lease_head lease;
    alignas(CACHE_LINE) struct eventcount event; /* for everything that the owner publishes */
    int spill_tag;                               /* written once, before the owner first spills */
    _Atomic uint64_t retired;                    /* how many operations the owner has retired */
    struct ring_head first_ring;
};

/* The owner has given out its address in advance, and may yet change its slots for others. */
enum { SLOTS_PROVISIONAL = 1 };

struct control_block { /* one per member, in its own segment */
    struct log_head head;
    alignas(CACHE_LINE) _Atomic uint64_t finished; /* it has read all it needs up to this step */
    alignas(CACHE_LINE) _Atomic uint64_t stage;    /* its progress round the ring */
    /* Their node offset, which never changes once SLOTS_PROVISIONAL is clear. */
    alignas(2 * CACHE_LINE) _Atomic uint64_t slots;
    alignas(2 * CACHE_LINE) struct cell cells[CELLS];
};

/* These lie apart from the control block, so that the control blocks of many teams and peers share
 * pages and page tables. They have no pages until they are used. */
struct slots {
    unsigned char short_slots[CELLS][SHORT_SLOT_BYTES];
    /* LONG_SLOTS chunks, then the scratch slots, then the migrating one. */
    alignas(4096) unsigned char long_slots[];
};

#endif
