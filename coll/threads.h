/* A thread team: threads of one process that meet around a leader.
 *
 * At a meeting each thread stores the meeting's sequence number in its own slot. The leader waits
 * for all slots, does what must be done once, and releases the others with a verdict. Nothing is
 * reset: the next release needs every thread's next arrival, so none can miss a verdict. */
#ifndef COLL_THREADS_H
#define COLL_THREADS_H

#include "shm/wait.h"

enum { THREAD_SLOT_PAYLOAD = 32 };

struct thread_slot { /* written by its thread alone */
    /* Twice the meeting's number, plus 1 if the thread leads. */
    alignas(CACHE_LINE) _Atomic uint64_t sequence;
    const void *send;
    void *receive;
    uintptr_t context; /* the caller's; all threads must bring the same */
    char payload[THREAD_SLOT_PAYLOAD];
    /* How many threads are between thread_team_enter and thread_team_leave. */
    alignas(CACHE_LINE) _Atomic int inside;
    int result;
};
static_assert(offsetof(struct thread_slot, inside) == CACHE_LINE, "an arrival is one line");

struct thread_team {
    int size;
    bool leader_drives_host; /* the leader may call the host while others have yet to arrive */
    alignas(CACHE_LINE) _Atomic uint64_t tickets;
    alignas(CACHE_LINE) struct eventcount arrival, release;
    alignas(CACHE_LINE) _Atomic uint64_t released; /* this line is written by the leader alone */
    int verdict;
    char payload[THREAD_SLOT_PAYLOAD];
    struct thread_slot slots[];
};

/* NULL without memory. */
struct thread_team *thread_team_new(int size, bool leader_drives_host);
/* Waits for the threads that are on their way out. Returns false, and frees nothing, if some are
 * waiting for a meeting. */
bool thread_team_free(struct thread_team *team);

/* Deals out the slots in order of arrival, to threads that have no index of their own. */
static inline int thread_team_next_slot(struct thread_team *team)
{
    return (int)(atomic_fetch_add(&team->tickets, 1) % (uint64_t)team->size);
}

/* Returns whether the slot was empty. */
static inline bool thread_team_enter(struct thread_slot *slot)
{
    return atomic_fetch_add_explicit(&slot->inside, 1, memory_order_acquire) == 0;
}

static inline void thread_team_leave(struct thread_slot *slot)
{
    /* Pairs with thread_team_free. */
    atomic_fetch_sub_explicit(&slot->inside, 1, memory_order_release);
}

enum { VERDICT_NO_LEADER = -1 };

/* All threads call this, and one of them `leads`. Once all have, that one runs `task`, whose result
 * all return. If none leads, all return VERDICT_NO_LEADER. */
int thread_team_meet(struct thread_team *team, struct thread_slot *slot, bool leads,
                     int (*task)(void *context), void *context);

#endif
