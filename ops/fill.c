#include "ops/fill.h"

enum {
    /* One copy in TIMED_EVERY is timed, and one in TRIAL_EVERY goes the other way, which costs
     * under 2%. Both are odd, so that they do not keep meeting the same chunk of a message. */
    TIMED_EVERY = 13,
    TRIAL_EVERY = 7 * TIMED_EVERY,
    STAGING_BYTES = 8 << 10,
};

void fill_learn(struct fill_history *history, enum fill_way way, size_t bytes, uint64_t elapsed)
{
    /* A page fault or a lost time slice says nothing about the way, so a cost rises only slowly. */
    enum { MOST_AT_FIRST = 4000 };
    const uint64_t before = history->cost[way];
    const uint64_t cost = smaller(elapsed * 64 * KIB / bytes, before ? 3 * before : MOST_AT_FIRST);
    history->cost[way] = (uint32_t)smaller((before ? (before + cost) / 2 : cost) + 1, MIB);

    /* Streaming must win clearly, since it also makes the reader go to memory. */
    const uint32_t cached = history->cost[FILL_CACHED], streamed = history->cost[FILL_STREAMED];
    history->way = streamed > 0 && 2 * cached > 3 * streamed ? FILL_STREAMED : FILL_CACHED;
}

static void time_copy(struct fill_history *history, enum fill_way way, void *to, const void *from,
                      size_t bytes)
{
    const uint64_t began = nanoseconds();
    if (way == FILL_STREAMED)
        stream_bytes(to, from, bytes);
    else
        move_bytes(to, from, bytes);
    atomic_thread_fence(memory_order_seq_cst); /* the stores have left the core */
    fill_learn(history, way, bytes, nanoseconds() - began);
}

/* A layout's loops have only ordinary stores, so they pack into a buffer that stays in the L1. */
static NEVER_INLINE void stream_layout(char *to, const struct buffer *from, size_t position,
                                       size_t bytes)
{
    alignas(CACHE_LINE) char staging[STAGING_BYTES];
    for (size_t done = 0; done < bytes; done += STAGING_BYTES) {
        const size_t piece = smaller(bytes - done, STAGING_BYTES);
        layout_pack(staging, from, position + done, piece);
        stream_bytes(to + done, staging, piece);
    }
}

/* It times at most STAGING_BYTES of a layout, without their packing. Returns how many it copied. */
static NEVER_INLINE size_t take_sample(struct fill_history *history, void *to,
                                       const struct buffer *from, size_t position, size_t bytes)
{
    const enum fill_way other = history->way == FILL_CACHED ? FILL_STREAMED : FILL_CACHED;
    const enum fill_way way = history->copies % TRIAL_EVERY == 0 ? other : history->way;
    if (!from->layout) {
        time_copy(history, way, to, address_plus(from->base, (ptrdiff_t)position), bytes);
        return bytes;
    }
    alignas(CACHE_LINE) char staging[STAGING_BYTES];
    bytes = smaller(bytes, STAGING_BYTES);
    layout_pack(staging, from, position, bytes);
    time_copy(history, way, to, staging, bytes);
    return bytes;
}

void fill_by_history(struct fill_history *history, void *to, const struct buffer *from,
                     size_t position, size_t bytes)
{
    if (++history->copies % TIMED_EVERY == 0) {
        const size_t done = take_sample(history, to, from, position, bytes);
        if (done == bytes)
            return;
        to = (char *)to + done;
        position += done;
        bytes -= done;
    }
    if (history->way == FILL_CACHED)
        buffer_read(to, from, position, bytes);
    else if (from->layout)
        stream_layout(to, from, position, bytes);
    else
        stream_bytes(to, address_plus(from->base, (ptrdiff_t)position), bytes);
}

NEVER_INLINE void fill_long(void *to, struct buffer from, size_t position, size_t bytes)
{
    static THREAD_LOCAL struct fill_history history;
    fill_by_history(&history, to, &from, position, bytes);
}
