#include "shm/biased_lock.h"

#include "shm/membarrier.h"

THREAD_LOCAL char this_thread;
static _Atomic bool enabled;

void biased_locks_enable(void)
{
    enabled = membarrier_register(THIS_PROCESS) && membarrier_or_sleep(THIS_PROCESS);
}

static void become_guest(struct biased_lock *lock)
{
    if (atomic_fetch_add(&lock->guests, 1) > 0 || !lock->owner)
        return;
    membarrier_or_sleep(THIS_PROCESS);
    while (atomic_load_explicit(&lock->owner_inside, memory_order_acquire))
        sched_yield();
}

void biased_lock_slowly(struct biased_lock *lock)
{
    enum { SPINS = 64 }; /* the lock is held for tens of nanoseconds, unless a chunk is copied */
    for (int tries = 0; !spin_try_lock(&lock->spin); tries++) {
        if (!biased_lock_is_wanted(lock))
            atomic_store_explicit(&lock->wanted, true, memory_order_relaxed);
        if (tries < SPINS && !node.oversubscribed)
            cpu_relax();
        else
            sched_yield();
    }
    const char *owner = atomic_load_explicit(&lock->owner, memory_order_relaxed);
    if (!owner && enabled) {
        atomic_store_explicit(&lock->owner, &this_thread, memory_order_relaxed);
    } else if (owner && owner != &this_thread && !lock->shared) {
        lock->shared = true;
        become_guest(lock);
    }
}

void biased_begin_visit(struct biased_lock *lock)
{
    spin_lock(&lock->spin);
    atomic_store_explicit(&lock->wanted, false, memory_order_relaxed);
    become_guest(lock);
}

void biased_end_visit(struct biased_lock *lock)
{
    atomic_fetch_sub_explicit(&lock->guests, 1, memory_order_release); /* pairs with biased_lock */
    spin_unlock(&lock->spin);
}
