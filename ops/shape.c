/* Builds shapes, folding each into the simplest that touches the same bytes in the same order. */
#include "ops/shape.h"

#include <stdlib.h>

ALWAYS_INLINE struct shape *shape_new(struct shape model, size_t extra_bytes)
{
    struct shape *shape = malloc(sizeof *shape + extra_bytes);
    if (!shape)
        return NULL;
    /* Field by field, since GCC would build the model on the stack, and stall in copying it. */
    shape->kind = model.kind;
    atomic_init(&shape->references, 1);
    shape->size = model.size;
    shape->runs = model.runs;
    shape->stretches = model.stretches;
    shape->offset = model.offset;
    shape->low = model.low;
    shape->high = model.high;
    shape->count = model.count;
    shape->stride = model.stride;
    shape->each = model.each;
    shape->index = NULL;
    shape->offsets = NULL;
    return shape;
}

enum { PERMANENT = 0 }; /* in place of a count of references */

void shape_make_permanent(struct shape *shape)
{
    atomic_store_explicit(&shape->references, PERMANENT, memory_order_relaxed);
}

struct shape *shape_share(struct shape *shape)
{
    if (shape && atomic_load_explicit(&shape->references, memory_order_relaxed) != PERMANENT)
        atomic_fetch_add_explicit(&shape->references, 1, memory_order_relaxed);
    return shape;
}

/* Returns whether it was the last. Nobody can copy the only reference, so that needs no write. */
static bool drop_reference(struct shape *shape)
{
    /* Pairs with the subtraction below, in other threads. */
    const size_t references = atomic_load_explicit(&shape->references, memory_order_acquire);
    return references == 1 ||
           (references != PERMANENT &&
            atomic_fetch_sub_explicit(&shape->references, 1, memory_order_acq_rel) == 1);
}

void shape_release(struct shape *shape)
{
    while (shape && drop_reference(shape)) {
        struct shape *each = shape->each;
        if (shape->kind == SHAPE_LIST) {
            shape_release(shape->index);
            for (size_t i = 0; i < shape->count; i++)
                shape_release(shape->parts[i].shape);
        }
        free(shape);
        shape = each;
    }
}

static struct shape *block_at(ptrdiff_t offset, size_t bytes)
{
    return shape_new((struct shape){.kind = SHAPE_BLOCK,
                                    .size = bytes,
                                    .runs = 1,
                                    .stretches = 1,
                                    .offset = offset,
                                    .low = offset,
                                    .high = offset + (ptrdiff_t)bytes},
                     0);
}

struct shape *shape_block(size_t bytes)
{
    return block_at(0, bytes);
}

static struct shape *repeat_at(ptrdiff_t offset, size_t count, ptrdiff_t stride, struct shape *each)
{
    if (!each)
        return NULL;
    const ptrdiff_t last = (ptrdiff_t)((count - 1) * (size_t)stride);
    struct shape *shape;
    if (count == 0 || each->size == 0) {
        shape = shape_block(0);
    } else if (count == 1 && offset == 0) {
        return each;
    } else if (each->kind == SHAPE_BLOCK && (count == 1 || stride == (ptrdiff_t)each->size)) {
        shape = block_at(offset + each->offset, count * each->size);
    } else if (each->kind == SHAPE_REPEAT &&
               (count == 1 || (size_t)stride == each->count * (size_t)each->stride)) {
        shape = repeat_at(offset + each->offset, count * each->count, each->stride,
                          shape_share(each->each));
    } else {
        shape = shape_new(
            (struct shape){.kind = SHAPE_REPEAT,
                           .size = count * each->size,
                           .runs = count * each->runs,
                           .stretches = each->kind == SHAPE_BLOCK ? 1 : count * each->stretches,
                           .offset = offset,
                           .low = offset + each->low + (last < 0 ? last : 0),
                           .high = offset + each->high + (last > 0 ? last : 0),
                           .count = count,
                           .stride = stride,
                           .each = each},
            0);
        if (shape)
            return shape;
    }
    shape_release(each);
    return shape;
}

struct shape *shape_repeat(size_t count, ptrdiff_t stride, struct shape *each)
{
    return repeat_at(0, count, stride, each);
}

struct shape *shape_shift(ptrdiff_t offset, struct shape *shape)
{
    return repeat_at(offset, 1, 0, shape);
}

struct shape *shape_list(size_t capacity)
{
    return shape_new((struct shape){.kind = SHAPE_LIST, .low = PTRDIFF_MAX, .high = PTRDIFF_MIN},
                     capacity * sizeof(struct part));
}

