/* Layouts against explicit lists of the bytes that they name. */
#include "ops/layout.h"
#include "unit.h"

enum { MOST_BYTES = 2048, INSTANCES = 3 };

struct model {
    size_t size;
    ptrdiff_t offsets[INSTANCES * MOST_BYTES];
};

static ptrdiff_t draw_offset(void)
{
    return 4 * ((ptrdiff_t)draw(21) - 8);
}

static void model_append(struct model *to, ptrdiff_t offset, size_t count, ptrdiff_t stride,
                         const struct model *each)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        for (size_t byte = 0; byte < each->size; byte++)
            to->offsets[to->size++] = offset + i * stride + each->offsets[byte];
}

/* Half of the strides are those at which shapes fold into simpler ones. */
static ptrdiff_t draw_stride(const struct model *each)
{
    return draw(2) ? draw_offset() : (ptrdiff_t)(each->size * (1 + draw(2)));
}

static struct shape *draw_shape(struct model *model, int depth)
{
    static const size_t lengths[] = {0, 1, 2, 3, 4, 4, 8, 8, 12, 16, 24, 32};
    struct model each;
    model->size = 0;
    if (depth == 0) {
        for (size_t bytes = lengths[draw(LENGTH(lengths))]; model->size < bytes; model->size++)
            model->offsets[model->size] = (ptrdiff_t)model->size;
        return shape_block(model->size);
    }
    struct shape *inner = draw_shape(&each, depth - 1);
    if (draw(2)) {
        const size_t count = draw(5);
        const ptrdiff_t stride = draw_stride(&each), offset = draw(2) ? draw_offset() : 0;
        model_append(model, offset, count, stride, &each);
        return shape_shift(offset, shape_repeat(count, stride, inner));
    }
    const size_t parts = draw(5);
    const ptrdiff_t spacing = draw(2) ? draw_stride(&each) : 0;
    struct shape *list = shape_list(parts);
    for (size_t i = 0; i < parts; i++) {
        const size_t count = spacing || parts > 2 ? 1 : draw(3);
        const ptrdiff_t offset = spacing ? (ptrdiff_t)i * spacing : draw_offset();
        const ptrdiff_t stride = draw_stride(&each);
        model_append(model, offset, count, stride, &each);
        list = shape_append(list, offset, count, stride, inner);
        if (!spacing) {
            shape_release(inner);
            inner = draw_shape(&each, (int)draw((size_t)depth));
        }
    }
    shape_release(inner);
    return shape_close(list);
}

static void note_offsets(void *context, const struct runs *runs)
{
    struct model *seen = context;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)runs->count; i++)
        for (ptrdiff_t byte = 0; byte < (ptrdiff_t)runs->bytes; byte++)
            seen->offsets[seen->size++] = (intptr_t)runs->start + i * runs->stride + byte;
}

static void check_walk(const struct layout *layout, const struct model *all)
{
    const size_t position = draw(all->size), bytes = 1 + draw(all->size - position);
    const size_t skipped = draw(position + 1);
    const struct buffer buffer = buffer_from(buffer_of(NULL, INSTANCES, layout), skipped);
    struct model seen;
    seen.size = 0;
    buffer_walk(&buffer, position - skipped, bytes, note_offsets, &seen);
    assert_int_equal(seen.size, bytes);
    assert_memory_equal(seen.offsets, all->offsets + position, bytes * sizeof(ptrdiff_t));
}

static void check_span_and_copies(const struct layout *layout, const struct model *all)
{
    ptrdiff_t least = PTRDIFF_MAX, most = PTRDIFF_MIN, low = 0, high = 0;
    for (size_t i = 0; i < all->size; i++) {
        least = all->offsets[i] < least ? all->offsets[i] : least;
        most = all->offsets[i] > most ? all->offsets[i] : most;
    }
    assert_true(layout_span(layout, INSTANCES, &low, &high) && low == least && high == most + 1);

    char *memory = zeros((size_t)(high - low)), *expected = zeros((size_t)(high - low));
    char packed[INSTANCES * MOST_BYTES], read[sizeof packed];
    const struct buffer buffer = buffer_of(address_plus(memory, -low), INSTANCES, layout);
    draw_bytes(packed, all->size);
    for (size_t i = 0; i < all->size; i++)
        expected[all->offsets[i] - low] = packed[i];
    buffer_write(&buffer, 0, packed, all->size);
    assert_memory_equal(memory, expected, (size_t)(high - low));
    buffer_read(read, &buffer, 0, all->size);
    for (size_t i = 0; i < all->size; i++)
        assert_int_equal(read[i], expected[all->offsets[i] - low]);
    free(memory);
    free(expected);
}

