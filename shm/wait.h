/* The one loop in which everything waits: spin, poke the host, yield, sleep.
 *
 *     struct waiter waiter = waiter_for(bell, peer);
 *     while (!condition)
 *         if (!waiter_pause(&waiter))
 *             return failure;
 *
 * Whoever makes the condition true then calls bell_ring, which is one load unless somebody sleeps.
 * A sleeper sets the bell's low bit, yields, checks its condition again, and sleeps only if the
 * bell has not changed. The waker has no fence between its store and that load: a wake-up is missed
 * only if the store stays invisible throughout the sleeper's system call. Even then it costs just
 * one nap, since every sleep ends within 2 ms to poke the host. */
#ifndef SHM_WAIT_H
#define SHM_WAIT_H

#include "shm/base.h"

struct bell {
    _Atomic uint32_t word; /* odd while somebody sleeps; the rest counts wake-ups */
};

enum { ANY_PEER = -1 };

struct waiter {
    struct bell *bell; /* NULL if nobody will ring */
    int peer;          /* the awaited node rank, or ANY_PEER */
    int spins;         /* left until the next rest */
    bool quiet;        /* never calls the host */
    bool doomed;       /* a peer was dead before the condition was last checked */
    uint32_t armed;    /* the bell's word as this waiter left it */
    uint32_t rests;
    uint64_t since;       /* when the first rest began */
    uint64_t awake_until; /* put off by signs that others need this rank */
};

struct waiting {
    bool started; /* until then a waiter only yields */
    int spins;
    void (*poke)(void); /* drives the host's progress */
    /* Does work that peers have asked for, without blocking; true if anybody asked. */
    bool (*_Atomic serve)(void);
    _Atomic int insomnia; /* nobody sleeps while this is positive */
};
extern HIDDEN struct waiting waiting;

/* Call once node.crowded is known. */
void waiting_start(void (*poke)(void));

static inline struct waiter waiter_for(struct bell *bell, int peer)
{
    return (struct waiter){.bell = bell, .peer = peer, .spins = waiting.spins};
}

/* For a wait that nobody rings for, and in which the host must not be called. */
static inline struct waiter quiet_waiter(int peer)
{
    return (struct waiter){.peer = peer, .spins = waiting.spins, .quiet = true};
}

bool waiter_rest(struct waiter *waiter);
void waiter_serve(struct waiter *waiter);

/* Returns false if the wait can never end because a rank has died; see waiting_casualty. */
static inline bool waiter_pause(struct waiter *waiter)
{
    if (unlikely(atomic_load_explicit(&waiting.serve, memory_order_relaxed)))
        waiter_serve(waiter);
    if (unlikely(--waiter->spins < 0))
        return waiter_rest(waiter);
    cpu_relax();
    return true;
}

/* How long a waiter has been past its first spins. */
static inline uint64_t waiter_age(const struct waiter *waiter)
{
    return waiter->rests > 0 ? nanoseconds() - waiter->since : 0;
}

/* The world rank of a process that was found dead, or -1. */
int waiting_casualty(void);

/* Ends the nap of a peer, if it is taking one, so that it serves sooner. */
void waiting_rouse(int peer);

void bell_wake(struct bell *bell);

static inline void bell_ring(struct bell *bell)
{
    atomic_signal_fence(memory_order_seq_cst); /* the caller's store is issued first */
    if (unlikely(atomic_load_explicit(&bell->word, memory_order_relaxed) & 1))
        bell_wake(bell);
}

/* A call that never has to wait must drive the host all the same, or the host's pending operations
 * would stall. Each such call spends some of a budget, and looks at the clock when that is used up.
 * The budget is large while calls follow one another closely, and none when they are far apart. */
extern HIDDEN THREAD_LOCAL int polls_left;
int polling_rest(void);
int progress_rest(void);

/* For a one-sided call that a program may poll with, which is waiting too and so yields now and
 * then. Both return 0, so that a wrapper can end with them. */
static inline int polling_tick(void)
{
    return unlikely(--polls_left < 0) ? polling_rest() : 0;
}

/* The same after a number of calls that the caller has counted itself. */
enum { POLLS_PER_YIELD_CROWDED = 64 };
void polling_count(int calls);

/* For any other call. */
static inline int progress_tick(void)
{
    enum { WEIGHT = 8 }; /* such a call takes as long as that many one-sided ones */
    return unlikely((polls_left -= WEIGHT) < 0) ? progress_rest() : 0;
}

/* After a test that failed: serves peers, and on a crowded node lets them run. */
void polling_failed(void);

#endif
