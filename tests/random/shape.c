#include "shape.h"

#include "draw.h"
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_BLOCKS = 6, MAX_DEPTH = 3 };

/* A constructor makes a type from `copies` of a child, and says where each copy starts. */
struct construction {
    const struct shape *child;
    int copies;
    MPI_Aint *starts;
    MPI_Datatype handle;
    MPI_Aint whole_array; /* the extent, if the constructor sets one */
    bool large;           /* use the MPI_Count form */
};

static int draw_divisor(size_t number)
{
    size_t divisor = 1 + draw_below(number < 24 ? number : 24);
    while (number % divisor)
        divisor--;
    return (int)(one_in(2) ? divisor : number / divisor);
}

static MPI_Aint draw_gap(const struct shape *child)
{
    return (MPI_Aint)(draw_below(3) * (one_in(3) ? 1 : child->element->extent));
}

static void contiguous(struct construction *new)
{
    for (int i = 0; i < new->copies; i++)
        new->starts[i] = i *new->child->extent;
    if (new->copies == 1)
        MPI_Type_dup(new->child->handle, &new->handle);
    else if (new->large)
        MPI_Type_contiguous_c(new->copies, new->child->handle, &new->handle);
    else
        MPI_Type_contiguous(new->copies, new->child->handle, &new->handle);
}

static void strided(struct construction *new, bool in_bytes)
{
    MPI_Aint extent = new->child->extent;
    int block = draw_divisor(new->copies), count = new->copies / block;
    MPI_Aint stride = block * extent + (in_bytes ? draw_gap(new->child) : one_in(2) * extent);
    if (one_in(5))
        stride = -stride;
    for (int i = 0; i < new->copies; i++)
        new->starts[i] = i / block *stride + i % block *extent;
    if (in_bytes)
        MPI_Type_create_hvector(count, block, stride, new->child->handle, &new->handle);
    else if (new->large)
        MPI_Type_vector_c(count, block, stride / extent, new->child->handle, &new->handle);
    else
        MPI_Type_vector(count, block, (int)(stride / extent), new->child->handle, &new->handle);
}

static void vector(struct construction *new)
{
    strided(new, false);
}

static void hvector(struct construction *new)
{
    strided(new, true);
}

struct blocks {
    int count, lengths[MAX_BLOCKS], indices[MAX_BLOCKS];
    MPI_Aint bytes[MAX_BLOCKS];
};

/* Blocks lie in any order, may be empty, and may start below the buffer's address. */
static struct blocks draw_blocks(struct construction *new, bool in_bytes, bool equal)
{
    struct blocks blocks = {.count = 1 + (int)draw_below(MAX_BLOCKS)};
    while (equal && new->copies % blocks.count)
        blocks.count--;
    for (int i = 0, left = new->copies; i < blocks.count; left -= blocks.lengths[i++]) {
        bool even = equal || i == blocks.count - 1;
        blocks.lengths[i] = even ? left / (blocks.count - i) : (int)draw_below((size_t)left + 1);
    }
    int order[MAX_BLOCKS];
    draw_order(order, blocks.count);
    MPI_Aint extent = new->child->extent, next = one_in(4) ? -extent : 0;
    for (int i = 0; i < blocks.count; i++) {
        next += in_bytes ? draw_gap(new->child) : one_in(3) * extent;
        blocks.bytes[order[i]] = next;
        blocks.indices[order[i]] = (int)(next / extent);
        next += blocks.lengths[order[i]] * extent;
    }
    for (int i = 0, copy = 0; i < blocks.count; i++)
        for (int j = 0; j < blocks.lengths[i]; j++)
            new->starts[copy++] = blocks.bytes[i] + j *extent;
    return blocks;
}

static void indexed(struct construction *new)
{
    struct blocks blocks = draw_blocks(new, false, false);
    MPI_Type_indexed(blocks.count, blocks.lengths, blocks.indices, new->child->handle,
                     &new->handle);
}

static void hindexed(struct construction *new)
{
    struct blocks blocks = draw_blocks(new, true, false);
    MPI_Type_create_hindexed(blocks.count, blocks.lengths, blocks.bytes, new->child->handle,
                             &new->handle);
}

