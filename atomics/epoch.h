/* The synchronisation calls of a window. Operations on shared memory are complete as they are
 * issued, so ending an epoch drains the batches, if there are any, and tells whom it concerns. */
#ifndef ATOMICS_EPOCH_H
#define ATOMICS_EPOCH_H

#include "atomics/window.h"

/* Whether an operation on a target is allowed now. */
static inline bool epoch_admits(struct window *window, int rank)
{
    if (atomic_load_explicit(&window->open, memory_order_relaxed) | window->targets[rank].open)
        return true;
    if (!atomic_load_explicit(&window->fenced, memory_order_relaxed))
        return false;
    atomic_store_explicit(&window->open, OPEN_FENCE, memory_order_relaxed);
    return true;
}

static inline bool epoch_is_passive(const struct window *window, int rank)
{
    return likely(atomic_load_explicit(&window->open, memory_order_relaxed) & OPEN_LOCK_ALL) ||
           (window->targets[rank].open & OPEN_LOCKED);
}

enum fence { FENCE_OPENS, FENCE_LAST };
enum fault epoch_fence(struct window *window, enum fence fence);

/* `how` is OPEN_SHARED, OPEN_EXCLUSIVE or OPEN_UNCHECKED. */
enum fault epoch_lock(struct window *window, int rank, uint8_t how);
enum fault epoch_unlock(struct window *window, int rank);
/* Shortcuts for an exclusive lock that nobody else wants. Each returns false, having done nothing,
 * if there is more to do. */
ALWAYS_INLINE bool epoch_try_exclusive(struct window *window, int rank)
{
    struct target *target = &window->targets[rank];
    if (atomic_load_explicit(&window->open, memory_order_relaxed) | window->started | target->open |
            atomic_load_explicit(&window->fenced, memory_order_relaxed) ||
        !lock_try_exclusive(&target->control->lock))
        return false;
    target->open = OPEN_EXCLUSIVE;
    return true;
}

ALWAYS_INLINE bool epoch_try_unlock(struct window *window, int rank)
{
    struct target *target = &window->targets[rank];
    if (target->open != OPEN_EXCLUSIVE || target->remote || !ATOMICS_ARE_FENCES)
        return false;
    target->open = 0;
    if (lock_try_unlock(&target->control->lock))
        return true;
    target->open = OPEN_EXCLUSIVE;
    return false;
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
