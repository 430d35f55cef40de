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
    alignas(CACHE_LINE) _Atomic uint32_t completed; /* origins add to it as their epochs end */
    struct eventcount event;                        /* for `completed` and `posted` */
    alignas(CACHE_LINE) _Atomic uint32_t posted[];  /* by each target, for this origin */
};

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

struct window {
    int size, rank;
    _Atomic uint8_t open;
    _Atomic bool fenced; /* the next operation opens a fence epoch */
    bool contiguous;     /* each member's memory follows that of the one before */
    bool has_remote;
    bool exposed; /* the program has addresses in other ranks' segments */
    bool extensions;
    bool holds_all; /* lock_all took the locks */
    bool started, posted;
    enum flavor flavor;
    uint32_t completions_due;
    int started_count, *started_ranks;
    void *memory; /* to give back */
    struct team *team;
    void *owner; /* the caller's */
    struct target targets[];
};

struct window_plan {
    enum flavor flavor;
    enum fault fault; /* this member cannot go on, and nor shall the others */
    void *base;       /* of FLAVOR_CREATE */
    size_t bytes, alignment;
    ptrdiff_t disp_unit;
    bool apart;      /* a shared window need not be contiguous; counts if all members say so */
    bool extensions; /* likewise */
};

/* Collective on `parent`. All members get the same fault. After FAULT_UNREACHABLE or FAULT_NO_ROOM
 * another implementation may still manage. */
enum fault window_open(struct team *parent, const struct window_plan *plan, struct window **window);
/* Local, after a last fence. */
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
    if (unlikely(!atomic_load_explicit(&window->open, memory_order_relaxed)) && !target->open)
        return false;
    if (unlikely(__builtin_mul_overflow(displacement, target->disp_unit, &offset) || offset < 0 ||
                 (size_t)offset + bytes > target->direct_bytes))
        return false;
    *address = target->base + offset;
    return true;
}

#endif
