/* The ring's hand-over of slots (coll/reduce_ring.c, as an allreduce): every rank adds to a slot
 * exactly once and in the ring's order, every rank reads the whole sum, and nobody waits for ever.
 *
 * The ranks take any sequence of STEPS steps. A step is a round of the ring, a round in which the
 * last rank's block has run out, or a long broadcast. A broadcast lets its root run ahead, and
 * moves the ring on to other slots. A slot holds its sequence number and who has added to it. */

#define RANKS 3
#define STEPS 4
#define LONG_SLOTS 4

#define ALL_RANKS ((1 << RANKS) - 1)

typedef control_block {
    byte stage, published, finished, sequence_in[LONG_SLOTS], terms_in[LONG_SLOTS]
}
control_block control_blocks[RANKS];

mtype = { ROUND, UNEVEN_ROUND, BCAST };
mtype program[STEPS]; /* the first rank to get there chooses */
byte arrivals[STEPS];

#define own control_blocks[_pid]
#define slot (sequence % LONG_SLOTS)
#define back(distance) ((_pid + 2 * RANKS - (distance)) % RANKS)
#define holder(owner) control_blocks[(owner + 1) % RANKS] /* whose slot the block is summed in */
#define is_empty(owner) (kind == UNEVEN_ROUND && owner == RANKS - 1)
#define smaller(a, b) (a < b -> a : b)
#define least_finished                                                                             \
    smaller(control_blocks[back(1)].finished, control_blocks[back(2)].finished)

inline claim_and_fill(terms)
{
    d_step {
        use_sequence[slot] <= settled || least_finished >= use_sequence[slot];
        if
        :: use_sequence[slot] > settled -> settled = smaller(sequence - 1, least_finished)
        :: else
        fi;
        use_sequence[slot] = sequence
    }
    d_step { own.sequence_in[slot] = sequence; own.terms_in[slot] = terms }
}

/* A slot never gets an earlier number back, so one late look stands for a read that lasts. */
inline deliver(owner)
{
    assert(is_empty(owner) ||
           (holder(owner).sequence_in[slot] == sequence &&
            holder(owner).terms_in[slot] == ALL_RANKS))
}

/* Reads and writes in separate steps, so that an addition that falls between them is lost. */
inline combine(owner)
{
    if
    :: is_empty(owner)
    :: else ->
       sum = holder(owner).terms_in[slot];
       d_step {
           assert(holder(owner).sequence_in[slot] == sequence && sum == before_me);
           holder(owner).terms_in[slot] = sum | 1 << _pid;
           sum = 0
       }
    fi
}

inline circulate()
{
    claim_and_fill(1 << _pid);
    own.stage = stage + 1;
    for (hop : 1 .. RANKS - 1) {
        d_step {
            control_blocks[back(1)].stage >= stage + hop;
            before_me = before_me | 1 << back(hop)
        }
#ifdef BUG_HAND_ON_BEFORE_ADDING
        own.stage = stage + hop + 1;
        combine(back(hop + 1))
#else
        combine(back(hop + 1));
        own.stage = stage + hop + 1
#endif
    }
    deliver(_pid)
}

inline collect()
{
    for (hop : 1 .. RANKS - 1) {
#ifdef BUG_COLLECT_A_STAGE_EARLY
        is_empty(back(hop)) || control_blocks[back(hop)].stage >= stage + RANKS - 1;
#else
        is_empty(back(hop)) || control_blocks[back(hop)].stage >= stage + RANKS;
#endif
        deliver(back(hop))
    }
}

inline round()
{
    sequence = sequence + LONG_SLOTS / 2;
    circulate();
    collect();
    atomic { stage = stage + RANKS; settled = sequence - 1; before_me = 0; hop = 0 }
}

inline bcast()
{
    sequence++;
    if
    :: _pid == 0 -> claim_and_fill(ALL_RANKS); own.published = sequence
    :: else ->
       control_blocks[0].published >= sequence;
       assert(control_blocks[0].sequence_in[slot] == sequence)
    fi
}

inline next_step()
{
    atomic {
        if
        :: arrivals[step] == 0 ->
           if
           :: program[step] = ROUND
           :: program[step] = UNEVEN_ROUND
           :: program[step] = BCAST
           fi
        :: else
        fi;
        kind = program[step];
        arrivals[step]++;
        program[step] = (arrivals[step] == RANKS -> 0 : kind)
    }
}

active [RANKS] proctype member()
{
    byte step, sequence, stage, settled, hop, sum, before_me, use_sequence[LONG_SLOTS];
    mtype kind;
    for (step : 0 .. STEPS - 1) {
        next_step();
        if
        :: kind == BCAST -> bcast()
        :: else -> round()
        fi;
        atomic { own.finished = sequence; kind = 0 }
    }
}
