/* What all ranks of MPI_COMM_WORLD agreed on at start-up. */
#ifndef PMPI_CORE_WORLD_H
#define PMPI_CORE_WORLD_H

#include "pmpi/abi/host.h"
#include "pmpi/core/reason.h"

/* The tags of `everyone`. No message ever has the first, and no release may change the second. */
enum { UNUSED_TAG, GREETING_TAG, RECORD_TAG, MEMBERS_TAG, FIRST_SPILL_TAG };

struct world {
    enum reason inactive; /* why the library serves nothing; SERVED while it runs */
    /* This node is oversubscribed, so one rank that spins in the host would starve the others; or
     * peers need this rank's mailbox. We then wait for the host's requests in our own loop. */
    bool yield_in_host_calls;
    /* Some node is oversubscribed. The same then goes for forwarded collectives, which must match
     * on all nodes. */
    bool yield_in_host_collectives;
    bool has_channels;              /* every rank has opened p2p/; this outlasts the shut-down */
    bool shares_a_node;             /* some node has two ranks */
    bool apart_in_user_namespaces;  /* none has, though containers share a machine */
    _Atomic int unfinished_idups;   /* at most; it rises under `self_lock` */
    _Atomic bool may_have_sessions; /* the program has called MPI_Comm_create_from_group */
    int size, rank, highest_tag;
    /* Our own duplicates. `self` returns errors, and collectives on it need `self_lock`. */
    MPI_Comm everyone, self;
    int *node_ranks; /* the world rank of each rank of this node; they ascend */
};
extern HIDDEN struct world world;

static inline bool library_is_active(void)
{
    return world.inactive == SERVED;
}

void self_lock(void);
void self_unlock(void);

/* Whether the host fails a collective whose two buffers are the same. MPI asks for MPI_IN_PLACE
 * instead, but MPICH's check can be switched off. */
__attribute__((cold)) bool host_refuses_aliases(void);

#endif
