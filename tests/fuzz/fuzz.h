/* What the fuzz targets of the text parsers share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "coll/choice.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds)
{
    if (!holds)
        abort();
}

/* A copy that ends in a null, with nothing readable after it. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    char *text = calloc(1, size + 1);
    require(text);
    return memcpy(text, data, size);
}

/* Whether a collective can run an algorithm, as the manual lists them. */
static inline bool is_offered(enum collective collective, enum algorithm algorithm)
{
    if (algorithm == ALGORITHM_AUTO || algorithm == ALGORITHM_FLAT || algorithm == ALGORITHM_HOST)
        return true;
    if (collective == COLLECTIVE_BARRIER || collective == COLLECTIVE_BCAST)
        return algorithm == ALGORITHM_TREE;
    if (collective == COLLECTIVE_SCAN)
        return algorithm == ALGORITHM_CHAIN || algorithm == ALGORITHM_TREE;
    if (collective == COLLECTIVE_ALLGATHER && algorithm == ALGORITHM_TREE)
        return true;
    if (algorithm == ALGORITHM_BRUCK)
        return collective == COLLECTIVE_ALLTOALL;
    if (algorithm == ALGORITHM_PAIRWISE)
        return collective > COLLECTIVE_SCAN;
    return collective < COLLECTIVE_SCAN && algorithm <= ALGORITHM_RING;
}

#endif
