#include "pmpi/core/tally.h"

/* Two precise readings take about 50 ns, which is 0.1% of this spacing between calls. */
enum { CALLS_PER_CHOICE = 1024, PRECISE_SPACING = 50000 };

/* Times are in nanoseconds. One that is left after inner calls may be negative, if they were timed
 * by another clock, and is kept modulo 2^64. */
struct account {
    alignas(CACHE_LINE) _Atomic uint64_t bytes[CARRIERS], time[CARRIERS];
    _Atomic uint64_t chosen_at;
    _Atomic int32_t calls_to_choice;
    _Atomic clockid_t clock;
    _Atomic uint64_t calls[REASON_COUNT];
};

struct ledger {
    struct account accounts[CALL_COUNT];
    _Atomic uint64_t time_forwarded[REASON_COUNT];
};

/* The thread that has called MPI_Init alone writes the first. All others share the second. */
enum { MAIN_THREAD, OTHER_THREADS, LEDGERS };
static struct ledger ledgers[LEDGERS];
static uint64_t run_began;

THREAD_LOCAL enum reason reason_of_this_call;
static THREAD_LOCAL bool is_main_thread;
/* The time of all calls that this thread has ended. Its own clock stands still for that long. */
static THREAD_LOCAL uint64_t time_charged;

void tally_start(void)
{
    is_main_thread = true;
    run_began = nanoseconds();
}

static uint64_t get(const _Atomic uint64_t *number)
{
    return atomic_load_explicit(number, memory_order_relaxed);
}

ALWAYS_INLINE void add(_Atomic uint64_t *sum, uint64_t term, bool is_shared)
{
    if (is_shared)
        atomic_fetch_add_explicit(sum, term, memory_order_relaxed);
    else
        atomic_store_explicit(sum, get(sum) + term, memory_order_relaxed);
}

ALWAYS_INLINE uint64_t uncharged_time(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec - time_charged;
}

/* Threads that share an account may race here, which at worst brings the next choice forward. */
static NEVER_INLINE void choose_clock(struct account *account)
{
    const uint64_t now = nanoseconds(), last = atomic_exchange(&account->chosen_at, now);
    const bool is_frequent = last > 0 && now - last < (uint64_t)CALLS_PER_CHOICE * PRECISE_SPACING;
    account->clock = is_frequent ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
    account->calls_to_choice = CALLS_PER_CHOICE;
}

NEVER_INLINE struct tally tally_begin(enum call_name name)
{
    struct account *account = &ledgers[is_main_thread ? MAIN_THREAD : OTHER_THREADS].accounts[name];
    const int32_t left = atomic_load_explicit(&account->calls_to_choice, memory_order_relaxed);
    atomic_store_explicit(&account->calls_to_choice, left - 1, memory_order_relaxed);
    if (unlikely(left <= 0))
        choose_clock(account);
    /* A thread that has not seen the first choice yet reads CLOCK_REALTIME, which does as well. */
    const clockid_t clock = atomic_load_explicit(&account->clock, memory_order_relaxed);
    const enum reason outer = reason_of_this_call;
    reason_of_this_call = SERVED;
    return (struct tally){uncharged_time(clock), clock, outer};
}

ALWAYS_INLINE void charge(struct ledger *ledger, enum call_name name, size_t bytes, uint64_t time)
{
    const bool is_shared = ledger == &ledgers[OTHER_THREADS];
    const enum reason reason = reason_of_this_call;
    struct account *account = &ledger->accounts[name];
    add(&account->calls[reason], 1, is_shared);
    if (!is_shared || bytes > 0)
        add(&account->bytes[reason != SERVED], bytes, is_shared);
    if (time == 0)
        return;
    time_charged += time;
    add(&account->time[reason != SERVED], time, is_shared);
    if (reason != SERVED)
        add(&ledger->time_forwarded[reason], time, is_shared);
}

NEVER_INLINE void tally_end(struct tally tally, enum call_name name, size_t bytes)
{
    const uint64_t time = uncharged_time(tally.clock) - tally.began;
    if (likely(is_main_thread))
        charge(&ledgers[MAIN_THREAD], name, bytes, time);
    else
        charge(&ledgers[OTHER_THREADS], name, bytes, time);
    reason_of_this_call = tally.outer;
}

static uint64_t calls_of(enum call_name name, int reason)
{
    return get(&ledgers[MAIN_THREAD].accounts[name].calls[reason]) +
           get(&ledgers[OTHER_THREADS].accounts[name].calls[reason]);
}

void tally_counts(enum call_name name, uint64_t *served, uint64_t *forwarded)
{
    *served = calls_of(name, SERVED);
    *forwarded = 0;
    for (int reason = SERVED + 1; reason < REASON_COUNT; reason++)
        *forwarded += calls_of(name, reason);
}

static double seconds_of(uint64_t time)
{
    return 1e-9 * (double)(int64_t)time;
}

void tally_total(struct totals *totals)
{
    const struct ledger *own = &ledgers[MAIN_THREAD], *others = &ledgers[OTHER_THREADS];
    totals->seconds.run = seconds_of(nanoseconds() - run_began);
    for (int name = 0; name < CALL_COUNT; name++) {
        const struct account *a = &own->accounts[name], *b = &others->accounts[name];
        for (int reason = 0; reason < REASON_COUNT; reason++)
            totals->counts.calls[name][reason] = calls_of((enum call_name)name, reason);
        for (int by = 0; by < CARRIERS; by++) {
            totals->counts.bytes[name][by] = get(&a->bytes[by]) + get(&b->bytes[by]);
            totals->seconds.calls[name][by] = seconds_of(get(&a->time[by]) + get(&b->time[by]));
        }
    }
    for (int reason = 0; reason < REASON_COUNT; reason++)
        totals->seconds.reasons[reason] =
            seconds_of(get(&own->time_forwarded[reason]) + get(&others->time_forwarded[reason]));
}
