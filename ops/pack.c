/* Packs and unpacks along a layout. The recursion hands down a whole series of instances of a shape
 * at a time, so that each of the loops in loops.h gets as many blocks as possible. */
#include "ops/layout.h"
#include "ops/loops.h"

/* Whole instances of one shape. */
struct series {
    char *base, *packed;
    size_t count;
    ptrdiff_t stride;
    const int32_t *offsets; /* from the base, in place of the stride; or NULL */
    size_t packed_stride;
};

enum direction { PACKS, UNPACKS };

ALWAYS_INLINE char *instance_at(const struct series *series, size_t index)
{
    return address_plus(series->base, series->offsets ? series->offsets[index]
                                                      : (ptrdiff_t)index * series->stride);
}

/* The instances from `first` on of a repeat or an index. */
ALWAYS_INLINE struct series series_in(const struct shape *shape, char *base, size_t first,
                                      size_t count, char *packed)
{
    base = address_plus(base, shape->offset + (ptrdiff_t)first * shape->stride);
    return (struct series){base,
                           packed,
                           count,
                           shape->stride,
                           shape->offsets ? shape->offsets + first : NULL,
                           shape->each->size};
}

ALWAYS_INLINE void copy_toward(enum direction direction, const struct lattice *placed,
                               const struct lattice *packed, size_t bytes, size_t count,
                               size_t rows)
{
    copy_lattice(direction == PACKS ? packed : placed, direction == PACKS ? placed : packed, bytes,
                 count, rows);
}

ALWAYS_INLINE void copy_blocks(enum direction direction, const struct series *series,
                               ptrdiff_t offset, size_t bytes)
{
    char *base = address_plus(series->base, offset);
    const struct index_list list = {base, series->offsets, series->packed, series->packed_stride};
    if (!series->offsets)
        copy_toward(direction, &(struct lattice){base, series->stride, 0},
                    &(struct lattice){series->packed, (ptrdiff_t)series->packed_stride, 0}, bytes,
                    series->count, 1);
    else if (direction == PACKS)
        gather_indexed(&list, bytes, series->count);
    else
        scatter_indexed(&list, bytes, series->count);
}

static void copy_series(enum direction direction, const struct shape *shape,
                        const struct series *series);

/* The parts of one instance of a list, from `first` up to `end`. */
static void copy_parts(enum direction direction, const struct shape *list, char *base, size_t first,
                       size_t end, char *packed)
{
    size_t position = first > 0 ? list->parts[first - 1].end : 0;
    for (const struct part *part = &list->parts[first]; part < &list->parts[end]; part++) {
        char *placed = address_plus(base, part->offset);
        const size_t bytes = part->end - position;
        if (unlikely(part->shape))
            copy_series(direction, part->shape, &(struct series){placed, packed, .count = 1});
        else if (direction == PACKS)
            copy_block(packed, placed, bytes);
        else
            copy_block(placed, packed, bytes);
        packed += bytes;
        position += bytes;
    }
}

/* An array of small structs goes field by field, over as many as stay in the first cache. That
 * changes the order of the stores, so the instances must not overlap. */
static bool goes_by_fields(const struct shape *list, const struct series *series)
{
    enum { MOST_FIELDS = 16, LEAST_INSTANCES = 8, LONGEST = 512 };
    const size_t distance = (size_t)(series->stride < 0 ? -series->stride : series->stride);
    return list->count <= MOST_FIELDS && list->size <= LONGEST &&
           series->count >= LEAST_INSTANCES &&
           (series->offsets || distance >= (size_t)(list->high - list->low));
}

/* Returns false unless all fields fit one pass. */
static bool copy_in_one_pass(enum direction direction, const struct shape *list,
                             const struct series *series)
{
    struct field_moves fields = {0};
    size_t position = 0;
    for (const struct part *part = list->parts; position < list->size; position = part++->end) {
        const ptrdiff_t placed = part->offset - list->parts->offset, packed = (ptrdiff_t)position;
        if (part->shape ||
            !field_moves_add(&fields, direction == PACKS ? packed : placed,
                             direction == PACKS ? placed : packed, part->end - position))
            return false;
    }
    const struct lattice placed = {address_plus(series->base, list->offset + list->parts->offset),
                                   series->stride, 0};
    const struct lattice packed = {series->packed, (ptrdiff_t)series->packed_stride, 0};
    copy_fields(direction == PACKS ? &packed : &placed, direction == PACKS ? &placed : &packed,
                &fields, series->count);
    return true;
}

static void copy_by_fields(enum direction direction, const struct shape *list,
                           const struct series *series)
{
    enum { TILE_BYTES = 8 << 10 };
    const size_t footprint = smaller((size_t)(list->high - list->low), list->count * CACHE_LINE);
    const size_t tile = TILE_BYTES / larger(footprint, list->size);
    for (size_t first = 0; first < series->count; first += tile) {
        struct series some = *series;
        some.count = smaller(series->count - first, tile);
        some.offsets = series->offsets ? series->offsets + first : NULL;
        char *base =
            address_plus(series->offsets ? series->base : instance_at(series, first), list->offset);
        size_t position = 0;
        for (const struct part *part = list->parts; position < list->size; position = part++->end) {
            some.base = address_plus(base, part->offset);
            some.packed = series->packed + first * series->packed_stride + position;
            if (part->shape)
                copy_series(direction, part->shape, &some);
            else
                copy_blocks(direction, &some, 0, part->end - position);
        }
    }
}

