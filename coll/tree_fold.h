/* Carries out the folds of a pass (tree_pass.h) on the data. */
#ifndef COLL_TREE_FOLD_H
#define COLL_TREE_FOLD_H

#include "coll/tree_pass.h"

/* A pass, and the way to its slices. Its user makes it the first member of a larger struct. */
struct walk {
    struct pass pass;
    size_t position; /* of the pass's first byte in the vector */
    /* Finds the slices of up to IN_FLIGHT operands. Returning false ends the fold. */
    bool (*locate)(struct walk *walk, const struct operand *operands, int count,
                   const unsigned char **slices);
};

/* `result` has room for the fold's range. Returns false if `locate` did. */
bool walk_fold(struct walk *walk, struct fold *fold, void *result);

/* Gives a rank its range of the result. If that is empty, it only locates the operands. What
 * cannot be computed in the program's buffer goes through `scratch`, `step` bytes at a time. */
void walk_result(struct walk *walk, int rank, struct piece range, void *scratch, size_t step);

#endif
