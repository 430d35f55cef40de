#include "shm/wait.h"

#include "shm/node.h"
#include "shm/sleep.h"

enum {
    SPINS = 256,        /* about 6 us: longer than any exchange between running cores */
    SPINS_CROWDED = 4,  /* the awaited rank most likely needs this very core */
    SPINS_BETWEEN = 32, /* between rests, so that most of the time the flag is watched */
    YIELD_AFTER = 20000,
    SLEEP_AFTER = 2000000, /* a wake-up takes about 50 us, under 3% of such a wait */
    LONGEST_NAP = 2000000,
    NAP_SHARE = 16,     /* a nap is this part of the wait so far */
    BUSY_POKE = 4000,   /* an idle poke takes 0.1 to 0.3 us; one this long moved data */
    STAY_AWAKE = 30000, /* after such a poke, for the rest of the transfer */
    POLLS = 63,         /* between looks at the clock: adds under 0.5 ns to each call */
    POKE_EVERY = 20000, /* which keeps idle pokes to about 1% of the time */
    POLLS_PER_YIELD = 8192,
    MOST_POKES = 16, /* after a long absence */
};

struct waiting waiting;
THREAD_LOCAL int polls_left;

void waiting_start(void (*poke)(void))
{
    waiting.started = true;
    waiting.poke = poke;
    waiting.spins = node.crowded ? SPINS_CROWDED : SPINS;
}

static bool serve(void)
{
    bool (*function)(void) = atomic_load_explicit(&waiting.serve, memory_order_relaxed);
    return function && function();
}

void waiter_serve(struct waiter *waiter)
{
    if (serve() && !waiter->quiet) {
        /* More will follow. The count of spins goes on, so that the host is still poked. */
        waiter->awake_until = 0;
    }
}

int waiting_casualty(void)
{
    const int casualty = node.size > 0 ? atomic_load(&node_header(0)->casualty) : 0;
    return casualty > 0 ? node_header(casualty - 1)->world_rank : -1;
}

/* Sleeps once, watching the awaited peer; when that may be anybody, each peer in turn. */
static void nap(struct waiter *waiter, uint64_t length)
{
    static THREAD_LOCAL unsigned rota;
    int peer = waiter->peer;
    if (peer == ANY_PEER) {
        enum { NAPS_PER_PEER = 8 };
        peer = (int)(rota++ / NAPS_PER_PEER % (unsigned)node.size);
        if (atomic_load(&node_header(peer)->finished))
            peer = node.rank;
    }
    struct header *own = node_header(node.rank);
    _Atomic uint32_t *word = waiter->bell ? &waiter->bell->word : &own->unheard;
    atomic_store_explicit(&own->asleep_on, node_offset(word), memory_order_relaxed);
    const bool alive =
        sleep_on(word, waiter->armed, peer == node.rank ? 0 : node_header(peer)->pid, length);
    atomic_store_explicit(&own->asleep_on, 0, memory_order_relaxed);
    if (!alive && !atomic_load(&node_header(peer)->finished)) {
        int nobody = 0;
        atomic_compare_exchange_strong(&node_header(0)->casualty, &nobody, peer + 1);
    }
    /* Whoever is awaited may itself be waiting for the dead rank, so any death ends the wait. */
    waiter->doomed = waiting_casualty() >= 0;
}

void waiting_rouse(int peer)
{
    /* A hint: a stale word wakes nobody, or somebody who looks and sleeps again. */
    const uint64_t word = atomic_load_explicit(&node_header(peer)->asleep_on, memory_order_relaxed);
    if (word != 0)
        sleep_wake_all(node_at(word));
}

static bool bell_is_armed(struct waiter *waiter)
{
    if (!waiter->bell)
        return true;
    const uint32_t word = atomic_load(&waiter->bell->word);
    if (word == waiter->armed && (word & 1))
        return true;
    waiter->armed = atomic_fetch_or(&waiter->bell->word, 1) | 1; /* pairs with bell_ring */
    return false;
}

static void poke(struct waiter *waiter, uint64_t now)
{
    if (waiter->quiet || !waiting.poke)
        return;
    waiting.poke();
    if (now + STAY_AWAKE > waiter->awake_until) {
        /* The first poke after a nap is slow from cold caches alone, so time a second one. */
        const uint64_t before = nanoseconds();
        waiting.poke();
        const uint64_t after = nanoseconds();
        if (after - before > BUSY_POKE || before - now > (uint64_t)8 * BUSY_POKE)
            waiter->awake_until = after + STAY_AWAKE;
    }
}

bool waiter_rest(struct waiter *waiter)
{
    enum { POKE_EVERY_CROWDED = 8 };
    if (waiter->doomed)
        return false;
    const uint64_t now = nanoseconds();
    if (waiter->rests++ == 0)
        waiter->since = now;
    if (waiter->awake_until == 0)
        waiter->awake_until = now + SLEEP_AFTER;

    const bool drowsy = now >= waiter->awake_until;
    if (!node.crowded || drowsy || waiter->rests % POKE_EVERY_CROWDED == 0)
        poke(waiter, now);

    waiter->spins = node.crowded || drowsy || !waiting.started ? 0 : SPINS_BETWEEN;
    if (now < waiter->awake_until) {
        if (node.crowded || !waiting.started ||
            now + SLEEP_AFTER - waiter->awake_until > YIELD_AFTER)
            sched_yield();
    } else if (waiting.started && waiting.insomnia > 0) {
        enum { RESTS_PER_LOOK = 1 << 14 };
        if (waiter->rests % RESTS_PER_LOOK == 0)
            nap(waiter, 0); /* only to learn whether the peer lives */
        sched_yield();
    } else if (waiting.started && bell_is_armed(waiter)) {
        nap(waiter, smaller((now - waiter->since) / NAP_SHARE, LONGEST_NAP));
    } else {
        sched_yield();
    }
    return true;
}

void bell_wake(struct bell *bell)
{
    uint32_t word = atomic_load(&bell->word);
    if ((word & 1) && atomic_compare_exchange_strong(&bell->word, &word, word + 1))
        sleep_wake_all(&bell->word);
}

static THREAD_LOCAL int budget;

int progress_rest(void)
{
    static THREAD_LOCAL uint64_t looked, poked;
    const uint64_t now = nanoseconds();
    polls_left = budget = now - looked > POKE_EVERY ? 0 : (2 * budget + 1) & POLLS;
    looked = now;
    serve();
    /* One poke moves only a few packets, so their number follows the time that has passed. */
    const uint64_t pokes = smaller((now - poked) / POKE_EVERY, MOST_POKES);
    for (uint64_t i = 0; i < pokes && waiting.poke; i++)
        waiting.poke();
    poked = pokes > 0 ? now : poked;
    return 0;
}

void polling_count(int calls)
{
    static THREAD_LOCAL int since_yield;
    progress_rest();
    since_yield += calls;
    if (since_yield >= (node.crowded ? POLLS_PER_YIELD_CROWDED : POLLS_PER_YIELD)) {
        since_yield = 0;
        sched_yield();
    }
}

int polling_rest(void)
{
    polling_count(budget + 1);
    return 0;
}

void polling_failed(void)
{
    serve();
    if (node.crowded)
        sched_yield();
}
