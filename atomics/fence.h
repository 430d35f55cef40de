/* The barrier of MPI_Win_fence, in two halves: a member enters without waiting for anybody, and
 * then awaits all members, or only those that it is about to access. The members need not agree on
 * which they do.
 *
 * Arrivals are counted in a tree, whose node for a member counts that member and its children.
 * Whoever completes a node goes on to its parent, and whoever completes the root announces that the
 * fence has passed. The counts only grow, which works because a member awaits all others before it
 * enters the next fence. */
#ifndef ATOMICS_FENCE_H
#define ATOMICS_FENCE_H

#include "atomics/window.h"

/* The fence before must have passed. */
void fence_enter(struct window *window);

/* These concern the fence that this member entered last. The waits return false if a rank has died.
 */
bool fence_has_passed(const struct window *window);
bool fence_await_all(struct window *window);
bool fence_await_member(struct window *window, int rank);

#endif
