/* The library's algorithms on a tree as scripts. */
#ifndef MODEL_TREE_H
#define MODEL_TREE_H

#include "script.h"

/* One chunk of a blocking reduction, or a barrier. */
void tree_perform(struct actor *actor, const struct reduction *reduction, struct piece chunk);
/* A whole nonblocking one, whose members all wait, so that nobody helps. */
void tree_perform_nonblocking(struct actor *actor, const struct reduction *reduction,
                              enum algorithm order);
void tree_allgather(struct actor *actor, size_t bytes);

#endif
