/* Sleeping and waking (shm/wait.c): no wake-up is lost.
 *
 * Two wakers advance a counter and notify one eventcount, on which sleepers await different
 * values. A sleep may time out but need not, so a sleeper that only the time-out would save shows
 * as a deadlock.
 *
 * The waker's store is taken to be visible before it reads the eventcount. The C has no fence
 * there; BUG_NOTIFY_BEFORE_STORE is the outcome, which costs one sleep (see shm/wait.h). */

#define SLEEPERS 2
#define WAKERS 2
#define STORES 2

byte counter, eventcount;
bit asleep[SLEEPERS];

inline futex_wait(expected)
{
    if
    :: atomic { asleep[_pid] = (eventcount == expected) }
       !asleep[_pid]
    :: skip /* it times out, or a signal ends it */
    fi
}

inline eventcount_notify()
{
    word = eventcount;
    if
    :: atomic {
           (word & 1) && eventcount == word ->
#ifdef BUG_EVENTCOUNT_DOES_NOT_COUNT
           eventcount = word - 1
#else
           eventcount = word + 1
#endif
       }
       d_step { /* sleep_wake_all */
           for (word : 0 .. SLEEPERS - 1) {
               asleep[word] = false
           }
           word = 0
       }
    :: atomic { !(word & 1) || eventcount != word -> word = 0 }
    fi
}

active [SLEEPERS] proctype sleeper()
{
    byte armed;
    do
    :: counter >= WAKERS * STORES - _pid -> break
    :: else -> /* waiter_rest, once it may sleep */
       if
       :: eventcount == armed && (armed & 1) -> futex_wait(armed)
       :: else ->
          atomic { eventcount = eventcount | 1; armed = eventcount }
#ifdef BUG_SLEEP_WITHOUT_LOOKING_AGAIN
          futex_wait(armed)
#endif
       fi
    od;
    armed = 0
}

active [WAKERS] proctype waker()
{
    byte store, word;
    for (store : 1 .. STORES) {
#ifdef BUG_NOTIFY_BEFORE_STORE
        eventcount_notify();
        counter++
#else
        counter++;
        eventcount_notify()
#endif
    }
}
