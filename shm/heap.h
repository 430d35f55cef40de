/* Shared memory that stands in for the program's heap, and should cost no more than that does. It
 * has no pages until it is touched, and a forked child gets a copy (fork.h). */
#ifndef SHM_HEAP_H
#define SHM_HEAP_H

#include "shm/base.h"

/* Of a longer window, the rest gets its pages when it is first used: it may be meant as sparse. */
#define TOUCHED_AT_ONCE (256 * MIB)

/* Returns NULL if the segment has no room, or if the machine could not back the block now. */
void *heap_allocate(size_t bytes, size_t alignment);
/* Returns false, and does nothing, unless `block` is allocated. */
bool heap_free(void *block);

/* Zeros that only this rank will touch, with the arena's `flags` besides ARENA_FRESH_PAGES. They
 * get their pages at once, which takes a fraction of the time of faulting them in, unless the
 * program has shown that it frees such blocks unused. Returns NULL if the segment has no room. */
void *heap_allocate_zeros(size_t bytes, size_t alignment, unsigned flags);
void heap_free_zeros(void *block, size_t bytes);

/* Memory is about to be used as a window. If it is ours, and would have been in huge pages on the
 * heap, the parts that hold data move to huge pages. */
void heap_expose(void *start, size_t bytes);

#endif
