#include "atomics/reach.h"

#include "shm/node.h"
#include "shm/remote.h"

#include <stdlib.h>

enum { UNASKED, ALLOWED, REFUSED };

enum {
    /* Nanoseconds for each piece: what the kernel takes, 250 to 450 as measured; and how long to
     * wait for a peer that may be about to look. */
    PIECE_COST = 400,
    PIECE_PATIENCE = 60,
    LATEST_RING = 10000,
    /* A wake-up keeps the origin waiting for about 20 us and seldom for more than this, and it
     * takes 30 us from the peer. The kernel moves about WORTH_A_WAKE_UP pieces in the sum. */
    WAKE_UP = 80000,
    WORTH_A_WAKE_UP = 128,
    /* Fewer pieces never add up, so that polling a rank that computes does not slow it down. */
    LEAST_COUNTED = 16,
    COUNTED_FOR = 100000,
};

static _Atomic uint8_t *answers; /* by node rank */
static _Atomic bool calls_are_in_doubt;

bool reach_open(void)
{
    return answers || (answers = calloc((size_t)node.size, sizeof *answers));
}

static NEVER_INLINE void ask_about_calls(void)
{
    if (!remote_calls_allowed())
        for (int peer = 0; peer < node.size; peer++)
            reach_refuse(peer);
    /* Only now, as a thread that finds it clear trusts the answers. Pairs with kernel_reaches. */
    atomic_store_explicit(&calls_are_in_doubt, false, memory_order_release);
}

bool kernel_reaches(int peer)
{
    if (unlikely(atomic_load_explicit(&calls_are_in_doubt, memory_order_acquire)))
        ask_about_calls();
    uint8_t answer = atomic_load_explicit(&answers[peer], memory_order_relaxed);
    if (unlikely(answer == UNASKED))
        answers[peer] = answer = remote_probe(peer) ? ALLOWED : REFUSED;
    return answer == ALLOWED;
}

void reach_doubt(int peer)
{
    atomic_compare_exchange_strong(&answers[peer], &(uint8_t){ALLOWED}, UNASKED);
}

void reach_doubt_calls(void)
{
    atomic_store_explicit(&calls_are_in_doubt, true, memory_order_relaxed);
}

void reach_refuse(int peer)
{
    answers[peer] = REFUSED;
}

bool is_worth_the_helper(int peer, size_t pieces)
{
    static THREAD_LOCAL struct {
        uint64_t until;
        size_t pieces;
        int peer;
    } recent;
    if (pieces < LEAST_COUNTED || pieces >= WORTH_A_WAKE_UP)
        return pieces >= WORTH_A_WAKE_UP;
    const uint64_t now = nanoseconds();
    recent.pieces = pieces + (now < recent.until && peer == recent.peer ? recent.pieces : 0);
    recent.peer = peer;
    recent.until = now + COUNTED_FOR;
    return recent.pieces >= WORTH_A_WAKE_UP;
}

struct insistence insistence_for(int peer, size_t pieces, bool for_helper)
{
    if (unlikely(!kernel_reaches(peer)))
        return (struct insistence){.patience = ENDLESS, .rings = true, .keeps_helper = true};
    if (!for_helper)
        return (struct insistence){.patience = pieces * PIECE_PATIENCE};
    return (struct insistence){.patience = larger(pieces * PIECE_COST, WAKE_UP),
                               .ring_after = smaller(pieces * PIECE_PATIENCE, LATEST_RING),
                               .rings = true,
                               .keeps_helper = true};
}
