#include "atomics/lock_all.h"

/* Nanoseconds for which a caller may keep a writer at the window's lock waiting. The first is
 * enough for a short epoch, and the second for one that has lost a few time slices. */
enum { FIRST_GRACE = 50000, MOST_GRACE = 20000000 };

/* Every access to the bits is seq_cst: whoever sets one has acquired the target's lock, and whoever
 * sees it set acquires from that. */
static bool share_stands(const struct window *window, int rank)
{
    return atomic_load(&window_standing_shares(window)[rank / 64]) & bit_of(rank);
}

/* The first target from `rank` on whose share does not stand, or a number past the last target. */
static int next_missing(const struct window *window, int rank)
{
    for (; rank < window->size; rank = (rank | 63) + 1) {
        const uint64_t missing =
            ~atomic_load(&window_standing_shares(window)[rank / 64]) >> rank % 64;
        if (missing)
            return rank + __builtin_ctzll(missing);
    }
    return rank;
}

static enum locking take_share(struct window *window, int rank, struct courtesy *courtesy)
{
    struct target *target = &window->targets[rank];
    struct lock *lock = &target->control->lock;
    const enum locking locking = lock_shared_or_give_way(lock, &target->patience, courtesy);
    if (locking != LOCK_TAKEN)
        return locking;
    if (atomic_fetch_or(&window_standing_shares(window)[rank / 64], bit_of(rank)) & bit_of(rank))
        unlock_shared(lock); /* another caller was quicker */
    else
        eventcount_notify(&lock->event); /* a writer must now end the share itself */
    return LOCK_TAKEN;
}

static enum locking take_shares(struct window *window, int from, int to, struct courtesy *courtesy)
{
    enum locking locking = LOCK_TAKEN;
    for (int rank = from; locking == LOCK_TAKEN && (rank = next_missing(window, rank)) < to; rank++)
        locking = take_share(window, rank, courtesy);
    return locking;
}

bool window_lock_all(struct window *window)
{
    struct lock *all = &window_root(window)->all;
    struct courtesy courtesy = {.held = all, .grace = FIRST_GRACE};
    for (;; courtesy.grace = smaller(2 * courtesy.grace, MOST_GRACE)) {
        if (lock_shared(all, &window->patience) != LOCK_TAKEN)
            return false;
        if (likely(next_missing(window, 0) >= window->size))
            return true;
        /* Callers start at different targets, and so divide the work among them. */
        enum locking locking = take_shares(window, window->rank, window->size, &courtesy);
        if (locking == LOCK_TAKEN)
            locking = take_shares(window, 0, window->rank, &courtesy);
        if (locking == LOCK_TAKEN)
            return true;
        unlock_shared(all);
        if (locking == LOCK_PEER_DIED)
            return false;
    }
}

static bool end_share(struct window *window, int rank)
{
    struct lock *all = &window_root(window)->all;
    if (lock_exclusive(all) != LOCK_TAKEN)
        return false;
    atomic_fetch_and(&window_standing_shares(window)[rank / 64], ~bit_of(rank));
    unlock_exclusive(all);
    unlock_shared(&window->targets[rank].control->lock);
    return true;
}

bool window_lock_exclusive(struct window *window, int rank)
{
    struct lock *lock = &window->targets[rank].control->lock;
    uint64_t ticket;
    if (lock_take_ticket(lock, &ticket))
        return true;
    struct waiter waiter = waiter_for(&lock->event, ANY_PEER);
    for (enum writer_state state; (state = lock_present_ticket(lock, ticket)) != WRITER_HOLDS;) {
        const bool must_end = state == WRITER_BEHIND_READERS && share_stands(window, rank);
        if (!(must_end ? end_share(window, rank) : waiter_pause(&waiter)))
            return false;
    }
    return true;
}