TEST(random_layouts_name_the_listed_bytes_from_any_position)
{
    int scattered = 0;
    for (int round = 0; round < 3000; round++) {
        struct model one, all;
        struct shape *shape = draw_shape(&one, round % 4);
        const struct layout layout = layout_of(shape, draw_stride(&one));
        assert_int_equal(layout.size, one.size);
        all.size = 0;
        model_append(&all, 0, INSTANCES, layout.extent, &one);
        for (int walk = 0; walk < 6 && all.size > 0; walk++)
            check_walk(&layout, &all);
        if (all.size > 0)
            check_span_and_copies(&layout, &all);
        scattered += !layout.solid;
        shape_release(shape);
    }
    assert_in_range(scattered, 500, 2500);
}

TEST(adjoining_parts_are_one_run)
{
    struct shape *word = shape_block(4);
    struct shape *list = shape_append(shape_append(shape_list(2), 8, 2, 4, word), 16, 1, 0, word);
    const struct layout layout = layout_of(shape_repeat(5, 12, shape_close(list)), 60);
    assert_true(layout.dense && layout.low == 8 && layout.high == 68);
    const struct layout padded = layout_of(layout.shape, 64);
    assert_null(buffer_of(NULL, 1, &padded).layout);
    assert_non_null(buffer_of(NULL, 2, &padded).layout);
    shape_release(layout.shape);
    shape_release(word);
}

static void count_visit(void *visits, const struct runs *runs)
{
    assert_int_equal(runs->count, 1000000000);
    ++*(int *)visits;
}

TEST(a_billion_blocks_are_never_listed)
{
    const size_t billion = 1000000000;
    const struct layout layout =
        layout_of(shape_repeat(3, (ptrdiff_t)1 << 40, shape_repeat(billion, 24, shape_block(8))),
                  (ptrdiff_t)1 << 42);
    const struct buffer buffer = buffer_of(NULL, 1, &layout);
    assert_true(layout.size == 24 * billion && layout.grain == 8);
    int visits = 0;
    buffer_walk(&buffer, 0, layout.size, count_visit, &visits);
    assert_int_equal(visits, 3);
    struct model seen = {0};
    buffer_walk(&buffer, 16 * billion - 1, 2, note_offsets, &seen);
    assert_int_equal(seen.offsets[0], ((size_t)1 << 40) + 24 * (billion - 1) + 7);
    assert_int_equal(seen.offsets[1], (size_t)2 << 40);
    ptrdiff_t low, high;
    assert_false(layout_span(&layout, billion, &low, &high));
    shape_release(layout.shape);
}

TEST(a_copy_between_two_layouts_keeps_the_order_and_the_gaps)
{
    enum { COUNT = 6000 };
    static int from[2 * COUNT], to[COUNT / 3 * 4];
    const struct layout backwards = layout_of(shape_block(4), -8);
    const struct layout triples = layout_of(shape_block(12), 16);
    for (int i = 0; i < 2 * COUNT; i++)
        from[i] = i;
    const struct buffer source = buffer_of(&from[2 * COUNT - 1], COUNT, &backwards);
    const struct buffer target = buffer_of(to, COUNT / 3, &triples);
    buffer_copy(&target, &source, COUNT * sizeof(int));
    for (int i = 0; i < (int)LENGTH(to); i++)
        assert_int_equal(to[i], i % 4 == 3 ? 0 : 2 * COUNT - 1 - 2 * (i - i / 4));
    shape_release(backwards.shape);
    shape_release(triples.shape);
}

TEST(a_long_move_is_right_at_every_distance_in_a_page)
{
    enum { PAGE = 4 << 10, BYTES = 3 * PAGE + 5, FROM = 5 * PAGE };
    static unsigned char before[3 * FROM], memory[3 * FROM];
    static const int pages[] = {-4, -1, 0, 1, 4}, shifts[] = {-1, 0, 1, 16, 63, 64};
    draw_bytes(before, sizeof before);
    for (size_t i = 0; i < LENGTH(pages) * LENGTH(shifts); i++) {
        const int to = FROM + pages[i / LENGTH(shifts)] * PAGE + shifts[i % LENGTH(shifts)];
        memcpy(memory, before, sizeof memory);
        move_bytes(memory + to, memory + FROM, BYTES);
        assert_memory_equal(memory, before, to);
        assert_memory_equal(memory + to, before + FROM, BYTES);
        assert_memory_equal(memory + to + BYTES, before + to + BYTES, sizeof memory - to - BYTES);
    }
}

RUN_TESTS(cmocka_unit_test(a_long_move_is_right_at_every_distance_in_a_page),
          cmocka_unit_test(random_layouts_name_the_listed_bytes_from_any_position),
          cmocka_unit_test(adjoining_parts_are_one_run),
          cmocka_unit_test(a_billion_blocks_are_never_listed),
          cmocka_unit_test(a_copy_between_two_layouts_keeps_the_order_and_the_gaps))
