#include "atomics/epoch.h"

#include "atomics/batch.h"
#include "coll/collectives.h"

static uint8_t open_of(const struct window *window)
{
    return atomic_load_explicit(&window->open, memory_order_relaxed);
}

static void set_open(struct window *window, uint8_t open)
{
    atomic_store_explicit(&window->open, open, memory_order_relaxed);
}

/* An epoch of another kind follows, so the last fence opened none. */
static void forget_fence(struct window *window)
{
    if (unlikely(atomic_load_explicit(&window->fenced, memory_order_relaxed)))
        atomic_store_explicit(&window->fenced, false, memory_order_relaxed);
}

static bool any_target_is_locked(const struct window *window)
{
    for (int rank = 0; rank < window->size; rank++)
        if (window->targets[rank].open & OPEN_LOCKED)
            return true;
    return false;
}

static bool is_in_access_epoch(const struct window *window)
{
    return open_of(window) || window->started || any_target_is_locked(window);
}

static enum fault drain(const struct target *target, bool patient)
{
    return unlikely(target->remote) ? batch_drain(target->peer, patient) : FAULT_NONE;
}

static enum fault drain_all(const struct window *window, bool patient)
{
    enum fault first = FAULT_NONE;
    /* Each origin starts with a different target. */
    for (int step = 1; window->has_remote && step < window->size; step++) {
        const enum fault fault =
            drain(&window->targets[(window->rank + step) % window->size], patient);
        first = first ? first : fault;
    }
    return first;
}

enum fault epoch_fence(struct window *window, enum fence fence)
{
    if ((open_of(window) & OPEN_LOCK_ALL) || window->started || window->posted ||
        any_target_is_locked(window))
        return FAULT_IN_EPOCH;
    const enum fault fault = drain_all(window, true);
    set_open(window, 0);
    atomic_store_explicit(&window->fenced, fence == FENCE_OPENS, memory_order_relaxed);
    return team_barrier(window->team) ? fault : FAULT_PEER_DIED;
}

enum fault epoch_lock(struct window *window, int rank, uint8_t how)
{
    struct target *target = &window->targets[rank];
    if (open_of(window) || window->started || target->open)
        return FAULT_IN_EPOCH;
    forget_fence(window);
    enum locking locking = LOCK_TAKEN;
    if (how == OPEN_EXCLUSIVE)
        locking = lock_exclusive(&target->control->lock);
    else if (how == OPEN_SHARED)
        locking = lock_shared(&target->control->lock, &target->patience, false);
    else
        atomic_thread_fence(memory_order_seq_cst);
    if (locking != LOCK_TAKEN)
        return FAULT_PEER_DIED;
    target->open = how;
    return FAULT_NONE;
}

enum fault epoch_unlock(struct window *window, int rank)
{
    struct target *target = &window->targets[rank];
    const uint8_t how = target->open;
    if (!(how & OPEN_LOCKED))
        return FAULT_NOT_LOCKED;
    const enum fault fault = drain(target, false);
    target->open = 0; /* first, as the next holder may be another thread of this process */
    if (how == OPEN_EXCLUSIVE)
        unlock_exclusive(&target->control->lock);
    else if (how == OPEN_SHARED)
        unlock_shared(&target->control->lock);
    /* The lock's change is a full fence on x86 alone. */
    if (how == OPEN_UNCHECKED || !ATOMICS_ARE_FENCES)
        atomic_thread_fence(memory_order_seq_cst);
    return fault;
}

/* Takes the locks in rank order. The holder of one may be waiting for another that is held here, so
 * after a long wait all are given back, and the one in the way is awaited by itself. */
static enum fault take_all(struct window *window)
{
    struct target *targets = window->targets;
    for (int rank = 0, first = -1; rank < window->size; rank++) {
        const enum locking locking = rank == first ? LOCK_TAKEN
                                                   : lock_shared(&targets[rank].control->lock,
                                                                 &targets[rank].patience, true);
        if (locking == LOCK_TAKEN)
            continue;
        for (int held = 0; held < window->size; held++)
            if (held < rank || held == first)
                unlock_shared(&targets[held].control->lock);
        if (locking == LOCK_PEER_DIED ||
            lock_shared(&targets[rank].control->lock, &targets[rank].patience, false) != LOCK_TAKEN)
            return FAULT_PEER_DIED;
        first = rank;
        rank = -1;
    }
    return FAULT_NONE;
}

