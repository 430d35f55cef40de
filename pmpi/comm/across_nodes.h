/* Sets up a communicator that spans nodes; see placement.h. */
#ifndef PMPI_COMM_ACROSS_NODES_H
#define PMPI_COMM_ACROSS_NODES_H

#include "pmpi/comm/comm.h"

/* Collective. Gives the communicator its team and its `multinode`, or returns why not. */
enum reason multinode_set_up(struct comm *comm);

/* In the host's reduce-scatter every rank talks to other nodes. With two ranks on a node that costs
 * too few extra bytes to pay for a detour through the leader, which measured 0.5 to 0.95 times as
 * fast. */
static inline bool host_scatters_better(const struct comm *comm)
{
    return comm->multinode && comm->multinode->most_on_a_node <= 2;
}

#endif
