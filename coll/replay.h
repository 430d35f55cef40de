/* One rank alone works out what a blocking algorithm would have given it, bit for bit. The orders
 * are listed in reduction.h. */
#ifndef COLL_REPLAY_H
#define COLL_REPLAY_H

#include "coll/collectives.h"

/* How much of the result is computed at a time. */
size_t replay_step(const struct reduction *what);

size_t replay_scratch(const struct team_topology *topology, const struct reduction *what,
                      enum algorithm order);

/* Computes this member's part of a reduction from all contributions, in the order of an algorithm.
 * `scratch` has replay_scratch bytes. */
void replay(const struct team_topology *topology, const struct reduction *what,
            enum algorithm order, const unsigned char *const *contributions,
            unsigned char *scratch);

#endif
