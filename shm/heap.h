/* Shared memory that stands in for the program's heap, and should cost no more than that does. It
 * has no pages until it is touched, and a forked child gets a copy (fork.h). */
#ifndef SHM_HEAP_H
#define SHM_HEAP_H

#include "shm/base.h"

/* Returns NULL if the segment has no room, or if the machine could not back the block now. */
void *heap_allocate(size_t bytes, size_t alignment);
/* Returns false, and does nothing, unless `block` is allocated. */
bool heap_free(void *block);

/* Memory is about to be used as a window. If it is ours, and would have been in huge pages on the
 * heap, the parts that hold data move to huge pages. */
void heap_expose(void *start, size_t bytes);

#endif
