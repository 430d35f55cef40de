#include "shm/progress.h"

#include "shm/sharing.h"
#include "shm/spin.h"

enum {
    MOST_POLLS = 255, /* between looks at the clock, which then adds under 0.2 ns to a poll */
    MOST_POLLS_IF_AWAITED = 63, /* where a peer may be waiting for the core or the mailbox */
    HOST_EVERY = 20000,         /* ns; an idle round of the host's takes about 1% of that */
    MOST_ROUNDS = 16,           /* after a long absence */
    POLLS_PER_YIELD = 8192,
};

struct progress_hook *_Atomic progress_hooks[PROGRESS_CLASSES];
THREAD_LOCAL int polls_left;
static THREAD_LOCAL struct {
    uint64_t looked, driven; /* when the clock was last read, and the host last driven */
    int budget, since_yield; /* in polls */
} pace;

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

/* One round of the host's moves only a few packets, so their number follows the time that has
 * passed. */
static NEVER_INLINE void drive_all(uint64_t since)
{
    sharing_note_caller();
    progress_run(PROGRESS_OWN);
    for (uint64_t round = 0; round < smaller(since / HOST_EVERY, MOST_ROUNDS); round++)
        progress_run(PROGRESS_HOST);
}

/* The budget doubles within these limits, which are each one less than a power of two. */
ALWAYS_INLINE void rest(int least, int most)
{
    const uint64_t now = nanoseconds(), since = now - pace.driven;
    polls_left = pace.budget =
        now - pace.looked > HOST_EVERY ? 0 : ((2 * pace.budget + 1) | least) & most;
    pace.looked = now;
    if (unlikely(progress_is_wanted(PROGRESS_URGENT)))
        progress_run(PROGRESS_URGENT);
    if (unlikely(since >= HOST_EVERY)) {
        pace.driven = now;
        drive_all(since);
    }
}

NEVER_INLINE int progress_rest(void)
{
    rest(POLLS_PER_CALL - 1, node.oversubscribed ? MOST_POLLS_IF_AWAITED : MOST_POLLS);
    return 0;
}

INLINE_AT_LINK void polling_count(int calls)
{
    const bool awaited = node.oversubscribed || progress_is_wanted(PROGRESS_URGENT);
    rest(0, awaited ? MOST_POLLS_IF_AWAITED : MOST_POLLS);
    if ((pace.since_yield += calls) >=
        (node.oversubscribed ? POLLS_PER_YIELD_OVERSUBSCRIBED : POLLS_PER_YIELD)) {
        pace.since_yield = 0;
        if (core_is_shared())
            sched_yield();
    }
}

NEVER_INLINE int polling_rest(void)
{
    polling_count(pace.budget + 1);
    return 0;
}

void polling_failed(void)
{
    progress_run(PROGRESS_URGENT);
    if (node.oversubscribed)
        sched_yield();
}
