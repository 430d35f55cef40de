/* What a forked child sees. Shared memory stays shared, as the host's windows do. But memory from
 * MPI_Alloc_mem stands in for the heap, so the child gets that as it was at the fork, and neither
 * process sees the other's later stores. */
#ifndef SHM_FORK_H
#define SHM_FORK_H

/* Call once, when the segment is mapped. */
void fork_watch(void);

#endif
