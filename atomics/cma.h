/* Cross-memory attach (process_vm_readv and process_vm_writev). Works on a peer's private memory
 * without its help: reads a copy through the kernel, changes the copy, and writes it back.
 * cma_perform and cma_copy return false if the kernel refuses. */
#ifndef ATOMICS_CMA_H
#define ATOMICS_CMA_H

#include "atomics/remote_op.h"
#include "shm/remote.h"

/* How many pieces the kernel would have to move one by one. */
size_t cma_pieces(const struct remote_op *remote_op);

/* `images` has room for REMOTE_OP_DATA bytes. */
bool cma_perform(int peer, const struct remote_op *list, size_t bytes, char *images);

bool cma_copy(int peer, enum direction direction, const struct buffer *remote, size_t position,
              char *packed, size_t bytes);

#endif
