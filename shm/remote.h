/* Reading and writing a peer's private memory through the kernel. */
#ifndef SHM_REMOTE_H
#define SHM_REMOTE_H

#include "shm/base.h"

#include <sys/uio.h>

enum direction { READING, WRITING };

/* Moves all bytes between two lists of the same total length, or fails. A list has at most 1024
 * entries, and the total is under 2 GiB. */
bool remote_move(int peer, enum direction direction, const struct iovec *local, int local_count,
                 const struct iovec *remote, int remote_count);
/* The same for one run of any length. */
bool remote_copy(int peer, enum direction direction, void *local, void *remote, size_t bytes);

/* Whether the kernel lets this process read and write a peer. */
bool remote_probe(int peer);

/* The two ways in which a process can end that access after a probe, both cheap to ask about:
 * by filtering its own system calls, and by making itself non-dumpable. */
bool remote_calls_allowed(void);
bool remote_self_reachable(void);

/* Whether this thread has a seccomp filter, which might answer those calls by killing it. */
bool remote_calls_are_filtered(void);

#endif
