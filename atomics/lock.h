/* A window's lock on one target: a phase-fair reader-writer lock in one word, so that taking it and
 * giving it back cost one atomic operation each.
 *
 * Writers are served in the order of their tickets. A reader that arrives while a writer holds or
 * awaits the lock queues; the writer admits the whole queue as it leaves, by flipping the phase.
 * So neither side starves.
 *
 * A program may hold a shared lock until another rank has taken it too, and a writer between them
 * would block both. So a reader that has queued for long joins the holders if they are readers.
 * Its patience doubles each time, up to a second, so only readers that each hold the lock for
 * longer than that could keep a writer out. */
#ifndef ATOMICS_LOCK_H
#define ATOMICS_LOCK_H

#include "shm/wait.h"

enum { LOCK_FIELD_BITS = 15, LOCK_MOST_RANKS = (1 << LOCK_FIELD_BITS) - 1 };

/* Where the fields start. Tickets wrap within theirs. */
enum {
    LOCK_READERS = 0,
    LOCK_QUEUED = LOCK_FIELD_BITS,
    LOCK_SERVING = 2 * LOCK_FIELD_BITS,
    LOCK_NEXT = 3 * LOCK_FIELD_BITS,
    LOCK_WRITER = 4 * LOCK_FIELD_BITS,
    LOCK_PHASE,
};

struct lock { /* starts as zeros */
    alignas(CACHE_LINE) _Atomic uint64_t word;
    struct eventcount event;
};

/* A lock that nobody holds or awaits is put back to zeros by its last writer, since its tickets and
 * phase then mean nothing. So the uncontended pair needs no look at the word first. */
#define LOCK_SOLE_WRITER ((uint64_t)1 << LOCK_NEXT | (uint64_t)1 << LOCK_WRITER)

ALWAYS_INLINE bool lock_try_exclusive(struct lock *lock)
{
    return atomic_compare_exchange_strong(&lock->word, &(uint64_t){0}, LOCK_SOLE_WRITER);
}

ALWAYS_INLINE bool lock_try_unlock(struct lock *lock)
{
    return atomic_compare_exchange_strong(&lock->word, &(uint64_t){LOCK_SOLE_WRITER}, 0);
}

enum locking { LOCK_TAKEN, LOCK_GAVE_UP, LOCK_PEER_DIED };

enum locking lock_exclusive(struct lock *lock);
/* The same in steps, for a writer that has more to do while it waits. The first returns true if it
 * has taken the lock at once. */
enum writer_state { WRITER_HOLDS, WRITER_BEHIND_READERS, WRITER_BEHIND_WRITERS };
bool lock_take_ticket(struct lock *lock, uint64_t *ticket);
enum writer_state lock_present_ticket(struct lock *lock, uint64_t ticket);

/* `patience` is the caller's, in nanoseconds, and starts as 0. */
enum locking lock_shared(struct lock *lock, uint64_t *patience);
/* The same for a caller that is a reader of `held`. After `grace` nanoseconds in the queue, it
 * gives up if a writer is waiting for `held`. Its earlier waits count against its patience, which
 * therefore runs out however often it gives up. */
struct courtesy {
    const struct lock *held;
    uint64_t grace;
    uint64_t waited; /* starts as 0 */
};
enum locking lock_shared_or_give_way(struct lock *lock, uint64_t *patience,
                                     struct courtesy *courtesy);
void unlock_exclusive(struct lock *lock);
void unlock_shared(struct lock *lock);

#endif
