/* Copies a long contribution into shared memory that other ranks have just read.
 *
 * An ordinary store must first take each line away from those readers. Between cores that share no
 * cache, that makes a pipeline twice as slow as streaming stores through memory; between cores that
 * do, it is the faster way by half (both measured on Zen 3). Virtual machines and unbound ranks
 * hide which case holds, so each thread times both ways now and then. Readers cannot tell them
 * apart. */
#ifndef COLL_FILL_H
#define COLL_FILL_H

#include "ops/layout.h"

enum { LONG_FILL = 8 << 10 }; /* shorter copies are not worth reading the clock */

void fill_long(void *to, const void *from, size_t bytes);

ALWAYS_INLINE void fill(void *to, const struct buffer *from, size_t position, size_t bytes)
{
    if (unlikely(bytes >= LONG_FILL) && !from->layout)
        fill_long(to, from->base + position, bytes);
    else
        buffer_read(to, from, position, bytes);
}

/* A result of this length will have left the caches before the program reads it. */
enum { PAST_THE_CACHES = 4 << 20 };

void stream_out(void *to, const void *from, size_t bytes);

/* Writes part of a result of `total` bytes. Streaming saves reading the lines that it replaces. */
ALWAYS_INLINE void store_result(const struct buffer *to, size_t position, const void *from,
                                size_t bytes, size_t total)
{
    if (unlikely(total >= PAST_THE_CACHES) && bytes >= LONG_FILL && !to->layout)
        stream_out(to->base + position, from, bytes);
    else
        buffer_write(to, position, from, bytes);
}

#endif
