/* Collectives that the library itself has the host run on a communicator of the program's, as steps
 * of a blocking call. They wait in our loop wherever the host allows their nonblocking forms. */
#ifndef PMPI_COMM_HOST_STEPS_H
#define PMPI_COMM_HOST_STEPS_H

#include "pmpi/comm/comm.h"

/* `bytes` is the length of one rank's block. */
int host_allgather(const struct comm *comm, const void *own, size_t bytes, void *all);
int host_alltoall(const struct comm *comm, const void *out, int bytes, void *in);

/* Replaces each byte by its OR over the ranks. */
int host_merge_bits(const struct comm *comm, unsigned char *bits, int bytes);

#endif
