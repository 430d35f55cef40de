/* Where the bytes of a datatype lie: a small tree of strided loops, whose size follows the
 * arguments that made the type and not the number of its elements.
 *
 * A position counts bytes in the packed stream of any number of consecutive instances. A walk can
 * start at any position, so transfers are cut into chunks without keeping state. */
#ifndef OPS_LAYOUT_H
#define OPS_LAYOUT_H

#include "ops/shape.h"
#include "shm/copy.h"

struct layout {
    struct shape *shape;
    size_t size;         /* packed bytes of one instance */
    ptrdiff_t extent;    /* from one instance to the next */
    ptrdiff_t low, high; /* one instance touches nothing outside [low, high) */
    size_t grain;        /* the mean length of a run */
    size_t stretch;      /* and that of the evenly spaced runs that a walk visits at once */
    bool solid;          /* one instance is one run */
    bool dense;          /* so is any number of them */
};

/* The layout owns the reference to `shape`. */
struct layout layout_of(struct shape *shape, ptrdiff_t extent);

/* The span of `count` instances, at least one. Returns false if it does not fit the type. */
static inline bool layout_span(const struct layout *layout, size_t count, ptrdiff_t *low,
                               ptrdiff_t *high)
{
    ptrdiff_t last;
    return !__builtin_mul_overflow(count - 1, layout->extent, &last) &&
           !__builtin_add_overflow(layout->low, last < 0 ? last : 0, low) &&
           !__builtin_add_overflow(layout->high, last > 0 ? last : 0, high);
}

/* Data of some layout. The base may be null, or an address in another process. */
struct buffer {
    char *base;
    const struct layout *layout; /* NULL: packed bytes from `base` on */
    size_t skip;                 /* added to positions; 0 without a layout */
};

static inline char *address_plus(const void *address, ptrdiff_t offset)
{
    return (char *)((uintptr_t)address + (uintptr_t)offset);
}

static inline struct buffer buffer_packed(const void *base)
{
    return (struct buffer){.base = (char *)base};
}

static inline struct buffer buffer_of(const void *base, size_t count, const struct layout *layout)
{
    if (likely(layout->dense || (layout->solid && count <= 1)))
        return buffer_packed(address_plus(base, layout->low));
    return (struct buffer){.base = (char *)base, .layout = layout};
}

/* Assigns that field by field, since GCC would copy a whole struct through the stack, and stall. */
ALWAYS_INLINE void buffer_set(struct buffer *buffer, const void *base, size_t count,
                              const struct layout *layout)
{
    const struct buffer made = buffer_of(base, count, layout);
    buffer->base = made.base;
    buffer->layout = made.layout;
    buffer->skip = 0;
}

/* The part of a buffer that starts at a position. */
static inline struct buffer buffer_from(struct buffer buffer, size_t position)
{
    if (buffer.layout)
        buffer.skip += position;
    else
        buffer.base = address_plus(buffer.base, (ptrdiff_t)position);
    return buffer;
}

/* `count` runs of `bytes` each, the first at `start`. */
struct runs {
    char *start;
    size_t bytes, count;
    ptrdiff_t stride;
};
typedef void visitor(void *context, const struct runs *runs);

/* Whether the first `bytes` of a buffer with a layout are one instance of evenly spaced runs. */
static inline bool buffer_is_runs(const struct buffer *buffer, size_t bytes, struct runs *runs)
{
    const struct shape *shape = buffer->layout->shape, *run = shape->each;
    if (shape->kind != SHAPE_REPEAT || run->kind != SHAPE_BLOCK || buffer->skip > 0 ||
        bytes != shape->size)
        return false;
    *runs = (struct runs){address_plus(buffer->base, shape->offset + run->offset), run->size,
                          shape->count, shape->stride};
    return true;
}

/* Visits the runs that hold `bytes` from a position on, in order. */
void buffer_walk(const struct buffer *buffer, size_t position, size_t bytes, visitor *visit,
                 void *context);

void runs_gather(void *packed, const struct runs *runs);
void runs_scatter(const struct runs *runs, const void *packed);
void layout_pack(void *packed, const struct buffer *buffer, size_t position, size_t bytes);
void layout_unpack(const struct buffer *buffer, size_t position, const void *packed, size_t bytes);

ALWAYS_INLINE void buffer_read(void *packed, const struct buffer *buffer, size_t position,
                               size_t bytes)
{
    if (unlikely(buffer->layout))
        layout_pack(packed, buffer, position, bytes);
    else
        copy_bytes(packed, address_plus(buffer->base, (ptrdiff_t)position), bytes);
}

ALWAYS_INLINE void buffer_write(const struct buffer *buffer, size_t position, const void *packed,
                                size_t bytes)
{
    if (unlikely(buffer->layout))
        layout_unpack(buffer, position, packed, bytes);
    else
        copy_bytes(address_plus(buffer->base, (ptrdiff_t)position), packed, bytes);
}

/* Packed bytes to read: where they are if they are packed already, otherwise in `scratch`. */
static inline const void *buffer_view(const struct buffer *buffer, size_t position, size_t bytes,
                                      void *scratch)
{
    if (likely(!buffer->layout))
        return address_plus(buffer->base, (ptrdiff_t)position);
    layout_pack(scratch, buffer, position, bytes);
    return scratch;
}

/* The buffers may be parts of one, if `to` starts no later than `from`. */
void buffer_copy(const struct buffer *to, const struct buffer *from, size_t bytes);

/* The same for the bytes from one position on in both. */
ALWAYS_INLINE void buffer_copy_part(const struct buffer *to, const struct buffer *from,
                                    size_t position, size_t bytes)
{
    if (likely(!from->layout)) {
        buffer_write(to, position, address_plus(from->base, (ptrdiff_t)position), bytes);
    } else {
        const struct buffer rest_to = buffer_from(*to, position),
                            rest_from = buffer_from(*from, position);
        buffer_copy(&rest_to, &rest_from, bytes);
    }
}

#endif
