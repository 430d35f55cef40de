#include "pmpi/comm/placement.h"

#include <stdlib.h>

_Atomic int leader_comms;

void multinode_free(struct multinode *multinode)
{
    if (!multinode)
        return;
    if (multinode->leaders != MPI_COMM_NULL) {
        leader_comms--;
        if (world.everyone != MPI_COMM_NULL) /* otherwise the host is finalizing */
            host.Comm_free(&multinode->leaders);
    }
    free(multinode->node_of);
    free(multinode);
}

struct node_and_rank multinode_locate(const struct multinode *multinode, int rank)
{
    const int local = index_in_ascending(multinode->members, multinode->member_count, rank);
    if (local >= 0)
        return (struct node_and_rank){multinode->node, local};
    if (multinode->leaders == MPI_COMM_NULL)
        return (struct node_and_rank){ANOTHER_NODE, -1};
    return (struct node_and_rank){multinode->node_of ? multinode->node_of[rank]
                                                     : rank / multinode->block % multinode->nodes,
                                  -1};
}
