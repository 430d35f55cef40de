/* The synchronisation calls of a window. Operations on shared memory are complete as they are
 * issued, so ending an epoch drains the batches, if there are any, and tells whom it concerns. */
#ifndef ATOMICS_EPOCH_H
#define ATOMICS_EPOCH_H

#include "atomics/window.h"

enum fault epoch_open_fenced(struct window *window, int rank);

/* Whether an operation on a target is allowed. It may wait for the target to reach a fence. */
static inline enum fault epoch_admit(struct window *window, int rank)
{
    if (atomic_load_explicit(&window->open, memory_order_relaxed) | window->targets[rank].open)
        return FAULT_NONE;
    return epoch_open_fenced(window, rank);
}

static inline bool epoch_is_passive(const struct window *window, int rank)
{
    return likely(atomic_load_explicit(&window->open, memory_order_relaxed) & OPEN_LOCK_ALL) ||
           (window->targets[rank].open & OPEN_LOCKED);
}

/* Every fence is a barrier, as the host's is, unless the window has `early_fences`. There a
 * FENCE_FIRST, which no operation of any member precedes, does not wait: each operation then waits
 * for its own target, and an epoch of another kind for all. */
enum fence { FENCE_FIRST, FENCE_OPENS, FENCE_LAST };
enum fault epoch_fence(struct window *window, enum fence fence);
/* An inline atomic cannot wait for its target, so from now on this member's fences wait for all. */
void epoch_admit_inline(struct window *window);
/* Collective, before window_close. */
enum fault epoch_leave(struct window *window);

/* Threads may lock different targets at once. */
ALWAYS_INLINE void epoch_tally_locks(struct window *window, int change)
{
    _Atomic int *count = &window->locked_count;
    if (likely(node.one_caller))
        atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + change,
                              memory_order_relaxed);
    else
        atomic_fetch_add_explicit(count, change, memory_order_relaxed);
}

/* `how` is OPEN_SHARED, OPEN_EXCLUSIVE or OPEN_UNCHECKED. */
enum fault epoch_lock(struct window *window, int rank, uint8_t how);
enum fault epoch_unlock(struct window *window, int rank);
/* Shortcuts for an exclusive lock that nobody else wants. Each returns false, having done nothing,
 * if there is more to do. */
ALWAYS_INLINE bool epoch_try_exclusive(struct window *window, int rank)
{
    struct target *target = &window->targets[(unsigned)rank];
    if (atomic_load_explicit(&window->open, memory_order_relaxed) | window->started | target->open |
            atomic_load_explicit(&window->fenced, memory_order_relaxed) ||
        !lock_try_exclusive(&target->control->lock))
        return false;
    target->open = OPEN_EXCLUSIVE;
    epoch_tally_locks(window, 1);
    return true;
}

ALWAYS_INLINE bool epoch_try_unlock(struct window *window, int rank)
{
    struct target *target = &window->targets[(unsigned)rank];
    if (target->open != OPEN_EXCLUSIVE || target->remote || !ATOMICS_ARE_FENCES)
        return false;
    target->open = 0;
    if (unlikely(!lock_try_unlock(&target->control->lock))) {
        target->open = OPEN_EXCLUSIVE;
        return false;
    }
    epoch_tally_locks(window, -1);
    return true;
}

enum fault epoch_lock_all(struct window *window, bool unchecked);
enum fault epoch_unlock_all(struct window *window);
enum fault epoch_flush(struct window *window, int rank);
enum fault epoch_flush_all(struct window *window);
/* Completes operations on a target in any kind of epoch. */
enum fault epoch_settle(struct window *window, int rank);

enum fault epoch_post(struct window *window, const int *ranks, int count);
enum fault epoch_start(struct window *window, const int *ranks, int count);
enum fault epoch_complete(struct window *window);
/* Without `ended` it waits. */
enum fault epoch_test(struct window *window, bool *ended);

#endif
