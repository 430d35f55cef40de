/* Counting and timing calls, for the report.
 *
 * The generated entry points put a tally around each counted call, and only while the report is on.
 * So a call takes the same path with and without it. A call counts as served unless its row in
 * calls.txt or its wrap_ function says otherwise. A call that is made inside another, as by MPI-IO
 * or by a callback, takes its time out of that one's, so no time is counted twice.
 *
 * Counts are exact. But reading the clock twice takes longer than many served calls do, so a call
 * that is made very often is timed by the kernel's coarse clock instead. That charges a whole tick
 * to the call in which the tick falls, as a sampling profiler does, and misses no long call. The
 * choice of a clock is made every so many calls. It must never follow the ticks, or the calls timed
 * by the coarse clock would get more than their share of them. */
#ifndef PMPI_CORE_TALLY_H
#define PMPI_CORE_TALLY_H

#include "pmpi/core/route.h"

extern HIDDEN THREAD_LOCAL enum reason reason_of_this_call;

/* Says that the call in progress goes to the host. */
static inline void report_forwarded(enum reason reason)
{
    reason_of_this_call = reason;
}

struct tally {
    uint64_t began;
    clockid_t clock;
    enum reason outer; /* of a call that this one is made inside */
};

/* The run begins. The calling thread will count without atomic instructions. */
void tally_start(void);

struct tally tally_begin(enum call_name name);
void tally_end(struct tally tally, enum call_name name, size_t bytes);

/* This rank's counts so far. */
void tally_counts(enum call_name name, uint64_t *served, uint64_t *forwarded);

enum carrier { BY_US, BY_HOST, CARRIERS };

/* Each half is summed over ranks as one array. */
struct totals {
    struct {
        uint64_t calls[CALL_COUNT][REASON_COUNT], bytes[CALL_COUNT][CARRIERS];
        uint64_t crowded_ranks;
    } counts;
    struct {
        double run, calls[CALL_COUNT][CARRIERS], reasons[REASON_COUNT];
    } seconds;
};

/* Fills in this rank's totals so far, but for `crowded_ranks`. */
void tally_total(struct totals *totals);

#endif
