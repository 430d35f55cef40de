/* Cross-memory attach (process_vm_readv and process_vm_writev). Works on a peer's private memory
 * without its help: reads a copy through the kernel, changes the copy, and writes it back.
 * Everything here fails if the kernel refuses. */
#ifndef ATOMICS_CMA_H
#define ATOMICS_CMA_H

#include "atomics/remote_op.h"

/* About how many pieces the kernel would have to move one by one: for a remote op, and for some
 * bytes of an access. Runs that are long enough for it to move well count for nothing there. */
size_t cma_pieces(const struct remote_op *remote_op);
size_t cma_access_pieces(const struct access *access, size_t bytes);

bool cma_perform(int peer, const struct remote_op *list, size_t bytes);
bool cma_read(int peer, const struct read *reads, size_t count);

/* Carries out the bytes [from, to) of an access, and closes the stripes for that. `scratch` has
 * room for two steps. */
enum { CMA_STEP = 64 << 10 };
enum fault cma_access(const struct access *access, size_t from, size_t to, char *scratch);

#endif
