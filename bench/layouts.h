/* Noncontiguous data as applications have it: each kind as an MPI datatype, and as the loops that a
 * programmer would write instead. */
#ifndef BENCH_LAYOUTS_H
#define BENCH_LAYOUTS_H

#include "side.h"

/* The lengths of a 3-D array's axes, or a place in it; x is contiguous. */
struct axes {
    int z, y, x;
};

struct layout {
    MPI_Datatype type; /* not yet committed */
    int instances;     /* of the type */
    size_t size, span; /* bytes of data, and of the array that holds them */

    /* What the loops read, so that the compiler knows none of it. */
    int count, length, stride; /* of blocks; the last two count elements */
    int *firsts, *lengths;     /* of irregular blocks; for free() */
    struct axes part, whole, corner;
};

typedef void copy_loop(void *to, const void *from, const struct layout *layout);

struct layout_kind {
    /* A layout of at least `bytes` of data, in whole blocks. */
    struct layout (*make)(const struct calls *mpi, size_t bytes);
    copy_loop *pack, *unpack;
};

extern const struct layout_kind face_1, face_2, face_4, face_8, face_16, face_24, face_rows,
    subarray, index_list, indexed, struct_2, struct_3;

/* The part that `subarray` has, at another place in an array of another shape. */
struct layout make_other_subarray(const struct calls *mpi, size_t bytes);
void copy_subarray(void *to, const struct layout *target, const void *from,
                   const struct layout *source);

#endif
