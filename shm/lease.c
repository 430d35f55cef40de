#include "shm/lease.h"

#include "shm/biased_lock.h"
#include "shm/node.h"

/* An atomic instruction would wait for the stores to lines that peers hold. */
static struct biased_lock lock;
static struct lease *oldest, **end = &oldest;
static _Atomic int waiting_count; /* changes under the lock */

static void append(struct lease *lease)
{
    lease->next = NULL;
    *end = lease;
    end = &lease->next;
}

static void count_waiting(int change)
{
    atomic_store_explicit(&waiting_count, waiting_count + change, memory_order_relaxed);
}

/* Those still in use go to the back, so a slow peer holds up no other lease. */
static struct lease *take_released(void)
{
    enum { MOST_IN_USE = 2 };
    struct lease *found = NULL;
    if (atomic_load_explicit(&waiting_count, memory_order_relaxed) == 0)
        return NULL;
    const bool as_owner = biased_lock(&lock);
    for (int in_use = 0; in_use < MOST_IN_USE && oldest && !found; in_use++) {
        struct lease *lease = oldest;
        if (!(oldest = lease->next))
            end = &oldest;
        if (atomic_load_explicit(&lease->head->released, memory_order_acquire))
            found = lease;
        else
            append(lease);
    }
    count_waiting(found ? -1 : 0);
    biased_unlock(&lock, as_owner);
    return found;
}

void lease_leave(struct lease *lease, const uint64_t *heads, int members)
{
    struct lease_head *first = node_at(heads[0]);
    /* Orders every member's accesses before the last one's stores below. */
    if (atomic_fetch_add_explicit(&first->left, 1, memory_order_acq_rel) + 1 == (uint32_t)members) {
        for (int i = 0; i < members; i++) {
            struct lease_head *head = node_at(heads[i]);
            atomic_store_explicit(&head->released, true,
                                  memory_order_release); /* see take_released */
        }
    }
    const bool as_owner = biased_lock(&lock);
    append(lease);
    count_waiting(1);
    biased_unlock(&lock, as_owner);
    lease_sweep();
}

void lease_sweep(void)
{
    for (struct lease *lease; (lease = take_released());)
        lease->release(lease);
}
