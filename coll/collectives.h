/* Blocking collectives on a team. Each returns false if a member has died. */
#ifndef COLL_COLLECTIVES_H
#define COLL_COLLECTIVES_H

#include "coll/result.h"
#include "coll/team.h"
#include "ops/kernels.h"
#include "ops/layout.h"

bool team_barrier(struct team *team);

/* A member whose `buffer` is NULL passes the data on without keeping it. This one also returns
 * false, with the team intact, at a member whose length is not the root's. */
bool team_bcast(struct team *team, const struct buffer *buffer, size_t bytes, int root);

struct reduction {
    enum collective collective;
    const struct combiner *combiner;
    /* Where the combiner needs over LEAST_CHUNK at once, which no slot may hold: private memory for
     * twice that much. The combiner is given only that memory and `out`, with `right`
     * as the result. */
    unsigned char *room;
    struct buffer in;
    size_t bytes;
    /* This member receives the result's bytes [keep_from, keep_to), from the start of `out` on.
     * `out` is apart from `in`, or else `in_place`: then each byte of it replaces its own input. */
    struct buffer out;
    size_t keep_from, keep_to;
    bool in_place;
    int root;       /* of a reduce; otherwise EVERYONE */
    bool exclusive; /* of a scan */
    /* Of a reduce-scatter: rank r keeps from bounds[r] to bounds[r + 1]. NULL for equal blocks. */
    const size_t *bounds;
};
bool team_reduce(struct team *team, const struct reduction *reduction);

/* Whether the combiner needs more at once than a slot may hold. */
static inline bool reduction_is_large(const struct reduction *reduction)
{
    const struct combiner *combiner = reduction->combiner;
    return (combiner->whole ? reduction->bytes : combiner->unit) > LEAST_CHUNK;
}

/* The algorithm of a blocking reduction. A nonblocking one must follow its order of operands. */
static inline enum algorithm team_reduction_algorithm(struct team *team,
                                                      const struct reduction *reduction)
{
    const struct combiner *combiner = reduction->combiner;
    if (unlikely(reduction_is_large(reduction)))
        return team->size > 2 && !combiner->ordered && reduction->collective <= COLLECTIVE_ALLREDUCE
                   ? ALGORITHM_TREE
                   : ALGORITHM_FLAT;
    const enum algorithm algorithm =
        team_algorithm(team, reduction->collective, reduction->bytes, combiner->ordered);
    if (unlikely(combiner->whole) && !algorithms[algorithm].keeps_whole)
        return combiner->ordered ? ALGORITHM_FLAT : ALGORITHM_TREE;
    if (unlikely(combiner->noncommutative) && algorithm == ALGORITHM_RING)
        return ALGORITHM_SLICES;
    return algorithm;
}

static inline bool team_takes_short(struct team *team, enum collective collective, size_t bytes)
{
    return bytes - 1 < SHORT_SLOT_BYTES &&
           team_algorithm(team, collective, bytes, false) == ALGORITHM_FLAT;
}

/* The commonest case without the generality: packed data for which team_takes_short, on two ranks
 * or more. Of a reduce, `out` is NULL at all but the root. */
bool team_reduce_short(struct team *team, kernel *apply, const void *in, void *out, size_t bytes,
                       int root);

#endif
