#include "coll/fill.h"

/* ThreadSanitizer does not see streaming stores. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#include <emmintrin.h>

enum way { CACHED, STREAMED };

enum {
    TRIAL_EVERY = 64, /* copies; a trial of the worse way then costs under 2% */
    LOOK_AHEAD = 1024,
};

static THREAD_LOCAL struct {
    uint32_t cost[2]; /* nanoseconds for 64 KiB, smoothed */
    unsigned copies;
} record;

static void copy_lines(enum way way, char *to, const char *from, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += CACHE_LINE) {
        __m128i *line = (__m128i *)(to + at), parts[CACHE_LINE / sizeof(__m128i)];
        for (size_t i = 0; i < LENGTH(parts); i++)
            parts[i] = _mm_loadu_si128((const __m128i *)(from + at) + i);
        if (way == CACHED && at + LOOK_AHEAD < bytes)
            prefetch_for_writing(to + at + LOOK_AHEAD);
        for (size_t i = 0; i < LENGTH(parts); i++)
            way == CACHED ? _mm_store_si128(line + i, parts[i])
                          : _mm_stream_si128(line + i, parts[i]);
    }
    if (way == STREAMED)
        _mm_sfence(); /* a release store does not order them */
}

static void copy(enum way way, void *to, const void *from, size_t bytes)
{
    const size_t lead = -(uintptr_t)to % CACHE_LINE, middle = round_down(bytes - lead, CACHE_LINE);
    memcpy(to, from, lead);
    if (way == CACHED)
        copy_lines(CACHED, (char *)to + lead, (const char *)from + lead, middle);
    else
        copy_lines(STREAMED, (char *)to + lead, (const char *)from + lead, middle);
    memcpy((char *)to + lead + middle, (const char *)from + lead + middle, bytes - lead - middle);
}

void stream_out(void *to, const void *from, size_t bytes)
{
    copy(STREAMED, to, from, bytes);
}

void fill_long(void *to, const void *from, size_t bytes)
{
    /* Streaming must win clearly, since it also makes the reader go to memory. */
    const enum way better = record.cost[CACHED] > 3 * record.cost[STREAMED] ? STREAMED : CACHED;
    const enum way way = ++record.copies % TRIAL_EVERY == 0 ? !better : better;
    const uint64_t began = nanoseconds();
    copy(way, to, from, bytes);

    /* A page fault or a lost time slice says nothing about the way, so a cost rises only slowly. */
    const uint64_t cost = (nanoseconds() - began) * 64 * KIB / bytes, before = record.cost[way];
    record.cost[way] =
        (uint32_t)(before == 0 ? smaller(cost, MIB) : (before + smaller(cost, 2 * before) + 1) / 2);
}

#else

void stream_out(void *to, const void *from, size_t bytes)
{
    copy_bytes(to, from, bytes);
}

void fill_long(void *to, const void *from, size_t bytes)
{
    copy_bytes(to, from, bytes);
}

#endif