static void indexed_block(struct construction *new)
{
    struct blocks blocks = draw_blocks(new, false, true);
    MPI_Type_create_indexed_block(blocks.count, blocks.lengths[0], blocks.indices,
                                  new->child->handle, &new->handle);
}

static void hindexed_block(struct construction *new)
{
    struct blocks blocks = draw_blocks(new, true, true);
    MPI_Type_create_hindexed_block(blocks.count, blocks.lengths[0], blocks.bytes,
                                   new->child->handle, &new->handle);
}

static void structure(struct construction *new)
{
    struct blocks blocks = draw_blocks(new, true, false);
    MPI_Datatype types[MAX_BLOCKS];
    for (int i = 0; i < MAX_BLOCKS; i++)
        types[i] = new->child->handle;
    MPI_Type_create_struct(blocks.count, blocks.lengths, blocks.bytes, types, &new->handle);
}

/* Dimensions are listed slowest first, and reversed for Fortran's order. */
#define IN_ORDER(fortran, slow, fast)                                                              \
    ((int[]){(fortran) ? (fast) : (slow), (fortran) ? (slow) : (fast)})

static void subarray(struct construction *new)
{
    int columns = draw_divisor(new->copies), rows = new->copies / columns;
    int top = one_in(2), left = one_in(2);
    int height = top + rows + one_in(4), width = left + columns + one_in(4);
    bool fortran = one_in(2);
    for (int i = 0; i < new->copies; i++)
        new->starts[i] = ((top + i / columns) * width + left + i % columns) * new->child->extent;
    new->whole_array = new->child->extent *height *width;
    MPI_Type_create_subarray(2, IN_ORDER(fortran, height, width), IN_ORDER(fortran, rows, columns),
                             IN_ORDER(fortran, top, left),
                             fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C, new->child->handle,
                             &new->handle);
}

/* Rows go to one of two processes in blocks, columns to one of two cyclically. */
static void darray(struct construction *new)
{
    int columns = draw_divisor(new->copies), rows = new->copies / columns;
    int cycle = draw_divisor(columns), down = 1 + one_in(3), across = 1 + one_in(2);
    if (cycle == MPI_DISTRIBUTE_DFLT_DARG) /* which is 19 in the standard ABI */
        cycle = 1;
    int my_row = (int)draw_below(down), my_column = (int)draw_below(across);
    int height = rows * down, width = columns * across;
    bool fortran = one_in(2);
    for (int i = 0; i < new->copies; i++) {
        int column = (i % columns / cycle * across + my_column) * cycle + i % cycle;
        new->starts[i] = ((my_row * rows + i / columns) * width + column) * new->child->extent;
    }
    new->whole_array = new->child->extent *height *width;
    /* The grid of processes is row-major in either order. */
    int rank = fortran ? my_column * down + my_row : my_row * across + my_column;
    MPI_Type_create_darray(
        down * across, rank, 2, IN_ORDER(fortran, height, width),
        IN_ORDER(fortran, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC),
        IN_ORDER(fortran, MPI_DISTRIBUTE_DFLT_DARG, cycle), IN_ORDER(fortran, down, across),
        fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C, new->child->handle, &new->handle);
}

/* A matrix by columns: the repeated type is narrower than its data, so the copies interleave. */
static void transposed(struct construction *new)
{
    int columns = draw_divisor(new->copies), rows = new->copies / columns;
    MPI_Datatype column, narrow;
    for (int i = 0; i < new->copies; i++)
        new->starts[i] = (i % rows * columns + i / rows) * new->child->extent;
    MPI_Type_vector(rows, 1, columns, new->child->handle, &column);
    MPI_Type_create_resized(column, 0, new->child->extent, &narrow);
    MPI_Type_contiguous(columns, narrow, &new->handle);
    MPI_Type_free(&column);
    MPI_Type_free(&narrow);
}

#define NAMED(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }
static const struct constructor {
    const char *name;
    void (*construct)(struct construction *);
} constructors[] = {
    NAMED(contiguous), NAMED(vector),        NAMED(hvector),        NAMED(indexed),
    NAMED(hindexed),   NAMED(indexed_block), NAMED(hindexed_block), NAMED(structure),
    NAMED(subarray),   NAMED(darray),        NAMED(transposed),
};

