/* What a rank holds of a served communicator that spans nodes. Its ranks on each node form a team,
 * whose first members, the leaders, have a communicator of the host's. */
#ifndef PMPI_COMM_ACROSS_NODES_H
#define PMPI_COMM_ACROSS_NODES_H

#include "pmpi/comm/comm.h"

/* Collective. Gives the communicator its team and its `multinode`, or returns why not. */
enum reason multinode_set_up(struct comm *comm);
void multinode_free(struct multinode *multinode);

#endif
