/* The gate (atomics/gate.c): no update is lost and nobody waits for ever.
 *
 * Each thread makes any mix of short and long updates on two stripes. A long update reads and
 * writes in separate steps, so an update that falls between them is seen to be lost.
 *
 * Every thread counts as a visitor here; visitors.pml shows that it is enough to wait for those.
 * Every announcement has its fence; gate_mode.pml shows when it may go without.
 *
 * STARVING adds the flag of that name, and pays for it with fewer updates. The C holds back from a
 * flagged stripe for a bounded time. Here a thread may also do so for as long as the flag is set,
 * so a flag that nobody will clear shows as a deadlock. */

#define THREADS 3
#ifdef STARVING
#define UPDATES 1 /* of each thread */
#else
#define UPDATES (_pid == 0 -> 1 : 2)
#endif
#define STRIPES 2
#define NOWHERE 0 /* a hazard slot holds this, or 1 + a stripe */

#define IDLE 0
#define OPEN 1
#define CLOSED 2

byte state[STRIPES], inside[THREADS], hazard_slots_used;
byte value[STRIPES], expected[STRIPES];

#define has(stripes, stripe) ((stripes) >> (stripe) & 1)
#define hazard_slot_is_in(slot, stripes) (inside[slot] != NOWHERE && has(stripes, inside[slot] - 1))

inline hazard_slot_claim()
{
    atomic { hazard_slots_used = (hazard_slots_used > _pid -> hazard_slots_used : _pid + 1) }
}

#ifdef STARVING
bit starving[STRIPES];
byte done;

#ifdef BUG_STARVING_HOLD_BACK_TOO
#define may_pass(flag, with_hazard_slot) (!flag || with_hazard_slot || !courteous)
#else
#define may_pass(flag, with_hazard_slot) (!flag || is_starving || with_hazard_slot || !courteous)
#endif

/* A pass through the loop that could change nothing is left out, so that waiting blocks. */
#define can_act(with_hazard_slot)                                                                  \
    (state[stripe] == CLOSED -> !is_starving || !starving[stripe]                                  \
                             : may_pass(starving[stripe], with_hazard_slot))

/* Without a hazard slot, leaves the stripe's former state in `seen`. */
inline stripe_change(wanted, with_hazard_slot)
{
    if :: courteous = false :: !with_hazard_slot -> courteous = true fi;
    do
    :: atomic { can_act(with_hazard_slot) -> seen = state[stripe] }
       saw_flag = starving[stripe];
       if
       :: seen == CLOSED ->
          atomic { is_starving = true; starving[stripe] = starving[stripe] || !saw_flag }
       :: seen != CLOSED && may_pass(saw_flag, with_hazard_slot) ->
          if :: with_hazard_slot -> inside[_pid] = stripe + 1 :: else fi;
          if
          :: atomic { state[stripe] == seen -> state[stripe] = wanted; break }
          :: atomic { state[stripe] != seen -> seen = 0; saw_flag = false }
             inside[_pid] = NOWHERE
          fi
       :: else
       fi;
       atomic { seen = 0; saw_flag = false }
    od;
    atomic { is_starving = false; courteous = false; seen = (with_hazard_slot -> 0 : seen) }
    if
    :: saw_flag -> atomic { starving[stripe] = false; saw_flag = false }
    :: else
    fi
}
#else
/* Leaves the stripe's former state in `seen`. */
inline stripe_change(wanted, with_hazard_slot)
{
    do
    :: atomic { state[stripe] != CLOSED -> seen = state[stripe] }
       inside[_pid] = (with_hazard_slot -> stripe + 1 : NOWHERE);
       if
       :: atomic { state[stripe] == seen -> state[stripe] = wanted; break }
       :: atomic { state[stripe] != seen -> seen = 0 }
          inside[_pid] = NOWHERE
       fi
    od
}
#endif

inline short_update()
{
    hazard_slot_claim();
#ifdef BUG_LOOK_BEFORE_ANNOUNCING
    seen = state[stripe];
    inside[_pid] = stripe + 1;
#else
    inside[_pid] = stripe + 1;
    seen = state[stripe];
#endif
    if
    :: seen != OPEN ->
       inside[_pid] = NOWHERE;
       stripe_change(OPEN, true)
    :: else
    fi;
    atomic { value[stripe]++; expected[stripe]++; seen = 0 }
    inside[_pid] = NOWHERE
}

inline await_hazard_slots()
{
    hazard_slot = hazard_slots_used;
    do
    :: atomic { hazard_slot > 0 && !hazard_slot_is_in(hazard_slot - 1, were_open) -> hazard_slot-- }
    :: hazard_slot == 0 -> break
    od
}

inline gate_close()
{
    for (step : 0 .. STRIPES - 1) {
#ifdef BUG_CLOSE_IN_ANY_ORDER
        stripe = (step + _pid) % STRIPES;
#else
        stripe = step;
#endif
        if
        :: has(stripes, stripe) ->
#ifdef STARVING
           stripe_change(CLOSED, false);
           atomic { were_open = were_open | (seen == OPEN) << stripe; seen = 0 }
#else
           /* Without a hazard slot, stripe_change is one compare-and-swap, tried until it works. */
           atomic {
               state[stripe] != CLOSED ->
               were_open = were_open | (state[stripe] == OPEN) << stripe;
               state[stripe] = CLOSED
           }
#endif
        :: else
        fi
    }
#ifndef BUG_IGNORE_HAZARD_SLOTS
    if
    :: were_open -> await_hazard_slots()
    :: else
    fi;
#endif
    were_open = 0
}

inline long_update()
{
    gate_close();
    for (stripe : 0 .. STRIPES - 1) {
        if
        :: has(stripes, stripe) ->
           seen = value[stripe];
           atomic {
               value[stripe] = seen + 1;
               expected[stripe]++;
               assert(value[stripe] == expected[stripe]);
               seen = 0
           }
        :: else
        fi
    }
    for (stripe : 0 .. STRIPES - 1) {
        atomic { state[stripe] = (has(stripes, stripe) -> IDLE : state[stripe]) }
    }
}

active [THREADS] proctype thread()
{
    byte update, stripe, stripes, were_open, seen, step, hazard_slot;
#ifdef STARVING
    bit is_starving, saw_flag, courteous;
#endif
    for (update : 1 .. UPDATES) {
        if
        :: if :: stripe = 0 :: stripe = 1 fi;
           short_update()
        :: if :: stripes = 2 :: stripes = 3 fi;
           long_update()
        fi;
        atomic { stripe = 0; stripes = 0; step = 0 }
    }
#ifdef STARVING
    atomic { /* a flag that stayed would slow every later update */
        done++;
        assert(done < THREADS || (!starving[0] && !starving[1]))
    }
#endif
}
