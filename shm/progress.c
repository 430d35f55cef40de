#include "shm/progress.h"

#include "shm/spin.h"

enum {
    MOST_POLLS = 63,    /* between looks at the clock, which then adds under 0.5 ns to a call */
    HOST_EVERY = 20000, /* ns; an idle round of the host's takes about 1% of that */
    MOST_ROUNDS = 16,   /* after a long absence */
    POLLS_PER_YIELD = 8192,
};

struct progress_hook *_Atomic progress_hooks[PROGRESS_CLASSES];
THREAD_LOCAL int polls_left;
static THREAD_LOCAL int budget;

void progress_register(enum progress_class class, struct progress_hook *hook)
{
    static struct spin_lock lock;
    spin_lock(&lock);
    const struct progress_hook *known = progress_hooks[class];
    while (known && known != hook)
        known = known->next;
    if (!known) {
        hook->next = progress_hooks[class];
        atomic_store_explicit(&progress_hooks[class], hook, memory_order_release); /* see run */
    }
    spin_unlock(&lock);
}

bool progress_run(enum progress_class class)
{
    bool found = false;
    for (const struct progress_hook *hook =
             atomic_load_explicit(&progress_hooks[class], memory_order_acquire);
         hook; hook = hook->next)
        found |= hook->run();
    return found;
}

int progress_rest(void)
{
    static THREAD_LOCAL uint64_t looked, driven;
    const uint64_t now = nanoseconds();
    polls_left = budget = now - looked > HOST_EVERY ? 0 : (2 * budget + 1) & MOST_POLLS;
    looked = now;
    progress_run(PROGRESS_URGENT);
    if (now - driven < HOST_EVERY)
        return 0;
    /* One round moves only a few packets, so their number follows the time that has passed. */
    const uint64_t rounds = smaller((now - driven) / HOST_EVERY, MOST_ROUNDS);
    driven = now;
    progress_run(PROGRESS_OWN);
    for (uint64_t round = 0; round < rounds; round++)
        progress_run(PROGRESS_HOST);
    return 0;
}

void polling_count(int calls)
{
    static THREAD_LOCAL int since_yield;
    progress_rest();
    since_yield += calls;
    if (since_yield >= (node.oversubscribed ? POLLS_PER_YIELD_OVERSUBSCRIBED : POLLS_PER_YIELD)) {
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
    progress_run(PROGRESS_URGENT);
    if (node.oversubscribed)
        sched_yield();
}
