/* The library's algorithms as scripts. Trees, rings, blocks and chunks come from the library; the
 * order of accesses restates coll/, function by function. tests/model/drift.c compares the two. */
#ifndef MODEL_SCHEDULE_H
#define MODEL_SCHEDULE_H

#include "coll/collectives.h"
#include "script.h"

/* The yardstick, which the library lacks: for barrier and allreduce, on the same slots. */
#define RECURSIVE_DOUBLING ALGORITHM_COUNT

/* Elements are doubles, and the root is rank 0. */
enum { ELEMENT_BYTES = sizeof(double), ROOT = 0 };

struct call {
    enum collective collective;
    enum algorithm algorithm;
    size_t bytes;     /* whole elements: the vector, or one block of an exchange */
    int repeats;      /* further calls that follow at once */
    bool nonblocking; /* a reduction or barrier that is started and at once waited for */
};

static inline bool is_exchange(enum collective collective)
{
    return algorithm_runs(ALGORITHM_PAIRWISE, collective);
}

/* The least length from `bytes` on that a call can have; 0 for a barrier. */
size_t schedule_length(const struct machine *machine, enum collective collective, size_t bytes);
bool schedule_exists(enum collective collective, enum algorithm algorithm);
enum algorithm schedule_chosen(const struct machine *machine, enum collective collective,
                               size_t bytes);
struct script *schedule_script(const struct machine *machine, struct call call);
/* The actor's part in a call, without buffers or a kernel. */
struct reduction schedule_reduction(const struct actor *actor, struct call call);

#endif
