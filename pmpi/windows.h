/* Windows as the program sees them. */
#ifndef PMPI_WINDOWS_H
#define PMPI_WINDOWS_H

#include "atomics/epoch.h"
#include "pmpi/errors.h"
#include "pmpi/handles.h"
#include "pmpi/report.h"
#include "pmpi/shells.h"

struct facade { /* a window's `owner` */
    MPI_Group group;
    void *base;
    MPI_Aint bytes;
    int disp_unit, flavor, model;
    int *keys; /* of the program's attributes, in the order in which they were set */
    size_t key_count;
    struct shell shell;
};

extern HIDDEN struct handles windows;

ALWAYS_INLINE struct window *window_of(MPI_Win handle)
{
    struct window *window = handles_get(&windows, handle);
    return window && window->handle == handle ? window : NULL;
}

/* The shortcuts find most windows here with one load less, and none while the report is on. An
 * entry belongs to one window for that window's life, and is otherwise zeros. */
struct quick_window {
    _Atomic MPI_Win handle;
    int size;
    struct window *_Atomic window;
};
enum { QUICK_WINDOW_BITS = 11 };
extern HIDDEN struct quick_window quick_windows[1 << QUICK_WINDOW_BITS];

static inline struct quick_window *quick_entry(MPI_Win handle)
{
    /* Adds the high bits to the low ones, as MPICH numbers its first few windows apart. 41 does
     * that as 1 would, but is compiled to one multiplication. */
    enum { SHIFT = 32 - QUICK_WINDOW_BITS };
    return &quick_windows[(unsigned)handle * ((1u << SHIFT) + 41) >> SHIFT];
}

/* Finds a window among the quick ones, if the rank is in it. */
ALWAYS_INLINE bool quick_member(MPI_Win handle, int rank, struct window **window)
{
    const struct quick_window *entry = quick_entry(handle);
    if (unlikely(atomic_load_explicit(&entry->handle, memory_order_relaxed) != handle ||
                 (unsigned)rank >= (unsigned)entry->size))
        return false;
    *window = atomic_load_explicit(&entry->window, memory_order_relaxed);
    return true;
}

static inline bool is_member(const struct window *window, int rank)
{
    return (unsigned)rank < (unsigned)window->size;
}

/* Why a window is the host's. */
enum reason window_reason(MPI_Win handle);

/* Ends the wrapper of a call that the host has carried out. */
static inline int window_forwarded(struct tally tally, MPI_Win handle, size_t bytes, int result)
{
    return unlikely(settings.report) ? tally_end(tally, window_reason(handle), bytes, result)
                                     : result;
}

/* Ends the wrapper of a served call. */
static inline int window_served(struct tally tally, MPI_Win handle, enum fault fault)
{
    return tally_end(tally, SERVED, 0,
                     fault ? fault_on_window(handle, call_text(tally.name), fault) : MPI_SUCCESS);
}

int window_delete_attribute(struct window *window, int key);

/* The value of mpi_minimum_memory_alignment, or 0. */
size_t info_alignment(MPI_Info info);

#endif
