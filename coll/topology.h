/* Who belongs to a team, and the tree and ring that join them. Duplicates of a communicator share
 * one topology. Every member builds the same one from the same places. */
#ifndef COLL_TOPOLOGY_H
#define COLL_TOPOLOGY_H

#include "shm/node.h"

/* The most ranks that meet at one level of the tree, their parent included. */
#define TREE_FAN_IN 12 /* modelled: see docs/model.md */

struct member {
    int peer;     /* its node rank */
    int position; /* in the ring */
    int parent;   /* -1 at the root */
    int first_child, child_count;
    int lower_count; /* its children, less the other tops */
};

/* The ring lists members by package, NUMA node and L3, so it crosses each boundary once. The tree
 * joins those that share an L3, then their leaders within a NUMA node, then within a package.
 * The members that meet last are the tops: the root and its last children. When everybody needs the
 * result, the tops exchange with one another instead of going through the root. */
struct team_topology {
    _Atomic int references;
    int size, rank;
    int height; /* of the tree, in edges */
    int top_count;
    int *tops, *ring, *children;
    struct member members[];
};

/* `places` may be NULL, to take them from the peers' headers. Returns NULL without memory. */
struct team_topology *team_topology_new(int size, int rank, const int *peers,
                                        const struct place *places, int fan_in);
struct team_topology *team_topology_share(struct team_topology *topology);
void team_topology_release(struct team_topology *topology);

static inline const int *tree_children(const struct team_topology *topology, int rank)
{
    return topology->children + topology->members[rank].first_child;
}

/* A member's neighbours in the tree are its children, then its parent. Returns -1 past the last. */
static inline int tree_neighbour(const struct team_topology *topology, int rank, int index)
{
    const struct member *member = &topology->members[rank];
    if (index < member->child_count)
        return tree_children(topology, rank)[index];
    return index == member->child_count ? member->parent : -1;
}

/* The neighbour on the way from `rank` to `goal`, or -1 if they are the same. */
int tree_toward(const struct team_topology *topology, int rank, int goal);

bool tree_is_top(const struct team_topology *topology, int rank);

/* The member that comes `steps` after `rank` in the ring; `steps` is between -size and size. */
static inline int ring_after(const struct team_topology *topology, int rank, int steps)
{
    int position = topology->members[rank].position + steps;
    position += position < 0 ? topology->size : position >= topology->size ? -topology->size : 0;
    return topology->ring[position];
}

#endif
