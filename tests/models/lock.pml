/* The window's locks (atomics/lock.c and lock_all.c): a writer is alone, and nobody waits for ever.
 *
 * Every change of a lock's word is one atomic operation whose new value depends on the old one
 * alone, so each is one step here. A reader's patience may run out at any time.
 *
 *   by default   ranks take one lock in any way, any number of times; the tickets wrap
 *   MEETING      a reader holds the lock until a second one has it, with writers between them
 *   LOCK_ALL     two callers of MPI_Win_lock_all meet a writer that takes two locks in either order
 *   LOCK_ALL TWO_WRITERS   one caller meets that writer and one that takes a single lock */

#define RANKS 4
#ifdef LOCK_ALL
#define TICKETS 3 /* more than there are writers, as in the C */
#else
#define TICKETS 5
#endif
#define TARGETS 2
#define ALL TARGETS /* the window's own lock */
#define LOCKS 3

typedef word {
    byte readers, queued, serving, next;
    bit writer, phase
}
word lock[LOCKS];
byte reading[LOCKS], writing[LOCKS]; /* who believes that it holds a lock */

#define has_writers(l) (lock[l].next != lock[l].serving)

inline take_ticket(l)
{
    d_step {
        taken = !has_writers(l) && lock[l].readers == 0;
        lock[l].writer = lock[l].writer | taken;
        ticket[l] = lock[l].next;
        lock[l].next = (ticket[l] + 1) % TICKETS
    }
}

#ifdef BUG_WRITER_IGNORES_READERS
#define may_write(l) (taken || lock[l].serving == ticket[l])
#else
#define may_write(l) (taken || (lock[l].serving == ticket[l] && lock[l].readers == 0))
#endif

inline begin_writing(l)
{
    lock[l].writer = 1;
    writing[l]++;
    assert(writing[l] == 1 && reading[l] == 0);
    ticket[l] = 0;
    taken = false
}

inline lock_exclusive(l)
{
    take_ticket(l);
    atomic { may_write(l) -> begin_writing(l) }
}

inline unlock_exclusive(l)
{
    d_step {
        writing[l]--;
        assert(lock[l].writer);
        lock[l].writer = 0;
        lock[l].serving = (lock[l].serving + 1) % TICKETS;
        lock[l].phase = !lock[l].phase;
        lock[l].readers = lock[l].readers + lock[l].queued;
        lock[l].queued = 0;
        if
        :: lock[l].readers == 0 && lock[l].serving == lock[l].next ->
            lock[l].serving = 0; lock[l].next = 0; lock[l].phase = 0
        :: else
        fi
    }
}

#ifdef BUG_JOIN_A_WRITER
#define may_join(l) (lock[l].readers > 0)
#elif defined(BUG_READER_NEVER_JOINS)
#define may_join(l) false
#else
#define may_join(l) (lock[l].readers > 0 && !lock[l].writer)
#endif

/* Sets `taken`. */
inline lock_shared(l, may_give_up)
{
    do
    :: !has_writers(l) -> /* join_readers: a look, and then an addition */
       d_step { lock[l].readers++; taken = !lock[l].writer }
       if
       :: taken -> break
       :: else -> lock[l].readers--
       fi
    :: atomic { has_writers(l) -> queued_at = lock[l].phase; lock[l].queued++; break }
    od;
    atomic {
        if
        :: taken || lock[l].phase != queued_at -> taken = true
        :: !taken && lock[l].phase == queued_at && may_join(l) ->
           lock[l].queued--;
           lock[l].readers++;
           taken = true
        :: !taken && lock[l].phase == queued_at && may_give_up -> lock[l].queued--
        fi;
        reading[l] = reading[l] + taken;
        assert(!taken || writing[l] == 0);
        queued_at = 0
    }
}

inline unlock_shared(l)
{
    d_step { reading[l]--; assert(lock[l].readers > 0); lock[l].readers--; taken = false }
}

#define LOCALS bit taken, queued_at; byte ticket[LOCKS]

#if defined(MEETING)

byte arrived;

active [2] proctype shared()
{
    LOCALS;
    lock_shared(0, false);
    arrived++;
    arrived == 2;
    unlock_shared(0)
}

active [RANKS - 2] proctype exclusive()
{
    LOCALS;
    lock_exclusive(0);
    unlock_exclusive(0)
}

#elif defined(LOCK_ALL)

bit stands[TARGETS];
byte holders; /* who believes that it has locked all */

#ifdef BUG_LOCK_ALL_HOLDS_ON
#define GIVES_WAY false
#else
#define GIVES_WAY has_writers(ALL)
#endif
#ifdef TWO_WRITERS
#define CALLERS 1
#else
#define CALLERS 2
#endif

active [CALLERS] proctype lock_all()
{
    LOCALS;
    byte step, rank;
    bit stood;
again:
    lock_shared(ALL, false);
    atomic { taken = false; step = 0 }
    do
    :: step == TARGETS -> break
    :: else ->
       atomic { rank = (_pid + step) % TARGETS; step++; stood = stands[rank] }
       if
       :: !stood ->
          lock_shared(rank, GIVES_WAY);
          if
          :: !taken -> unlock_shared(ALL); goto again
          :: else
          fi;
          d_step { stood = stands[rank]; stands[rank] = true; taken = false }
          if
          :: stood -> unlock_shared(rank)
          :: else
          fi
       :: else
       fi
    od;
    atomic { holders++; assert(!writing[0] && !writing[1]); step = 0; rank = 0; stood = false }
    holders--;
    unlock_shared(ALL);
    if :: _pid == 0 -> goto again :: skip fi
}

inline lock_target(l)
{
    take_ticket(l);
    do
    :: atomic { may_write(l) -> begin_writing(l); assert(holders == 0); break }
    :: !taken && lock[l].serving == ticket[l] && lock[l].readers > 0 && stands[l] ->
#ifdef BUG_END_SHARE_UNLOCKED
       stands[l] = false;
#else
       lock_exclusive(ALL);
       stands[l] = false;
       unlock_exclusive(ALL);
#endif
       unlock_shared(l)
    od
}

active [3 - CALLERS] proctype exclusive()
{
    LOCALS;
    byte first, second, rounds;
    do
    :: atomic { rounds < 2 -> rounds++; if :: first = 0 :: first = 1 fi; second = 1 - first }
       lock_target(first);
       if
       :: _pid == 2 -> lock_target(second); unlock_exclusive(second)
       :: else
       fi;
       unlock_exclusive(first);
       atomic { first = 0; second = 0 }
    :: atomic { rounds = 0; break }
    od
}

#else

active [RANKS] proctype rank()
{
    LOCALS;
    do
    :: lock_exclusive(0);
       unlock_exclusive(0)
    :: lock_shared(0, false);
       unlock_shared(0)
    :: lock_shared(0, true);
       if
       :: taken -> unlock_shared(0)
       :: else
       fi
    :: break /* so that a rank that is left waiting shows as a deadlock */
    od
}

#endif
