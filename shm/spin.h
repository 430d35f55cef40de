/* A lock among the threads of one process. */
#ifndef SHM_SPIN_H
#define SHM_SPIN_H

#include "shm/node.h"

struct spin_lock { /* starts as zeros */
    _Atomic bool taken;
};

static inline bool spin_try_lock(struct spin_lock *lock)
{
    return !atomic_load_explicit(&lock->taken, memory_order_relaxed) &&
           !atomic_exchange_explicit(&lock->taken, true, memory_order_acquire);
}

static inline void spin_lock(struct spin_lock *lock)
{
    while (unlikely(!spin_try_lock(lock)))
        sched_yield(); /* the holder may need this very core */
}

static inline void spin_unlock(struct spin_lock *lock)
{
    atomic_store_explicit(&lock->taken, false, memory_order_release); /* pairs with spin_try_lock */
}

/* The same for data that only MPI calls touch, which needs no lock while they take turns. */
static inline bool callers_try_lock(struct spin_lock *lock)
{
    return node.one_caller || spin_try_lock(lock);
}

static inline void callers_lock(struct spin_lock *lock)
{
    if (!node.one_caller)
        spin_lock(lock);
}

#endif
