#include "coll/topology.h"

#include <stdlib.h>

static int compare_by_place(const void *left, const void *right, void *places)
{
    const int one = *(const int *)left, other = *(const int *)right;
    const struct place *a = (const struct place *)places + one;
    const struct place *b = (const struct place *)places + other;
    return a->package != b->package ? a->package - b->package
           : a->numa != b->numa     ? a->numa - b->numa
           : a->cache != b->cache   ? a->cache - b->cache
                                    : one - other;
}

static void connect_leaders(struct team_topology *topology)
{
    const struct tree *tree = &topology->tree;
    for (int rank = 0, edges = 0; rank < topology->size; rank++) {
        struct member *member = &topology->members[rank];
        member->first_child = edges;
        for (const struct tree_node *group = tree_leaf(tree, rank); group != tree->root;) {
            group = tree_parent(tree, group);
            if (tree_leader(tree, group) != rank) {
                member->parent = tree_leader(tree, group);
                break;
            }
            for (int i = 1; i < group->child_count; i++)
                topology->children[edges++] = tree_leader(tree, tree_first_child(tree, group) + i);
        }
        member->child_count = edges - member->first_child;
    }
}

struct team_topology *team_topology_new(int size, int rank, const int *peers,
                                        const struct place *places, int fan_in)
{
    const size_t count = (size_t)size, per_tree = tree_bytes(size);
    struct team_topology *topology =
        malloc(sizeof *topology + 4 * per_tree +
               count * (sizeof(struct member) + 2 * sizeof(int) + sizeof(struct place)));
    if (!topology)
        return NULL;
    atomic_init(&topology->references, 1);
    topology->size = size;
    topology->rank = rank;
    topology->ring = (int *)(topology->members + count);
    topology->children = topology->ring + count;
    struct place *known = (struct place *)(topology->children + count);
    char *memory = (char *)(known + count);
    for (int i = 0; i < size; i++) {
        known[i] = places ? places[i] : node_header(peers[i])->place;
        topology->ring[i] = i;
    }
    qsort_r(topology->ring, count, sizeof(int), compare_by_place, known);
    for (int i = 0; i < size; i++) {
        const int member = topology->ring[i];
        topology->members[member] =
            (struct member){.peer = peers[member], .position = i, .parent = -1};
    }
    tree_build(&topology->tree, memory, size, topology->ring, known, fan_in);
    tree_build(&topology->flat_tree, memory + per_tree, size, NULL, NULL, size);
    topology->ranked_tree = topology->binary_tree = topology->flat_tree;
    if (size > 2) {
        tree_build(&topology->ranked_tree, memory + 2 * per_tree, size, NULL, known, fan_in);
        tree_build(&topology->binary_tree, memory + 3 * per_tree, size, NULL, known, 2);
    }
    connect_leaders(topology);
    return topology;
}

struct team_topology *team_topology_share(struct team_topology *topology)
{
    atomic_fetch_add(&topology->references, 1);
    return topology;
}

void team_topology_release(struct team_topology *topology)
{
    if (topology && atomic_fetch_sub(&topology->references, 1) == 1)
        free(topology);
}

int tree_toward(const struct team_topology *topology, int rank, int goal)
{
    if (rank == goal)
        return -1;
    for (int below = goal; below >= 0; below = topology->members[below].parent)
        if (topology->members[below].parent == rank)
            return below;
    return topology->members[rank].parent;
}
