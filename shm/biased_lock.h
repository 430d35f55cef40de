/* A lock that costs the thread that took it first no atomic instruction and no fence.
 *
 * That thread, the owner, sets a flag and then looks whether there are guests. A guest announces
 * itself, has the kernel put a fence into every thread of the process (membarrier), and then waits
 * until the owner's flag is clear. So either the owner sees the guest or the guest sees the flag.
 * While there are guests, everybody takes an ordinary spin lock.
 *
 * Another thread of the program is a guest for good. A helper thread is one only for a visit. Where
 * the kernel refuses membarrier there is no owner. */
#ifndef SHM_BIASED_LOCK_H
#define SHM_BIASED_LOCK_H

#include "shm/spin.h"

struct biased_lock { /* starts as zeros */
    const char *_Atomic owner;
    _Atomic bool owner_inside;
    _Atomic int guests;
    _Atomic bool wanted; /* a thread of the program is waiting for the spin lock */
    bool shared;         /* a second thread of the program has come; under the spin lock */
    struct spin_lock spin;
};

/* Until this has returned, which can take milliseconds, no lock gets an owner. */
void biased_locks_enable(void);

/* Its address identifies the thread. */
extern HIDDEN THREAD_LOCAL char this_thread;
__attribute__((cold)) void biased_lock_slowly(struct biased_lock *lock);

/* Returns what biased_unlock needs. */
ALWAYS_INLINE bool biased_lock(struct biased_lock *lock)
{
    if (likely(atomic_load_explicit(&lock->owner, memory_order_relaxed) == &this_thread)) {
        atomic_store_explicit(&lock->owner_inside, true, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst); /* a guest's membarrier makes it a real one */
        /* Pairs with biased_end_visit. */
        if (likely(atomic_load_explicit(&lock->guests, memory_order_acquire) == 0))
            return true;
        atomic_store_explicit(&lock->owner_inside, false, memory_order_release);
    }
    biased_lock_slowly(lock);
    return false;
}

ALWAYS_INLINE void biased_unlock(struct biased_lock *lock, bool as_owner)
{
    if (likely(as_owner)) /* pairs with the guest's wait */
        atomic_store_explicit(&lock->owner_inside, false, memory_order_release);
    else
        spin_unlock(&lock->spin);
}

/* For a helper thread, which should end its visit soon once the lock is wanted. */
void biased_begin_visit(struct biased_lock *lock);
void biased_end_visit(struct biased_lock *lock);

static inline bool biased_lock_is_wanted(const struct biased_lock *lock)
{
    return atomic_load_explicit(&lock->wanted, memory_order_relaxed);
}

#endif
