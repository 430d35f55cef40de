#include "shm/wait.h"

#include "shm/node.h"
#include "shm/sharing.h"
#include "shm/sleep.h"

enum {
    SPINS = 256, /* about 6 us: longer than any exchange between running cores */
    SPINS_FOR_RUNNING_PEER = 128,
    BARE_YIELDS = 4,    /* before those that also drive progress */
    SPINS_BETWEEN = 32, /* between rests, so that most of the time the flag is watched */
    EAGER_LOOKS = 128,  /* about a microsecond */
    YIELD_AFTER = 20000,
    /* A peer that shares its core with a busy thread is gone for a time slice, again and again. An
     * idle core can take a millisecond to wake, so a rank that has its own outwaits that. */
    SLEEP_AFTER = 20000000,
    SLEEP_AFTER_OVERSUBSCRIBED = 2000000,
    LONGEST_SLEEP = 2000000,
    SLEEP_SHARE = 16, /* a sleep is this part of the wait so far */
    BUSY_HOST =
        4000, /* an idle round of the host's takes 0.1 to 0.3 us; one this long moved data */
    STAY_AWAKE = 30000, /* after such a round, for the rest of the transfer */
};

struct waiting waiting;
THREAD_LOCAL uint64_t first_rest;

void waiting_start(void)
{
    sharing_start();
    waiting.started = true;
    waiting.spins = node.oversubscribed ? 0 : SPINS;
}

int waiting_dead_rank(void)
{
    const int dead_rank = node.size > 0 ? atomic_load(&node_header(0)->dead_rank) : 0;
    return dead_rank > 0 ? node_header(dead_rank - 1)->world_rank : -1;
}

static void set_gave_way(bool gave_way)
{
    if (node.oversubscribed && waiting.started)
        atomic_store_explicit(&node_header(node.rank)->gave_way, gave_way, memory_order_relaxed);
}

static void give_way(void)
{
    set_gave_way(true);
    sched_yield();
    set_gave_way(false);
}

/* Sleeps once, watching the awaited peer; when that may be anybody, each peer in turn. */
static void sleep_once(struct waiter *waiter, uint64_t length)
{
    static THREAD_LOCAL unsigned rotation;
    int peer = waiter->peer;
    if (peer == ANY_PEER) {
        enum { SLEEPS_PER_PEER = 8 };
        peer = (int)(rotation++ / SLEEPS_PER_PEER % (unsigned)node.size);
        if (atomic_load(&node_header(peer)->finished))
            peer = node.rank;
    }
    struct header *own = node_header(node.rank);
    _Atomic uint32_t *word = waiter->event ? &waiter->event->word : &own->unheard;
    atomic_store_explicit(&own->asleep_on, node_offset(word), memory_order_relaxed);
    set_gave_way(true);
    const bool alive =
        sleep_on(word, waiter->armed, peer == node.rank ? 0 : node_header(peer)->pid, length);
    set_gave_way(false);
    atomic_store_explicit(&own->asleep_on, 0, memory_order_relaxed);
    if (!alive && !atomic_load(&node_header(peer)->finished)) {
        int nobody = 0;
        atomic_compare_exchange_strong(&node_header(0)->dead_rank, &nobody, peer + 1);
    }
    /* Whoever is awaited may itself be waiting for the dead rank, so any death ends the wait. */
    waiter->peer_died = waiting_dead_rank() >= 0;
}

void waiting_rouse(int peer)
{
    /* A hint: a stale word wakes nobody, or somebody who looks and sleeps again. */
    const uint64_t word = atomic_load_explicit(&node_header(peer)->asleep_on, memory_order_relaxed);
    if (word != 0)
        sleep_wake_all(node_at(word));
}

static bool eventcount_is_armed(struct waiter *waiter)
{
    if (!waiter->event)
        return true;
    const uint32_t word = atomic_load(&waiter->event->word);
    if (word == waiter->armed && (word & 1))
        return true;
    waiter->armed = atomic_fetch_or(&waiter->event->word, 1) | 1; /* pairs with eventcount_notify */
    return false;
}

