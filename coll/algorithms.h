/* The collectives and their algorithms. Parsing, messages, the choice of an algorithm and the tuner
 * all read the one table here. */
#ifndef COLL_ALGORITHMS_H
#define COLL_ALGORITHMS_H

#include "shm/base.h"

enum collective {
    COLLECTIVE_BARRIER,
    COLLECTIVE_BCAST,
    COLLECTIVE_REDUCE,
    COLLECTIVE_ALLREDUCE,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_SCAN,
    COLLECTIVE_ALLGATHER,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_ALLTOALL,
    COLLECTIVE_COUNT
};

extern HIDDEN const char *const collective_names[COLLECTIVE_COUNT];

enum algorithm {
    ALGORITHM_AUTO,
    ALGORITHM_FLAT,
    ALGORITHM_TREE,
    ALGORITHM_SLICES,
    ALGORITHM_RING,
    ALGORITHM_CHAIN,
    ALGORITHM_PAIRWISE,
    ALGORITHM_BRUCK,
    ALGORITHM_HOST, /* not one of ours: the call is forwarded */
    ALGORITHM_COUNT
};

struct algorithm_row {
    const char *name;
    unsigned collectives; /* a bit for each that it can run */
    bool in_rank_order;   /* it combines ranks from left to right */
    bool keeps_whole;     /* it hands a vector that fits a slot to the op in one piece */
    const char *help;
};
extern HIDDEN const struct algorithm_row algorithms[ALGORITHM_COUNT];

static inline bool algorithm_runs(enum algorithm algorithm, enum collective collective)
{
    return algorithms[algorithm].collectives >> collective & 1;
}

#endif
