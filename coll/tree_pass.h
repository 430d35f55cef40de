/* Who computes what when a vector is reduced along a tree (tree.h).
 *
 * The value of a node is cut into slices, and each slice has a worker among the node's members. A
 * short vector is one slice, which the node's leader computes; a long one is shared among all the
 * members. A worker reads its range of each child's value. So no rank reads more than a few
 * vectors' worth, and each boundary in the machine is crossed by one vector each way.
 *
 * The root's value is not computed as such. The nodes at one height, the finishers, each compute a
 * copy for their own members, which saves the way down. For a scan, a finisher computes the sum of
 * all ranks before it instead. If the finishers are the leaves, each rank does that alone.
 *
 * This file has only the geometry. reduce_tree.c carries it out in steps, nbc_tree.c on demand, and
 * the cost model plays it. */
#ifndef COLL_TREE_PASS_H
#define COLL_TREE_PASS_H

#include "coll/reduction.h"

struct pass {
    const struct tree *tree;
    const struct reduction *what;
    /* Set to follow the ring: the slices are its blocks, and each has its own order of operands. */
    const struct team_topology *ring;
    size_t bytes;
    size_t unit;       /* slices are multiples of this */
    size_t with_flag;  /* how much data travels in the line of a flag */
    int finish_height; /* a rank's finisher is its highest ancestor that is no higher */
};

/* A pass over `bytes` that combines operands as `order` does. For a barrier, `what` has no
 * combiner and the length is 0. */
struct pass pass_of(const struct team_topology *topology, const struct reduction *what,
                    enum algorithm order, size_t bytes, size_t with_flag);

/* The steps of the team that a blocking pass takes. It is a power of two, so that repeated passes
 * give a cell the same readers each time. */
static inline uint64_t pass_steps(const struct pass *pass)
{
    const int stages = pass->tree->root->height + 1;
    return stages <= 2 ? 2 : stages <= 4 ? 4 : MOST_HEIGHT + 1;
}

struct slice {
    const struct tree_node *group;
    /* The node's height, or the root's for a finisher's copy. No worker has two slices in one
     * stage. */
    int stage;
    int worker;
    struct piece range;
    size_t room; /* the length of the longest slice of this value */
};

/* Lists the slices that a rank computes, in the order of their stages, and returns their number. */
int pass_slices_of(const struct pass *pass, int rank, struct slice slices[MOST_HEIGHT]);

/* One read of a fold. Together, the operands with one `index` cover the fold's range once. */
struct operand {
    struct slice slice;
    struct piece part;
    int index;
};

/* A left fold over a range of some values, which are listed as runs of siblings. If the range is
 * empty, there is still an operand for each value, which tells that all its members have come. */
struct fold {
    const struct pass *pass;
    struct piece range;
    int value_count, run_count;
    struct run {
        const struct tree_node *first;
        int count;
        bool finished; /* the node's copy as a finisher, not its own value */
    } runs[MOST_HEIGHT + 1];
    int ring_owner;     /* if the pass follows the ring */
    struct fold_place { /* of the next operand */
        int run, in_run, index;
        size_t done;
    } at;
};

void fold_for_slice(struct fold *fold, const struct pass *pass, const struct slice *slice);
/* For a range of the result that `rank` receives. */
void fold_for_result(struct fold *fold, const struct pass *pass, int rank, struct piece range);
/* Where in a range a rank begins to take its result, before it goes round to the start. The members
 * of a group begin at different places, so that each brings another part into their cache. */
size_t pass_stagger(const struct pass *pass, int rank, size_t bytes);
/* An empty range of the root's children. */
void fold_for_arrival(struct fold *fold, const struct pass *pass);

static inline bool fold_has_ended(const struct fold *fold)
{
    return fold->at.index == fold->value_count;
}

/* Lists the next operands, and returns their number. */
int fold_take(struct fold *fold, struct operand *restrict operands, int most);

static inline bool fold_next(struct fold *fold, struct operand *operand)
{
    return fold_take(fold, operand, 1) == 1;
}

/* Whether the result of a rank depends on every member. Otherwise it takes fold_for_arrival to
 * learn that all have come. */
static inline bool pass_hears_all(const struct pass *pass, int rank)
{
    return pass->what->collective != COLLECTIVE_SCAN &&
           (pass->what->collective != COLLECTIVE_REDUCE || pass->what->root == rank);
}

#endif
