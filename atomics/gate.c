#include "atomics/gate.h"

#include "shm/wait.h"

#include <pthread.h>

enum {
    PATIENCE = 32, /* pauses, about 1 us, before a waiter calls itself hungry */
    COURTESY = 64, /* pauses for which a newcomer leaves a stripe to a hungry waiter */
};

THREAD_LOCAL struct lane *this_lane;
static _Atomic bool lane_taken[LANES];
static pthread_key_t lane_key;
static bool have_key;

static void lane_release(void *lane)
{
    this_lane = NULL;
    lane_taken[(struct lane *)lane - gate_of(node.rank)->lanes] = false;
}

static void make_key(void)
{
    have_key = pthread_key_create(&lane_key, lane_release) == 0;
}

struct lane *lane_claim(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (this_lane)
        return this_lane;
    pthread_once(&once, make_key);
    struct gate *gate = gate_of(node.rank);
    for (uint32_t index = 0; have_key && index < LANES; index++) {
        if (lane_taken[index] || atomic_exchange(&lane_taken[index], true))
            continue;
        /* seq_cst and before the lane's first use, so a closer that must see the lane counts it. */
        uint32_t used = atomic_load(&gate->lanes_used);
        while (used <= index && !atomic_compare_exchange_weak(&gate->lanes_used, &used, index + 1))
            continue;
        pthread_setspecific(lane_key, &gate->lanes[index]);
        return this_lane = &gate->lanes[index];
    }
    return NULL;
}

/* Changes a stripe that is not closed to `wanted`, and returns what it was; or -1 on a death.
 * With a lane, the change counts as the look of a short update. */
static NEVER_INLINE int stripe_change(struct stripe *stripe, uint32_t wanted, struct lane *lane)
{
    struct waiter waiter = quiet_waiter(ANY_PEER);
    bool is_hungry = false;
    for (unsigned pauses = 0;; pauses++) {
        uint32_t state = atomic_load_explicit(&stripe->state, memory_order_relaxed);
        const bool hungry = atomic_load_explicit(&stripe->hungry, memory_order_relaxed);
        if (state != STRIPE_CLOSED && (!hungry || is_hungry || lane || pauses >= COURTESY)) {
            if (lane)
                atomic_store(&lane->inside, node_offset(stripe));
            if (atomic_compare_exchange_strong(&stripe->state, &state, wanted)) {
                if (hungry)
                    atomic_store_explicit(&stripe->hungry, false, memory_order_relaxed);
                return (int)state;
            }
            if (lane)
                gate_leave(lane);
        } else if (state == STRIPE_CLOSED && pauses >= PATIENCE) {
            is_hungry = true;
            if (!hungry)
                atomic_store_explicit(&stripe->hungry, true, memory_order_relaxed);
        }
        if (!waiter_pause(&waiter))
            return -1;
    }
}

bool gate_enter(struct lane *lane, struct stripe *stripe)
{
    return gate_try_enter(lane, stripe) || stripe_change(stripe, STRIPE_OPEN, lane) >= 0;
}

static NEVER_INLINE bool await_lanes(const struct gate *gate, uint64_t stripes)
{
    const uint64_t first = node_offset(gate->stripes);
    for (int peer = 0; peer < node.size; peer++) {
        struct gate *visitor = gate_of(peer);
        for (uint32_t lane = atomic_load(&visitor->lanes_used); lane-- > 0;) {
            struct waiter waiter = quiet_waiter(peer);
            for (;;) {
                const uint64_t index =
                    (atomic_load(&visitor->lanes[lane].inside) - first) / sizeof(struct stripe);
                if (index >= STRIPES || !(stripes >> index & 1))
                    break;
                if (!waiter_pause(&waiter))
                    return false;
            }
        }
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
    return likely(!were_open) || await_lanes(gate, were_open);
}
