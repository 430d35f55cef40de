/* Reuse of an nbc_log's records (coll/nbc_log.c): a member retires each operation from the records
 * that were written for it, and never waits for more than that the others start it.
 *
 * Members start and retire in any order, with any number of operations pending. A payload is its
 * operation's number. */

#define RANKS 2
#define OPERATIONS 5 /* the fourth is the first that can get a reused record */
#define RECORDS (OPERATIONS + 1)
#define NONE RECORDS

typedef record {
    byte payload, next, retired, number
}
record records[RANKS * RECORDS];

#define smaller(a, b) (a < b -> a : b)
#define own(index) records[_pid * RECORDS + index]
#define theirs(rank) records[rank * RECORDS + cursor[rank]]

inline publish()
{
    d_step { /* have_spare */
        if
        :: spare == NONE -> allocated++; spare = allocated; link[spare] = NONE
        :: else
        fi;
        link[promised] = spare;
        spare = link[spare];
        started++
    }
    d_step {
        own(promised).payload = started;
        own(promised).next = link[promised];
        own(promised).retired = retired
    }
    d_step { own(promised).number = started; promised = link[promised] }
}

/* A freed record never gets its payload back, so one late read stands for all earlier ones. */
inline retire()
{
    atomic {
        for (rank : 0 .. RANKS - 1) { /* all_have_started */
            rank == _pid || theirs(rank).number > retired
        }
    }
    atomic {
        retired++;
        everywhere = retired;
        for (rank : 0 .. RANKS - 1) {
            if
            :: rank != _pid ->
               assert(theirs(rank).payload == retired);
#ifndef BUG_FREE_ON_OWN_RETIREMENT
               everywhere = smaller(everywhere, theirs(rank).retired);
#endif
               cursor[rank] = theirs(rank).next
            :: else
            fi
        }
        do
        :: freed < everywhere ->
           entry = oldest;
           oldest = link[entry];
           own(entry).payload = 0; /* its block goes back to the arena */
           link[entry] = spare;
           spare = entry;
           freed++
        :: else -> break
        od;
        entry = 0;
        everywhere = 0
    }
}

active [RANKS] proctype member()
{
    byte link[RECORDS], cursor[RANKS], oldest, promised, spare = NONE, allocated;
    byte started, retired, freed, everywhere, rank, entry;
    do
    :: started < OPERATIONS -> publish()
    :: retired < started -> retire()
    :: retired == OPERATIONS -> break
    od
}
