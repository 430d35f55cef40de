/* The mode of a gate (atomics/gate_mode.c): no update is lost, although a short one may announce
 * itself without a fence.
 *
 * One thread makes short updates, with or without the look at the mode, and two make long ones, on
 * two stripes. The gate may earn its credits at any time. Memory is as on x86: a plain store to the
 * hazard slot waits in the thread's buffer. An atomic instruction waits until that is empty, and so
 * does membarrier, or the sleep that stands in for it. gate.pml has the rest of the protocol. */

#define SHORT_UPDATES 1 /* a second one takes 5 million states, and passes too */
#define LONG_UPDATES 2
#define STRIPES 2
#define NOWHERE 0 /* the hazard slot holds this, or 1 + a stripe */

#define IDLE 0
#define OPEN 1
#define CLOSED 2

#define UNFENCED 1
#define REVOKING 2
#define ONE_REVOCATION 4

byte state[STRIPES] = OPEN, inside, mode;
byte value[STRIPES], expected[STRIPES];
chan buffer = [2] of { byte };

#define drained (len(buffer) == 0)

inline announce_with_fence()
{
    atomic { drained -> inside = stripe + 1 }
}

inline announce_lightly()
{
#if defined(BUG_MODE_BEFORE_ANNOUNCING)
    unfenced = (mode & UNFENCED);
    buffer ! stripe + 1;
#elif defined(BUG_STATE_BEFORE_MODE)
    buffer ! stripe + 1;
    was_open = (state[stripe] == OPEN);
    unfenced = (mode & UNFENCED);
#else
    buffer ! stripe + 1;
    unfenced = (mode & UNFENCED);
#endif
    if
    :: !unfenced -> announce_with_fence()
    :: else
    fi
}

active proctype short_updater()
{
    byte update, stripe;
    bit unfenced, was_open;
    for (update : 1 .. SHORT_UPDATES) {
        if :: stripe = 0 :: stripe = 1 fi;
        if
        :: announce_lightly()
        :: announce_with_fence() /* a load, or an inline atomic of release 1.0 */
        fi;
#ifdef BUG_STATE_BEFORE_MODE
        was_open = (unfenced -> was_open : state[stripe] == OPEN);
#else
        was_open = (state[stripe] == OPEN);
#endif
        if
        :: !was_open ->
           buffer ! NOWHERE;
           atomic { drained && state[stripe] != CLOSED -> inside = stripe + 1; state[stripe] = OPEN }
        :: else
        fi;
        atomic { drained -> value[stripe]++; expected[stripe]++; unfenced = 0; was_open = 0 }
        buffer ! NOWHERE
    }
}

inline gate_mode_fence()
{
    seen = mode;
    if
#ifdef BUG_TRUST_ANOTHER_REVOKER
    :: seen & UNFENCED ->
#else
    :: seen % ONE_REVOCATION ->
#endif
       seen = seen - seen % ONE_REVOCATION;
#ifndef BUG_MEMBARRIER_BEFORE_MARKING
       atomic { mode = (mode == seen + UNFENCED -> seen + REVOKING : mode) }
#endif
#ifndef BUG_NO_MEMBARRIER
       drained;
#endif
#if defined(BUG_MEMBARRIER_BEFORE_MARKING)
       atomic { mode = (mode == seen + UNFENCED -> seen + ONE_REVOCATION : mode) }
#elif defined(BUG_REVOCATIONS_NOT_COUNTED)
       atomic { mode = (mode == REVOKING -> 0 : mode) }
#else
       atomic { mode = (mode == seen + REVOKING -> seen + ONE_REVOCATION : mode) }
#endif
    :: else
    fi
}

active [2] proctype long_updater()
{
    byte update, stripe, seen;
    for (update : 1 .. LONG_UPDATES) {
        if :: stripe = 0 :: stripe = 1 fi;
        atomic { state[stripe] != CLOSED -> seen = state[stripe]; state[stripe] = CLOSED }
        if
        :: seen == OPEN -> gate_mode_fence(); inside != stripe + 1
        :: else
        fi;
        seen = value[stripe];
        atomic {
            value[stripe] = seen + 1;
            expected[stripe]++;
            assert(value[stripe] == expected[stripe]);
            seen = 0
        }
        /* Another rank's short update may open it again. */
        if :: state[stripe] = IDLE :: state[stripe] = OPEN fi
    }
}

active proctype background()
{
end:
    do
    :: buffer ? inside
    :: atomic { mode % ONE_REVOCATION == 0 -> mode = mode + UNFENCED }
    od
}
