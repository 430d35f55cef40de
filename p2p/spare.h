/* Heap for unexpected messages. free would give a burst's memory back to the kernel, and the next
 * burst would fault every page in again, so up to MOST_SPARE_BYTES of freed blocks are kept by
 * size.
 *
 * Everything here runs under the engine's lock. */
#ifndef P2P_SPARE_H
#define P2P_SPARE_H

#include "shm/base.h"

#define MOST_SPARE_BYTES (3 * MIB)

/* Of at most 128 KiB. Returns NULL without memory. A block may also be given to free. */
void *spare_take(size_t bytes);
void spare_give(void *block, size_t bytes);
void spare_free_all(void);

#endif
