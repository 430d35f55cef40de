/* The hand-over to the helper thread (p2p/helper.c): a rank's send or receive ends although its
 * peer starts the other half and never calls again, and the helper can then be stopped.
 *
 * Either rank is the absent one, and the two start in any order. The message is eager and longer
 * than the ring, or synchronous, or offered, or offered and cancelled with no receive for it. One
 * step of the engine is atomic, since it runs under the lock of biased_lock.pml. The helper may end
 * a visit after any step.
 *
 * RUNG is the bit for the engine. mailbox.pml has the helper's other duty.
 *
 * A period may pass at any time. Of the rings that find the helper nothing to do only a few are
 * allowed, so ringing in vain for ever shows as a deadlock, as not ringing does. */

#define RING_CELLS 2
#define CHUNKS 3
#define VAIN_RINGS 2

#define ASLEEP 0
#define RUNG 1
#define AWAKE 2

mtype = { EAGER, SYNCHRONOUS, OFFERED, WITHDRAWN };
mtype = { FIRST, MORE, OFFER, MATCHED, STREAM, CANCEL, CANCELLED };
mtype protocol;
bit sender_is_absent;

chan forth = [RING_CELLS] of { mtype }; /* each holds the cells in flight */
chan back = [RING_CELLS] of { mtype };

byte word = ASLEEP;
bit in_futex, stopping;

/* ---- The sender's engine ---- */

byte unsent, unstreamed; /* its backlog */
bit send_started, unanswered, cancel_unsent, cancelling;

#define has_backlog (unsent > 0 || unstreamed > 0 || cancel_unsent)
#define can_push (has_backlog && len(forth) < RING_CELLS)
#define sender_has_work (can_push || len(back) > 0)
#define send_has_ended (send_started && !has_backlog && !unanswered)

inline push()
{
    if
    :: unsent > 0 && protocol == EAGER -> forth ! (unsent == CHUNKS -> FIRST : MORE); unsent--
    :: unsent > 0 && protocol != EAGER ->
       forth ! (protocol == SYNCHRONOUS -> FIRST : OFFER);
       unsent--;
       unanswered = true
    :: unstreamed > 0 -> forth ! STREAM; unstreamed--
    :: cancel_unsent -> forth ! CANCEL; cancel_unsent = false
    fi
}

inline sender_step()
{
    if
    :: can_push -> push()
    :: back ? MATCHED -> unanswered = false; unstreamed = (protocol == OFFERED -> CHUNKS : 0)
    :: back ? CANCELLED -> unanswered = false; cancelling = false
    fi
}

inline send_start()
{
    atomic {
        send_started = true;
        unsent = (protocol == EAGER -> CHUNKS : 1);
        push();
        cancel_unsent = (protocol == WITHDRAWN);
        cancelling = cancel_unsent
    }
}

/* ---- The receiver's engine ---- */

byte arrived;
bit has_receives, unexpected, matched, streams;

#define receiver_has_work (len(forth) > 0)
#define receive_has_ended (matched && arrived == (protocol == SYNCHRONOUS -> 1 : CHUNKS))

inline match()
{
    if
    :: has_receives && unexpected ->
       has_receives = false;
       unexpected = false;
       matched = true;
       streams = (protocol == OFFERED);
       if
       :: protocol != EAGER -> back ! MATCHED
       :: else
       fi
    :: else
    fi
}

inline receiver_step()
{
    if
    :: forth ? FIRST -> arrived++; unexpected = true; match()
    :: forth ? OFFER -> unexpected = true; match()
    :: forth ? MORE -> arrived++
    :: forth ? STREAM -> arrived++; streams = (arrived < CHUNKS)
    :: forth ? CANCEL -> unexpected = false; back ! CANCELLED
    fi
}

inline receive_start()
{
    atomic { has_receives = (protocol != WITHDRAWN); match() }
}

/* ---- owes_a_step, with a seeded bug for each of its reasons ---- */

#ifdef BUG_IGNORE_OWN_BACKLOG
#define for_own_backlog false
#else
#define for_own_backlog has_backlog
#endif
#ifdef BUG_IGNORE_CANCELS
#define for_cancel false
#else
#define for_cancel cancelling
#endif
#ifdef BUG_IGNORE_UNANSWERED
#define for_answer false
#else
#define for_answer (unanswered && has_receives)
#endif
#ifdef BUG_IGNORE_PEERS_BACKLOG
#define for_peers_backlog false
#else
#define for_peers_backlog has_backlog
#endif
#ifdef BUG_IGNORE_STREAMS
#define for_stream false
#else
#define for_stream streams
#endif

#define owes_a_step                                                                                \
    (sender_is_absent -> for_peers_backlog || (for_stream && len(back) > 0)                        \
                      : (for_own_backlog || for_cancel || for_answer) && len(forth) > 0)

/* ---- The threads ---- */

#define has_work(is_sender) (is_sender -> sender_has_work : receiver_has_work)

inline step(is_sender)
{
    if
    :: is_sender -> sender_step()
    :: else -> receiver_step()
    fi
}

inline start(is_sender)
{
    if
    :: is_sender -> send_start()
    :: else -> receive_start()
    fi
}

inline ring()
{
#ifdef BUG_RING_BY_LOAD_AND_STORE
    before = word;
    word = RUNG;
#else
    d_step { before = word; word = RUNG }
#endif
    d_step { in_futex = in_futex && before != ASLEEP; before = 0 }
}

proctype helper()
{
    do
    :: stopping -> break
    :: else ->
       if
       :: atomic { word != RUNG -> word = ASLEEP }
#ifdef BUG_SLEEP_WHATEVER_THE_WORD
          in_futex = true;
#else
          in_futex = (word == ASLEEP);
#endif
          !in_futex
       :: word == RUNG ->
          word = AWAKE;
          do /* visit */
          :: atomic { has_work(sender_is_absent) -> step(sender_is_absent) }
             if :: break :: skip fi
          :: !has_work(sender_is_absent) -> break
          od
       fi
    od
}

proctype absent()
{
    start(sender_is_absent)
}

proctype present()
{
    byte before, vain_rings;
    start(!sender_is_absent);
    do
    :: (sender_is_absent -> receive_has_ended : send_has_ended) -> break
    :: atomic { has_work(!sender_is_absent) -> step(!sender_is_absent) }
    :: owes_a_step && word != RUNG && has_work(sender_is_absent) -> ring()
    :: atomic { owes_a_step && vain_rings < VAIN_RINGS -> vain_rings++ }
       ring()
    od;
#ifdef BUG_RING_BEFORE_STOPPING
    ring();
    stopping = true
#else
    stopping = true; /* helper_stop */
    ring()
#endif
}

init
{
    atomic {
        if
        :: protocol = EAGER
        :: protocol = SYNCHRONOUS
        :: protocol = OFFERED
        :: protocol = WITHDRAWN
        fi;
        if :: sender_is_absent = false :: protocol != WITHDRAWN -> sender_is_absent = true fi;
        run helper();
        run absent();
        run present()
    }
}
