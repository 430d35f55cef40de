/* Shuttles between two ranks (p2p/shuttle.h): each rank reads what was sent to it, though a buffer
 * is written by both in turn and holds the link of its dock while it waits.
 *
 * Each rank sends and receives in any order. A ring is a queue of places, and the pool is one chunk,
 * which is free once its cell has been consumed. Both are in channel.pml. */

#define MESSAGES 4
#define MOST_SHUTTLES 2

/* A place is never 0, which ends a dock's list. */
#define pool_of(rank) (1 + (rank))
#define first_shuttle_of(rank) (3 + (rank) * MOST_SHUTTLES)
#define PLACES first_shuttle_of(2)
#define payload(rank, count) (PLACES + 2 * (count) + (rank))

byte memory[PLACES];
bit pinned[2];
chan ring[2] = [MESSAGES] of { byte, bit }; /* by sender: the place, and `in_shuttle` */

#define peer (1 - _pid)

inline dock()
{
    d_step { memory[place] = top; top = place }
}

active [2] proctype rank()
{
    byte sent, received, top, made, place;
    bit in_shuttle;
    do
    :: sent < MESSAGES && (top != 0 || made < MOST_SHUTTLES || !pinned[_pid]) ->
       if
       :: d_step { top != 0 -> place = top; top = memory[place]; in_shuttle = true }
       :: d_step {
              top == 0 && made < MOST_SHUTTLES;
              place = first_shuttle_of(_pid) + made;
              made++;
              in_shuttle = true
          }
       :: d_step { top == 0 && !pinned[_pid] -> place = pool_of(_pid); pinned[_pid] = true }
       fi;
       d_step { assert(top < PLACES); memory[place] = payload(_pid, sent) }
       atomic { ring[_pid] ! place, in_shuttle; sent++; place = 0; in_shuttle = false }
    :: ring[peer] ? place, in_shuttle ->
#ifdef BUG_DOCK_BEFORE_READING
       dock();
#endif
       assert(memory[place] == payload(peer, received));
       if
       :: in_shuttle -> dock()
       :: else ->
#ifdef BUG_DOCK_A_CHUNK_OF_THE_POOL
          dock();
#endif
          pinned[peer] = false
       fi;
       d_step { received++; place = 0; in_shuttle = false }
    :: sent == MESSAGES && received == MESSAGES -> break
    od
}
