#include "atomics/fence.h"

enum { FAN_IN = 8 }; /* neighbouring ranks, which are likely to share an L3 */

static uint32_t arrivals_due(const struct window *window, int rank)
{
    const int children = window->size - 1 - rank * FAN_IN;
    return window->fences * (1 + (children > 0 ? (uint32_t)smaller((size_t)children, FAN_IN) : 0));
}

/* With few members the root's own count serves as the announcement, which saves one transfer of a
 * line. Many that watch it would slow down those that still have to add to it. */
static bool is_flat(const struct window *window)
{
    return window->size <= 1 + FAN_IN;
}

void fence_enter(struct window *window)
{
    struct window_control *own = window->targets[window->rank].control, *root = window_root(window);
    /* Pairs with fence_await_member. */
    atomic_store_explicit(&own->fences_entered, ++window->fences, memory_order_release);
    eventcount_notify(&own->fence_event);
    for (int rank = window->rank;; rank = (rank - 1) / FAN_IN) {
        /* Each addition acquires from those before it; the last pairs with fence_has_passed. */
        const uint32_t arrivals = atomic_fetch_add(&window->targets[rank].control->arrivals, 1) + 1;
        if (arrivals != arrivals_due(window, rank))
            return;
        if (rank == 0)
            break;
    }
    if (!is_flat(window))
        atomic_store_explicit(&root->fences_passed, window->fences, memory_order_release);
    eventcount_notify(&root->passed_event);
}

bool fence_has_passed(const struct window *window)
{
    const struct window_control *root = window_root(window);
    return is_flat(window) ? count_has_reached(&root->arrivals, arrivals_due(window, 0))
                           : count_has_reached(&root->fences_passed, window->fences);
}

static bool goes_on_waiting(struct window *window, struct waiter *waiter)
{
    if (likely(!window->team->failed && waiter_pause(waiter)))
        return true;
    window->team->failed = true;
    return false;
}

bool fence_await_all(struct window *window)
{
    const int peer = window->size == 2 ? window->targets[1 - window->rank].peer : ANY_PEER;
    struct waiter waiter = waiter_for(&window_root(window)->passed_event, peer);
    while (!fence_has_passed(window))
        if (!goes_on_waiting(window, &waiter))
            return false;
    return true;
}

bool fence_await_member(struct window *window, int rank)
{
    const struct target *target = &window->targets[rank];
    struct waiter waiter = waiter_for(&target->control->fence_event, target->peer);
    while (!count_has_reached(&target->control->fences_entered, window->fences))
        if (!goes_on_waiting(window, &waiter))
            return false;
    return true;
}
