/* An asymmetric fence: one thread has the kernel put a fence into others, which then need none of
 * their own between a store and a load. */
#ifndef SHM_MEMBARRIER_H
#define SHM_MEMBARRIER_H

#include "shm/base.h"

enum membarrier_scope {
    THIS_PROCESS,
    ALL_PROCESSES, /* every one on the machine that has registered; the caller need not have */
};

/* Takes milliseconds. Returns false if the kernel refuses. */
bool membarrier_register(enum membarrier_scope scope);

/* The program may have filtered the call. This then returns false, after a sleep that gives the
 * others' stores, which take nanoseconds to become visible, a million times as long. */
bool membarrier_or_sleep(enum membarrier_scope scope);

#endif
