/* Copies from one layout to another, with no packed copy between them wherever that is faster. */
#include "ops/layout.h"
#include "ops/loops.h"

/* ---- Both sides are strided: each stretch of the source is copied into one of the target ---- */

struct place_in_runs {
    struct runs runs;
    size_t within; /* the first of them */
};

static void advance(struct place_in_runs *place, size_t runs)
{
    place->runs.start = address_plus(place->runs.start, (ptrdiff_t)runs * place->runs.stride);
    place->runs.count -= runs;
    place->within = 0;
}

static void advance_within(struct place_in_runs *place, size_t bytes)
{
    if ((place->within += bytes) == place->runs.bytes)
        advance(place, 1);
}

/* Copies as many whole runs of the finer side as fit evenly into the coarser, from where both
 * stand. Returns false if there is none. */
static bool copy_evenly(struct place_in_runs *to, struct place_in_runs *from)
{
    struct place_in_runs *fine = to->runs.bytes < from->runs.bytes ? to : from;
    struct place_in_runs *coarse = fine == to ? from : to;
    const size_t bytes = fine->runs.bytes, room = coarse->runs.bytes - coarse->within;
    if (fine->within > 0 || room < bytes)
        return false;
    size_t count = smaller(room / bytes, fine->runs.count), rows = 1;
    const bool fills_runs = count * bytes == coarse->runs.bytes;
    if (fills_runs)
        rows = smaller(coarse->runs.count, fine->runs.count / count);
    struct lattice fines = {fine->runs.start, fine->runs.stride,
                            (ptrdiff_t)count * fine->runs.stride};
    struct lattice coarses = {coarse->runs.start + coarse->within, (ptrdiff_t)bytes,
                              coarse->runs.stride};
    advance(fine, count * rows);
    if (fills_runs)
        advance(coarse, rows);
    else
        advance_within(coarse, count * bytes);
    if (count == 1) { /* then the rows are the inner loop */
        coarses.stride = coarses.row_stride;
        count = rows;
        rows = 1;
    }
    copy_lattice(fine == to ? &fines : &coarses, fine == to ? &coarses : &fines, bytes, count,
                 rows);
    return true;
}

static void fill_from(void *target, const struct runs *runs)
{
    struct place_in_runs *to = target, from = {*runs, 0};
    while (from.runs.count > 0) {
        if (copy_evenly(to, &from))
            continue;
        const size_t bytes = smaller(to->runs.bytes - to->within, from.runs.bytes - from.within);
        move_bytes(to->runs.start + to->within, from.runs.start + from.within, bytes);
        advance_within(to, bytes);
        advance_within(&from, bytes);
    }
}

/* The side that is not being walked, and how far the copy has come. */
struct other_side {
    const struct buffer *buffer;
    size_t position;
};

static void fill_stretch(void *source, const struct runs *runs)
{
    struct other_side *from = source;
    const size_t bytes = runs->bytes * runs->count;
    buffer_walk(from->buffer, from->position, bytes, fill_from, &(struct place_in_runs){*runs, 0});
    from->position += bytes;
}

/* ---- One side has long runs, and each is the packed form of some of the other ---- */

static void pack_into_runs(void *source, const struct runs *runs)
{
    struct other_side *from = source;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)runs->count; i++, from->position += runs->bytes)
        layout_pack(runs->start + i * runs->stride, from->buffer, from->position, runs->bytes);
}

static void unpack_from_runs(void *target, const struct runs *runs)
{
    struct other_side *to = target;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)runs->count; i++, to->position += runs->bytes)
        layout_unpack(to->buffer, to->position, runs->start + i * runs->stride, runs->bytes);
}

/* ---- Short, irregular runs on both sides: two tight loops beat one that follows both ---- */

static NEVER_INLINE void copy_staged(const struct buffer *to, const struct buffer *from,
                                     size_t bytes)
{
    alignas(CACHE_LINE) char staged[8 * KIB]; /* stays in the first cache */
    for (size_t done = 0; done < bytes; done += sizeof staged) {
        const size_t part = smaller(bytes - done, sizeof staged);
        layout_pack(staged, from, done, part);
        layout_unpack(to, done, staged, part);
    }
}

static void copy_by_walking(const struct buffer *to, const struct buffer *from, size_t bytes)
{
    enum { LONG = 512 }; /* a step of a walk costs as much as copying this many bytes again */
    const size_t fine = smaller(to->layout->grain, from->layout->grain);
    const size_t coarse = larger(to->layout->grain, from->layout->grain);
    if (smaller(to->layout->stretch, from->layout->stretch) >= LONG &&
        (coarse >= LONG || coarse % fine == 0))
        buffer_walk(to, 0, bytes, fill_stretch, &(struct other_side){from, 0});
    else if (to->layout->grain >= LONG)
        buffer_walk(to, 0, bytes, pack_into_runs, &(struct other_side){from, 0});
    else if (from->layout->grain >= LONG)
        buffer_walk(from, 0, bytes, unpack_from_runs, &(struct other_side){to, 0});
    else
        copy_staged(to, from, bytes);
}

/* ---- Subarrays whose planes have one form: a single loop, with no walk for each plane ---- */

static bool has_planes(const struct buffer *buffer, size_t bytes)
{
    const struct shape *shape = buffer->layout->shape;
    return shape->kind == SHAPE_REPEAT && shape->each->kind == SHAPE_REPEAT &&
           shape->each->each->kind == SHAPE_BLOCK && buffer->skip + bytes <= shape->size;
}

static struct lattice planes_from(const struct buffer *buffer, size_t position)
{
    const struct shape *shape = buffer->layout->shape, *plane = shape->each;
    const ptrdiff_t first = (ptrdiff_t)((buffer->skip + position) / plane->size);
    return (struct lattice){address_plus(buffer->base, shape->offset + first * shape->stride +
                                                           plane->offset + plane->each->offset),
                            plane->stride, shape->stride};
}

static void copy_between_layouts(const struct buffer *to, const struct buffer *from, size_t bytes)
{
    const struct shape *plane = to->layout->shape->each, *other = from->layout->shape->each;
    if (!has_planes(to, bytes) || !has_planes(from, bytes) || plane->size != other->size ||
        plane->count != other->count || to->skip != from->skip) {
        copy_by_walking(to, from, bytes);
        return;
    }
    const size_t head = smaller((plane->size - to->skip % plane->size) % plane->size, bytes);
    const size_t planes = (bytes - head) / plane->size, done = head + planes * plane->size;
    const struct lattice target = planes_from(to, head), source = planes_from(from, head);
    const struct buffer rest_to = buffer_from(*to, done), rest_from = buffer_from(*from, done);
    if (head > 0)
        copy_by_walking(to, from, head);
    copy_lattice(&target, &source, plane->each->size, plane->count, planes);
    if (done < bytes)
        copy_by_walking(&rest_to, &rest_from, bytes - done);
}

void buffer_copy(const struct buffer *to, const struct buffer *from, size_t bytes)
{
    struct runs runs;
    if (bytes == 0)
        return;
    if (!to->layout && !from->layout) {
        if (to->base != from->base)
            move_bytes(to->base, from->base, bytes);
    } else if (!to->layout) {
        if (buffer_is_runs(from, bytes, &runs))
            runs_gather(to->base, &runs);
        else
            layout_pack(to->base, from, 0, bytes);
    } else if (!from->layout) {
        if (buffer_is_runs(to, bytes, &runs))
            runs_scatter(&runs, from->base);
        else
            layout_unpack(to, 0, from->base, bytes);
    } else {
        copy_between_layouts(to, from, bytes);
    }
}
