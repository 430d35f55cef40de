/* The shared memory that holds the contributions to nonblocking collectives. All logs of a rank
 * draw on one budget, so that they neither grow without bound nor starve the rest of the library.
 * Safe for threads. */
#ifndef COLL_PAYLOAD_H
#define COLL_PAYLOAD_H

#include "shm/base.h"

/* The budget, unless a quarter of the segment is less. */
#define PAYLOAD_BUDGET (32 * MIB)
size_t payload_budget(void);

/* Returns NULL past the budget. */
void *payload_allocate(size_t bytes);
void payload_free(void *payload, size_t bytes);

/* The same for a long payload, which is freed once `readers` ranks have called payload_return. It
 * does not have to wait for the next operation on its log, which may never come. */
void *payload_lend(size_t bytes, int readers);
void payload_return(const void *payload);
/* Frees some of this rank's payloads that have been returned. */
void payloads_sweep(void);

#endif
