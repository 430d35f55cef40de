#include "atomics/gate.h"

#include "shm/wait.h"

#include <pthread.h>

enum {
    PATIENCE = 32, /* pauses, about 1 us, before a waiter sets `starving` */
    COURTESY = 64, /* pauses for which a newcomer leaves a stripe to a starving waiter */
};

THREAD_LOCAL struct hazard_slot *this_hazard_slot;
struct visitor this_visitor;
static _Atomic bool hazard_slot_taken[HAZARD_SLOTS];
static pthread_key_t hazard_slot_key;
static bool have_key;

static void hazard_slot_release(void *hazard_slot)
{
    this_hazard_slot = NULL;
    hazard_slot_taken[(struct hazard_slot *)hazard_slot - gate_of(node.rank)->hazard_slots] = false;
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

static void prepare(void)
{
    have_key = pthread_key_create(&hazard_slot_key, hazard_slot_release) == 0;
    this_visitor = (struct visitor){(unsigned)node.rank % VISITOR_BITS / 64, bit_of(node.rank)};
}

static void join_visitors(_Atomic uint64_t *visitors)
{
    if (!(atomic_load(&visitors[this_visitor.word]) & this_visitor.bit))
        atomic_fetch_or(&visitors[this_visitor.word], this_visitor.bit);
}

void gate_admit_inline(struct gate *gate)
{
    pthread_once(&once, prepare);
    join_visitors(gate->inline_visitors);
}

struct hazard_slot *hazard_slot_claim(void)
{
    if (this_hazard_slot)
        return this_hazard_slot;
    pthread_once(&once, prepare);
    struct gate *gate = gate_of(node.rank);
    for (uint32_t index = 0; have_key && index < HAZARD_SLOTS; index++) {
        if (hazard_slot_taken[index] || atomic_exchange(&hazard_slot_taken[index], true))
            continue;
        /* The count is raised with seq_cst before the slot's first use, so any long update that
         * must see the slot also scans that far. */
        uint32_t used = atomic_load(&gate->hazard_slots_used);
        while (used <= index &&
               !atomic_compare_exchange_weak(&gate->hazard_slots_used, &used, index + 1))
            continue;
        pthread_setspecific(hazard_slot_key, &gate->hazard_slots[index]);
        return this_hazard_slot = &gate->hazard_slots[index];
    }
    return NULL;
}

/* Changes a stripe that is not closed to `wanted`, and returns what it was; or -1 on a death.
 * A short update passes its hazard slot, and the change then serves as its load of the state. */
static NEVER_INLINE int stripe_change(struct stripe *stripe, uint32_t wanted,
                                      struct hazard_slot *hazard_slot)
{
    struct waiter waiter = quiet_waiter(ANY_PEER);
    bool is_starving = false;
    for (unsigned pauses = 0;; pauses++) {
        uint32_t state = atomic_load_explicit(&stripe->state, memory_order_relaxed);
        const bool starving = atomic_load_explicit(&stripe->starving, memory_order_relaxed);
        if (state != STRIPE_CLOSED &&
            (!starving || is_starving || hazard_slot || pauses >= COURTESY)) {
            if (hazard_slot) {
                atomic_store(&hazard_slot->inside, node_offset(stripe));
                join_visitors(stripe->visitors);
            }
            if (atomic_compare_exchange_strong(&stripe->state, &state, wanted)) {
                if (starving)
                    atomic_store_explicit(&stripe->starving, false, memory_order_relaxed);
                return (int)state;
            }
            if (hazard_slot)
                gate_leave(hazard_slot);
        } else if (state == STRIPE_CLOSED && pauses >= PATIENCE) {
            is_starving = true;
            if (!starving)
                atomic_store_explicit(&stripe->starving, true, memory_order_relaxed);
        }
        if (!waiter_pause(&waiter))
            return -1;
    }
}

bool gate_enter(struct hazard_slot *hazard_slot, struct stripe *stripe)
{
    return gate_try_enter(hazard_slot, stripe) ||
           stripe_change(stripe, STRIPE_OPEN, hazard_slot) >= 0;
}

static bool await_visitor(const struct gate *gate, uint64_t stripes, int peer)
{
    const uint64_t first = node_offset(gate->stripes);
    const struct gate *visitor = gate_of(peer);
    for (uint32_t hazard_slot = atomic_load(&visitor->hazard_slots_used); hazard_slot-- > 0;) {
        struct waiter waiter = quiet_waiter(peer);
        for (;;) {
            const uint64_t index =
                (atomic_load(&visitor->hazard_slots[hazard_slot].inside) - first) /
                sizeof(struct stripe);
            if (index >= STRIPES || !(stripes >> index & 1))
                break;
            if (!waiter_pause(&waiter))
                return false;
        }
    }
    return true;
}

static NEVER_INLINE bool await_hazard_slots(struct gate *gate, uint64_t stripes)
{
    gate_mode_fence(&gate->mode);
    for (int word = 0; word < VISITOR_WORDS && 64 * word < node.size; word++) {
        uint64_t visitors = atomic_load(&gate->inline_visitors[word]);
        for (uint64_t left = stripes; left; left &= left - 1) {
            _Atomic uint64_t *bits = &gate->stripes[__builtin_ctzll(left)].visitors[word];
            if (atomic_load(bits))
                visitors |= atomic_exchange(bits, 0);
        }
        for (; visitors; visitors &= visitors - 1)
            for (int peer = 64 * word + __builtin_ctzll(visitors); peer < node.size;
                 peer += VISITOR_BITS)
                if (!await_visitor(gate, stripes, peer))
                    return false;
    }
    return true;
}

bool gate_close(struct gate *gate, uint64_t stripes)
{
    uint64_t were_open = 0;
    for (uint64_t left = stripes; left; left &= left - 1) {
        struct stripe *stripe = &gate->stripes[__builtin_ctzll(left)];
        if (likely(stripe_try_close(stripe)))
            continue;
        const int was = stripe_change(stripe, STRIPE_CLOSED, NULL);
        if (was < 0)
            return false; /* what it has closed stays so, and others fail there in turn */
        if (was == STRIPE_OPEN)
            were_open |= left & -left;
    }
    return likely(!were_open) || await_hazard_slots(gate, were_open);
}
