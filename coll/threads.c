#include "coll/threads.h"

#include "shm/node.h"

#include <stdlib.h>

struct thread_team *thread_team_new(int size, bool leader_drives_host)
{
    const size_t bytes = sizeof(struct thread_team) + (size_t)size * sizeof(struct thread_slot);
    struct thread_team *team = aligned_alloc(CACHE_LINE, bytes);
    if (!team)
        return NULL;
    memset(team, 0, bytes);
    team->size = size;
    team->leader_drives_host = leader_drives_host;
    return team;
}

static struct waiter waiter_on(struct eventcount *event, bool drives_host)
{
    struct waiter waiter = waiter_for(event, node.rank);
    waiter.quiet = !drives_host;
    return waiter;
}

/* The threads of this process will come, whichever other rank has died. */
static void pause_for_threads(struct waiter *waiter)
{
    if (!waiter_pause(waiter))
        waiter->peer_died = false;
}

bool thread_team_free(struct thread_team *team)
{
    struct waiter waiter = waiter_on(NULL, false);
    for (struct thread_slot *slot = team->slots; slot < team->slots + team->size; slot++) {
        while (atomic_load_explicit(&slot->inside, memory_order_acquire) > 0) {
            if (slot->sequence / 2 > team->released)
                return false;
            pause_for_threads(&waiter);
        }
    }
    free(team);
    return true;
}

static int release(struct thread_team *team, uint64_t sequence, int verdict)
{
    team->verdict = verdict;
    atomic_store_explicit(&team->released, sequence, memory_order_release); /* pairs with follow */
    eventcount_notify(&team->release);
    return verdict;
}

static bool all_follow(struct thread_team *team, uint64_t sequence)
{
    for (int i = 0; i < team->size; i++)
        if (atomic_load_explicit(&team->slots[i].sequence, memory_order_acquire) != 2 * sequence)
            return false;
    return true;
}

static int follow(struct thread_team *team, const struct thread_slot *slot, uint64_t sequence)
{
    struct waiter waiter = waiter_on(&team->release, false);
    while (atomic_load_explicit(&team->released, memory_order_acquire) < sequence) {
        if (slot == team->slots && waiter.rests > 0 && all_follow(team, sequence))
            return release(team, sequence, VERDICT_NO_LEADER);
        pause_for_threads(&waiter);
    }
    return team->verdict;
}

static void await_arrivals(struct thread_team *team, uint64_t sequence)
{
    struct waiter waiter = waiter_on(&team->arrival, team->leader_drives_host);
    for (int i = 0; i < team->size; i++)
        while (atomic_load_explicit(&team->slots[i].sequence, memory_order_acquire) / 2 != sequence)
            pause_for_threads(&waiter);
}

int thread_team_meet(struct thread_team *team, struct thread_slot *slot, bool leads,
                     int (*task)(void *context), void *context)
{
    /* Every slot has been at every meeting so far. */
    const uint64_t sequence = atomic_load_explicit(&slot->sequence, memory_order_relaxed) / 2 + 1;
    /* Pairs with await_arrivals. */
    atomic_store_explicit(&slot->sequence, 2 * sequence + leads, memory_order_release);
    if (!leads) {
        eventcount_notify(&team->arrival);
        return follow(team, slot, sequence);
    }
    await_arrivals(team, sequence);
    return release(team, sequence, task(context));
}
