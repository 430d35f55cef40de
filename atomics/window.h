/* A window on one node: where each member's memory is, and how it is reached. */
#ifndef ATOMICS_WINDOW_H
#define ATOMICS_WINDOW_H

#include "atomics/gate.h"
#include "atomics/lock.h"
#include "atomics/perform.h"
#include "atomics/regions.h"
#include "coll/team.h"

enum flavor { FLAVOR_CREATE = 1, FLAVOR_ALLOCATE, FLAVOR_DYNAMIC, FLAVOR_SHARED };

static inline bool flavor_allocates(enum flavor flavor)
{
    return flavor == FLAVOR_ALLOCATE || flavor == FLAVOR_SHARED;
}

struct window_control { /* one per member, in its own segment; starts as zeros */
    struct lock lock;
    struct regions regions;

    /* For fence.h. */
    alignas(CACHE_LINE) _Atomic uint32_t fences_entered; /* written by the owner alone */
    struct eventcount fence_event;
    alignas(CACHE_LINE) _Atomic uint32_t arrivals;
    alignas(CACHE_LINE) _Atomic uint32_t fences_passed; /* the root's only */
    struct eventcount passed_event;

    struct lock all; /* the root's only; see lock_all.h */

    alignas(CACHE_LINE) _Atomic uint32_t completed; /* origins add to it as their epochs end */
    struct eventcount event;                        /* for `completed` and `posted` */
    alignas(CACHE_LINE) _Atomic uint32_t posted[];  /* by each target, for this origin */
    /* The bits of window_standing_shares follow. */
};

/* Whether a count that may wrap has come this far. It acquires from whoever has advanced it. */
static inline bool count_has_reached(const _Atomic uint32_t *count, uint32_t value)
{
    return (int32_t)(atomic_load_explicit(count, memory_order_acquire) - value) >= 0;
}

/* Why operations on a target are allowed. */
enum {
    OPEN_FENCE = 1, /* these two are the window's */
    OPEN_LOCK_ALL = 2,
    OPEN_SHARED = 4, /* and these a target's */
    OPEN_EXCLUSIVE = 8,
    OPEN_UNCHECKED = 16, /* locked with MPI_MODE_NOCHECK: no lock is held */
    OPEN_STARTED = 32,
    OPEN_LOCKED = OPEN_SHARED | OPEN_EXCLUSIVE | OPEN_UNCHECKED,
};

struct target {
    alignas(CACHE_LINE) char *base; /* in the peer's own process if `remote` */
    size_t direct_bytes;            /* `bytes` if they are reached by address; otherwise 0 */
    ptrdiff_t disp_unit;
    struct gate *gate;
    struct window_control *control;
    size_t bytes;
    uint64_t patience; /* for lock_shared */
    uint32_t posts_used;
    uint16_t peer;
    bool remote; /* its memory may be private to another process */
    uint8_t open;
};
static_assert(sizeof(struct target) == CACHE_LINE, "the fast path reads one line of a target");

/* What the last fence has left. */
enum {
    UNFENCED,
    FENCED,       /* the next operation opens a fence epoch */
    FENCED_AHEAD, /* likewise, but other members may not have reached the fence */
    OPENED_AHEAD, /* and an operation has opened the epoch meanwhile */
};

struct window {
    int size, rank;
    _Atomic uint8_t open;
    _Atomic uint8_t fenced;
    bool contiguous; /* each member's memory follows that of the one before */
    bool has_remote;
    bool is_remote_target; /* peers may need this rank's mailbox */
    bool exposed;          /* the program has addresses in other ranks' segments */
    bool early_fences;     /* the same on all members; see epoch_fence */
    bool has_inline_atomics;
    bool extensions;
    bool holds_all; /* lock_all took the locks */
    bool started, posted;
    enum flavor flavor;
    _Atomic int locked_count; /* of targets */
    uint32_t completions_due, fences;
    uint64_t patience; /* for lock_shared on the window's lock */
    int started_count, *started_ranks;
    void *memory; /* to give back */
    struct team *team;
    void *owner; /* the caller's */
    struct target targets[];
};

/* The first member keeps what belongs to the window as a whole. */
static inline struct window_control *window_root(const struct window *window)
{
    return window->targets[0].control;
}

static inline size_t standing_shares_offset(int size)
{
    return round_up(sizeof(struct window_control) + (size_t)size * sizeof(uint32_t), CACHE_LINE);
}

/* A bit for each target; see lock_all.h. */
static inline _Atomic uint64_t *window_standing_shares(const struct window *window)
{
    return (_Atomic uint64_t *)((char *)window_root(window) + standing_shares_offset(window->size));
}

struct window_plan {
    enum flavor flavor;
    enum fault fault; /* this member cannot go on, and nor shall the others */
    void *base;       /* of FLAVOR_CREATE */
    size_t bytes, alignment;
    ptrdiff_t disp_unit;
    bool apart;        /* a shared window need not be contiguous; counts if all members say so */
    bool extensions;   /* likewise */
    bool early_fences; /* likewise */
};

/* Collective on `parent`. All members get the same fault. After FAULT_UNREACHABLE or FAULT_NO_ROOM
 * another implementation may still manage. */
enum fault window_open(struct team *parent, const struct window_plan *plan, struct window **window);
/* Local, after epoch_leave. */
void window_close(struct window *window);

/* Fills in where an access goes: `count` instances, with at least one byte, at a displacement. */
enum fault window_aim(const struct window *window, int rank, ptrdiff_t displacement, size_t count,
                      const struct layout *layout, struct access *access);

/* The fast path's version, for a member and under 2^62 bytes: whether they are in range, reached by
 * address and open now. */
ALWAYS_INLINE bool window_reaches(const struct window *window, int rank, ptrdiff_t displacement,
                                  size_t bytes, char **address)
{
    const struct target *target = &window->targets[(unsigned)rank];
    ptrdiff_t offset;
    size_t end;
    if (unlikely(!(atomic_load_explicit(&window->open, memory_order_relaxed) | target->open)) ||
        unlikely(__builtin_mul_overflow(displacement, target->disp_unit, &offset)) ||
        unlikely(__builtin_add_overflow((size_t)offset, bytes, &end)) ||
        unlikely(end > target->direct_bytes))
        return false;
    *address = target->base + (end - bytes);
    return true;
}

#endif
