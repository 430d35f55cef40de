/* Long puts and gets on a peer's private memory, on two cores if the peer is waiting in the
 * library.
 *
 * Middle lengths go through two buffers in turn, so that the ranks copy at the same time. Beyond
 * that, one copy by the kernel beats two, and each rank has the kernel move half. Whatever the peer
 * does not take, the origin moves through the kernel itself. */
#ifndef ATOMICS_LONG_COPY_H
#define ATOMICS_LONG_COPY_H

#include "atomics/fault.h"
#include "shm/remote.h"

enum { LONG_COPY = 8 << 10, LONG_COPY_ROOM = (32 << 10) + 2 * CACHE_LINE };

/* `room` is shared memory of LONG_COPY_ROOM bytes, aligned to a line. */
enum fault long_copy(int peer, enum direction direction, char *local, char *remote, size_t bytes,
                     unsigned char *room);

#endif
