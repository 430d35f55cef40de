/* A reduce-scatter across nodes, in which each node receives only the blocks of its own ranks. */
#ifndef PMPI_COLLECTIVE_MULTINODE_SCATTER_H
#define PMPI_COLLECTIVE_MULTINODE_SCATTER_H

#include "pmpi/collective/plan.h"

/* Returns the host's result. The op may be given any part of the vector. */
int multinode_reduce_scatter(const struct comm *comm, const struct plan *plan);

#endif
