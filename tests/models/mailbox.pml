/* The mailbox (atomics/mailbox.c): a remote_op is carried out exactly once, by the owner or else
 * by its origin, and its result reaches that origin.
 *
 * Origins fetch and add on words in different stripes, since the gate keeps those on one stripe
 * from meeting here. Two threads of the owner look into the mailbox whenever they like, and may
 * never look again. A deadline may pass at any time. An origin may take a result as soon as the
 * owner has announced it (`filled` in atomics/remote_op.h).
 *
 * With REFUSED there is no kernel to fall back on, and so no deadline. The second thread is then
 * the helper (p2p/helper.c), which looks only after it has been rung for that. Somebody else rings
 * it for the engine. */

#define ORIGINS 2
#define REMOTE_OPS 2
#ifdef REFUSED
#define OWNER_THREADS 1
#else
#define OWNER_THREADS 2
#endif

#define EMPTY 0
#define CLAIMED 1
#define POSTED 2
#define TAKEN 3
#define DONE 4

byte state = EMPTY;
bit absent;
byte address, result; /* the short list */
bit announced;
byte memory[ORIGINS];

#ifdef REFUSED
#define ASLEEP 0
#define AWAKE 1
#define FOR_ENGINE 2
#define FOR_DUTY 4
byte helper_word;
bit in_futex;

inline ring(reason)
{
#ifdef BUG_RING_REPLACES_REASON
    d_step { wakes = (helper_word == ASLEEP); helper_word = reason }
#else
    d_step { wakes = (helper_word == ASLEEP); helper_word = helper_word | reason }
#endif
    d_step { in_futex = in_futex && !wakes; wakes = false }
}

inline mailbox_send(patient)
{
    bit wakes;
    atomic { state == EMPTY -> state = CLAIMED }
    d_step { address = _pid; result = 255; announced = false }
#ifdef BUG_RING_BEFORE_POSTING
    ring(FOR_DUTY);
    state = POSTED;
#else
    state = POSTED;
    if
    :: state == POSTED -> ring(FOR_DUTY)
    :: else
    fi;
#endif
    state == DONE;
    fetched = result;
    state = EMPTY;
    delivered = true
}
#else
/* Sets `delivered`, and if so `fetched`. */
inline mailbox_send(patient)
{
    if
    :: atomic { state == EMPTY -> state = CLAIMED }
    :: state != EMPTY -> goto undelivered
    fi;
    if
    :: !patient && absent ->
       state = EMPTY;
       goto undelivered
    :: else
    fi;
    d_step { address = _pid; result = 255; announced = false }
    state = POSTED;
    if
#ifdef BUG_WITHDRAW_BY_STORE
    :: state == POSTED -> state = EMPTY;
#else
    :: atomic { state == POSTED -> state = EMPTY }
#endif
       absent = true;
       goto undelivered
    :: state != POSTED
    fi;
    if
    :: announced -> assert(result == remote_op)
    :: skip
    fi;
    state == DONE;
#ifdef BUG_EMPTY_BEFORE_READING
    state = EMPTY;
    fetched = result;
#else
    fetched = result;
    state = EMPTY;
#endif
    delivered = true;
undelivered:
    skip
}
#endif

active [ORIGINS] proctype origin()
{
    byte remote_op, fetched;
    bit delivered, waits_long;
    for (remote_op : 0 .. REMOTE_OPS - 1) {
        if :: waits_long = false :: waits_long = true fi;
        mailbox_send(waits_long);
        if
        :: !delivered -> /* cma_perform */
           fetched = memory[_pid];
           memory[_pid] = fetched + 1
        :: else
        fi;
        d_step {
            assert(fetched == remote_op && memory[_pid] == remote_op + 1);
            fetched = 0;
            delivered = false;
            waits_long = false
        }
    }
}

inline carry_out()
{
    word = address;
    old = memory[word];
    result = old;
    d_step { memory[word] = old + 1; word = 0; old = 0 }
    announced = true;
    state = DONE
}

active [OWNER_THREADS] proctype serve()
{
    byte word, old;
end:
    do
    :: absent -> absent = false
    :: atomic { state == POSTED -> state = TAKEN }
       carry_out()
    :: break
    od
}

#ifdef REFUSED
active proctype helper()
{
    byte word, old, reasons;
    do
    :: atomic { helper_word <= AWAKE -> helper_word = ASLEEP }
       in_futex = (helper_word == ASLEEP);
end:   !in_futex
    :: helper_word > AWAKE ->
       d_step { reasons = helper_word; helper_word = AWAKE }
       if
       :: atomic { (reasons & FOR_DUTY) && state == POSTED -> state = TAKEN; reasons = 0 }
          carry_out()
       :: atomic { !(reasons & FOR_DUTY) || state != POSTED -> reasons = 0 }
       fi
    od
}

active proctype sender()
{
    bit wakes;
    ring(FOR_ENGINE)
}
#endif