static struct shape *shape_new(const struct element *element, size_t length)
{
    struct shape *shape = allocate(sizeof *shape);
    *shape = (struct shape){.element = element,
                            .handle = element->handle,
                            .length = length,
                            .offsets = allocate(length * sizeof(MPI_Aint)),
                            .extent = (MPI_Aint)element->extent};
    return shape;
}

/* Hosts may pad an extent for alignment, so the type is resized wherever it differs from ours. */
static void set_bounds(struct shape *shape, const struct construction *new)
{
    MPI_Aint first = new->starts[0], last = first, host_lower, host_extent;
    for (int i = 1; i < new->copies; i++) {
        first = new->starts[i] < first ? new->starts[i] : first;
        last = new->starts[i] > last ? new->starts[i] : last;
    }
    if (new->whole_array) {
        first = 0;
        last = new->whole_array - new->child->extent;
    }
    MPI_Aint before = one_in(6) ? draw_gap(shape) : 0, after = one_in(6) ? draw_gap(shape) : 0;
    shape->lower = first + new->child->lower - before;
    shape->extent = before + last - first + new->child->extent + after;
    shape->handle = new->handle;
    MPI_Type_get_extent(new->handle, &host_lower, &host_extent);
    if (host_lower != shape->lower || host_extent != shape->extent) {
        MPI_Datatype unresized = new->handle;
        MPI_Type_create_resized(unresized, shape->lower, shape->extent, &shape->handle);
        MPI_Type_free(&unresized);
    }
}

/* Takes the child over. */
static struct shape *wrap(struct shape *child, int copies)
{
    const struct constructor *constructor = &DRAW_FROM(constructors);
    struct construction new = {.child = child,
                               .copies = copies,
                               .starts = allocate((size_t)copies * sizeof(MPI_Aint)),
                               .large = one_in(4)};
    constructor->construct(&new);
    struct shape *shape = shape_new(child->element, child->length * (size_t)copies);
    for (size_t i = 0; i < shape->length; i++)
        shape->offsets[i] = new.starts[i / child->length] + child->offsets[i % child->length];
    set_bounds(shape, &new);
    snprintf(shape->recipe, sizeof shape->recipe, "%.14s %d of %.60s", constructor->name, copies,
             child->recipe);
    free(new.starts);
    shape_free(child);
    return shape;
}

struct shape *shape_draw(const struct element *element, size_t length, bool derived)
{
    struct shape *shape = shape_new(element, 1);
    snprintf(shape->recipe, sizeof shape->recipe, "%s", element->name);
    if (!derived)
        return shape;
    /* Each level may multiply the span by nine, which long vectors cannot afford. */
    size_t depth = 1 + draw_below(length * element->extent > (size_t)128 * KIB ? 1 : MAX_DEPTH);
    for (size_t left = length ? length : 1; depth > 0; depth--) {
        int copies = draw_divisor(left);
        shape = wrap(shape, copies);
        left /= (size_t)copies;
    }
    MPI_Type_commit(&shape->handle);
    return shape;
}

MPI_Datatype shape_at_address(const struct shape *shape, const void *address)
{
    MPI_Aint absolute;
    MPI_Datatype shifted, repeatable;
    MPI_Get_address(address, &absolute);
    MPI_Type_create_hindexed_block(1, 1, &absolute, shape->handle, &shifted);
    MPI_Type_create_resized(shifted, absolute + shape->lower, shape->extent, &repeatable);
    MPI_Type_free(&shifted);
    MPI_Type_commit(&repeatable);
    return repeatable;
}

void shape_free_handle(struct shape *shape)
{
    if (shape->handle != shape->element->handle && shape->handle != MPI_DATATYPE_NULL)
        MPI_Type_free(&shape->handle);
}

void shape_free(struct shape *shape)
{
    shape_free_handle(shape);
    free(shape->offsets);
    free(shape);
}

MPI_Aint shape_offset(const struct shape *shape, size_t index)
{
    if (shape->length == 1)
        return (MPI_Aint)index * shape->extent + shape->offsets[0];
    return (MPI_Aint)(index / shape->length) * shape->extent +
           shape->offsets[index % shape->length];
}

size_t shape_span(const struct shape *shape, size_t length)
{
    return length / shape->length * (size_t)shape->extent;
}
