/* A member computes its part of a nonblocking operation alone, from every member's record. */
#ifndef COLL_NBC_ALONE_H
#define COLL_NBC_ALONE_H

#include "coll/nbc_operation.h"
#include "coll/nbc_records.h"

/* Whether this member can read its own operand from the program's buffer when it retires. In place
 * it can if that is read before the first result is stored. */
static inline bool reads_own_input(const struct team *team, const struct nbc_operation *operation)
{
    const struct reduction *what = &operation->what;
    return what->combiner && !what->in.layout && (!what->in_place || team->size == 2);
}

/* `contributions` has room for a pointer for each member, and `scratch` is that of replay.h. */
enum nbc_state nbc_compute(const struct team *team, struct nbc_operation *operation,
                           const struct record *const *records, const unsigned char **contributions,
                           unsigned char *scratch);
/* The same for an operation that `is_short`. */
enum nbc_state nbc_compute_short(const struct team *team, const struct nbc_operation *operation,
                                 const struct record *const *records);

#endif
