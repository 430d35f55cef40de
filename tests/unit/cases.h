/* Reductions for the tests of blocking and nonblocking collectives, with their expected results. */
#ifndef TESTS_CASES_H
#define TESTS_CASES_H

#include "coll/nbc_log.h"
#include "ranks.h"

enum arithmetic {
    WRAPPING_SUM,
    COMPOSITION,  /* of affine maps, which does not commute */
    ROUNDING_SUM, /* of doubles, whose bits tell the order */
};

/* Made from a number that all ranks share, and never moved afterwards. */
struct reduction_case {
    struct reduction what;
    enum arithmetic arithmetic;
    uint64_t number;
    struct combiner combiner;
    struct layout spaced;
    size_t bounds[MOST_RANKS + 1];
    uint64_t *in, *out;
};

/* Every way to reduce. */
struct method {
    enum collective collective;
    enum algorithm algorithm;
};
enum { METHODS = 15 };
extern const struct method methods[METHODS];

/* A team with short slots, on a machine and with a fan-in that make its tree deep and its ring
 * differ from the order of ranks. */
struct team *scattered_team(void);
void force_method(struct team *team, struct method method);

/* The number decides the root, the gaps, the blocks and whether the case is in place. */
void case_open(struct reduction_case *one, struct method method, enum arithmetic arithmetic,
               size_t count, uint64_t number);
/* Checks the result, and that nothing else was written. */
void case_check(const struct reduction_case *one);
void case_close(struct reduction_case *one);

#endif
