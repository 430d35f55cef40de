/* Writes the result of a collective into the program's buffer. */
#ifndef COLL_RESULT_H
#define COLL_RESULT_H

#include "ops/layout.h"

enum { LONG_COPY = 8 << 10 };

/* Writes part of a result of `total` bytes. */
ALWAYS_INLINE void store_result(const struct buffer *to, size_t position, const void *from,
                                size_t bytes, size_t total)
{
    if (unlikely(total >= PAST_THE_CACHES) && bytes >= LONG_COPY && !to->layout)
        stream_bytes(to->base + position, from, bytes);
    else
        buffer_write(to, position, from, bytes);
}

#endif