static size_t part_size(const struct shape *list, size_t index)
{
    return list->parts[index].end - (index > 0 ? list->parts[index - 1].end : 0);
}

static void list_grow(struct shape *list, size_t bytes, ptrdiff_t low, ptrdiff_t high)
{
    list->size += bytes;
    list->parts[list->count - 1].end = list->size;
    list->low = low < list->low ? low : list->low;
    list->high = high > list->high ? high : list->high;
}

static void append_run(struct shape *list, ptrdiff_t offset, size_t bytes)
{
    const struct part *last = list->count > 0 ? &list->parts[list->count - 1] : NULL;
    if (!last || last->shape ||
        last->offset + (ptrdiff_t)part_size(list, list->count - 1) != offset) {
        list->parts[list->count++] = (struct part){.offset = offset};
        list->runs++;
        list->stretches++;
    }
    list_grow(list, bytes, offset, offset + (ptrdiff_t)bytes);
}

struct shape *shape_append(struct shape *list, ptrdiff_t offset, size_t count, ptrdiff_t stride,
                           struct shape *each)
{
    if (!list || count == 0 || each->size == 0)
        return list;
    if (each->kind == SHAPE_BLOCK && (count == 1 || stride == (ptrdiff_t)each->size)) {
        append_run(list, offset + each->offset, count * each->size);
        return list;
    }
    struct shape *part = shape_repeat(count, stride, shape_share(each));
    if (!part) {
        shape_release(list);
        return NULL;
    }
    list->parts[list->count++] = (struct part){.offset = offset, .shape = part};
    list->runs += part->runs;
    list->stretches += part->stretches;
    list_grow(list, part->size, offset + part->low, offset + part->high);
    return list;
}

/* Whether all parts are alike and evenly spaced, as in an indexed type that is really a vector. */
static bool is_regular(const struct shape *list, ptrdiff_t stride)
{
    for (size_t i = 1; i < list->count; i++)
        if (list->parts[i].shape != list->parts[0].shape ||
            part_size(list, i) != part_size(list, 0) ||
            list->parts[i].offset - list->parts[i - 1].offset != stride)
            return false;
    return true;
}

static size_t common_divisor(size_t a, size_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

/* The one shape of which each part of a list is a whole number of instances, or NULL. */
static struct shape *unit_of(const struct shape *list)
{
    size_t bytes = part_size(list, 0);
    for (size_t i = 1; i < list->count; i++) {
        if (list->parts[i].shape != list->parts[0].shape)
            return NULL;
        if (part_size(list, i) != bytes)
            bytes = common_divisor(part_size(list, i), bytes);
    }
    return list->parts[0].shape ? shape_share(list->parts[0].shape) : shape_block(bytes);
}

/* Short runs of unequal lengths are cut into units, whose loop has no branch to mispredict. Returns
 * NULL if an index would not pay, or without memory. */
static struct shape *index_of(const struct shape *list)
{
    enum { LEAST_PARTS = 8, MOST_UNITS_A_PART = 6 };
    struct shape *unit = list->count >= LEAST_PARTS ? unit_of(list) : NULL, *index = NULL;
    const size_t count = unit ? list->size / unit->size : 0;
    if (unit && count <= MOST_UNITS_A_PART * list->count &&
        (size_t)list->high - (size_t)list->low <= INT32_MAX)
        index = shape_new((struct shape){.kind = SHAPE_INDEX,
                                         .size = list->size,
                                         .offset = list->parts[0].offset,
                                         .count = count,
                                         .each = unit},
                          count * sizeof(int32_t));
    if (!index) {
        shape_release(unit);
        return NULL;
    }
    int32_t *next = index->offsets = (int32_t *)index->parts;
    for (size_t i = 0; i < list->count; i++)
        for (size_t at = 0; at < part_size(list, i); at += unit->size)
            *next++ = (int32_t)(list->parts[i].offset - index->offset + (ptrdiff_t)at);
    return index;
}

struct shape *shape_close(struct shape *list)
{
    if (!list)
        return NULL;
    const struct part *first = list->parts;
    const ptrdiff_t stride = list->count > 1 ? first[1].offset - first[0].offset : 0;
    if (!is_regular(list, stride)) {
        list->index = index_of(list);
        return list;
    }
    struct shape *shape = list->count == 0 ? shape_block(0)
                                           : repeat_at(first->offset, list->count, stride,
                                                       first->shape ? shape_share(first->shape)
                                                                    : shape_block(first->end));
    shape_release(list);
    return shape;
}
