/* How a rank finds the others of its node without hearing of the rest of the world.
 *
 * The identity of a machine picks one rank of the world as its registrar. Each rank sends that one
 * its record, synchronously, and then enters a nonblocking barrier, whose end tells a registrar
 * that it has all its records (the NBX algorithm). It answers each with the list of its node.
 * The host's MPI_COMM_TYPE_SHARED would not do: it gathers from the whole world, it spins, and its
 * idea of a node can differ from who can share segments. */
#ifndef PMPI_CORE_RENDEZVOUS_H
#define PMPI_CORE_RENDEZVOUS_H

#include "shm/node.h"

struct node_member {
    struct segment_address address;
    int world_rank;
    bool oversubscribed; /* by machine_oversubscribed */
    /* The ranks of its machine are not all in one user namespace. A process may not open the files
     * of one in a sibling namespace through /proc. */
    bool among_user_namespaces;
};

/* Collective over the world. Returns the `*count` members of the caller's node, in the order of
 * their world ranks, for the caller to free. */
struct node_member *rendezvous(const struct segment_address *address, int *count);

#endif