static void copy_series(enum direction direction, const struct shape *shape,
                        const struct series *series)
{
    if (shape->kind == SHAPE_BLOCK) {
        copy_blocks(direction, series, shape->offset, shape->size);
    } else if (shape->kind == SHAPE_LIST && goes_by_fields(shape, series)) {
        if (series->offsets || !copy_in_one_pass(direction, shape, series))
            copy_by_fields(direction, shape, series);
    } else if (shape->kind == SHAPE_REPEAT && shape->each->kind == SHAPE_BLOCK &&
               !series->offsets) {
        const struct shape *block = shape->each;
        copy_toward(direction,
                    &(struct lattice){address_plus(series->base, shape->offset + block->offset),
                                      shape->stride, series->stride},
                    &(struct lattice){series->packed, (ptrdiff_t)block->size,
                                      (ptrdiff_t)series->packed_stride},
                    block->size, shape->count, series->count);
    } else {
        shape = shape->index ? shape->index : shape;
        for (size_t i = 0; i < series->count; i++) {
            char *base = instance_at(series, i),
                 *packed = series->packed + i * series->packed_stride;
            if (shape->kind == SHAPE_LIST) {
                copy_parts(direction, shape, address_plus(base, shape->offset), 0, shape->count,
                           packed);
            } else {
                const struct series inner = series_in(shape, base, 0, shape->count, packed);
                copy_series(direction, shape->each, &inner);
            }
        }
    }
}

/* ---- Ranges, which may begin and end within an instance ---- */

static void copy_range(enum direction direction, const struct shape *shape, char *base,
                       size_t position, size_t bytes, char *packed);

static void copy_range_of_repeat(enum direction direction, const struct shape *shape, char *base,
                                 size_t position, size_t bytes, char *packed)
{
    const struct shape *each = shape->each;
    size_t first = position < each->size ? 0 : position / each->size;
    for (position -= first * each->size; bytes > 0; position = 0) {
        const size_t count = position > 0 || bytes < each->size ? 0
                             : bytes == each->size              ? 1
                                                                : bytes / each->size;
        const size_t taken = count > 0 ? count * each->size : smaller(bytes, each->size - position);
        const struct series series = series_in(shape, base, first, count, packed);
        if (count > 0)
            copy_series(direction, each, &series);
        else
            copy_range(direction, each, instance_at(&series, 0), position, taken, packed);
        first += larger(count, 1);
        packed += taken;
        bytes -= taken;
    }
}

static void copy_run(enum direction direction, char *placed, char *packed, size_t bytes)
{
    move_bytes(direction == PACKS ? packed : placed, direction == PACKS ? placed : packed, bytes);
}

/* Copies what lies of the range in one part, and returns its length. */
static size_t copy_within_part(enum direction direction, const struct shape *list, size_t index,
                               char *base, size_t position, size_t bytes, char *packed)
{
    const struct part *part = &list->parts[index];
    const size_t within = position - (index > 0 ? part[-1].end : 0);
    bytes = smaller(bytes, part->end - position);
    base = address_plus(base, part->offset);
    if (part->shape)
        copy_range(direction, part->shape, base, within, bytes, packed);
    else
        copy_run(direction, address_plus(base, (ptrdiff_t)within), packed, bytes);
    return bytes;
}

static void copy_range_of_list(enum direction direction, const struct shape *list, char *base,
                               size_t position, size_t bytes, char *packed)
{
    const size_t first = shape_part_at(list, position),
                 last = shape_part_at(list, position + bytes - 1);
    const size_t head = copy_within_part(direction, list, first, base, position, bytes, packed);
    if (first == last)
        return;
    const size_t middle = list->parts[last - 1].end - position;
    copy_parts(direction, list, base, first + 1, last, packed + head);
    copy_within_part(direction, list, last, base, position + middle, bytes - middle,
                     packed + middle);
}

static void copy_range(enum direction direction, const struct shape *shape, char *base,
                       size_t position, size_t bytes, char *packed)
{
    shape = shape->index ? shape->index : shape;
    if (shape->kind == SHAPE_BLOCK)
        copy_run(direction, address_plus(base, shape->offset + (ptrdiff_t)position), packed, bytes);
    else if (shape->kind == SHAPE_LIST)
        copy_range_of_list(direction, shape, address_plus(base, shape->offset), position, bytes,
                           packed);
    else
        copy_range_of_repeat(direction, shape, base, position, bytes, packed);
}

ALWAYS_INLINE void copy_buffer(enum direction direction, const struct buffer *buffer,
                               size_t position, size_t bytes, char *packed)
{
    struct shape instances; /* only what a repeat's range needs */
    instances.offset = 0;
    instances.stride = buffer->layout->extent;
    instances.each = buffer->layout->shape;
    instances.offsets = NULL;
    if (bytes > 0)
        copy_range_of_repeat(direction, &instances, buffer->base, buffer->skip + position, bytes,
                             packed);
}

void layout_pack(void *packed, const struct buffer *buffer, size_t position, size_t bytes)
{
    copy_buffer(PACKS, buffer, position, bytes, packed);
}

void layout_unpack(const struct buffer *buffer, size_t position, const void *packed, size_t bytes)
{
    copy_buffer(UNPACKS, buffer, position, bytes, (char *)packed);
}

void runs_gather(void *packed, const struct runs *runs)
{
    copy_lattice(&(struct lattice){packed, (ptrdiff_t)runs->bytes, 0},
                 &(struct lattice){runs->start, runs->stride, 0}, runs->bytes, runs->count, 1);
}

void runs_scatter(const struct runs *runs, const void *packed)
{
    copy_lattice(&(struct lattice){runs->start, runs->stride, 0},
                 &(struct lattice){(char *)packed, (ptrdiff_t)runs->bytes, 0}, runs->bytes,
                 runs->count, 1);
}
