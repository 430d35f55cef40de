#include "coll/result.h"

/* ThreadSanitizer does not see streaming stores. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#include <emmintrin.h>

void stream_out(void *to, const void *from, size_t bytes)
{
    const size_t lead = -(uintptr_t)to % CACHE_LINE;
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

void stream_out(void *to, const void *from, size_t bytes)
{
    copy_bytes(to, from, bytes);
}

#endif
