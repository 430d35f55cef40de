/* Copies long data into shared memory that other ranks have read before and are about to read
 * again.
 *
 * An ordinary store must first take each line away from its last reader. Between the chiplets of an
 * AMD processor, that makes a transfer twice as slow as streaming stores through memory do. Between
 * cores that share an L3, it is the streaming stores that take twice as long. Virtual machines and
 * unbound ranks hide which case holds, and it can change during a run, so each thread times a few
 * of its copies. Readers cannot tell the two ways apart. */
#ifndef OPS_FILL_H
#define OPS_FILL_H

#include "ops/layout.h"

enum { LONG_FILL = 3 << 10 }; /* shorter copies take as long either way */

enum fill_way { FILL_CACHED, FILL_STREAMED };

/* What a thread has learnt. It starts as zeros. */
struct fill_history {
    uint32_t cost[2]; /* of each way, in nanoseconds for 64 KiB; 0 until it has been timed */
    enum fill_way way;
    unsigned copies;
};

/* Takes in the time of one copy, and chooses the way of those that follow. */
void fill_learn(struct fill_history *history, enum fill_way way, size_t bytes, uint64_t elapsed);

/* Copies at least LONG_FILL bytes in the history's way, and now and then adds to the history. */
void fill_by_history(struct fill_history *history, void *to, const struct buffer *from,
                     size_t position, size_t bytes);

/* The same with the calling thread's history. */
void fill_long(void *to, struct buffer from, size_t position, size_t bytes);

/* On Intel's processors, streaming stores have measured no gain. */
ALWAYS_INLINE bool fill_may_stream(size_t bytes)
{
#if defined(__x86_64__)
    return unlikely(bytes >= LONG_FILL) && __builtin_cpu_is("amd");
#else
    (void)bytes;
    return false;
#endif
}

/* buffer_read into shared memory. */
ALWAYS_INLINE void fill_shared(void *to, const struct buffer *from, size_t position, size_t bytes)
{
    if (fill_may_stream(bytes))
        fill_long(to, *from, position, bytes);
    else
        buffer_read(to, from, position, bytes);
}

#endif
