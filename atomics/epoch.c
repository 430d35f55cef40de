#include "atomics/epoch.h"

#include "atomics/batch.h"
#include "atomics/fence.h"
#include "atomics/lock_all.h"
#include "coll/collectives.h"

static uint8_t fenced_of(const struct window *window)
{
    return atomic_load_explicit(&window->fenced, memory_order_relaxed);
}

static void set_fenced(struct window *window, uint8_t fenced)
{
    atomic_store_explicit(&window->fenced, fenced, memory_order_relaxed);
}

static uint8_t open_of(const struct window *window)
{
    return atomic_load_explicit(&window->open, memory_order_relaxed) |
           (fenced_of(window) == OPENED_AHEAD ? OPEN_FENCE : 0);
}

static void set_open(struct window *window, uint8_t open)
{
    atomic_store_explicit(&window->open, open, memory_order_relaxed);
}

/* Waits for those whom a FENCE_FIRST has left behind. Returns false if a rank has died. */
static bool finish_fence(struct window *window)
{
    return likely(fenced_of(window) < FENCED_AHEAD) || fence_await_all(window);
}

/* An epoch of another kind follows, so the last fence opened none. */
static bool forget_fence(struct window *window)
{
    if (likely(fenced_of(window) == UNFENCED))
        return true;
    if (!finish_fence(window))
        return false;
    set_fenced(window, UNFENCED);
    return true;
}

static bool any_target_is_locked(const struct window *window)
{
    return atomic_load_explicit(&window->locked_count, memory_order_relaxed) > 0;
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
    return window->has_remote ? batches_drain(patient) : FAULT_NONE;
}

enum fault epoch_open_fenced(struct window *window, int rank)
{
    const uint8_t fenced = fenced_of(window);
    if (fenced == UNFENCED)
        return FAULT_NO_EPOCH;
    if (fenced == FENCED || fence_has_passed(window)) {
        set_open(window, OPEN_FENCE);
        return FAULT_NONE;
    }
    set_fenced(window, OPENED_AHEAD);
    return fence_await_member(window, rank) ? FAULT_NONE : FAULT_PEER_DIED;
}

static bool may_fence(const struct window *window)
{
    return !(open_of(window) & OPEN_LOCK_ALL) && !window->started && !window->posted &&
           !any_target_is_locked(window);
}

/* A thread that finds the epoch opened by another one reads on without an acquire, which only x86
 * allows. */
static bool may_go_ahead(const struct window *window)
{
    return window->early_fences && !window->has_inline_atomics &&
           (node.one_caller || ATOMICS_ARE_FENCES);
}

enum fault epoch_fence(struct window *window, enum fence fence)
{
    if (!may_fence(window))
        return FAULT_IN_EPOCH;
    const bool goes_ahead = fence == FENCE_FIRST && may_go_ahead(window);
    const enum fault fault = drain_all(window, true);
    const bool finished = finish_fence(window) && !window->team->failed;
    set_open(window, 0);
    set_fenced(window, fence == FENCE_LAST ? UNFENCED : goes_ahead ? FENCED_AHEAD : FENCED);
    if (!finished)
        return FAULT_PEER_DIED;
    fence_enter(window);
    return goes_ahead || fence_await_all(window) ? fault : FAULT_PEER_DIED;
}

void epoch_admit_inline(struct window *window)
{
    window->has_inline_atomics = true;
    finish_fence(window); /* the next synchronisation reports a death */
}

enum fault epoch_leave(struct window *window)
{
    if (!may_fence(window))
        return FAULT_IN_EPOCH;
    const enum fault fault = drain_all(window, true);
    /* Not a fence, whose counts lie in memory that is about to be freed. */
    return team_barrier(window->team) ? fault : FAULT_PEER_DIED;
}

enum fault epoch_lock(struct window *window, int rank, uint8_t how)
{
    struct target *target = &window->targets[rank];
    if (open_of(window) || window->started || target->open)
        return FAULT_IN_EPOCH;
    if (!forget_fence(window))
        return FAULT_PEER_DIED;
    bool taken = true;
    if (how == OPEN_EXCLUSIVE)
        taken = window_lock_exclusive(window, rank);
    else if (how == OPEN_SHARED)
        taken = lock_shared(&target->control->lock, &target->patience) == LOCK_TAKEN;
    else
        atomic_thread_fence(memory_order_seq_cst);
    if (!taken)
        return FAULT_PEER_DIED;
    target->open = how;
    epoch_tally_locks(window, 1);
    return FAULT_NONE;
}

enum fault epoch_unlock(struct window *window, int rank)
{
    struct target *target = &window->targets[rank];
    const uint8_t how = target->open;
    if (!(how & OPEN_LOCKED))
        return FAULT_NOT_LOCKED;
    const enum fault fault = drain(target, false);
    epoch_tally_locks(window, -1);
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

enum fault epoch_lock_all(struct window *window, bool unchecked)
{
    if (is_in_access_epoch(window))
        return FAULT_IN_EPOCH;
    if (!forget_fence(window) || (!unchecked && !window_lock_all(window)))
        return FAULT_PEER_DIED;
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
    if (window->holds_all)
        window_unlock_all(window);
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
    atomic_fetch_add(counter, 1); /* pairs with count_has_reached */
    eventcount_notify(&control->event);
}

static bool await_count(struct window_control *control, const _Atomic uint32_t *counter,
                        uint32_t value, int peer)
{
    struct waiter waiter = waiter_for(&control->event, peer);
    while (!count_has_reached(counter, value))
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
    if (!forget_fence(window))
        return FAULT_PEER_DIED;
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
        *ended = count_has_reached(&own->completed, window->completions_due);
    else if (!await_count(own, &own->completed, window->completions_due, ANY_PEER))
        return FAULT_PEER_DIED;
    window->posted = ended && !*ended;
    return FAULT_NONE;
}
