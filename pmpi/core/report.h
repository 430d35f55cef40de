/* SHMLANE_REPORT: what was served, what was forwarded and why.
 *
 * The generated entry points put a tally around each counted call, and only while the report is on.
 * So a call takes the same path with and without it. A call counts as served unless its wrap_
 * function says otherwise. */
#ifndef PMPI_CORE_REPORT_H
#define PMPI_CORE_REPORT_H

#include "pmpi/core/route.h"

extern HIDDEN THREAD_LOCAL enum reason reason_of_this_call;

/* Says that the call in progress goes to the host. */
static inline void report_forwarded(enum reason reason)
{
    reason_of_this_call = reason;
}

struct tally {
    uint64_t began;
    enum reason outer; /* of a call whose callback this one is made from */
};
struct tally tally_begin(void);
void tally_end(struct tally tally, enum call_name name, size_t bytes);

/* This rank's counts so far. */
void report_counts(enum call_name name, uint64_t *served, uint64_t *forwarded_calls);

/* Fixes the file's place, before the program can change directory. */
void report_start(void);
/* Collective over the world. `detail` adds to REASON_NO_SHARING, or is NULL. */
void report_finish(const char *detail);

#endif
