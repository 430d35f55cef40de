/* The choice between streaming and pulling, on made-up times. */
#include "p2p/repeats.h"
#include "unit.h"

enum { BYTES = 1 << 18, MESSAGES = 2048, ADDRESS = 4096 };

/* Returns how many were pulled. A pull that follows a stream finds a cold cache, and every seventh
 * message is followed by a long pause. */
static int count_pulls(struct repeats *repeats, uint64_t stream_time, uint64_t pull_time)
{
    static uint64_t now;
    int pulls = 0;
    bool is_warm = false;
    for (int i = 0; i < MESSAGES; i++) {
        const bool pulled = repeats_choose_pull(repeats, ADDRESS, BYTES, now);
        now += !pulled ? stream_time : is_warm ? pull_time : 3 * pull_time;
        now += i % 7 == 0 ? 100 * stream_time : 0;
        pulls += is_warm = pulled;
    }
    return pulls;
}

TEST(the_faster_way_takes_nearly_all_messages_and_may_change)
{
    struct repeats repeats = {0};
    assert_in_range(count_pulls(&repeats, 40000, 27000), MESSAGES * 97 / 100, MESSAGES - 1);
    assert_in_range(count_pulls(&repeats, 40000, 90000), 1, MESSAGES * 3 / 100);
    assert_in_range(count_pulls(&repeats, 40000, 39000), 1, MESSAGES * 3 / 100);
}

TEST(messages_from_changing_buffers_are_never_tried)
{
    struct repeats repeats = {0};
    count_pulls(&repeats, 40000, 27000);
    for (size_t i = 1; i < MESSAGES; i++)
        assert_false(repeats_choose_pull(&repeats, ADDRESS + i % 2 * 8, BYTES + i / 2 % 2, i));
}

TEST(a_buffer_that_cannot_have_changed_is_pulled_without_a_trial)
{
    struct repeats repeats = {0};
    assert_false(repeats_choose_pull(&repeats, ADDRESS, BYTES, 0));
    repeats_note_unchanged(&repeats);
    for (uint64_t now = 1; now < 400; now++)
        assert_true(repeats_choose_pull(&repeats, ADDRESS, BYTES, now));
}

RUN_TESTS(cmocka_unit_test(a_buffer_that_cannot_have_changed_is_pulled_without_a_trial),
          cmocka_unit_test(the_faster_way_takes_nearly_all_messages_and_may_change),
          cmocka_unit_test(messages_from_changing_buffers_are_never_tried))
