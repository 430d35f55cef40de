/* The kinds of number that can be reduced, and the predefined operations.
 *
 * Kernels work on packed data: a pair is its value directly followed by its index, with no padding,
 * and nothing need be aligned. */
#ifndef OPS_ELEMENT_H
#define OPS_ELEMENT_H

#include "shm/base.h"

#if __LDBL_MANT_DIG__ == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

// clang-format off
/* X(name, C type). A logical is Fortran's: its true value is the compiler's choice. */
#define INTEGER_ELEMENTS(X)                                                                        \
    X(INT8, int8_t) X(INT16, int16_t) X(INT32, int32_t) X(INT64, int64_t)                          \
    X(UINT8, uint8_t) X(UINT16, uint16_t) X(UINT32, uint32_t) X(UINT64, uint64_t)
#define LOGICAL_ELEMENTS(X)                                                                        \
    X(LOGICAL8, uint8_t) X(LOGICAL16, uint16_t) X(LOGICAL32, uint32_t) X(LOGICAL64, uint64_t)
#define REAL_ELEMENTS(X) X(FLOAT, float) X(DOUBLE, double) X(LONG_DOUBLE, long double) X(QUAD, quad)
/* X(name, C type of each part) */
#define COMPLEX_ELEMENTS(X)                                                                        \
    X(FLOAT_COMPLEX, float) X(DOUBLE_COMPLEX, double) X(LONG_DOUBLE_COMPLEX, long double)          \
    X(QUAD_COMPLEX, quad)
/* X(name, value type, index type) */
#define PAIR_ELEMENTS(X)                                                                           \
    X(SHORT_INT, int16_t, int32_t) X(INT_INT, int32_t, int32_t) X(LONG_INT, int64_t, int32_t)      \
    X(FLOAT_INT, float, int32_t) X(DOUBLE_INT, double, int32_t)                                    \
    X(LONG_DOUBLE_INT, long double, int32_t) X(FLOAT_FLOAT, float, float)                          \
    X(DOUBLE_DOUBLE, double, double) X(SHORT_LONG, int16_t, int64_t) X(INT_LONG, int32_t, int64_t) \
    X(LONG_LONG, int64_t, int64_t) X(FLOAT_LONG, float, int64_t) X(DOUBLE_LONG, double, int64_t)   \
    X(LONG_DOUBLE_LONG, long double, int64_t) X(QUAD_LONG, quad, int64_t)

#define ELEMENT_NAME(name, ...) ELEMENT_##name,
enum element {
    ELEMENT_OPAQUE, /* no kernel knows it */
    INTEGER_ELEMENTS(ELEMENT_NAME)
    LOGICAL_ELEMENTS(ELEMENT_NAME)
    REAL_ELEMENTS(ELEMENT_NAME)
    COMPLEX_ELEMENTS(ELEMENT_NAME)
    PAIR_ELEMENTS(ELEMENT_NAME)
    ELEMENT_COUNT
};
// clang-format on

enum op {
    OP_MAX,
    OP_MIN,
    OP_SUM,
    OP_PROD,
    OP_LAND,
    OP_BAND,
    OP_LOR,
    OP_BOR,
    OP_LXOR,
    OP_BXOR,
    OP_MINLOC,
    OP_MAXLOC,
    OP_REPLACE, /* this and the next have no kernels */
    OP_NO_OP,
    OP_COUNT
};

/* The packed length, or 0 for an opaque one. */
static inline size_t element_bytes(enum element element)
{
#define ONE_PART(name, T) [ELEMENT_##name] = sizeof(T),
#define TWO_PARTS(name, T) [ELEMENT_##name] = 2 * sizeof(T),
#define VALUE_AND_INDEX(name, V, I) [ELEMENT_##name] = sizeof(V) + sizeof(I),
    // clang-format off
    static const uint8_t bytes[ELEMENT_COUNT] = {
        INTEGER_ELEMENTS(ONE_PART) LOGICAL_ELEMENTS(ONE_PART) REAL_ELEMENTS(ONE_PART)
        COMPLEX_ELEMENTS(TWO_PARTS) PAIR_ELEMENTS(VALUE_AND_INDEX)
    };
    // clang-format on
    return bytes[element];
}

static inline bool element_is_integer(enum element element)
{
    return element >= ELEMENT_INT8 && element <= ELEMENT_UINT64;
}

static inline bool element_is_unsigned(enum element element)
{
    return element >= ELEMENT_UINT8 && element <= ELEMENT_UINT64;
}

/* Whether arithmetic on it rounds, so that the order of operands shows in the result. */
static inline bool element_is_inexact(enum element element)
{
    return element >= ELEMENT_FLOAT && element <= ELEMENT_QUAD_COMPLEX;
}

static inline bool element_is_pair(enum element element)
{
    return element >= ELEMENT_SHORT_INT;
}

#endif
