/* Counting and timing calls, for the report.
 *
 * The generated entry points put a tally around each counted call, and only while the report is on.
 * So a call takes the same path with and without it. A call counts as served unless its row in
 * calls.txt or its wrap_ function says otherwise. A call that is made inside another, as by MPI-IO
 * or by a callback, takes its time out of that one's, so no time is counted twice.
 *
 * Counts are exact. But two readings of the clock take longer than many served calls do, so after
 * every so many calls of one name a method is chosen for the next:
 *
 *   exact     For calls that are rare enough, the clock is read before and after each.
 *   sampled   A call has a head, and a tail from its first rest in a wait, or from where it goes
 *             to the host. Every tail is timed. Heads are short, and one in about 64 is timed and
 *             stands for the others.
 *   coarse    Where a head may be long, the kernel's coarse clock is read before and after each
 *             call. That charges a whole tick to the call in which it falls, as a profiler does.
 *             It is for calls that have been seen to wait in the host or to run long, and for
 *             crowded nodes.
 *
 * The choice must never follow the ticks, or coarse calls would get more than their share of them.
 */
#ifndef PMPI_CORE_TALLY_H
#define PMPI_CORE_TALLY_H

#include "pmpi/core/route.h"
#include "shm/wait.h"

/* A skipped call has read no clock at its start. */
enum call_state {
    STATE_TIMED,         /* also that of other threads than the main one, between calls */
    STATE_BETWEEN_CALLS, /* of the main thread */
    STATE_SKIPPED,
    STATE_SKIPPED_INNER, /* the same, inside another call */
};

struct call_in_progress {
    enum call_state state;
    enum reason reason;
};
extern HIDDEN THREAD_LOCAL struct call_in_progress this_call;

/* Whether a call that is carried for this reason never waits in the host. */
ALWAYS_INLINE bool is_samplable(enum reason reason)
{
    return reason == SERVED || reason == REASON_LOCAL_OBJECT;
}

/* Says that the call in progress goes to the host. */
static inline void report_forwarded(enum reason reason)
{
    this_call.reason = reason;
    if (unlikely(this_call.state >= STATE_SKIPPED) && !is_samplable(reason) && first_rest == 0)
        first_rest = nanoseconds();
}

enum carrier { BY_US, BY_HOST, CARRIERS };
enum method { METHOD_EXACT, METHOD_SAMPLED, METHOD_COARSE, METHOD_SKIPPED /* between samples */ };

/* Times are in nanoseconds. One that is left after inner calls may be negative, if they were timed
 * by another method, and is kept modulo 2^64. */
struct account {
    alignas(CACHE_LINE) int32_t skips; /* calls before the next sample */
    _Atomic uint64_t bytes[CARRIERS], calls[REASON_COUNT], time[CARRIERS];
    _Atomic uint64_t chosen_at;
    _Atomic int32_t calls_to_choice;
    _Atomic enum method method;
    uint64_t short_heads, long_heads; /* the time that the samples of each sort stand for */
    bool waits_in_host;
};

struct ledger {
    struct account accounts[CALL_COUNT];
    _Atomic uint64_t time_forwarded[REASON_COUNT];
};

/* The thread that has called MPI_Init alone writes the first, and so needs no atomic instruction.
 * All others share the second, and never sample. */
enum { MAIN_THREAD, OTHER_THREADS, LEDGERS };
extern HIDDEN struct ledger ledgers[LEDGERS];

struct tally {
    uint64_t began;
    enum method method;
    /* Of a call that this one is made inside. */
    struct call_in_progress outer;
    uint64_t outer_rest;
};

/* The run begins. `waits_are_seen` says that a served call can take long only in our own waiter or
 * by its own work: no rank loses its core to another, and none waits for other nodes. */
void tally_start(bool waits_are_seen);

/* For the two functions below. */
void tally_begin_in_full(struct tally *tally, enum call_name name);
void tally_end_in_full(struct tally *tally, enum call_name name, size_t bytes);

ALWAYS_INLINE void add_alone(_Atomic uint64_t *sum, uint64_t term)
{
    atomic_store_explicit(sum, atomic_load_explicit(sum, memory_order_relaxed) + term,
                          memory_order_relaxed);
}

/* Most calls are skipped and have no call around them. Those leave `tally` untouched. */
ALWAYS_INLINE void tally_begin(struct tally *tally, enum call_name name)
{
    struct account *account = &ledgers[MAIN_THREAD].accounts[name];
    if (likely(this_call.state == STATE_BETWEEN_CALLS && account->skips != 0)) {
        account->skips--;
        this_call = (struct call_in_progress){STATE_SKIPPED, SERVED};
        first_rest = 0;
    } else {
        tally_begin_in_full(tally, name);
    }
}

ALWAYS_INLINE void tally_end(struct tally *tally, enum call_name name, size_t bytes)
{
    struct account *account = &ledgers[MAIN_THREAD].accounts[name];
    const enum reason reason = this_call.reason;
    if (likely(this_call.state == STATE_SKIPPED && first_rest == 0 && is_samplable(reason))) {
        add_alone(&account->calls[reason], 1);
        if (bytes > 0)
            add_alone(&account->bytes[reason != SERVED], bytes);
        this_call.state = STATE_BETWEEN_CALLS;
    } else {
        tally_end_in_full(tally, name, bytes);
    }
}

/* This rank's counts so far. */
void tally_counts(enum call_name name, uint64_t *served, uint64_t *forwarded);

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
