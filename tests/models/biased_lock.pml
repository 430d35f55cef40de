/* The biased lock (shm/biased_lock.c): its holder is alone and sees what the last holder wrote, and
 * nobody waits for ever.
 *
 * Two threads of the program take the lock, and a helper visits. Locks may be enabled at any time,
 * or never. Memory is as on x86: a plain store waits in its thread's buffer, where only that thread
 * sees it. An atomic instruction waits until its own thread's buffer is empty, and membarrier until
 * each thread's has been. */

#define THREADS 3
#define HELPER 2
#define ENTRIES (_pid == 0 -> 3 : 1) /* an owner's first is by the spin lock */
#define VISITS 2

/* The words that get plain stores. */
#define OWNER 0 /* 1 + a thread, or 0 */
#define OWNER_INSIDE 1
#define SPIN 2
#define DATA 3
#define WORDS 4

byte memory[WORDS], guests;
bit is_shared, is_enabled;
chan buffer[THREADS] = [4] of { byte, byte };
byte buffered[THREADS * WORDS], latest[THREADS * WORDS]; /* how many stores, and the last value */
byte holders, updates;

#define own(word) (_pid * WORDS + word)
#define load(word) (buffered[own(word)] > 0 -> latest[own(word)] : memory[word])
#define drained(thread) (len(buffer[thread]) == 0)

inline store(word, value)
{
    atomic { buffer[_pid] ! word, value; latest[own(word)] = value; buffered[own(word)]++ }
}

inline spin_lock()
{
    atomic { drained(_pid) && !memory[SPIN] -> memory[SPIN] = true }
}

inline become_guest()
{
    atomic { drained(_pid) -> is_first = (guests == 0); guests++ }
    if
    :: is_first && load(OWNER) ->
#ifndef BUG_NO_MEMBARRIER
       drained(0);
       drained(1);
#endif
#ifndef BUG_GUEST_DOES_NOT_WAIT
       !load(OWNER_INSIDE);
#endif
       skip
    :: else
    fi;
    is_first = false
}

inline biased_lock_slowly()
{
    spin_lock();
    if
    :: !load(OWNER) && is_enabled -> store(OWNER, _pid + 1)
#ifndef BUG_SECOND_THREAD_IS_NO_GUEST
    :: load(OWNER) && load(OWNER) != _pid + 1 && !is_shared -> is_shared = true; become_guest()
#endif
    :: else
    fi
}

inline biased_lock()
{
    if
    :: load(OWNER) == _pid + 1 ->
#ifdef BUG_LOOK_BEFORE_ANNOUNCING
       as_owner = (guests == 0);
       store(OWNER_INSIDE, true);
#else
       store(OWNER_INSIDE, true);
       as_owner = (guests == 0);
#endif
       if
       :: as_owner
       :: else ->
#ifndef BUG_OWNER_KEEPS_ITS_FLAG
          store(OWNER_INSIDE, false);
#endif
          biased_lock_slowly()
       fi
    :: else -> biased_lock_slowly()
    fi
}

inline update()
{
    d_step { holders++; assert(holders == 1 && load(DATA) == updates); updates++ }
    atomic { store(DATA, updates); holders-- }
}

active [THREADS - 1] proctype thread()
{
    byte entry;
    bit as_owner, is_first;
    for (entry : 1 .. ENTRIES) {
        biased_lock();
        update();
        if
        :: as_owner -> store(OWNER_INSIDE, false); as_owner = false
        :: else -> store(SPIN, false)
        fi
    }
}

active proctype helper()
{
    byte visit;
    bit is_first;
    if :: is_enabled = true :: skip fi;
    for (visit : 1 .. VISITS) {
        spin_lock();
        become_guest();
        update();
        atomic { drained(HELPER) -> guests-- }
        store(SPIN, false)
    }
}

active [THREADS] proctype store_buffer()
{
    byte word, value;
#define slot ((_pid - THREADS) * WORDS + word)
end:
    do
    :: d_step {
           buffer[_pid - THREADS] ? word, value;
           memory[word] = value;
           buffered[slot]--;
           latest[slot] = (buffered[slot] > 0 -> latest[slot] : 0);
           word = 0;
           value = 0
       }
    od
}
