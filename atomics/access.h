/* One one-sided operation whose arguments have been checked. */
#ifndef ATOMICS_ACCESS_H
#define ATOMICS_ACCESS_H

#include "atomics/fault.h"
#include "ops/kernels.h"
#include "ops/layout.h"

enum action {
    ACTION_PUT,
    ACTION_GET,
    ACTION_UPDATE,       /* atomic per unit, as the rest are */
    ACTION_FETCH_UPDATE, /* with OP_NO_OP it has no origin */
    ACTION_COMPARE_SWAP, /* one unit; the origin is the new value, then the one to compare */
    ACTION_SHARE,        /* only in a remote op: see struct share */
    ACTION_PIECE,        /* likewise: see struct piece */
};

static inline bool action_fetches(enum action action)
{
    return action != ACTION_PUT && action != ACTION_UPDATE;
}

static inline bool action_is_atomic(enum action action)
{
    return action != ACTION_PUT && action != ACTION_GET;
}

struct access {
    enum action action;
    int peer;
    bool remote;    /* the target's addresses are those of the peer's private memory */
    bool scattered; /* some of them may be shared memory, so the access must not be put off */
    struct buffer target, origin, result;
    size_t bytes;

    enum op op;
    enum element element;
    size_t unit;
    const struct combiner *custom; /* replaces `op`: target = origin . target */
    bool broken;                   /* a unit may lie in more than one run */
    bool indivisible;              /* the whole access is one atomic step */
    bool lockfree;                 /* prefer the processor's atomics at any length */
};

/* Up to this many elements, atomics on each are faster than closing the gate (measured on one
 * core), and do not hold up others. */
enum { FEW_ELEMENTS = 2 };
enum { WIDEST_INTEGER = 16 }; /* that is compared and swapped */
/* Shorter runs are faster gathered, combined at once and scattered. */
enum { FINE_GRAIN = 32 };
/* A fetching update in two passes takes this much at a time, so that the second finds it in the
 * first cache. */
enum { FETCH_STEP = 1 << 10 };

/* From here on, an access to private memory gains more from overlapping its copies than from a
 * batch. */
enum { LONG_ACCESS = 8 << 10 };

static inline bool fetches_in_one_pass(enum element element, enum op op)
{
    return op == OP_SUM && kernels->fetch_and_sum[element];
}

/* Updates a run in plain code, for whoever has closed its stripes. `result` may be NULL. */
static inline void update_run(enum element element, enum op op, void *target, const void *origin,
                              void *result, size_t bytes)
{
    if (result && fetches_in_one_pass(element, op)) {
        kernels->fetch_and_sum[element](result, target, origin, bytes);
        return;
    }
    if (result)
        copy_bytes(result, target, bytes);
    if (likely(op < OP_REPLACE))
        kernels->of[element][op](target, target, origin, bytes);
    else if (op == OP_REPLACE)
        copy_bytes(target, origin, bytes);
}

/* Whether update_strided has one loop for all runs, which is quick however short they are. */
static inline bool updates_in_one_loop(enum element element, enum op op, bool fetches)
{
    return op >= OP_REPLACE || (op == OP_SUM && !fetches && kernels->strided_sum[element]);
}

/* The same for evenly spaced runs, whose origin and result are packed. */
static inline void update_strided(enum element element, enum op op, const struct runs *runs,
                                  const char *origin, char *result)
{
    if (!updates_in_one_loop(element, op, result != NULL)) {
        for (size_t i = 0, at = 0; i < runs->count; i++, at += runs->bytes)
            update_run(element, op, runs->start + (ptrdiff_t)i * runs->stride, origin + at,
                       result ? result + at : NULL, runs->bytes);
        return;
    }
    if (result)
        runs_gather(result, runs);
    if (op == OP_REPLACE)
        runs_scatter(runs, origin);
    else if (op == OP_SUM)
        kernels->strided_sum[element](runs->start, runs->stride, origin, runs->bytes, runs->count);
}

/* The same for a compare-and-swap. Returns whether it swapped. */
static inline bool compare_swap_run(void *target, const char *operands, void *result, size_t width)
{
    const bool equal = memcmp(target, operands + width, width) == 0;
    memcpy(result, target, width);
    if (equal)
        memcpy(target, operands, width);
    return equal;
}

/* The stripes that hold any of the runs, and perhaps some between them. */
uint64_t stripes_of_runs(const struct runs *runs);
/* The same for at least one byte of a buffer. */
uint64_t stripes_of_buffer(const struct buffer *buffer, size_t position, size_t bytes);

#if defined(__x86_64__)
#define ATOMICS_ARE_FENCES true
#else
#define ATOMICS_ARE_FENCES false
#endif

/* On x86 only plain stores can still be in flight when an operation returns, and only those of the
 * calling thread. Elsewhere a flush always needs its fence. */
extern HIDDEN THREAD_LOCAL bool stores_in_flight;

static inline void complete_stores(void)
{
#if defined(__x86_64__)
    if (!stores_in_flight)
        return;
    stores_in_flight = false;
    /* On a word that nothing has just written. The compiler's fence takes the return address, and
     * an exchange of the flag waits for the store that set it. Adding nothing harms no local. */
    __asm__ volatile("lock addl $0, -64(%%rsp)" ::: "memory", "cc");
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

#endif
