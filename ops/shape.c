/* Builds shapes, folding each into the simplest that touches the same bytes in the same order. */
#include "ops/shape.h"

#include <stdlib.h>

static struct shape *shape_new(struct shape model, size_t parts)
{
    struct shape *shape = malloc(sizeof *shape + parts * sizeof(struct part));
    if (shape) {
        memcpy(shape, &model, sizeof model);
        atomic_init(&shape->references, 1);
    }
    return shape;
}

struct shape *shape_share(struct shape *shape)
{
    if (shape)
        atomic_fetch_add_explicit(&shape->references, 1, memory_order_relaxed);
    return shape;
}

void shape_release(struct shape *shape)
{
    if (!shape || atomic_fetch_sub_explicit(&shape->references, 1, memory_order_acq_rel) > 1)
        return;
    shape_release(shape->each);
    for (size_t i = 0; shape->kind == SHAPE_LIST && i < shape->count; i++)
        shape_release(shape->parts[i].shape);
    free(shape);
}

static struct shape *block_at(ptrdiff_t offset, size_t bytes)
{
    return shape_new((struct shape){.kind = SHAPE_BLOCK,
                                    .size = bytes,
                                    .runs = 1,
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
    } else if (each->kind == SHAPE_BLOCK && (count == 1 || stride == (ptrdiff_t)each->size)) {
        shape = block_at(offset + each->offset, count * each->size);
    } else if (count == 1 && offset == 0) {
        shape = shape_share(each);
    } else if (each->kind == SHAPE_REPEAT &&
               (count == 1 || (size_t)stride == each->count * (size_t)each->stride)) {
        shape = repeat_at(offset + each->offset, count * each->count, each->stride,
                          shape_share(each->each));
    } else {
        shape = shape_new((struct shape){.kind = SHAPE_REPEAT,
                                         .size = count * each->size,
                                         .runs = count * each->runs,
                                         .offset = offset,
                                         .low = offset + each->low + (last < 0 ? last : 0),
                                         .high = offset + each->high + (last > 0 ? last : 0),
                                         .count = count,
                                         .stride = stride},
                          0);
        if (shape)
            shape->each = shape_share(each);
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
                     capacity);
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

struct shape *shape_close(struct shape *list)
{
    if (!list)
        return NULL;
    const struct part *first = list->parts;
    const ptrdiff_t stride = list->count > 1 ? first[1].offset - first[0].offset : 0;
    if (!is_regular(list, stride))
        return list;
    struct shape *shape = list->count == 0 ? shape_block(0)
                                           : repeat_at(first->offset, list->count, stride,
                                                       first->shape ? shape_share(first->shape)
                                                                    : shape_block(first->end));
    shape_release(list);
    return shape;
}
