/* The gate keeps long updates, which use plain vector code, atomic against short ones, which use
 * the processor's atomics. It is an asymmetric reader-writer lock: short updates are its readers,
 * and announce themselves in hazard slots instead of a shared counter.
 *
 * Each rank has one gate for all its windows. Memory is cut into stripes by address, and a stripe
 * is idle, open or closed.
 *
 * A short update names its stripe in its thread's hazard slot, looks for its rank among the
 * stripe's visitors, and then loads the stripe's state. If it is a visitor and the stripe is open,
 * it does its atomic and clears the slot. Otherwise it first becomes a visitor and opens the
 * stripe, and waits for a closed one with its slot clear.
 *
 * A long update closes its stripes in ascending order. From those that were open it takes the
 * visitors away, and waits until no hazard slot of theirs names one of them. It leaves the stripes
 * idle. So it pays only for the ranks that have made a short update there since the last long one.
 *
 * The inline atomics of shmlane.h look at the state alone. A rank that has resolved a target for
 * them therefore counts as a visitor of all that gate's stripes, for good.
 *
 * The short update's store and loads, and the long one's closing and scan, are all seq_cst: either
 * the short update sees the stripe closed, or the long one sees the slot. Where long updates are
 * rare, they supply the fence after that store (gate_mode.h). A short update never waits inside the
 * gate, and a long one only for a peer that is carrying it out; neither drives the host's progress.
 */
#ifndef ATOMICS_GATE_H
#define ATOMICS_GATE_H

#include "atomics/gate_mode.h"
#include "shm/node.h"

enum { STRIPE_SHIFT = 15, STRIPE_BYTES = 1 << STRIPE_SHIFT, STRIPES = 64, HAZARD_SLOTS = 256 };
static_assert(SEGMENT_ALIGNMENT % ((size_t)STRIPES * STRIPE_BYTES) == 0,
              "a shared byte is in the same stripe for every process");

enum { STRIPE_IDLE, STRIPE_OPEN, STRIPE_CLOSED };

/* A set of ranks that fits a stripe's line. On a larger node, several ranks share a bit. */
enum { VISITOR_WORDS = 7, VISITOR_BITS = 64 * VISITOR_WORDS };

struct stripe {
    alignas(CACHE_LINE) _Atomic uint32_t state;
    _Atomic bool starving; /* somebody has waited long: newcomers hold back briefly */
    _Atomic uint64_t visitors[VISITOR_WORDS];
};
static_assert(sizeof(struct stripe) == CACHE_LINE, "a short update reads one line of a stripe");

struct hazard_slot {                             /* written by its thread alone */
    alignas(CACHE_LINE) _Atomic uint64_t inside; /* the node offset of a stripe, or 0 */
    struct earner earner;
};

struct gate { /* at the start of each rank's fixed area */
    struct stripe stripes[STRIPES];
    struct gate_mode mode;
    alignas(CACHE_LINE) _Atomic uint64_t inline_visitors[VISITOR_WORDS];
    _Atomic uint32_t hazard_slots_used;
    /* Those of this rank's threads, whichever rank's gate they enter. */
    struct hazard_slot hazard_slots[HAZARD_SLOTS];
};

static inline struct gate *gate_of(int peer)
{
    return node_fixed_area(peer);
}

static inline struct stripe *stripe_of(struct gate *gate, const void *address)
{
    /* By bytes, since with an index GCC works each field's address out anew. */
    const size_t index = ((uintptr_t)address >> STRIPE_SHIFT) % STRIPES;
    return (struct stripe *)((char *)gate->stripes + index * sizeof(struct stripe));
}

/* A bit for each stripe that holds any of the bytes, of which there is at least one. */
static inline uint64_t stripes_of(const void *address, size_t bytes)
{
    const uintptr_t first = (uintptr_t)address >> STRIPE_SHIFT;
    const uintptr_t more = (((uintptr_t)address + bytes - 1) >> STRIPE_SHIFT) - first;
    if (more >= STRIPES - 1)
        return UINT64_MAX;
    const uint64_t run = ((uint64_t)2 << more) - 1;
    return run << (first % STRIPES) | run >> (-first % STRIPES);
}

