/* Walks layouts, and copies along them. */
#include "ops/layout.h"

struct walk {
    visitor *visit;
    void *context;
};

static void visit_run(const struct walk *walk, char *start, size_t bytes)
{
    walk->visit(walk->context, &(struct runs){.start = start, .bytes = bytes, .count = 1});
}

static void walk_shape(const struct walk *walk, const struct shape *shape, char *base,
                       size_t position, size_t bytes);

static void walk_repeated(const struct walk *walk, const struct shape *each, ptrdiff_t stride,
                          char *base, size_t position, size_t bytes)
{
    if (position >= each->size) {
        base = address_plus(base, (ptrdiff_t)(position / each->size) * stride);
        position %= each->size;
    }
    while (bytes > 0) {
        size_t count = 1, taken = smaller(bytes, each->size - position);
        if (each->kind == SHAPE_BLOCK && taken == each->size) {
            count = bytes / taken;
            walk->visit(walk->context,
                        &(struct runs){address_plus(base, each->offset), taken, count, stride});
            taken *= count;
        } else {
            walk_shape(walk, each, base, position, taken);
        }
        base = address_plus(base, (ptrdiff_t)count * stride);
        bytes -= taken;
        position = 0;
    }
}

static void walk_list(const struct walk *walk, const struct shape *list, char *base,
                      size_t position, size_t bytes)
{
    size_t index = 0;
    for (size_t above = position > 0 ? list->count - 1 : 0; index < above;) {
        const size_t middle = (index + above) / 2;
        if (list->parts[middle].end > position)
            above = middle;
        else
            index = middle + 1;
    }
    size_t within = position - (index > 0 ? list->parts[index - 1].end : 0);
    for (const struct part *part = &list->parts[index]; bytes > 0; part++) {
        const size_t taken = smaller(bytes, part->end - position);
        if (part->shape)
            walk_shape(walk, part->shape, address_plus(base, part->offset), within, taken);
        else
            visit_run(walk, address_plus(base, part->offset + (ptrdiff_t)within), taken);
        position += taken;
        bytes -= taken;
        within = 0;
    }
}

static void walk_shape(const struct walk *walk, const struct shape *shape, char *base,
                       size_t position, size_t bytes)
{
    base = address_plus(base, shape->offset);
    if (shape->kind == SHAPE_BLOCK)
        visit_run(walk, address_plus(base, (ptrdiff_t)position), bytes);
    else if (shape->kind == SHAPE_REPEAT)
        walk_repeated(walk, shape->each, shape->stride, base, position, bytes);
    else
        walk_list(walk, shape, base, position, bytes);
}

void buffer_walk(const struct buffer *buffer, size_t position, size_t bytes, visitor *visit,
                 void *context)
{
    const struct walk walk = {visit, context};
    if (bytes == 0)
        return;
    if (buffer->layout)
        walk_repeated(&walk, buffer->layout->shape, buffer->layout->extent, buffer->base,
                      buffer->skip + position, bytes);
    else
        visit_run(&walk, address_plus(buffer->base, (ptrdiff_t)position), bytes);
}

ALWAYS_INLINE void copy_each(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                             size_t bytes, size_t count)
{
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        move_bytes(to + i * to_stride, from + i * from_stride, bytes);
}

/* With a constant length, the copy of a short run is one or two moves instead of a call. */
ALWAYS_INLINE void copy_strided(char *to, ptrdiff_t to_stride, const char *from,
                                ptrdiff_t from_stride, size_t bytes, size_t count)
{
#define FIXED(length)                                                                              \
    case length:                                                                                   \
        copy_each(to, to_stride, from, from_stride, length, count);                                \
        break;
    // clang-format off
    switch (bytes) {
    FIXED(1) FIXED(2) FIXED(4) FIXED(8) FIXED(12) FIXED(16) FIXED(24) FIXED(32)
    default:
        copy_each(to, to_stride, from, from_stride, bytes, count);
    }
    // clang-format on
}

void runs_gather(void *packed, const struct runs *runs)
{
    copy_strided(packed, (ptrdiff_t)runs->bytes, runs->start, runs->stride, runs->bytes,
                 runs->count);
}

void runs_scatter(const struct runs *runs, const void *packed)
{
    copy_strided(runs->start, runs->stride, packed, (ptrdiff_t)runs->bytes, runs->bytes,
                 runs->count);
}

static void gather_next(void *context, const struct runs *runs)
{
    char **packed = context;
    runs_gather(*packed, runs);
    *packed += runs->bytes * runs->count;
}

static void scatter_next(void *context, const struct runs *runs)
{
    const char **packed = context;
    runs_scatter(runs, *packed);
    *packed += runs->bytes * runs->count;
}

void layout_pack(void *packed, const struct buffer *buffer, size_t position, size_t bytes)
{
    char *next = packed;
    buffer_walk(buffer, position, bytes, gather_next, &next);
}

void layout_unpack(const struct buffer *buffer, size_t position, const void *packed, size_t bytes)
{
    const char *next = packed;
    buffer_walk(buffer, position, bytes, scatter_next, &next);
}

void buffer_copy(const struct buffer *to, const struct buffer *from, size_t bytes)
{
    if (bytes == 0)
        return;
    if (!to->layout && !from->layout) {
        if (to->base != from->base)
            move_bytes(to->base, from->base, bytes);
    } else if (!to->layout) {
        layout_pack(to->base, from, 0, bytes);
    } else if (!from->layout) {
        layout_unpack(to, 0, from->base, bytes);
    } else {
        char staged[8 * KIB]; /* stays in the first cache */
        for (size_t done = 0; done < bytes; done += sizeof staged) {
            const size_t part = smaller(bytes - done, sizeof staged);
            layout_pack(staged, from, done, part);
            layout_unpack(to, done, staged, part);
        }
    }
}

struct layout layout_of(struct shape *shape, ptrdiff_t extent)
{
    const bool solid = shape->kind == SHAPE_BLOCK;
    return (struct layout){.shape = shape,
                           .size = shape->size,
                           .extent = extent,
                           .low = shape->low,
                           .high = shape->high,
                           .grain = shape->size / larger(shape->runs, 1),
                           .solid = solid,
                           .dense = solid && (extent == (ptrdiff_t)shape->size || !shape->size)};
}
