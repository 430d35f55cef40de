#include "pmpi/core/tally.h"

enum {
    CALLS_PER_CHOICE = 512,
    EXACT_SPACING = 50000, /* two readings take about 50 ns, which is 0.1% of this */
    MOST_SKIPS = 127,      /* their number is random, so that it fits no loop of the program's */
    LONG_HEAD = 100000,    /* stands only for itself, since 64 of them would outweigh a tick */
    LONG_SHARE = 16,       /* sampling ends if long heads are more than this part of the short */
};

struct ledger ledgers[LEDGERS];
static uint64_t run_began, reading_time;
static bool may_sample;

THREAD_LOCAL struct call_in_progress this_call;
static THREAD_LOCAL bool is_main_thread;
/* The time of all calls that this thread has ended. Its own clock stands still for that long. */
static THREAD_LOCAL uint64_t time_charged;

/* What the clock shows between two readings with nothing between them. */
static uint64_t time_of_a_reading(void)
{
    enum { BATCHES = 4, READINGS = 32 };
    uint64_t least = UINT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        const uint64_t first = nanoseconds();
        uint64_t last = first;
        for (int i = 0; i < READINGS; i++)
            last = nanoseconds();
        least = smaller(least, (last - first) / READINGS);
    }
    return least;
}

void tally_start(bool waits_are_seen)
{
    is_main_thread = true;
    this_call.state = STATE_BETWEEN_CALLS;
    may_sample = waits_are_seen;
    reading_time = time_of_a_reading();
    run_began = nanoseconds();
}

static uint64_t get(const _Atomic uint64_t *number)
{
    return atomic_load_explicit(number, memory_order_relaxed);
}

static void add(_Atomic uint64_t *sum, uint64_t term)
{
    if (is_main_thread)
        add_alone(sum, term);
    else if (term != 0)
        atomic_fetch_add_explicit(sum, term, memory_order_relaxed);
}

static struct ledger *own_ledger(void)
{
    return is_main_thread ? &ledgers[MAIN_THREAD] : &ledgers[OTHER_THREADS];
}

static uint64_t uncharged_time(enum method method)
{
    struct timespec now;
    clock_gettime(method == METHOD_COARSE ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec - time_charged;
}

/* Threads that share an account may race here, which at worst brings the next choice forward. */
static NEVER_INLINE void choose_method(struct account *account)
{
    const uint64_t now = nanoseconds(), last = atomic_exchange(&account->chosen_at, now);
    const bool is_rare = last == 0 || now - last > (uint64_t)CALLS_PER_CHOICE * EXACT_SPACING;
    const bool samples = may_sample && is_main_thread && !account->waits_in_host &&
                         account->long_heads <= account->short_heads / LONG_SHARE;
    account->method = is_rare ? METHOD_EXACT : samples ? METHOD_SAMPLED : METHOD_COARSE;
    account->calls_to_choice = CALLS_PER_CHOICE;
}

/* Knuth's linear congruential generator, for the main thread. */
static int32_t draw_skips(void)
{
    static uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int32_t)((state >> 32) % (MOST_SKIPS + 1));
}

static void count_down(struct account *account, int32_t calls)
{
    const int32_t left = atomic_load_explicit(&account->calls_to_choice, memory_order_relaxed);
    atomic_store_explicit(&account->calls_to_choice, left - calls, memory_order_relaxed);
}

NEVER_INLINE void tally_begin_in_full(struct tally *tally, enum call_name name)
{
    struct account *account = &own_ledger()->accounts[name];
    const bool skips = is_main_thread && account->skips != 0;
    *tally = (struct tally){0, METHOD_SKIPPED, this_call, first_rest};
    this_call = (struct call_in_progress){skips ? STATE_SKIPPED_INNER : STATE_TIMED, SERVED};
    first_rest = 0;
    if (skips) {
        account->skips--;
        return;
    }
    if (atomic_load_explicit(&account->calls_to_choice, memory_order_relaxed) <= 0)
        choose_method(account);
    count_down(account, 1);
    tally->method = atomic_load_explicit(&account->method, memory_order_relaxed);
    tally->began = uncharged_time(tally->method);
}

/* Returns the time of the heads of the calls that will now be skipped. */
static uint64_t take_sample(struct account *account, int64_t head)
{
    if (head > LONG_HEAD) {
        account->long_heads += (uint64_t)head * (MOST_SKIPS / 2);
        return 0;
    }
    account->skips = draw_skips();
    count_down(account, account->skips);
    return head > 0 ? (uint64_t)head * (uint64_t)account->skips : 0;
}

static uint64_t time_of(const struct tally *tally, struct account *account)
{
    if (tally->method == METHOD_SKIPPED)
        return first_rest ? nanoseconds() - first_rest : 0;
    const uint64_t now = uncharged_time(tally->method), time = now - tally->began;
    if (tally->method != METHOD_SAMPLED)
        return time;
    const uint64_t tail = first_rest ? now + time_charged - first_rest : 0;
    const uint64_t others = take_sample(account, (int64_t)(time - tail - reading_time));
    account->short_heads += others;
    return time + others;
}

NEVER_INLINE void tally_end_in_full(struct tally *tally, enum call_name name, size_t bytes)
{
    if (this_call.state == STATE_SKIPPED)
        *tally = (struct tally){.method = METHOD_SKIPPED, .outer.state = STATE_BETWEEN_CALLS};
    struct ledger *ledger = own_ledger();
    struct account *account = &ledger->accounts[name];
    const uint64_t time = time_of(tally, account);
    const enum reason reason = this_call.reason;
    this_call = tally->outer;
    time_charged += time;
    first_rest = tally->outer_rest ? tally->outer_rest + time : 0;
    add(&account->calls[reason], 1);
    add(&account->bytes[reason != SERVED], bytes);
    add(&account->time[reason != SERVED], time);
    if (reason != SERVED)
        add(&ledger->time_forwarded[reason], time);
    if (!is_samplable(reason) && is_main_thread && !account->waits_in_host) {
        account->waits_in_host = true;
        account->skips = 0;
        if (account->method == METHOD_SAMPLED)
            account->method = METHOD_COARSE;
    }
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
