/* Filling shared memory: both ways give the same bytes, and the faster one is chosen. */
#include "ops/fill.h"
#include "unit.h"

enum { MOST_BYTES = 20 << 10, GUARD = 2 * CACHE_LINE, UNTOUCHED = 0xa5 };

static unsigned char source[4 * MOST_BYTES], target[MOST_BYTES + 2 * GUARD];

static void assert_guards_hold(size_t start, size_t bytes)
{
    for (size_t at = 0; at < sizeof target; at++)
        if (at < start || at >= start + bytes)
            assert_int_equal(target[at], UNTOUCHED);
}

TEST(streaming_copies_every_length_at_every_alignment)
{
    static const size_t lengths[] = {0, 1, 63, 64, 65, 127, 128, 1000};
    draw_bytes(source, sizeof source);
    for (size_t start = CACHE_LINE; start < GUARD; start++) {
        for (size_t i = 0; i < LENGTH(lengths); i++) {
            memset(target, UNTOUCHED, sizeof target);
            stream_bytes(target + start, source + i, lengths[i]);
            assert_memory_equal(target + start, source + i, lengths[i]);
            assert_guards_hold(start, lengths[i]);
        }
    }
}

TEST(fetching_copies_every_length_at_every_alignment)
{
    draw_bytes(source, sizeof source);
    for (size_t extra = 1; extra <= 2 * GUARD; extra++) {
        const size_t start = 1 + draw(GUARD), position = draw(GUARD), bytes = MOVSB_FROM + extra;
        memset(target, UNTOUCHED, sizeof target);
        fetch_bytes(target + start, source + position, bytes, extra % 2 ? bytes : MIB);
        assert_memory_equal(target + start, source + position, bytes);
        assert_guards_hold(start, bytes);
    }
}

/* The source is read as runs of `run` bytes, `stride` apart. There are enough copies for some to be
 * timed and some to be trials of the other way. */
static void check_fills(enum fill_way way, size_t run, size_t stride)
{
    const struct layout layout = layout_of(shape_block(run), (ptrdiff_t)stride);
    const struct buffer from = buffer_of(source, sizeof source / stride, &layout);
    struct fill_history history = {0};
    draw_bytes(source, sizeof source);
    for (int copy = 0; copy < 200; copy++) {
        const size_t start = 1 + draw(GUARD), position = draw(MOST_BYTES / 2);
        const size_t bytes = LONG_FILL + draw(MOST_BYTES - LONG_FILL);
        memset(target, UNTOUCHED, sizeof target);
        history.way = way;
        fill_by_history(&history, target + start, &from, position, bytes);
        for (size_t i = 0; i < bytes; i++)
            assert_int_equal(target[start + i],
                             source[(position + i) / run * stride + (position + i) % run]);
        assert_guards_hold(start, bytes);
    }
    assert_true(history.cost[FILL_CACHED] > 0 && history.cost[FILL_STREAMED] > 0);
    shape_release(layout.shape);
}

TEST(either_way_packs_the_bytes_of_the_buffer)
{
    check_fills(FILL_CACHED, 24, 24);
    check_fills(FILL_STREAMED, 24, 24);
    check_fills(FILL_CACHED, 24, 40);
    check_fills(FILL_STREAMED, 24, 40);
}

/* The times are those of 64 KiB, in nanoseconds. */
static enum fill_way way_after(struct fill_history *history, uint64_t cached, uint64_t streamed)
{
    for (int sample = 0; sample < 8; sample++) {
        fill_learn(history, FILL_CACHED, 64 * KIB, cached);
        fill_learn(history, FILL_STREAMED, 16 * KIB, streamed / 4);
    }
    return history->way;
}

TEST(the_way_follows_the_costs_as_they_change)
{
    struct fill_history history = {0};
    assert_int_equal(way_after(&history, 1500, 3000), FILL_CACHED);
    assert_int_equal(way_after(&history, 9000, 3000), FILL_STREAMED);
    assert_int_equal(way_after(&history, 1500, 3000), FILL_CACHED);
    assert_int_equal(way_after(&history, 3300, 3000), FILL_CACHED); /* not a clear win */
}

TEST(a_lost_time_slice_does_not_change_the_way)
{
    enum { TIME_SLICE = 4000000 };
    struct fill_history history = {0};
    fill_learn(&history, FILL_CACHED, 64 * KIB, TIME_SLICE);
    assert_int_equal(history.way, FILL_CACHED);
    assert_int_equal(way_after(&history, 1500, 3000), FILL_CACHED);
    fill_learn(&history, FILL_CACHED, 64 * KIB, TIME_SLICE);
    assert_int_equal(history.way, FILL_CACHED);
}

RUN_TESTS(cmocka_unit_test(streaming_copies_every_length_at_every_alignment),
          cmocka_unit_test(fetching_copies_every_length_at_every_alignment),
          cmocka_unit_test(either_way_packs_the_bytes_of_the_buffer),
          cmocka_unit_test(the_way_follows_the_costs_as_they_change),
          cmocka_unit_test(a_lost_time_slice_does_not_change_the_way))
