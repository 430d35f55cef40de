/* Which algorithm runs a collective. In order: what the communicator or SHMLANE_ALGORITHM forces,
 * the first row that fits in the tuning file, the first that fits in the built-in table. */
#ifndef COLL_CHOICE_H
#define COLL_CHOICE_H

#include "coll/algorithms.h"

struct forced {
    uint8_t algorithm[COLLECTIVE_COUNT];
};

struct rule {
    enum collective collective;
    enum algorithm algorithm;
    size_t least_ranks, most_ranks, most_bytes;
};

enum { MOST_RULES = 1024, PROBLEM_BYTES = 256 };

struct tuning {
    struct forced forced;
    size_t rule_count;
    struct rule rules[MOST_RULES];
};
/* The same on all ranks, and constant after start-up. */
extern HIDDEN struct tuning tuning;

/* One of our own algorithms. It passes over `host`, because the library's own steps, and calls that
 * cannot be forwarded, need an answer too. `ordered` asks for one that combines ranks from left to
 * right. */
enum algorithm algorithm_for(const struct forced *forced, enum collective collective, int ranks,
                             size_t bytes, bool ordered);

/* Whether `host` is the choice at every length from `least` to `most`. With 0 ranks, the tuning
 * file has no say. */
bool host_is_chosen(const struct forced *forced, enum collective collective, int ranks,
                    size_t least, size_t most);
/* The least length at which it is, or SIZE_MAX. */
size_t host_is_chosen_from(const struct forced *forced, enum collective collective, int ranks);

/* These read "ring" or "allreduce=ring,bcast=tree", and the text of a tuning file. On failure they
 * change nothing and write what is wrong into `problem`, of PROBLEM_BYTES. */
bool forced_parse(struct forced *forced, const char *text, char *problem);
bool tuning_parse(struct tuning *into, const char *text, char *problem);

#endif