extern HIDDEN THREAD_LOCAL struct hazard_slot *this_hazard_slot;
/* Gives this thread a hazard slot until it ends. Returns NULL if all are taken; the thread must
 * then close the gate, as a long update does. */
struct hazard_slot *hazard_slot_claim(void);

/* Call before this rank's first inline atomic on the gate's memory. */
void gate_admit_inline(struct gate *gate);

/* This rank's place in a set of visitors, once it has a hazard slot. */
struct visitor {
    uint64_t word, bit;
};
extern HIDDEN struct visitor this_visitor;

ALWAYS_INLINE void gate_leave(struct hazard_slot *hazard_slot)
{
    /* Pairs with await_hazard_slots. */
    atomic_store_explicit(&hazard_slot->inside, 0, memory_order_release);
}

/* What follows an announcement. */
ALWAYS_INLINE bool stripe_admits(struct hazard_slot *hazard_slot, struct stripe *stripe)
{
    const _Atomic uint64_t *visitors = stripe->visitors;
    if (likely((atomic_load(visitors + this_visitor.word) & this_visitor.bit) &&
               atomic_load(&stripe->state) == STRIPE_OPEN))
        return true;
    gate_leave(hazard_slot);
    return false;
}

ALWAYS_INLINE bool gate_try_enter(struct hazard_slot *hazard_slot, struct stripe *stripe)
{
    atomic_store(&hazard_slot->inside, node_offset(stripe));
    return stripe_admits(hazard_slot, stripe);
}

/* The same, without a fence if the mode allows. It is for an update whose own atomic is a fence,
 * since programs rely on one. It also fails when gate_count_updates has a credit to give. */
ALWAYS_INLINE bool gate_try_enter_lightly(struct hazard_slot *hazard_slot, struct gate *gate,
                                          struct stripe *stripe)
{
    if (!GATES_CAN_BE_UNFENCED)
        return gate_try_enter(hazard_slot, stripe);
    const uint64_t ticket = node_offset(stripe);
    atomic_store_explicit(&hazard_slot->inside, ticket, memory_order_release); /* as gate_leave */
    atomic_signal_fence(memory_order_seq_cst); /* a revoker's membarrier makes it a real one */
    if (unlikely(!(atomic_load(&gate->mode.word) & hazard_slot->earner.unfenced))) {
        atomic_store(&hazard_slot->inside, ticket);
        if (unlikely(--hazard_slot->earner.updates_left < 0)) {
            gate_leave(hazard_slot);
            return false;
        }
    }
    return stripe_admits(hazard_slot, stripe);
}

static inline void gate_count_updates(struct hazard_slot *hazard_slot, struct gate *gate, int count)
{
    if (GATES_CAN_BE_UNFENCED && (hazard_slot->earner.updates_left -= count) < 0)
        gate_mode_credit(&gate->mode, &hazard_slot->earner);
}

/* These two return false if a rank has died. */
bool gate_enter(struct hazard_slot *hazard_slot, struct stripe *stripe);
bool gate_close(struct gate *gate, uint64_t stripes);

/* Closes a stripe if that needs no waiting of any kind. */
ALWAYS_INLINE bool stripe_try_close(struct stripe *stripe)
{
    uint32_t idle = STRIPE_IDLE;
    return !atomic_load_explicit(&stripe->starving, memory_order_relaxed) &&
           atomic_compare_exchange_strong(&stripe->state, &idle, STRIPE_CLOSED);
}

ALWAYS_INLINE void stripe_release(struct stripe *stripe)
{
    /* Pairs with whoever next changes the state. */
    atomic_store_explicit(&stripe->state, STRIPE_IDLE, memory_order_release);
}

static inline void gate_release(struct gate *gate, uint64_t stripes)
{
    for (; stripes; stripes &= stripes - 1)
        stripe_release(&gate->stripes[__builtin_ctzll(stripes)]);
}

#endif
