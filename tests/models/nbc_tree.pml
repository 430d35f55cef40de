/* Shared work in a nonblocking reduction (coll/nbc_tree.h): each slice is computed once, from
 * operands that are ready, and a member that is present finishes however many others stay away.
 *
 * Ranks 0 and 1 form a node, whose one slice is rank 0's. The root joins it with rank 2, and its
 * slice is rank 2's. Rank r contributes the bit r. Every member starts, and any may then leave for
 * good, though not while it computes. */

#define RANKS 3
#define LOWER 0
#define UPPER 1

bit started[RANKS], claimed[2], ready[2];
byte value[2], writers[2];

#define lower_operands (started[0] && started[1])
#define upper_operands (ready[LOWER] && started[2])
#ifdef BUG_NO_HELP
#define may_compute(worker) (_pid == worker)
#else
#define may_compute(worker) started[worker]
#endif

inline compute(slice, sum)
{
#ifdef BUG_PLAIN_CLAIM
    mine = !claimed[slice];
    claimed[slice] = true;
#else
    d_step { mine = !claimed[slice]; claimed[slice] = true }
#endif
    if
    :: mine ->
       d_step { writers[slice]++; assert(writers[slice] == 1) }
       value[slice] = sum;
       ready[slice] = true
    :: else
    fi
}

active [RANKS] proctype member()
{
    bit mine;
    started[_pid] = true;
    if
    :: skip
    :: do
       :: may_compute(0) && !claimed[LOWER] && lower_operands -> compute(LOWER, 1 | 2)
       :: may_compute(2) && !claimed[UPPER] && upper_operands -> compute(UPPER, value[LOWER] | 4)
       :: ready[UPPER] -> assert(value[UPPER] == 7); break
       od
    fi
}
