/* The mailbox (atomics/mailbox.c): a remote_op is carried out exactly once, by the owner or else
 * by its origin, and its result reaches that origin.
 *
 * Origins fetch and add on words in different stripes, since the gate keeps those on one stripe
 * from meeting here. Two threads of the owner look into the mailbox whenever they like, and may
 * never look again. A deadline may pass at any time. */

#define ORIGINS 2
#define REMOTE_OPS 2
#define OWNER_THREADS 2

#define EMPTY 0
#define CLAIMED 1
#define POSTED 2
#define TAKEN 3
#define DONE 4

byte state = EMPTY;
bit absent;
byte address, result; /* the short list */
byte memory[ORIGINS];

/* Sets `delivered`, and if so `fetched`. */
inline mailbox_send(patient)
{
    if
    :: atomic { state == EMPTY -> state = CLAIMED }
    :: state != EMPTY -> goto undelivered
    fi;
    if
    :: !patient && absent ->
       state = EMPTY;
       goto undelivered
    :: else
    fi;
    d_step { address = _pid; result = 255 }
    state = POSTED;
    if
#ifdef BUG_WITHDRAW_BY_STORE
    :: state == POSTED -> state = EMPTY;
#else
    :: atomic { state == POSTED -> state = EMPTY }
#endif
       absent = true;
       goto undelivered
    :: state != POSTED
    fi;
    state == DONE;
#ifdef BUG_EMPTY_BEFORE_READING
    state = EMPTY;
    fetched = result;
#else
    fetched = result;
    state = EMPTY;
#endif
    delivered = true;
undelivered:
    skip
}

active [ORIGINS] proctype origin()
{
    byte remote_op, fetched;
    bit delivered, waits_long;
    for (remote_op : 0 .. REMOTE_OPS - 1) {
        if :: waits_long = false :: waits_long = true fi;
        mailbox_send(waits_long);
        if
        :: !delivered -> /* cma_perform */
           fetched = memory[_pid];
           memory[_pid] = fetched + 1
        :: else
        fi;
        d_step {
            assert(fetched == remote_op && memory[_pid] == remote_op + 1);
            fetched = 0;
            delivered = false;
            waits_long = false
        }
    }
}

active [OWNER_THREADS] proctype serve()
{
    byte word, old;
end:
    do
    :: absent -> absent = false
    :: atomic { state == POSTED -> state = TAKEN }
       word = address;
       old = memory[word];
       result = old;
       d_step { memory[word] = old + 1; word = 0; old = 0 }
       state = DONE
    :: break
    od
}
