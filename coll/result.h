/* Writes the result of a collective into the program's buffer. */
#ifndef COLL_RESULT_H
#define COLL_RESULT_H

#include "ops/layout.h"

enum { LONG_COPY = 8 << 10 };

ALWAYS_INLINE bool result_is_streamed(size_t bytes, size_t total)
{
    return unlikely(total >= PAST_THE_CACHES) && bytes >= LONG_COPY;
}

/* Writes part of a result of `total` bytes. */
ALWAYS_INLINE void store_result(const struct buffer *to, size_t position, const void *from,
                                size_t bytes, size_t total)
{
    if (result_is_streamed(bytes, total) && !to->layout)
        stream_bytes(to->base + position, from, bytes);
    else
        buffer_write(to, position, from, bytes);
}

/* The same from another member's slot. */
ALWAYS_INLINE void fetch_result(const struct buffer *to, size_t position, const void *from,
                                size_t bytes, size_t total)
{
    if (bytes > MOVSB_FROM && !to->layout && !result_is_streamed(bytes, total))
        fetch_bytes(to->base + position, from, bytes, position + bytes);
    else
        store_result(to, position, from, bytes, total);
}

#endif
