/* MPI_Win_lock_all in a time that does not grow with the number of targets.
 *
 * All its callers together hold one shared lock on each target, the standing share, and leave it in
 * place when they unlock. A bit for each target says that its share stands. Each caller holds only
 * one more lock, the window's, as a reader. It is done if all bits are set, and otherwise takes the
 * missing shares first.
 *
 * A writer whose turn has come at a target where the share stands takes the window's lock as a
 * writer, just long enough to end that share. So it waits for those who have locked all, and those
 * who come later wait for it. Only the first writer at a target after a lock_all pays for this.
 *
 * The writer that keeps a share from being taken may be waiting for a writer at the window's lock.
 * So a caller that is kept waiting lets such a writer pass, and gives way later the next time.
 * All its waits add up, so in the end it joins the readers of every target without waiting
 * (lock.h). */
#ifndef ATOMICS_LOCK_ALL_H
#define ATOMICS_LOCK_ALL_H

#include "atomics/window.h"

/* These two return false if a rank has died. */
bool window_lock_all(struct window *window);
bool window_lock_exclusive(struct window *window, int rank);

static inline void window_unlock_all(struct window *window)
{
    unlock_shared(&window_root(window)->all);
}

#endif
