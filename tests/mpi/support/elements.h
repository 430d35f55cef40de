/* MPI's predefined types and ops, modelled in plain arithmetic, one element at a time. */
#ifndef TESTS_ELEMENTS_H
#define TESTS_ELEMENTS_H

#include "harness.h"

enum { LARGEST_ELEMENT = 32 };

/* The standard's groups of types, by which it says what each op accepts. */
enum type_group {
    C_INTEGER = 1,
    OTHER_INTEGER = 2, /* Fortran's, and MPI_AINT, MPI_OFFSET and MPI_COUNT */
    FLOATING = 4,
    LOGICAL = 8,
    COMPLEX = 16,
    BYTE = 32,
    PAIR = 64,
    TEXT = 128,
};

struct field {
    enum { ABSENT, SIGNED, UNSIGNED, IEEE, LONG_DOUBLE } format;
    size_t offset, size;
};

struct element {
    const char *name;
    MPI_Datatype type;
    enum type_group group;
    size_t extent;
    struct field first, second; /* value and index, or real and imaginary part */
};

struct operation {
    const char *name;
    MPI_Op op;
    unsigned groups;
};

extern const struct element elements[];
extern const int element_count;
/* Some builds of Open MPI have no MPI_COMPLEX32, and give it a size of 0. */
bool host_lacks(const struct element *element);
/* The reductions come first, and then MPI_REPLACE and MPI_NO_OP. */
extern const struct operation operations[];
enum { REDUCTION_COUNT = 12, OPERATION_COUNT = 14 };

const struct element *element_of(MPI_Datatype type);

/* Whether the op accepts the type. Under TEST_HOST_ONLY, leaves out what the host gets wrong. */
bool op_accepts(const struct operation *operation, const struct element *element);

/* Writes a value, but no padding, at any alignment. The values of up to 17 contributors combine
 * under `op` without rounding or overflow, in any order. */
void element_fill(const struct element *element, MPI_Op op, void *at, unsigned seed,
                  int contributor);
/* right = left op right; MPI_REPLACE copies left. */
void element_combine(const struct element *element, MPI_Op op, const void *left, void *right);
/* Equal values and equal padding. */
bool element_same(const struct element *element, const void *one, const void *other);

/* Well-mixed bits that depend on both arguments. */
unsigned long long scramble(unsigned seed, int contributor);

#endif
