/* The fence (atomics/fence.c): nobody passes it before all have entered, nobody accesses a target
 * that has not entered, and nobody waits for ever.
 *
 * At each fence, each member decides for itself whether to go ahead. One that does accesses any
 * target, or none. With FLAT the tree is its root alone, whose count is the announcement. */

#define FENCES 3
#ifdef FLAT
#define RANKS 3
#else
#define RANKS 4
#endif
#define FAN_IN 2

byte entered[RANKS], arrivals[RANKS], passed;

#define children(rank) (RANKS - 1 - (rank) * FAN_IN)
#define due(rank)                                                                                  \
    (fences * (1 + (children(rank) > FAN_IN -> FAN_IN : (children(rank) > 0 -> children(rank) : 0))))
#ifdef FLAT
#define has_passed (arrivals[0] >= due(0))
#else
#define has_passed (passed >= fences)
#endif

inline enter()
{
    atomic { fences++; entered[_pid] = fences; at = _pid }
    do
    :: d_step { arrivals[at]++; is_last = (arrivals[at] == due(at)) }
#ifdef BUG_EVERYBODY_CLIMBS
       is_last = is_last || at > 0;
#endif
       if
       :: !is_last -> break
       :: is_last && at == 0 -> passed = fences; break
       :: is_last && at > 0 -> at = (at - 1) / FAN_IN
       fi
    od;
    atomic { at = 0; is_last = false }
}

inline await_all()
{
    atomic {
        has_passed;
        for (at : 0 .. RANKS - 1) {
            assert(entered[at] >= fences)
        }
        at = 0
    }
}

active [RANKS] proctype member()
{
    byte fences, at;
    bit is_last;
    do
    :: fences == FENCES -> break
    :: else ->
#ifndef BUG_ENTER_BEFORE_THE_LAST_HAS_PASSED
       await_all();
#endif
       enter();
       if
       :: await_all()
       :: skip
       :: atomic { select (at : 0 .. RANKS - 1) }
          atomic { has_passed || entered[at] >= fences -> assert(entered[at] >= fences); at = 0 }
       fi
    od
}
