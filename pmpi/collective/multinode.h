/* Blocking collectives on a communicator that spans nodes: on each node through its team, and
 * between nodes through the host, among one leader per node. */
#ifndef PMPI_COLLECTIVE_MULTINODE_H
#define PMPI_COLLECTIVE_MULTINODE_H

#include "pmpi/collective/plan.h"

/* Sets the call's result. The communicator is served, or else the plan is a reproducible one. */
void multinode_run(struct call *call, const struct comm *comm, const struct plan *plan);

#endif
