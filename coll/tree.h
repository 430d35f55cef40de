/* A tree of groups over the members of a team.
 *
 * The members stand in an order, and each node of the tree is a run of them: a leaf is one member,
 * and the root is all. The value of an inner node in a reduction is the left fold of its children's
 * values. That fixes the order of operands, whoever does the work (tree_pass.h). */
#ifndef COLL_TREE_H
#define COLL_TREE_H

#include "shm/node.h"

/* A pass takes a step for each level, and all of them must fit one rotation of the cells. */
enum { MOST_HEIGHT = 7 };

struct tree_node {
    uint16_t first, count; /* its members' positions in the order */
    uint16_t parent;       /* an index into `nodes`; of the root, its own */
    uint16_t first_child, child_count;
    uint16_t height; /* 0 at a leaf */
};

struct tree {
    struct tree_node *nodes; /* siblings lie side by side */
    const struct tree_node *root;
    const int *order; /* the rank at each position, or NULL for the order of the ranks */
    int cache_height; /* of the highest node whose members share an L3 */
    uint16_t *leaves; /* the index of each rank's leaf */
};

/* The memory that tree_build needs, a multiple of 4 bytes. */
size_t tree_bytes(int size);

/* Joins neighbours in the order into groups of at most `fan_in`: first those that share an L3, and
 * last the packages. Within an L3 a line is cheap to fetch and slow to share, so groups there have
 * at most three quarters of that size. The fan-in is doubled for as long as the tree would be
 * higher than MOST_HEIGHT. `places` is indexed by rank, and is NULL to ignore the hardware. */
void tree_build(struct tree *tree, void *memory, int size, const int *order,
                const struct place *places, int fan_in);

static inline int tree_rank_at(const struct tree *tree, int position)
{
    return tree->order ? tree->order[position] : position;
}

/* The first member of a node. */
static inline int tree_leader(const struct tree *tree, const struct tree_node *group)
{
    return tree_rank_at(tree, group->first);
}

static inline const struct tree_node *tree_leaf(const struct tree *tree, int rank)
{
    return &tree->nodes[tree->leaves[rank]];
}

static inline const struct tree_node *tree_parent(const struct tree *tree,
                                                  const struct tree_node *group)
{
    return &tree->nodes[group->parent];
}

static inline const struct tree_node *tree_first_child(const struct tree *tree,
                                                       const struct tree_node *group)
{
    return &tree->nodes[group->first_child];
}

static inline bool tree_holds(const struct tree *tree, const struct tree_node *group, int rank)
{
    return (unsigned)(tree_leaf(tree, rank)->first - group->first) < group->count;
}

#endif
