/* Transparent huge pages for the segments.
 *
 * The kernel has one setting for the heap and another for shared memory, and most systems have the
 * second off. MADV_COLLAPSE works even then, but only on request, never at a first touch. So it
 * serves memory that has pages or is about to get them, and sparse memory stays sparse. */
#ifndef SHM_HUGE_H
#define SHM_HUGE_H

#include "shm/base.h"

#define HUGE_PAGE (2 * MIB)

/* What it takes to get a huge page. */
enum huge_access { HUGE_NEVER, HUGE_BY_COLLAPSE, HUGE_BY_ADVICE, HUGE_ALWAYS };

struct huge_policy {
    enum huge_access heap, shared;
};
/* From a directory like /sys/kernel/mm/transparent_hugepage. */
struct huge_policy huge_policy_read(const char *directory);
/* This machine's, unless a test has changed it. */
struct huge_policy *huge_policy(void);

/* These three concern the whole huge pages within a range of shared memory. */

/* Asks for them at a first touch, if the heap would have them and asking is what it takes. */
void huge_advise(void *start, size_t bytes);
/* Gives the range huge pages now, for as long as the kernel has them, and returns whether it had.
 * That takes a tenth of the time of faulting small ones in. */
bool huge_populate(void *start, size_t bytes);
/* Moves the parts that hold data to huge pages. `offset` is that of `start` in the file `fd`. */
void huge_collapse_data(void *start, size_t bytes, int fd, size_t offset);

#endif
