/* Reuse of a team's cells and slots (coll/team.h): a reader finds what was published for its step,
 * and nobody waits for ever.
 *
 * The ranks run any sequence of collectives that fits in STEPS steps, each with a short or a long
 * payload. The rotations are shorter than in the C, so that they come round. A payload is its
 * sequence number. In the tree ranks 1 and 2 form a node, which rank 1 computes. Its sibling is
 * rank 0. The ring, whose slots are handed on by `stage`, is in ring.pml. */

#ifdef PAIR /* two ranks, of which one hears from all the others in a broadcast */
#define RANKS 2
#else
#define RANKS 3
#endif
#define LONG_SLOTS 2
#ifdef SHORT /* only short payloads, which leaves time for more steps */
#define CELLS 2
#define STEPS 5
#else
#define CELLS 3
#define STEPS 4
#endif

#define EVERYONE RANKS /* an audience is one of these or a rank */

/* A short payload is in the cell itself; the long slots follow the cells. */
typedef control_block {
    byte published[CELLS], payload[CELLS + LONG_SLOTS], finished
}
control_block control_blocks[RANKS];

mtype = { BCAST, REDUCE, ALLREDUCE, TREE, TREE_TO_ROOT, SLICES };
mtype program[STEPS + 1]; /* by first step; the first rank to get there chooses */
bit is_long[STEPS + 1];
byte arrivals[STEPS + 1];

#define own control_blocks[_pid]
#define cell (sequence % CELLS)
#define slot (wide -> CELLS + sequence % LONG_SLOTS : cell)

#define is_in(audience, rank) (rank != _pid && (audience == EVERYONE || audience == rank))
#define is_past(use, rank)                                                                         \
    (!is_in(use_audience[use], rank) || control_blocks[rank].finished >= use_sequence[use])
#define smaller(a, b) (a < b -> a : b)
#define least_finished                                                                             \
    smaller(control_blocks[(_pid + 1) % RANKS].finished,                                           \
            control_blocks[(_pid + 2) % RANKS].finished)

/* `finished` only grows, so waiting for the members one by one is the same as for all at once. */
inline team_reuse(use, audience)
{
    d_step {
        use_sequence[use] <= settled || (is_past(use, 0) && is_past(use, 1) && is_past(use, RANKS - 1));
        if
        :: use_sequence[use] > settled && use_audience[use] == EVERYONE ->
           settled = smaller(sequence - 1, least_finished)
        :: else
        fi;
        use_sequence[use] = sequence;
        use_audience[use] = audience
    }
}

inline claim_and_publish(audience)
{
    atomic {
        team_reuse(cell, audience);
#ifndef BUG_LONG_SLOT_NOT_CLAIMED
        if
        :: wide -> team_reuse(slot, audience)
        :: else
        fi;
#endif
        own.payload[slot] = sequence
    }
    own.published[cell] = sequence
}

/* A payload never changes back, so a read at any later time stands for one that lasts. */
inline await_and_read(rank)
{
    d_step {
        rank == _pid || control_blocks[rank].published[cell] >= sequence;
        assert(rank == _pid || control_blocks[rank].payload[slot] == sequence)
    }
}

inline read_all()
{
    await_and_read((_pid + 1) % RANKS);
    await_and_read((_pid + 2) % RANKS)
}

inline bcast()
{
    if
    :: _pid == 0 -> claim_and_publish(EVERYONE)
    :: else -> await_and_read(0); settled = (RANKS == 2 -> sequence - 1 : settled)
    fi;
#ifdef BUG_BCAST_SETTLES
    settled = sequence - 1;
#endif
}

inline reduce()
{
    if
    :: _pid == 1 -> read_all(); settled = sequence - 1
    :: else -> claim_and_publish(1)
    fi
}

inline allreduce()
{
    claim_and_publish(EVERYONE);
    read_all();
#ifdef BUG_SETTLED_TOO_FAR
    settled = sequence
#else
    settled = sequence - 1
#endif
}

/* The finishers are the leaves. In a reduce to rank 0, rank 2 names that root as its reader. */
inline pass_of_tree(audience)
{
    claim_and_publish(audience);
    await_and_read((_pid == 1 -> 2 : _pid));
    sequence++;
    if
    :: _pid == 1 -> claim_and_publish(audience)
    :: else
    fi;
    if
    :: audience == EVERYONE || _pid == 0 ->
       sequence--;
       await_and_read(0);
       sequence++;
       await_and_read(1);
       settled = sequence - 2
    :: else
    fi
}

/* A short vector, of which rank 0 owns all. */
inline allreduce_by_slices()
{
    claim_and_publish(EVERYONE);
    if
    :: _pid == 0 -> read_all(); sequence++; claim_and_publish(EVERYONE)
    :: else -> sequence++; await_and_read(0)
    fi;
    settled = sequence - 2
}

inline next_collective()
{
    atomic {
        sequence++;
        if
        :: arrivals[sequence] == 0 ->
           if
           :: program[sequence] = BCAST
           :: program[sequence] = REDUCE
           :: program[sequence] = ALLREDUCE
           :: RANKS > 2 && sequence < STEPS -> program[sequence] = TREE
           :: RANKS > 2 && sequence < STEPS -> program[sequence] = TREE_TO_ROOT
           :: sequence < STEPS -> program[sequence] = SLICES
           fi;
#ifndef SHORT
           if :: is_long[sequence] = false :: is_long[sequence] = true fi
#endif
        :: else
        fi;
        collective = program[sequence];
        wide = is_long[sequence];
        arrivals[sequence]++;
        if
        :: arrivals[sequence] == RANKS -> program[sequence] = 0; is_long[sequence] = false
        :: else
        fi
    }
}

active [RANKS] proctype member()
{
    byte sequence, settled, use_sequence[CELLS + LONG_SLOTS], use_audience[CELLS + LONG_SLOTS];
    mtype collective;
    bit wide;
    do
    :: sequence == STEPS -> break
    :: sequence < STEPS ->
       next_collective();
       if
       :: collective == BCAST -> bcast()
       :: collective == REDUCE -> reduce()
       :: collective == ALLREDUCE -> allreduce()
       :: collective == TREE -> pass_of_tree(EVERYONE)
       :: collective == TREE_TO_ROOT -> pass_of_tree(0)
       :: collective == SLICES -> allreduce_by_slices()
       fi;
       atomic { own.finished = sequence; collective = 0; wide = false }
    od
}
