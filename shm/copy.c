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

NEVER_INLINE void move_in_pieces(void *to, const void *from, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += MOVSB_FROM)
        memmove((char *)to + done, (const char *)from + done, smaller(bytes - done, MOVSB_FROM));
}

#if defined(__x86_64__)
typedef unsigned char half __attribute__((vector_size(CACHE_LINE / 2), aligned(1), may_alias));

/* The prefetcher keeps only so many lines of one run in flight. Between the chiplets of a Zen 3,
 * two runs at once are up to a tenth faster. More runs gain nothing, and narrower moves lose it. */
__attribute__((target("avx2"))) static void fetch_two_runs(char *to, const char *from, size_t bytes)
{
    const size_t lead = -(uintptr_t)to % CACHE_LINE;
    const size_t run = round_down((bytes - lead) / 2, CACHE_LINE), end = lead + 2 * run;
    memcpy(to, from, CACHE_LINE);
    for (size_t at = lead; at < lead + run; at += CACHE_LINE) {
        const half *in = (const half *)(from + at), *far_in = (const half *)(from + run + at);
        half *out = (half *)(to + at), *far_out = (half *)(to + run + at);
        const half a = in[0], b = in[1], c = far_in[0], d = far_in[1];
        out[0] = a, out[1] = b, far_out[0] = c, far_out[1] = d;
    }
    if (end < bytes)
        memcpy(to + end, from + end, bytes - end);
}
#endif

NEVER_INLINE void fetch_bytes(void *to, const void *from, size_t bytes, size_t whole)
{
    enum { IN_PIECES_TO = 16 << 10 };
#if defined(__x86_64__)
    if (lines_migrate() && __builtin_cpu_supports("avx2")) {
        fetch_two_runs(to, from, bytes);
        return;
    }
#endif
    if (whole <= IN_PIECES_TO)
        move_in_pieces(to, from, bytes);
    else
        move_bytes(to, from, bytes);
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
