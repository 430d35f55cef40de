#include "atomics/lock.h"

enum {
    FIRST_PATIENCE = 20000000, /* ns: several time slices, so a slow holder is not enough */
    MOST_PATIENCE = 1000000000,
};

#define ONE(field) ((uint64_t)1 << (field))

static uint64_t field_of(uint64_t word, int field)
{
    return word >> field & LOCK_MOST_RANKS;
}

static uint64_t advanced(uint64_t word, int field)
{
    const uint64_t mask = (uint64_t)LOCK_MOST_RANKS << field;
    return (word & ~mask) | ((word + ONE(field)) & mask);
}

static bool has_writers(uint64_t word)
{
    return field_of(word, LOCK_NEXT) != field_of(word, LOCK_SERVING);
}

/* Every change is a seq_cst read-modify-write: it acquires from the last one and releases too. */
static bool change(struct lock *lock, uint64_t *word, uint64_t next)
{
    return atomic_compare_exchange_weak(&lock->word, word, next);
}

static NEVER_INLINE enum locking await_sequence(struct lock *lock, uint64_t ticket)
{
    struct waiter waiter = waiter_for(&lock->event, ANY_PEER);
    do {
        uint64_t word = atomic_load(&lock->word);
        while (field_of(word, LOCK_SERVING) == ticket && field_of(word, LOCK_READERS) == 0)
            if (change(lock, &word, word | ONE(LOCK_WRITER)))
                return LOCK_TAKEN;
    } while (waiter_pause(&waiter));
    return LOCK_PEER_DIED;
}

enum locking lock_exclusive(struct lock *lock)
{
    uint64_t word = atomic_load_explicit(&lock->word, memory_order_relaxed);
    bool is_free;
    do
        is_free = !has_writers(word) && field_of(word, LOCK_READERS) == 0;
    while (!change(lock, &word, advanced(word, LOCK_NEXT) | (is_free ? ONE(LOCK_WRITER) : 0)));
    return likely(is_free) ? LOCK_TAKEN : await_sequence(lock, field_of(word, LOCK_NEXT));
}

void unlock_exclusive(struct lock *lock)
{
    uint64_t word = atomic_load_explicit(&lock->word, memory_order_relaxed), next;
    do {
        const uint64_t queued = field_of(word, LOCK_QUEUED);
        next = advanced(word, LOCK_SERVING) ^ ONE(LOCK_WRITER) ^ ONE(LOCK_PHASE);
        next += queued * ONE(LOCK_READERS) - queued * ONE(LOCK_QUEUED);
        if (queued == 0 && !has_writers(next))
            next = 0;
    } while (!change(lock, &word, next));
    eventcount_notify(&lock->event);
}

/* The phase cannot flip twice unseen: the first flip makes this rank a holder. */
static NEVER_INLINE enum locking await_phase(struct lock *lock, uint64_t queued_at,
                                             uint64_t *patience, bool may_give_up)
{
    struct waiter waiter = waiter_for(&lock->event, ANY_PEER);
    const uint64_t allowed = larger(*patience, FIRST_PATIENCE);
    do {
        uint64_t word = atomic_load(&lock->word);
        if ((word ^ queued_at) & ONE(LOCK_PHASE)) {
            *patience = 0;
            return LOCK_TAKEN;
        }
        const bool joins = field_of(word, LOCK_READERS) > 0;
        if ((joins || may_give_up) && waiter_age(&waiter) > allowed &&
            change(lock, &word, word - ONE(LOCK_QUEUED) + (joins ? ONE(LOCK_READERS) : 0))) {
            *patience = joins ? smaller(2 * allowed, MOST_PATIENCE) : allowed;
            return joins ? LOCK_TAKEN : LOCK_GAVE_UP;
        }
    } while (waiter_pause(&waiter));
    return LOCK_PEER_DIED;
}

enum locking lock_shared(struct lock *lock, uint64_t *patience, bool may_give_up)
{
    uint64_t word = atomic_load_explicit(&lock->word, memory_order_relaxed);
    while (!change(lock, &word, word + ONE(has_writers(word) ? LOCK_QUEUED : LOCK_READERS)))
        continue;
    if (unlikely(has_writers(word)))
        return await_phase(lock, word, patience, may_give_up);
    *patience = 0;
    return LOCK_TAKEN;
}

void unlock_shared(struct lock *lock)
{
    atomic_fetch_sub(&lock->word, ONE(LOCK_READERS));
    eventcount_notify(&lock->event);
}
