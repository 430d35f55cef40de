/* Works on a peer's private memory without its help: reads a copy through the kernel, changes the
 * copy, and writes it back. Both functions return false if the kernel refuses. */
#ifndef ATOMICS_CROSSING_H
#define ATOMICS_CROSSING_H

#include "atomics/request.h"
#include "shm/remote.h"

/* How many pieces the kernel would have to move one by one. */
size_t crossing_pieces(const struct request *request);

/* `images` has room for REQUEST_DATA bytes. */
bool crossing_perform(int peer, const struct request *list, size_t bytes, char *images);

bool crossing_copy(int peer, enum direction direction, const struct buffer *remote, size_t position,
                   char *packed, size_t bytes);

#endif
