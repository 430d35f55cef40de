/* Every loop of the datatype engine against an explicit list of the bytes that a layout names. */
#include "ops/layout.h"
#include "unit.h"

/* A shape, the offset of each of its bytes in packed order, and a length that holds them all. */
struct sample {
    struct shape *shape;
    size_t size, span;
    size_t *offsets;
};

static void add_bytes(struct sample *to, size_t offset, const struct sample *each)
{
    to->offsets = realloc(to->offsets, (to->size + each->size) * sizeof *to->offsets);
    assert_non_null(to->offsets);
    for (size_t i = 0; i < each->size; i++)
        to->offsets[to->size++] = offset + each->offsets[i];
    to->span = larger(to->span, offset + each->span);
}

static void sample_free(struct sample sample)
{
    shape_release(sample.shape);
    free(sample.offsets);
}

static struct sample block(size_t bytes)
{
    struct sample sample = {shape_block(bytes), bytes, bytes, zeros(bytes * sizeof(size_t))};
    for (size_t i = 0; i < bytes; i++)
        sample.offsets[i] = i;
    return sample;
}

static struct sample vector(size_t count, struct sample each)
{
    const size_t stride = each.span + draw(20);
    struct sample sample = {.shape =
                                shape_repeat(count, (ptrdiff_t)stride, shape_share(each.shape))};
    for (size_t i = 0; i < count; i++)
        add_bytes(&sample, i * stride, &each);
    sample_free(each);
    return sample;
}

/* Its parts lie in no order, and have from 1 to `longest` instances each. */
static struct sample indexed(size_t parts, size_t longest, struct sample each)
{
    const size_t room = (longest + 1) * each.span, first = draw(parts);
    struct sample sample = {.shape = shape_list(parts)};
    for (size_t i = 0; i < parts; i++) {
        const size_t offset = (first + parts - i) % parts * room + draw(each.span);
        const size_t count = 1 + draw(longest);
        sample.shape =
            shape_append(sample.shape, (ptrdiff_t)offset, count, (ptrdiff_t)each.span, each.shape);
        for (size_t k = 0; k < count; k++)
            add_bytes(&sample, offset + k * each.span, &each);
    }
    sample.shape = shape_close(sample.shape);
    sample_free(each);
    return sample;
}

static struct sample record(size_t fields)
{
    struct sample sample = {.shape = shape_list(fields)};
    for (size_t i = 0; i < fields; i++) {
        const struct sample field = draw(5) ? block(1 + draw(24)) : vector(3, block(4));
        const size_t offset = sample.span + 1 + draw(7);
        sample.shape = shape_append(sample.shape, (ptrdiff_t)offset, 1, 0, field.shape);
        add_bytes(&sample, offset, &field);
        sample_free(field);
    }
    sample.shape = shape_close(sample.shape);
    return sample;
}

static struct sample draw_sample(void)
{
    static const size_t lengths[] = {1, 2, 4, 8, 16, 24, 512, 1024};
    const size_t bytes = draw(2) ? lengths[draw(LENGTH(lengths))] : 1 + draw(70);
    const size_t many = bytes < 100 ? 8 + draw(300) : 3 + draw(8);
    switch (draw(8)) {
    case 0:
        return block(bytes);
    case 1:
        return vector(many, block(bytes));
    case 2:
        return vector(2 + draw(9), vector(many / 4 + 1, block(bytes)));
    case 3:
        return indexed(many, 1 + draw(12), block(bytes));
    case 4:
        return record(2 + draw(18));
    case 5:
        return vector(many, record(2 + draw(4)));
    case 6:
        return indexed(many, 1, record(2 + draw(4)));
    default:
        return indexed(8 + draw(8), 1, vector(5, block(bytes)));
    }
}

/* Memory of random bytes for enough instances of a sample, with a copy that holds the expected. */
struct array {
    struct sample sample;
    struct layout layout;
    size_t span;
    char *memory, *expected;
};

static struct array array_of(struct sample sample, size_t bytes)
{
    struct array array = {
        sample, .layout = layout_of(sample.shape, (ptrdiff_t)(sample.span + 8 * draw(2)))};
    array.span = (bytes / larger(sample.size, 1) + 1) * (size_t)array.layout.extent;
    array.memory = zeros(array.span);
    array.expected = zeros(array.span);
    draw_bytes(array.memory, array.span);
    memcpy(array.expected, array.memory, array.span);
    return array;
}

static char *expected_at(const struct array *array, size_t position)
{
    return array->expected + position / array->sample.size * (size_t)array->layout.extent +
           array->sample.offsets[position % array->sample.size];
}

static struct buffer buffer_in(const struct array *array)
{
    return buffer_of(array->memory, 2, &array->layout);
}

