/* What a rank holds of a served communicator that spans nodes. Its ranks on each node form a team,
 * whose first members, the leaders, have a communicator of the host's. */
#ifndef PMPI_COMM_PLACEMENT_H
#define PMPI_COMM_PLACEMENT_H

#include "pmpi/core/world.h"

#include <limits.h>

struct multinode {
    MPI_Comm leaders; /* MPI_COMM_NULL but on each node's first rank */
    /* On a leader: the size of `leaders` and its rank there. Launchers deal ranks to the nodes in
     * turn, `block` at a time, so only for other placements does it need a table. */
    int nodes, node, block;
    int *node_of;
    int most_on_a_node; /* of its ranks */
    int member_count;
    int members[]; /* the communicator's ranks on this node, ascending */
};

struct node_and_rank {
    int node;  /* the leader's rank; the others only learn whether it equals that of their own */
    int local; /* the rank in the team, or -1 on another node */
};
enum { ANOTHER_NODE = INT_MAX };
struct node_and_rank multinode_locate(const struct multinode *multinode, int rank);

/* How many `leaders` this process has. Each takes one of the host's communicators. */
extern HIDDEN _Atomic int leader_comms;
void multinode_free(struct multinode *multinode);

#endif
