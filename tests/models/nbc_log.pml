/* The rings of an nbc_log's records (coll/nbc_records.h): a member finds the record that was written
 * for each operation, or learns that it was spilled, and never waits for more than that the others
 * start it.
 *
 * Members start and retire in any order, with any number of operations pending. Any start may
 * spill. A payload is its operation's number. Ring g has g places here, and ring 0 is the head. */

#define RANKS 2
#define OPERATIONS 3
#define RINGS 3

typedef ring {
    byte spilled, number[RINGS], payload[RINGS], retired[RINGS];
    bit has_next
}
ring rings[RANKS * RINGS];
byte was_spilled[RANKS]; /* a bit for each operation; it stands for the messages */

#define own rings[_pid * RINGS + newest]
#define theirs rings[(1 - _pid) * RINGS + cursor]
#define larger(a, b) (a > b -> a : b)
#define is_full (started + 1 - larger(everywhere + 1, ring_from) >= newest)
#define place_in(capacity, number) (capacity == 0 -> 0 : number % capacity)

inline publish()
{
    if
    :: is_full && newest < RINGS - 1 ->
       d_step { own.has_next = true; newest++; ring_from = started + 1 }
    :: true
    fi;
    if
    :: d_step {
           !is_full;
           started++;
           own.payload[started % newest] = started;
           own.retired[started % newest] = retired
       }
       own.number[started % newest] = started
    :: d_step {
           started++;
           was_spilled[_pid] = was_spilled[_pid] | 1 << started;
           own.spilled = started
       }
    fi
}

/* A payload never changes back, so one late read stands for all earlier ones. */
inline retire()
{
    do
#ifdef BUG_RECORD_READ_FIRST
    :: holds = theirs.number[place_in(cursor, (retired + 1))] == retired + 1;
       has_next = theirs.has_next;
       spilled = theirs.spilled;
#else
    :: has_next = theirs.has_next;
       spilled = theirs.spilled;
       holds = theirs.number[place_in(cursor, (retired + 1))] == retired + 1;
#endif
       if
       :: atomic {
              holds;
              retired++;
              assert(theirs.payload[retired % cursor] == retired);
#ifdef BUG_FREE_ON_OWN_RETIREMENT
              everywhere = retired;
#else
              everywhere = larger(everywhere, theirs.retired[retired % cursor]);
#endif
          }
          break
       :: atomic {
              !holds && spilled > retired;
              retired++;
              assert(was_spilled[1 - _pid] >> retired & 1)
          }
          break
       :: !holds && spilled <= retired && has_next -> cursor++
       :: else -> break
       fi
    od;
    atomic { holds = false; has_next = false; spilled = 0 }
}

#define has_news                                                                                   \
    (theirs.has_next || theirs.spilled > retired ||                                                \
     theirs.number[place_in(cursor, (retired + 1))] == retired + 1)

active [RANKS] proctype member()
{
    byte started, retired, everywhere, newest, ring_from, cursor, spilled;
    bit holds, has_next;
    do
    :: started < OPERATIONS -> publish()
    :: retired < started && has_news -> retire()
    :: retired == OPERATIONS -> break
    od
}