static void check_and_free(struct array *array)
{
    assert_true(memcmp(array->memory, array->expected, array->span) == 0);
    sample_free(array->sample);
    free(array->memory);
    free(array->expected);
}

enum { MOST = 20000, GUARD = 64 };

static void check_part(struct sample sample, size_t position, size_t bytes)
{
    struct array array = array_of(sample, position + bytes);
    const struct buffer buffer = buffer_in(&array);
    char *packed = zeros(bytes + GUARD), *wanted = zeros(bytes + GUARD);
    for (size_t i = 0; i < bytes; i++)
        wanted[i] = *expected_at(&array, position + i);
    buffer_read(packed, &buffer, position, bytes);
    assert_true(memcmp(packed, wanted, bytes + GUARD) == 0);
    draw_bytes(packed, bytes);
    for (size_t i = 0; i < bytes; i++)
        *expected_at(&array, position + i) = packed[i];
    buffer_write(&buffer, position, packed, bytes);
    check_and_free(&array);
    free(packed);
    free(wanted);
}

static void check_range(struct sample sample)
{
    const size_t position = draw(2) ? draw(MOST) : 0;
    check_part(sample, position, 1 + draw(draw(4) ? MOST : 100));
}

TEST(blocks_of_every_short_length_pack_and_unpack)
{
    for (size_t bytes = 1; bytes <= 70; bytes++) {
        check_range(vector(37, block(bytes)));
        const struct sample list = indexed(37, 1, block(bytes));
        assert_true(bytes == 1 || list.shape->index);
        check_range(list);
    }
}

TEST(any_range_of_a_face_an_index_list_or_a_struct_array_packs_and_unpacks)
{
    for (int round = 0; round < 400; round++)
        check_range(draw_sample());
}

/* Structs of 2 to 4 fields, with every mix of the moves that one pass can have, and some beyond. */
TEST(arrays_of_small_structs_pack_and_unpack)
{
    static const size_t lengths[] = {4, 8, 16, 7, 12, 21, 0};
    enum { KINDS = LENGTH(lengths) };
    for (int choice = 0; choice < KINDS * KINDS * KINDS * KINDS; choice++) {
        struct sample sample = {.shape = shape_list(4)};
        int fields = 0;
        for (int i = 0, rest = choice; i < 4; i++, rest /= KINDS) {
            if (lengths[rest % KINDS] == 0)
                continue;
            const struct sample field = block(lengths[rest % KINDS]);
            const size_t offset = sample.span + 1 + draw(7);
            sample.shape = shape_append(sample.shape, (ptrdiff_t)offset, 1, 0, field.shape);
            add_bytes(&sample, offset, &field);
            sample_free(field);
            fields++;
        }
        sample.shape = shape_close(sample.shape);
        if (fields > 0)
            check_part(sample, 0, 11 * sample.size);
        else
            sample_free(sample);
    }
}

static void check_copy(struct sample target_sample, size_t to_at, struct sample source_sample,
                       size_t from_at, size_t bytes)
{
    struct array to = array_of(target_sample, to_at + bytes);
    struct array from = array_of(source_sample, from_at + bytes);
    for (size_t i = 0; i < bytes; i++)
        *expected_at(&to, to_at + i) = *expected_at(&from, from_at + i);
    const struct buffer target = buffer_from(buffer_in(&to), to_at);
    const struct buffer source = buffer_from(buffer_in(&from), from_at);
    buffer_copy(&target, &source, bytes);
    check_and_free(&to);
    check_and_free(&from);
}

TEST(any_range_is_copied_between_any_two_layouts)
{
    for (int round = 0; round < 600; round++) {
        const size_t to_at = draw(2) ? draw(MOST) : 0, from_at = draw(2) ? draw(MOST) : to_at;
        const struct sample target = draw_sample(), source = draw_sample();
        check_copy(target, to_at, source, from_at, 1 + draw(MOST));
    }
}

TEST(any_range_is_copied_between_subarrays_of_one_form)
{
    for (int round = 0; round < 300; round++) {
        const size_t planes = 2 + draw(9), rows = 2 + draw(20), bytes = 1 + draw(70);
        const struct sample target = vector(planes, vector(rows, block(bytes)));
        const struct sample source = vector(planes + draw(2), vector(rows, block(bytes)));
        const size_t at = draw(2) ? draw(target.size) : 0;
        check_copy(target, at, source, at, draw(2) ? target.size - at : 1 + draw(target.size));
    }
}

RUN_TESTS(cmocka_unit_test(blocks_of_every_short_length_pack_and_unpack),
          cmocka_unit_test(any_range_of_a_face_an_index_list_or_a_struct_array_packs_and_unpacks),
          cmocka_unit_test(arrays_of_small_structs_pack_and_unpack),
          cmocka_unit_test(any_range_is_copied_between_any_two_layouts),
          cmocka_unit_test(any_range_is_copied_between_subarrays_of_one_form))
