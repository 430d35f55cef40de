/* Windows as the program sees them, and how they are found from their handles. */
#ifndef PMPI_WINDOW_WINDOW_H
#define PMPI_WINDOW_WINDOW_H

#include "atomics/epoch.h"
#include "pmpi/abi/handles.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/report.h"
#include "pmpi/core/settings.h"
#include "pmpi/window/proxy.h"

#define EARLY_FENCE_KEY "shmlane_early_fence"

struct window_record { /* a window's `owner` */
    struct proxy_window proxy;
    MPI_Group group;
    void *base;
    MPI_Aint bytes;
    int disp_unit, flavor, model;
    int *keys; /* of the program's attributes, in the order in which they were set */
    size_t key_count;
};

static inline struct window_record *record_of(const struct window *window)
{
    return window->owner;
}

static inline MPI_Win window_handle(const struct window *window)
{
    return record_of(window)->proxy.handle;
}

extern HIDDEN struct handles windows;

/* NULL unless the window is served. */
ALWAYS_INLINE struct window *window_of(MPI_Win handle)
{
    struct window *window = handles_get(&windows, handle);
    return window && window_handle(window) == handle ? window : NULL;
}

/* The shortcuts find most windows here, with fewer loads. An entry belongs to one window for that
 * window's life, and is otherwise zeros. */
struct quick_window {
    alignas(32) _Atomic MPI_Win handle; /* a power of two makes the index a shift */
    int size;
    int locked_size; /* `size` while all targets are locked and reached by address; otherwise 0 */
    struct window *_Atomic window;
};
extern HIDDEN struct quick_window quick_windows[1 << WINDOW_SLOT_BITS];

/* Finds a window's entry, if it has one. */
ALWAYS_INLINE bool quick_entry(MPI_Win handle, const struct quick_window **entry)
{
    *entry = &quick_windows[window_slot(handle)];
    return likely(atomic_load_explicit(&(*entry)->handle, memory_order_relaxed) == handle);
}

/* Finds a window among the quick ones, if the rank is in it. */
ALWAYS_INLINE bool quick_member(MPI_Win handle, int rank, struct window **window)
{
    const struct quick_window *entry;
    if (!quick_entry(handle, &entry) || unlikely((unsigned)rank >= (unsigned)entry->size))
        return false;
    *window = atomic_load_explicit(&entry->window, memory_order_relaxed);
    return true;
}

static inline bool is_member(const struct window *window, int rank)
{
    return (unsigned)rank < (unsigned)window->size;
}

/* Makes a served window findable; room for its handle has been reserved in `windows`. */
void window_enter(struct window *window);
void window_remove(struct window *window);
/* After an epoch on all targets has begun or ended. */
void window_note_lock_all(const struct window *window);

/* Remembers why a window is the host's; SERVED forgets it. */
void window_set_reason(MPI_Win handle, enum reason reason);
/* REASON_ARGUMENT for a handle that is no window of the host's. */
enum reason window_reason(MPI_Win handle);

/* window_of for a counted call, which tells the report if the call will be forwarded. */
static inline struct window *window_for_call(MPI_Win handle)
{
    struct window *window = window_of(handle);
    if (!window && unlikely(settings.report))
        report_forwarded(window_reason(handle));
    return window;
}

/* Raises the fault, if there is one. */
static inline int window_result(const struct window *window, enum call_name name, enum fault fault)
{
    return fault ? fault_on_window(window_handle(window), call_text(name), fault) : MPI_SUCCESS;
}

#endif
