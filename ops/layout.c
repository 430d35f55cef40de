/* Describes and walks layouts. pack.c and relayout.c copy along them. */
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
    const size_t index = shape_part_at(list, position);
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

struct layout layout_of(struct shape *shape, ptrdiff_t extent)
{
    const bool solid = shape->kind == SHAPE_BLOCK;
    return (struct layout){.shape = shape,
                           .size = shape->size,
                           .extent = extent,
                           .low = shape->low,
                           .high = shape->high,
                           .grain = shape->runs > 1 ? shape->size / shape->runs : shape->size,
                           .stretch = solid                  ? SIZE_MAX
                                      : shape->stretches > 1 ? shape->size / shape->stretches
                                                             : shape->size,
                           .solid = solid,
                           .dense = solid && (extent == (ptrdiff_t)shape->size || !shape->size)};
}