enum fault epoch_lock_all(struct window *window, bool unchecked)
{
    if (is_in_access_epoch(window))
        return FAULT_IN_EPOCH;
    forget_fence(window);
    const enum fault fault = unchecked ? FAULT_NONE : take_all(window);
    if (fault)
        return fault;
    atomic_thread_fence(memory_order_seq_cst);
    window->holds_all = !unchecked;
    set_open(window, OPEN_LOCK_ALL);
    return FAULT_NONE;
}

enum fault epoch_unlock_all(struct window *window)
{
    if (!(open_of(window) & OPEN_LOCK_ALL))
        return FAULT_NOT_LOCKED;
    const enum fault fault = drain_all(window, false);
    atomic_thread_fence(memory_order_seq_cst);
    set_open(window, 0);
    for (int rank = 0; window->holds_all && rank < window->size; rank++)
        unlock_shared(&window->targets[rank].control->lock);
    return fault;
}

enum fault epoch_settle(struct window *window, int rank)
{
    const enum fault fault = drain(&window->targets[rank], false);
    complete_stores();
    return fault;
}

enum fault epoch_flush(struct window *window, int rank)
{
    return epoch_is_passive(window, rank) ? epoch_settle(window, rank) : FAULT_NOT_LOCKED;
}

enum fault epoch_flush_all(struct window *window)
{
    if (!(open_of(window) & OPEN_LOCK_ALL) && !any_target_is_locked(window))
        return FAULT_NOT_LOCKED;
    const enum fault fault = drain_all(window, false);
    complete_stores();
    return fault;
}

static void count_up(struct window_control *control, _Atomic uint32_t *counter)
{
    atomic_fetch_add(counter, 1); /* pairs with has_reached */
    eventcount_notify(&control->event);
}

static bool has_reached(const _Atomic uint32_t *counter, uint32_t value)
{
    return (int32_t)(atomic_load_explicit(counter, memory_order_acquire) - value) >= 0;
}

static bool await_count(struct window_control *control, const _Atomic uint32_t *counter,
                        uint32_t value, int peer)
{
    struct waiter waiter = waiter_for(&control->event, peer);
    while (!has_reached(counter, value))
        if (!waiter_pause(&waiter))
            return false;
    return true;
}

enum fault epoch_post(struct window *window, const int *ranks, int count)
{
    if (window->posted || (open_of(window) & OPEN_FENCE))
        return FAULT_IN_EPOCH;
    window->posted = true;
    window->completions_due += (uint32_t)count;
    for (int i = 0; i < count; i++) {
        struct window_control *origin = window->targets[ranks[i]].control;
        count_up(origin, &origin->posted[window->rank]);
    }
    return FAULT_NONE;
}

enum fault epoch_start(struct window *window, const int *ranks, int count)
{
    struct window_control *own = window->targets[window->rank].control;
    if (is_in_access_epoch(window))
        return FAULT_IN_EPOCH;
    forget_fence(window);
    for (int i = 0; i < count; i++) {
        struct target *target = &window->targets[ranks[i]];
        if (!await_count(own, &own->posted[ranks[i]], ++target->posts_used, target->peer))
            return FAULT_PEER_DIED;
    }
    for (int i = 0; i < count; i++)
        window->targets[window->started_ranks[i] = ranks[i]].open = OPEN_STARTED;
    window->started_count = count;
    window->started = true;
    return FAULT_NONE;
}

enum fault epoch_complete(struct window *window)
{
    if (!window->started)
        return FAULT_NOT_STARTED;
    enum fault first = FAULT_NONE;
    for (int i = 0; i < window->started_count; i++) {
        struct target *target = &window->targets[window->started_ranks[i]];
        const enum fault fault = drain(target, false);
        first = first ? first : fault;
        target->open = 0;
        count_up(target->control, &target->control->completed);
    }
    window->started = false;
    return first;
}

enum fault epoch_test(struct window *window, bool *ended)
{
    struct window_control *own = window->targets[window->rank].control;
    if (!window->posted)
        return FAULT_NOT_POSTED;
    if (ended)
        *ended = has_reached(&own->completed, window->completions_due);
    else if (!await_count(own, &own->completed, window->completions_due, ANY_PEER))
        return FAULT_PEER_DIED;
    window->posted = ended && !*ended;
    return FAULT_NONE;
}
