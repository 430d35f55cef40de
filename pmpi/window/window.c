#include "pmpi/window/window.h"

#include "pmpi/core/world.h"
#include "pmpi/window/word_types.h"

struct handles windows;
struct quick_window quick_windows[1 << WINDOW_SLOT_BITS];

static struct handles host_windows; /* each entry points at its reason in `reasons` */
static char reasons[REASON_COUNT];

/* A rank that blocks in the host does not look at its mailbox, and its peers then pay a system call
 * or two for each access. So while it has such a window, it waits for the host's messages in our
 * loop. */
static void count_remote_targets(int change)
{
    static int count; /* under self_lock */
    const bool has_host_messages =
        node.size < world.size || !world.has_channels || (settings.disable & DISABLE_P2P);
    if (!has_host_messages || node.oversubscribed || !library_is_active())
        return;
    self_lock();
    count += change;
    world.yield_in_host_calls = count > 0;
    self_unlock();
}

void window_enter(struct window *window)
{
    const MPI_Win handle = window_handle(window);
    struct quick_window *entry = &quick_windows[window_slot(handle)];
    struct window *none = NULL;
    word_types_prepare();
    handles_set(&windows, handle, window);
    if (window->is_remote_target)
        count_remote_targets(1);
    if (atomic_compare_exchange_strong(&entry->window, &none, window)) {
        entry->size = window->size;
        entry->handle = handle;
    }
}

void window_remove(struct window *window)
{
    struct quick_window *entry = &quick_windows[window_slot(window_handle(window))];
    handles_set(&windows, window_handle(window), NULL);
    if (window->is_remote_target)
        count_remote_targets(-1);
    if (entry->window == window) {
        entry->handle = NO_HANDLE;
        entry->size = entry->locked_size = 0;
        entry->window = NULL;
    }
}

void window_note_lock_all(const struct window *window)
{
    struct quick_window *entry = &quick_windows[window_slot(window_handle(window))];
    if (entry->window == window)
        entry->locked_size = window->open & OPEN_LOCK_ALL && !window->has_remote ? window->size : 0;
}

/* The host's operations wait for their target, so while it has a window nobody sleeps. */
void window_set_reason(MPI_Win handle, enum reason reason)
{
    if (!handle_is(handle, HANDLE_WIN) || !handles_reserve(&host_windows, handle))
        return;
    waiting.sleep_inhibitors += (reason != SERVED) - (handles_get(&host_windows, handle) != NULL);
    handles_set(&host_windows, handle, reason ? &reasons[reason] : NULL);
}

enum reason window_reason(MPI_Win handle)
{
    const char *entry = handles_get(&host_windows, handle);
    if (entry)
        return (enum reason)(entry - reasons);
    return library_is_active() ? REASON_ARGUMENT : world.inactive;
}
