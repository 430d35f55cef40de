/* An allgather of short blocks along the team's tree.
 *
 * The leader of a node lays its children's blocks side by side, as long as they come to few lines
 * together. Every rank then reads the highest such nodes. It thus awaits a few flags where `flat`
 * awaits one for each rank, and blocks that are shorter than a line share one.
 *
 * Each node comes with a note of all the lengths as its members see them. If any two ranks
 * disagree, all of them find a note that is not their own, and leave the call to `flat`. */
#ifndef COLL_ALLGATHER_TREE_H
#define COLL_ALLGATHER_TREE_H

#include "coll/exchange.h"

/* Whether a node's leader publishes all its members' blocks, each in a room of `bytes`. */
bool allgather_joins(const struct tree *tree, const struct tree_node *group, size_t bytes);

/* Whether there are blocks of this length, and they are short enough. `flat` takes others. */
static inline bool allgather_tree_fits(size_t bytes)
{
    return bytes > 0 && bytes <= SHORT_SLOT_BYTES;
}

/* The note for blocks of one length. */
static inline uint64_t allgather_even_note(size_t bytes)
{
    return bytes | (uint64_t)1 << 62;
}

/* `bytes` is the length of the longest block. It leaves the own copy. Returns false, on all
 * members, if they disagree about the lengths. */
bool allgather_tree_run(struct team *team, struct exchange *exchange, size_t bytes);

/* The same for packed blocks of one length, with the own copy. If it returns false,
 * allgather_tree_run must follow, and ends the same steps. */
bool allgather_tree_run_short(struct team *team, const char *in, char *out, size_t bytes);

#endif
