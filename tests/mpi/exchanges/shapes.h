/* The datatypes of blocks, with type maps that are worked out without MPI. */
#ifndef TESTS_SHAPES_H
#define TESTS_SHAPES_H

#include "support/layouts.h"

/* All but BYTES are made of ints, and so match each other. */
enum {
    BYTES,
    INTS,
    SPACED_INTS,   /* with a hole after each */
    BACKWARD_INTS, /* with a negative extent */
    FIRST_LAYOUT,  /* from here on, the catalogue of layouts.h */
    SHAPES = FIRST_LAYOUT + LAYOUT_COUNT,
};
/* A multiple of every shape's size. */
enum { SHAPE_GRANULE = LAYOUT_ELEMENTS * sizeof(int) };

struct shape {
    MPI_Datatype type;
    MPI_Aint size, extent;
    MPI_Aint lower, upper; /* the bounds of one element's data */
    const int *positions;  /* of its ints, if it has several */
};

void shapes_open(void);
void shapes_close(void);

/* Each call makes a new type, so that a test can free it early. */
struct shape shape_create(int number);
/* Moves the type to an absolute address, for MPI_BOTTOM. The type map stays relative to it. */
void shape_anchor(struct shape *shape, const void *address);
/* The type map lives on. A second call does nothing. */
void shape_free_type(struct shape *shape);

/* The bounds of `count` elements, from the address of the first. */
MPI_Aint shape_lowest(const struct shape *shape, MPI_Count count);
MPI_Aint shape_highest(const struct shape *shape, MPI_Count count);
/* Writes the first `bytes` of the data that `seed` stands for. */
void shape_fill(const struct shape *shape, unsigned char *address, size_t bytes, unsigned seed);

#endif