static void drive_host(struct waiter *waiter, uint64_t now)
{
    if (!progress_is_wanted(PROGRESS_HOST))
        return;
    progress_run(PROGRESS_HOST);
    if (now + STAY_AWAKE > waiter->awake_until) {
        /* The first round after a sleep is slow from cold caches alone, so time a second one. */
        const uint64_t before = nanoseconds();
        progress_run(PROGRESS_HOST);
        const uint64_t after = nanoseconds();
        if (after - before > BUSY_HOST || before - now > (uint64_t)8 * BUSY_HOST)
            waiter->awake_until = after + STAY_AWAKE;
    }
}

/* The first steps of a wait on an oversubscribed node. A yield costs a turn of all the ranks on
 * this core, so a peer that has a core just now is worth a short spin. Returns false when they are
 * over. */
static bool share_core(struct waiter *waiter)
{
    if (waiter->peer != ANY_PEER && waiter->looks < SPINS_FOR_RUNNING_PEER &&
        !atomic_load_explicit(&node_header(waiter->peer)->gave_way, memory_order_relaxed)) {
        waiter->looks++;
        cpu_relax();
        return true;
    }
    if (waiter->bare_yields == BARE_YIELDS)
        return false;
    waiter->bare_yields++;
    give_way();
    return true;
}

/* One message is seldom the last, and a pause would keep the sender of the next waiting. */
static void expect_more(struct waiter *waiter)
{
    waiter_stay_awake(waiter);
    waiter->eager_looks = node.oversubscribed ? 0 : EAGER_LOOKS;
}

bool waiter_look(struct waiter *waiter)
{
    if (progress_run(PROGRESS_IDLE)) {
        expect_more(waiter);
        progress_tick();
    } else if (waiter->eager_looks > 0) {
        waiter->eager_looks--;
    }
    return true;
}

/* A rank with a core of its own loses nothing by staying awake for its peers. */
static bool may_fall_asleep(const struct waiter *waiter)
{
    return waiting.sleep_inhibitors == 0 &&
           (node.oversubscribed || waiter->quiet || !waiting.is_needed ||
            !waiting.is_needed(waiter->event));
}

bool waiter_rest(struct waiter *waiter)
{
    enum { HOST_EVERY_OVERSUBSCRIBED = 8 };
    if (waiter->peer_died)
        return false;
    if (node.oversubscribed && waiting.started && share_core(waiter)) {
        waiter->spins = 0;
        return true;
    }
    if (!waiter->quiet && progress_run(PROGRESS_OWN))
        expect_more(waiter);
    if (!waiter->quiet && progress_run(PROGRESS_IDLE))
        expect_more(waiter);
    const uint64_t now = nanoseconds();
    const uint64_t sleep_after = node.oversubscribed ? SLEEP_AFTER_OVERSUBSCRIBED : SLEEP_AFTER;
    if (waiter->rests++ == 0) {
        waiter->since = now;
        first_rest = first_rest ? first_rest : now;
    }
    if (waiter->awake_until == 0)
        waiter->awake_until = now + sleep_after;

    const bool may_sleep = now >= waiter->awake_until;
    if (!waiter->quiet &&
        (!node.oversubscribed || may_sleep || waiter->rests % HOST_EVERY_OVERSUBSCRIBED == 0))
        drive_host(waiter, now);

    waiter->spins = node.oversubscribed || may_sleep || !waiting.started ? 0 : SPINS_BETWEEN;
    if (now < waiter->awake_until) {
        if (node.oversubscribed || !waiting.started ||
            (now + sleep_after - waiter->awake_until > YIELD_AFTER && core_is_shared()))
            give_way();
    } else if (waiting.started && !may_fall_asleep(waiter)) {
        enum { RESTS_PER_LOOK = 1 << 14 };
        if (waiter->rests % RESTS_PER_LOOK == 0)
            sleep_once(waiter, 0); /* only to learn whether the peer lives */
        if (core_is_shared())
            give_way();
    } else if (waiting.started && eventcount_is_armed(waiter)) {
        sleep_once(waiter, smaller((now - waiter->since) / SLEEP_SHARE, LONGEST_SLEEP));
    } else {
        sched_yield();
    }
    return true;
}

void eventcount_wake(struct eventcount *event)
{
    uint32_t word = atomic_load(&event->word);
    if ((word & 1) && atomic_compare_exchange_strong(&event->word, &word, word + 1))
        sleep_wake_all(&event->word);
}
