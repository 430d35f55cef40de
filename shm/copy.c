#include "shm/copy.h"

typedef unsigned char quarter __attribute__((vector_size(CACHE_LINE / 4), aligned(1), may_alias));

NEVER_INLINE void move_by_lines(void *to, const void *from, size_t bytes)
{
    size_t done = 0;
    /* A copy that would overwrite its source goes backward, without `rep movsb`. */
    if ((uintptr_t)to - (uintptr_t)from >= bytes) {
        for (; bytes - done >= CACHE_LINE; done += CACHE_LINE) {
            const quarter *in = (const quarter *)((const char *)from + done);
            quarter *out = (quarter *)((char *)to + done);
            const quarter a = in[0], b = in[1], c = in[2], d = in[3];
            out[0] = a, out[1] = b, out[2] = c, out[3] = d;
        }
    }
    memmove((char *)to + done, (const char *)from + done, bytes - done);
}

NEVER_INLINE void fetch_in_pieces(void *to, const void *from, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MOVSB_FROM)
        memmove((char *)to + done, (const char *)from + done, smaller(bytes - done, MOVSB_FROM));
}

/* ThreadSanitizer does not see streaming stores. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#include <emmintrin.h>

void stream_bytes(void *to, const void *from, size_t bytes)
{
    const size_t lead = smaller(-(uintptr_t)to % CACHE_LINE, bytes);
    const size_t end = lead + round_down(bytes - lead, CACHE_LINE);
    memcpy(to, from, lead);
    for (size_t at = lead; at < end; at += CACHE_LINE) {
        __m128i parts[CACHE_LINE / sizeof(__m128i)];
        for (size_t i = 0; i < LENGTH(parts); i++)
            parts[i] = _mm_loadu_si128((const __m128i *)((const char *)from + at) + i);
        for (size_t i = 0; i < LENGTH(parts); i++)
            _mm_stream_si128((__m128i *)((char *)to + at) + i, parts[i]);
    }
    _mm_sfence(); /* a release store does not order them */
    memcpy((char *)to + end, (const char *)from + end, bytes - end);
}

#else

void stream_bytes(void *to, const void *from, size_t bytes)
{
    copy_bytes(to, from, bytes);
}

#endif
