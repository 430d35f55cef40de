/* What each member of a team keeps in its own segment for the others to read; see team.h. */
#ifndef COLL_CONTROL_BLOCK_H
#define COLL_CONTROL_BLOCK_H

#include "shm/lease.h"
#include "shm/wait.h"

enum {
    CELLS = 16,
    CELL_BYTES = CACHE_LINE - sizeof(uint64_t),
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

/* One member's part in a nonblocking operation; see nbc_log.h. */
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

struct log_head {
    struct lease_head lease;
    alignas(CACHE_LINE) struct eventcount event; /* for everything that the owner publishes */
    int spill_tag;                               /* written once, before the owner first spills */
    struct record first;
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
