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

bool lock_take_ticket(struct lock *lock, uint64_t *ticket)
{
    uint64_t word = atomic_load_explicit(&lock->word, memory_order_relaxed);
    bool is_free;
    do
        is_free = !has_writers(word) && field_of(word, LOCK_READERS) == 0;
    while (!change(lock, &word, advanced(word, LOCK_NEXT) | (is_free ? ONE(LOCK_WRITER) : 0)));
    *ticket = field_of(word, LOCK_NEXT);
    return is_free;
}

enum writer_state lock_present_ticket(struct lock *lock, uint64_t ticket)
{
    for (uint64_t word = atomic_load(&lock->word); field_of(word, LOCK_SERVING) == ticket;) {
        if (field_of(word, LOCK_READERS) > 0)
            return WRITER_BEHIND_READERS;
        if (change(lock, &word, word | ONE(LOCK_WRITER)))
            return WRITER_HOLDS;
    }
    return WRITER_BEHIND_WRITERS;
}

enum locking lock_exclusive(struct lock *lock)
{
    uint64_t ticket;
    if (lock_take_ticket(lock, &ticket))
        return LOCK_TAKEN;
    struct waiter waiter = waiter_for(&lock->event, ANY_PEER);
    while (lock_present_ticket(lock, ticket) != WRITER_HOLDS)
        if (!waiter_pause(&waiter))
            return LOCK_PEER_DIED;
    return LOCK_TAKEN;
}

void unlock_exclusive(struct lock *lock)
{
    uint64_t word = atomic_load_explicit(&lock->word, memory_order_relaxed), next;
    do {
        const uint64_t queued = field_of(word, LOCK_QUEUED);
        next = advanced(word, LOCK_SERVING) ^ ONE(LOCK_WRITER) ^ ONE(LOCK_PHASE);
        next += queued * ONE(LOCK_READERS) - queued * ONE(LOCK_QUEUED);
        if (field_of(next, LOCK_READERS) == 0 && !has_writers(next))
            next = 0;
    } while (!change(lock, &word, next));
    eventcount_notify(&lock->event);
}

/* The phase cannot flip twice unseen: the first flip makes this rank a holder. */
static NEVER_INLINE enum locking await_phase(struct lock *lock, uint64_t queued_at,
                                             uint64_t *patience, struct courtesy *courtesy)
{
    struct waiter waiter = waiter_for(&lock->event, ANY_PEER);
    const uint64_t allowed = larger(*patience, FIRST_PATIENCE);
    do {
        uint64_t word = atomic_load(&lock->word);
        if ((word ^ queued_at) & ONE(LOCK_PHASE)) {
            *patience = 0;
            return LOCK_TAKEN;
        }
        const uint64_t age = waiter_age(&waiter), waited = age + (courtesy ? courtesy->waited : 0);
        if (field_of(word, LOCK_READERS) > 0 && !(word & ONE(LOCK_WRITER)) && waited > allowed &&
            change(lock, &word, word - ONE(LOCK_QUEUED) + ONE(LOCK_READERS))) {
            *patience = smaller(2 * allowed, MOST_PATIENCE);
            if (courtesy)
                courtesy->waited = waited;
            return LOCK_TAKEN;
        }
        if (courtesy && has_writers(atomic_load(&courtesy->held->word)) && age > courtesy->grace &&
            !((word ^ queued_at) & ONE(LOCK_PHASE)) &&
            change(lock, &word, word - ONE(LOCK_QUEUED))) {
            courtesy->waited = waited;
            return LOCK_GAVE_UP;
        }
    } while (waiter_pause(&waiter));
    return LOCK_PEER_DIED;
}

/* Readers that arrive together would make one another's compare-and-swap fail, and an addition
 * cannot. It may find that a writer has taken the lock since the look, and is then taken back. */
static bool join_readers(struct lock *lock)
{
    if (has_writers(atomic_load_explicit(&lock->word, memory_order_relaxed)))
        return false;
    if (likely(!(atomic_fetch_add(&lock->word, ONE(LOCK_READERS)) & ONE(LOCK_WRITER))))
        return true;
    unlock_shared(lock);
    return false;
}

enum locking lock_shared_or_give_way(struct lock *lock, uint64_t *patience,
                                     struct courtesy *courtesy)
{
    while (unlikely(!join_readers(lock))) {
        uint64_t word = atomic_load_explicit(&lock->word, memory_order_relaxed);
        if (has_writers(word) && change(lock, &word, word + ONE(LOCK_QUEUED)))
            return await_phase(lock, word, patience, courtesy);
    }
    *patience = 0;
    return LOCK_TAKEN;
}

enum locking lock_shared(struct lock *lock, uint64_t *patience)
{
    return lock_shared_or_give_way(lock, patience, NULL);
}

void unlock_shared(struct lock *lock)
{
    atomic_fetch_sub(&lock->word, ONE(LOCK_READERS));
    eventcount_notify(&lock->event);
}
