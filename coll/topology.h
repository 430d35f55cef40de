/* Who belongs to a team, and the trees and the ring that join them. Duplicates of a communicator
 * share one topology. Every member builds the same one from the same places. */
#ifndef COLL_TOPOLOGY_H
#define COLL_TOPOLOGY_H

#include "coll/tree.h"

/* The most children of a node of the tree. */
#define TREE_FAN_IN 16 /* modelled: see docs/model.md */

struct member {
    int peer;     /* its node rank */
    int position; /* in the ring */
    /* A broadcast goes along the edges between the leaders of each node's children. */
    int parent; /* -1 at the root */
    int first_child, child_count;
};

/* The ring lists members by package, NUMA node and L3, so it crosses each boundary once. */
struct team_topology {
    _Atomic int references;
    int size, rank;
    struct tree tree;        /* in the order of the ring */
    struct tree ranked_tree; /* in the order of the ranks, for scans and ops that do not commute */
    struct tree binary_tree; /* the same with a fan-in of 2, for ops that one rank must do whole */
    struct tree flat_tree;   /* every rank is a child of the root */
    int *ring, *children;
    struct member members[];
};

/* `places` may be NULL, to take them from the peers' headers. Returns NULL without memory. */
struct team_topology *team_topology_new(int size, int rank, const int *peers,
                                        const struct place *places, int fan_in);
struct team_topology *team_topology_share(struct team_topology *topology);
void team_topology_release(struct team_topology *topology);

/* A member's neighbours in the tree are its children, then its parent. Returns -1 past the last. */
static inline int tree_neighbour(const struct team_topology *topology, int rank, int index)
{
    const struct member *member = &topology->members[rank];
    if (index < member->child_count)
        return topology->children[member->first_child + index];
    return index == member->child_count ? member->parent : -1;
}

/* The neighbour on the way from `rank` to `goal`, or -1 if they are the same. */
int tree_toward(const struct team_topology *topology, int rank, int goal);

/* The member that comes `steps` after `rank` in the ring; `steps` is between -size and size. */
static inline int ring_after(const struct team_topology *topology, int rank, int steps)
{
    int position = topology->members[rank].position + steps;
    position += position < 0 ? topology->size : position >= topology->size ? -topology->size : 0;
    return topology->ring[position];
}

#endif
