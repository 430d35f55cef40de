/* A shape is the tree of strided loops behind a layout. It is immutable, shared, and counted by
 * references. */
#ifndef OPS_SHAPE_H
#define OPS_SHAPE_H

#include "shm/base.h"

struct part {
    ptrdiff_t offset;
    size_t end;          /* the position after it, within the list */
    struct shape *shape; /* NULL: a plain run */
};

struct shape {
    enum { SHAPE_BLOCK, SHAPE_REPEAT, SHAPE_LIST, SHAPE_INDEX } kind;
    _Atomic size_t references;
    size_t size, runs, stretches;
    ptrdiff_t offset;    /* of everything in it */
    ptrdiff_t low, high; /* with the offset */
    size_t count;        /* repetitions, or parts */
    ptrdiff_t stride;
    struct shape *each;
    /* A list of alike or short parts also has the same bytes as an index, which is quicker to pack:
     * `count` instances of `each` at the `offsets`. */
    struct shape *index;
    int32_t *offsets;
    struct part parts[];
};

/* The part of a list that holds a position. */
static inline size_t shape_part_at(const struct shape *list, size_t position)
{
    size_t index = 0;
    for (size_t above = position > 0 ? list->count - 1 : 0; index < above;) {
        const size_t middle = (index + above) / 2;
        if (list->parts[middle].end > position)
            above = middle;
        else
            index = middle + 1;
    }
    return index;
}

/* Each of these takes over the references that it is given, and returns NULL if memory runs out or
 * if it is given NULL. */
struct shape *shape_block(size_t bytes);
struct shape *shape_repeat(size_t count, ptrdiff_t stride, struct shape *each);
struct shape *shape_shift(ptrdiff_t offset, struct shape *shape);
/* A list is made with room for `capacity` parts, filled in order, then closed. A part is `count`
 * instances of `each`, `stride` apart; appending leaves the caller its reference to `each`. */
struct shape *shape_list(size_t capacity);
struct shape *shape_append(struct shape *list, ptrdiff_t offset, size_t count, ptrdiff_t stride,
                           struct shape *each);
struct shape *shape_close(struct shape *list);

struct shape *shape_share(struct shape *shape);
void shape_release(struct shape *shape);
/* For a new shape that is never to be freed. Sharing and releasing it then write nothing. */
void shape_make_permanent(struct shape *shape);

#endif
