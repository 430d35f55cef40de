/* The visitors of one stripe (atomics/gate.c): no update is lost, although a long one reads only
 * the hazard slots of the ranks that it finds among them.
 *
 * Threads 0 and 1 belong to one rank, and so share a bit. Thread 2 may also make inline atomics,
 * which look at the state alone. gate.pml has the rest of the protocol. */

#define THREADS 3
#define UPDATES 2

#define IDLE 0
#define OPEN 1
#define CLOSED 2

byte state, visitors, inline_visitors, value, expected;
bit inside[THREADS];

#define bit_of(thread) (thread < 2 -> 1 : 2)

inline open_stripe()
{
    do
    :: atomic { state != CLOSED -> seen = state }
       inside[_pid] = true;
#ifndef BUG_JOIN_AFTER_OPENING
       visitors = visitors | bit_of(_pid);
#endif
       if
       :: atomic { state == seen -> state = OPEN; seen = 0; break }
       :: atomic { state != seen -> seen = 0 }
          inside[_pid] = false
       fi
    od;
#ifdef BUG_JOIN_AFTER_OPENING
    visitors = visitors | bit_of(_pid)
#endif
}

inline short_update(is_inline)
{
    inside[_pid] = true;
#ifdef BUG_STATE_BEFORE_VISITORS
    passes = (state == OPEN);
    passes = passes && (is_inline || visitors & bit_of(_pid));
#else
    passes = (is_inline || visitors & bit_of(_pid));
    passes = passes && state == OPEN;
#endif
    if
    :: !passes -> inside[_pid] = false; open_stripe()
    :: else
    fi;
    atomic { value++; expected++; passes = false }
    inside[_pid] = false
}

inline long_update()
{
    atomic { state != CLOSED -> seen = state; state = CLOSED }
    if
    :: seen == OPEN ->
       seen = inline_visitors;
       atomic { seen = seen | visitors; visitors = 0 }
       !(seen & 1) || !inside[1];
       !(seen & 1) || !inside[0];
       !(seen & 2) || !inside[2]
    :: else
    fi;
    seen = value;
    atomic { value = seen + 1; expected++; assert(value == expected); seen = 0 }
    state = IDLE
}

active [THREADS] proctype thread()
{
    byte update, seen;
    bit passes;
    for (update : 1 .. UPDATES) {
        if
        :: short_update(false)
        :: long_update()
        :: _pid == 2 ->
#ifndef BUG_INLINE_IS_NO_VISITOR
           inline_visitors = bit_of(_pid);
#endif
           short_update(true)
        fi
    }
}
