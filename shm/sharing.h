/* Whether a yield can help the job. It does if it lets another rank run, or another thread that
 * calls the library. Otherwise it hands a whole time slice to some thread that nobody here is
 * waiting for, which the host's spinning never does.
 *
 * The node counts the ranks on each CPU, and a rank moves its own count when it asks from a new
 * one. A stale count costs one needless yield, or a spin until the wait goes to sleep. */
#ifndef SHM_SHARING_H
#define SHM_SHARING_H

#include "shm/base.h"

/* Counts this rank on its CPU. Until then the core is taken to be shared. */
void sharing_start(void);

/* Counts the calling thread as one that calls the library, if it was not yet. */
void sharing_note_caller(void);

bool core_is_shared(void);

#endif
