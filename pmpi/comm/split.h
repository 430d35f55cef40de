/* Works out the ranks of the result of MPI_Comm_split on a parent that is served within a node.
 * Asking the host for its group would add a tenth to the call.
 *
 * Each rank publishes its colour and key on the parent's team before the host's call, so that they
 * have arrived when it returns. */
#ifndef PMPI_COMM_SPLIT_H
#define PMPI_COMM_SPLIT_H

#include "pmpi/comm/comm.h"

/* Returns the step of the parent's team. */
uint64_t split_begin(const struct comm *parent, int color, int key);
/* Returns the record of `made`, or NULL if that is MPI_COMM_NULL. */
struct comm *split_end(const struct comm *parent, uint64_t step, int color, MPI_Comm made);

#endif
