#include "shapes.h"

#include "support/elements.h"

#include <string.h>

/* Data is a stretch of this cycle. Its length in ints is a prime, so that no misplaced chunk can
 * look right. */
enum { CYCLE_INTS = 65521, CYCLE_BYTES = CYCLE_INTS * sizeof(int) };
static unsigned cycle[CYCLE_INTS];
static struct layout layouts[LAYOUT_COUNT];

void shapes_open(void)
{
    for (int i = 0; i < CYCLE_INTS; i++)
        cycle[i] = (unsigned)(scramble(i, 0) >> 24);
    layouts_create(MPI_INT, layouts);
}

void shapes_close(void)
{
    layouts_free(layouts);
}

static struct shape from_layout(const struct layout *layout)
{
    struct shape shape = {.size = SHAPE_GRANULE, .positions = layout->positions};
    int first = layout->positions[0], last = first;
    for (int i = 1; i < LAYOUT_ELEMENTS; i++) {
        first = layout->positions[i] < first ? layout->positions[i] : first;
        last = layout->positions[i] > last ? layout->positions[i] : last;
    }
    shape.lower = first * (MPI_Aint)sizeof(int);
    shape.upper = (last + 1) * (MPI_Aint)sizeof(int);
    shape.extent = shape.upper - shape.lower;
    MPI_Datatype whole;
    MPI_Type_contiguous(layout->count, layout->type, &whole);
    MPI_Type_create_resized(whole, shape.lower, shape.extent, &shape.type);
    MPI_Type_free(&whole);
    MPI_Type_commit(&shape.type);
    return shape;
}

struct shape shape_create(int number)
{
    const MPI_Aint size = number == BYTES ? 1 : sizeof(int);
    struct shape shape = {number == BYTES ? MPI_BYTE : MPI_INT, size, size, .upper = size};
    if (number >= FIRST_LAYOUT)
        return from_layout(&layouts[number - FIRST_LAYOUT]);
    if (number >= SPACED_INTS) {
        shape.extent = number == SPACED_INTS ? 2 * size : -size;
        MPI_Type_create_resized(MPI_INT, 0, shape.extent, &shape.type);
        MPI_Type_commit(&shape.type);
    }
    return shape;
}

void shape_anchor(struct shape *shape, const void *address)
{
    MPI_Aint absolute;
    MPI_Datatype moved;
    MPI_Get_address(address, &absolute);
    MPI_Type_create_hindexed_block(1, 1, &absolute, shape->type, &moved);
    shape_free_type(shape);
    MPI_Type_create_resized(moved, absolute + shape->lower, shape->extent, &shape->type);
    MPI_Type_free(&moved);
    MPI_Type_commit(&shape->type);
}

void shape_free_type(struct shape *shape)
{
    if (shape->type != MPI_BYTE && shape->type != MPI_INT && shape->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&shape->type);
}

MPI_Aint shape_lowest(const struct shape *shape, MPI_Count count)
{
    return count == 0 ? 0 : shape->lower + (shape->extent < 0 ? (count - 1) * shape->extent : 0);
}

MPI_Aint shape_highest(const struct shape *shape, MPI_Count count)
{
    return count == 0 ? 0 : shape->upper + (shape->extent > 0 ? (count - 1) * shape->extent : 0);
}

static void fill_densely(unsigned char *address, size_t bytes, size_t start)
{
    for (size_t done = 0; done < bytes; start = 0) {
        const size_t run = bytes - done < CYCLE_BYTES - start ? bytes - done : CYCLE_BYTES - start;
        memcpy(address + done, (const unsigned char *)cycle + start, run);
        done += run;
    }
}

void shape_fill(const struct shape *shape, unsigned char *address, size_t bytes, unsigned seed)
{
    size_t next = seed % CYCLE_INTS;
    if (!shape->positions && shape->extent == shape->size) {
        fill_densely(address, bytes, next * sizeof(int));
        return;
    }
    const int ints = shape->positions ? LAYOUT_ELEMENTS : 1;
    for (size_t left = bytes / sizeof(int); left > 0; address += shape->extent) {
        for (int i = 0; i < ints && left > 0; i++, left--) {
            const MPI_Aint position = shape->positions ? shape->positions[i] : 0;
            memcpy(address + position * (MPI_Aint)sizeof(int), &cycle[next], sizeof(int));
            next = next + 1 < CYCLE_INTS ? next + 1 : 0;
        }
    }
}
