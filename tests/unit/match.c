/* The queues of p2p/match.c, against a linear search. */
#include "p2p/match.h"
#include "unit.h"

enum { MOST_ENTRIES = 10000 };

static struct match_queue queue;
static struct match_entry *in_order[MOST_ENTRIES];
static size_t count;

/* How many contexts, sources and tags there are, and of eight patterns how many use each wildcard.
 */
struct variety {
    size_t contexts, sources, tags, any_source, any_tag;
};

static struct envelope draw_envelope(const struct variety *variety, bool is_pattern)
{
    struct envelope envelope = {scramble(draw(variety->contexts)), (int)draw(variety->sources),
                                (int)draw(variety->tags)};
    if (is_pattern && draw(8) < variety->any_source)
        envelope.source = P2P_ANY;
    if (is_pattern && draw(8) < variety->any_tag)
        envelope.tag = P2P_ANY;
    return envelope;
}

static size_t linear_search(const struct envelope *sought)
{
    for (size_t i = 0; i < count; i++) {
        const struct envelope *held = &in_order[i]->envelope;
        const struct envelope *pattern = queue.of_patterns ? held : sought;
        if (held->context == sought->context &&
            (pattern->source == P2P_ANY || held->source == sought->source) &&
            (pattern->tag == P2P_ANY || held->tag == sought->tag))
            return i;
    }
    return count;
}

static void append(struct envelope envelope)
{
    struct match_entry *entry = in_order[count++] = zeros(sizeof *entry);
    entry->envelope = envelope;
    match_append(&queue, entry);
}

static void take_out(size_t index)
{
    match_remove(&queue, in_order[index]);
    free(in_order[index]);
    for (count--; index < count; index++)
        in_order[index] = in_order[index + 1];
    assert_int_equal(queue.count, count);
}

static size_t search(struct envelope sought)
{
    const size_t index = linear_search(&sought);
    assert_ptr_equal(queue.of_patterns ? match_pattern(&queue, &sought)
                                       : match_message(&queue, &sought),
                     index < count ? in_order[index] : NULL);
    return index;
}

/* Probes, receives and cancels at random, while the queue grows or shrinks to a length. */
static void wander_to(size_t length, const struct variety *variety)
{
    while (count != length) {
        if (draw(8) < (count < length ? 6u : 1u) && count < MOST_ENTRIES) {
            append(draw_envelope(variety, queue.of_patterns));
        } else if (count > 0 && draw(4) == 0) {
            take_out(draw(count));
        } else {
            const size_t index = search(draw_envelope(variety, !queue.of_patterns));
            if (index < count && draw(4) > 0)
                take_out(index);
        }
    }
}

static void close_queue(void)
{
    while (count > 0)
        take_out(count - 1);
    for (int class = 0; class < WILDCARD_CLASSES; class ++)
        free(queue.tables[class].buckets);
}

/* The variety changes under way, so that a class of wildcard first appears in an indexed queue. */
static void compare_with_linear_search(bool of_patterns)
{
    static const struct variety varieties[] = {
        {1, 1, 1, 0, 0},   {1, 4, 4, 0, 0},    {2, 3, 50, 1, 1}, {3, 40, 2, 4, 0},
        {1, 2, 300, 0, 4}, {20, 20, 20, 4, 4}, {9, 2, 2, 8, 8}};
    static const size_t lengths[] = {0, 0, 1, 7, 8, 9, 10, 40, 300};
    match_queue_open(&queue, of_patterns);
    for (int leg = 0; leg < 1500; leg++)
        wander_to(lengths[draw(LENGTH(lengths))], &varieties[draw(LENGTH(varieties))]);
    close_queue();
}

TEST(a_message_finds_the_oldest_pattern_that_it_fits)
{
    compare_with_linear_search(true);
}

TEST(a_pattern_finds_the_oldest_message_that_fits_it)
{
    compare_with_linear_search(false);
}

TEST(a_table_grows_with_its_queue_and_a_large_one_is_freed)
{
    for (int of_patterns = 0; of_patterns < 2; of_patterns++) {
        match_queue_open(&queue, of_patterns);
        for (int tag = 0; tag < MOST_ENTRIES; tag++) {
            append((struct envelope){1, 2, tag});
            if (tag % 50 == 49) {
                assert_int_equal(search((struct envelope){1, 2, tag}), tag);
                assert_true(2 * queue.tables[0].size >= count);
            }
        }
        while (count > 0)
            take_out(count - 1);
        assert_null(queue.tables[0].buckets);
        wander_to(100, &(struct variety){2, 9, 9, 1, 1});
        close_queue();
    }
}

RUN_TESTS(cmocka_unit_test(a_message_finds_the_oldest_pattern_that_it_fits),
          cmocka_unit_test(a_pattern_finds_the_oldest_message_that_fits_it),
          cmocka_unit_test(a_table_grows_with_its_queue_and_a_large_one_is_freed))
