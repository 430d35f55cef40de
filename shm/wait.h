/* The one loop in which everything waits: spin, drive all progress, yield, sleep.
 *
 *     struct waiter waiter = waiter_for(event, peer);
 *     while (!condition)
 *         if (!waiter_pause(&waiter))
 *             return failure;
 *
 * Whoever makes the condition true then calls eventcount_notify, which is one load unless somebody
 * sleeps. A sleeper sets the eventcount's low bit, yields, checks its condition again, and sleeps
 * only if the eventcount has not changed. The waker has no fence between its store and that load: a
 * wake-up is missed only if the store stays invisible throughout the sleeper's system call. Even
 * then it costs just one sleep, since every sleep ends within 2 ms to drive the host. */
#ifndef SHM_WAIT_H
#define SHM_WAIT_H

#include "shm/progress.h"

struct eventcount {
    _Atomic uint32_t word; /* odd while somebody sleeps; the rest counts wake-ups */
};

enum { ANY_PEER = -1, SPINS_PER_IDLE = 16 };

struct waiter {
    struct eventcount *event;   /* NULL if nobody will notify */
    int peer;                   /* the awaited node rank, or ANY_PEER */
    int spins;                  /* left until the next rest */
    bool quiet;                 /* it drives only PROGRESS_URGENT, and so never calls the host */
    bool peer_died;             /* before the condition was last checked */
    uint32_t armed;             /* the eventcount's word as this waiter left it */
    uint8_t looks, bare_yields; /* before its first rest, on an oversubscribed node */
    uint8_t eager_looks;        /* for messages, left until it pauses again */
    uint32_t rests;
    uint64_t since;       /* when the first rest began */
    uint64_t awake_until; /* put off by signs that others need this rank */
};

struct waiting {
    bool started; /* until then a waiter only yields */
    int spins;
    _Atomic int sleep_inhibitors; /* nobody sleeps while this is positive */
    /* If set, it says whether peers may need this rank soon, without notifying `event`. */
    bool (*is_needed)(const struct eventcount *event);
};
extern HIDDEN struct waiting waiting;

/* When this thread first rested after somebody cleared this, or 0. It lets the report time a long
 * wait without having read the clock before it. */
extern HIDDEN THREAD_LOCAL uint64_t first_rest;

/* Call once node.oversubscribed is known. */
void waiting_start(void);

static inline struct waiter waiter_for(struct eventcount *event, int peer)
{
    return (struct waiter){.event = event, .peer = peer, .spins = waiting.spins};
}

/* For a wait that nobody notifies, and in which the host must not be called. */
static inline struct waiter quiet_waiter(int peer)
{
    return (struct waiter){.peer = peer, .spins = waiting.spins, .quiet = true};
}

bool waiter_rest(struct waiter *waiter);
bool waiter_look(struct waiter *waiter);

/* Work has been done and more will follow, so the time until a yield or a sleep starts again. The
 * count of spins goes on, so that the host is still driven. */
static inline void waiter_stay_awake(struct waiter *waiter)
{
    waiter->awake_until = 0;
}

/* Returns false if the wait can never end because a rank has died; see waiting_dead_rank. */
static inline bool waiter_pause(struct waiter *waiter)
{
    if (unlikely(progress_is_wanted(PROGRESS_URGENT)) && progress_run(PROGRESS_URGENT) &&
        !waiter->quiet)
        waiter_stay_awake(waiter);
    if (unlikely(waiter->eager_looks > 0))
        return waiter_look(waiter);
    if (unlikely(--waiter->spins < 0))
        return waiter_rest(waiter);
    if (unlikely(waiter->spins % SPINS_PER_IDLE == 0) && !waiter->quiet)
        return waiter_look(waiter);
    cpu_relax();
    return true;
}

/* How long a waiter has been past its first spins. */
static inline uint64_t waiter_age(const struct waiter *waiter)
{
    return waiter->rests > 0 ? nanoseconds() - waiter->since : 0;
}

/* The world rank of a process that was found dead, or -1. */
int waiting_dead_rank(void);

/* Ends the sleep of a peer, if it is asleep, so that it runs its progress sooner. */
void waiting_rouse(int peer);

__attribute__((cold)) void eventcount_wake(struct eventcount *event);

ALWAYS_INLINE void eventcount_notify(struct eventcount *event)
{
    atomic_signal_fence(memory_order_seq_cst); /* the caller's store is issued first */
    if (unlikely(atomic_load_explicit(&event->word, memory_order_relaxed) & 1))
        eventcount_wake(event);
}

#endif
