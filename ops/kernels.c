/* Built once per instruction set, with KERNEL_TABLE as the name of the table. */
#include "ops/kernels.h"

#ifndef KERNEL_TABLE
#define KERNEL_TABLE kernels_baseline
#endif

/* Operands are the same or apart, so no iteration depends on another. */
#if defined(__clang__)
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety) interleave_count(2)")
#pragma clang diagnostic ignored "-Wpass-failed" /* the widest types have no vectors */
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif
#define ROLLED _Pragma("GCC unroll 1")
#define UNROLLED _Pragma("GCC unroll 8")

// clang-format off
/* X(element, C type, op, result for operands a and b). Integers wrap, signed ones too. */
#define ORDER_OPS(X, E, T) X(E, T, MAX, a > b ? a : b) X(E, T, MIN, a < b ? a : b)
#define TRUTH_OPS(X, E, T)                                                                         \
    X(E, T, LAND, (a != 0) & (b != 0))                                                             \
    X(E, T, LOR, (a != 0) | (b != 0))                                                              \
    X(E, T, LXOR, (a != 0) ^ (b != 0))
#define INTEGER_OPS(X, E, T)                                                                       \
    ORDER_OPS(X, E, T)                                                                             \
    TRUTH_OPS(X, E, T)                                                                             \
    X(E, T, SUM, (uint64_t)a + (uint64_t)b)                                                        \
    X(E, T, PROD, (uint64_t)(a) * (uint64_t)(b))                                                   \
    X(E, T, BAND, (a) & (b))                                                                       \
    X(E, T, BOR, a | b)                                                                            \
    X(E, T, BXOR, a ^ b)
#define REAL_OPS(X, E, T)                                                                          \
    ORDER_OPS(X, E, T) TRUTH_OPS(X, E, T) X(E, T, SUM, a + b) X(E, T, PROD, (a) * (b))
/* A true result is one of the operands, so it is true to whichever compiler wrote them. */
#define LOGICAL_OPS(X, E, T)                                                                       \
    X(E, T, LAND, a ? b : 0) X(E, T, LOR, a ? a : b) X(E, T, LXOR, a && b ? 0 : a | b)
// clang-format on

/* An x87 store writes 10 bytes of 16. Clearing the rest makes equal results equal bytes. */
#define PADDING(T) (__builtin_types_compatible_p(T, long double) && __LDBL_MANT_DIG__ == 64 ? 6 : 0)
#define STORE(T, address, value)                                                                   \
    do {                                                                                           \
        *(address) = (T)(value);                                                                   \
        if (PADDING(T) > 0)                                                                        \
            memset((char *)((address) + 1) - PADDING(T), 0, PADDING(T) + !PADDING(T));             \
    } while (0)

#define SCALAR_KERNEL(E, T, OP, expression)                                                        \
    static void OP##_of_##E(void *result, const void *left, const void *right, size_t bytes)       \
    {                                                                                              \
        typedef T loose __attribute__((aligned(1), may_alias));                                    \
        INDEPENDENT                                                                                \
        for (size_t i = 0; i < bytes / sizeof(T); i++) {                                           \
            const T a = ((const loose *)left)[i], b = ((const loose *)right)[i];                   \
            STORE(T, (loose *)result + i, expression);                                             \
        }                                                                                          \
    }

/* GCC 12 would fuse the products into the sums, despite -ffp-contract=off, in whole vectors but not
 * in the remainder. So the products go through memory that the compiler cannot see into. */
#define COMPLEX_PRODUCT(E, T)                                                                      \
    static void PROD_of_##E(void *result, const void *left, const void *right, size_t bytes)       \
    {                                                                                              \
        typedef T loose __attribute__((aligned(1), may_alias));                                    \
        T first[128], second[LENGTH(first)];                                                       \
        for (size_t done = 0; done < bytes / sizeof(T); done += LENGTH(first)) {                   \
            const size_t pairs = smaller(bytes / sizeof(T) - done, LENGTH(first)) / 2;             \
            const loose *a = (const loose *)left + done, *b = (const loose *)right + done;         \
            for (size_t i = 0; i < pairs; i++) {                                                   \
                first[2 * i] = a[2 * i] * b[2 * i];                                                \
                first[2 * i + 1] = a[2 * i] * b[2 * i + 1];                                        \
                second[2 * i] = a[2 * i + 1] * b[2 * i + 1];                                       \
                second[2 * i + 1] = a[2 * i + 1] * b[2 * i];                                       \
            }                                                                                      \
            __asm__("" : "+m"(first), "+m"(second));                                               \
            for (size_t i = 0; i < pairs; i++) {                                                   \
                STORE(T, (loose *)result + done + 2 * i, first[2 * i] - second[2 * i]);            \
                STORE(T, (loose *)result + done + 2 * i + 1,                                       \
                      first[2 * i + 1] + second[2 * i + 1]);                                       \
            }                                                                                      \
        }                                                                                          \
    }

#define PAIR_KERNEL(E, V, I, OP, beats)                                                            \
    static void OP##_of_##E(void *result, const void *left, const void *right, size_t bytes)       \
    {                                                                                              \
        struct __attribute__((packed, may_alias)) pair {                                           \
            V value;                                                                               \
            I index;                                                                               \
        };                                                                                         \
        const struct pair *a = left, *b = right;                                                   \
        for (size_t i = 0; i < bytes / sizeof *a; i++) {                                           \
            const bool second = b[i].value beats a[i].value ||                                     \
                                (b[i].value == a[i].value && b[i].index < a[i].index);             \
            memmove((struct pair *)result + i, second ? &b[i] : &a[i], sizeof *a);                 \
        }                                                                                          \
    }

/* The pairs of MPI's C binding whose structs have padding. */
#define PADDED_PAIRS(X)                                                                            \
    X(SHORT_INT, int16_t, int32_t)                                                                 \
    X(LONG_INT, int64_t, int32_t)                                                                  \
    X(DOUBLE_INT, double, int32_t) X(LONG_DOUBLE_INT, long double, int32_t)

#if defined(__AVX512F__)
#include "ops/padded_avx512.h"
#elif defined(__AVX2__)
#include "ops/padded_avx2.h"
#endif

/* Returns how many of the first pairs the instruction set's vectors have done. */
ALWAYS_INLINE size_t try_vectors(void *inout, const void *in, size_t count, enum element element,
                                 enum op op)
{
#if defined(__AVX512F__)
    if (element == ELEMENT_LONG_DOUBLE_INT)
        return 0;
    locate_in_vectors(inout, in, count, element, op);
    return count;
#elif defined(__AVX2__)
    if (element == ELEMENT_SHORT_INT)
        return locate_shorts_in_fours(inout, in, count, op);
    return element == ELEMENT_DOUBLE_INT || element == ELEMENT_LONG_INT
               ? locate_in_fours(inout, in, count, element == ELEMENT_DOUBLE_INT, op)
               : 0;
#else
    (void)inout, (void)in, (void)count, (void)element, (void)op;
    return 0;
#endif
}

/* Equal integer pairs have equal bits, so they need no store. Two zeros may differ in sign. */
#define PADDED_PAIR_KERNEL(E, V, I, OP, beats)                                                     \
    static void OP##_of_padded_##E(void *inout, const void *in, size_t count)                      \
    {                                                                                              \
        struct pair {                                                                              \
            V value;                                                                               \
            I index;                                                                               \
        };                                                                                         \
        typedef V value_type __attribute__((aligned(1), may_alias));                               \
        typedef I index_type __attribute__((aligned(1), may_alias));                               \
        const size_t apart = offsetof(struct pair, index);                                         \
        const bool is_integer =                                                                    \
            ELEMENT_##E == ELEMENT_SHORT_INT || ELEMENT_##E == ELEMENT_LONG_INT;                   \
        const size_t done = try_vectors(inout, in, count, ELEMENT_##E, OP_##OP);                   \
        const char *a = (const char *)in + done * sizeof(struct pair);                             \
        char *b = (char *)inout + done * sizeof(struct pair);                                      \
        for (count -= done; count-- > 0; a += sizeof(struct pair), b += sizeof(struct pair)) {     \
            const V left = *(const value_type *)a, right = *(const value_type *)b;                 \
            const I first = *(const index_type *)(a + apart),                                      \
                    second = *(const index_type *)(b + apart);                                     \
            if (right beats left ||                                                                \
                (right == left && (is_integer ? second <= first : second < first)))                \
                continue;                                                                          \
            memcpy(b, a, sizeof(V));                                                               \
            memcpy(b + apart, a + apart, sizeof(I));                                               \
        }                                                                                          \
    }

#if defined(__AVX512F__)
enum { VECTOR = 64 };
#elif defined(__AVX2__)
enum { VECTOR = 32 };
#else
enum { VECTOR = 16 };
#endif

/* Stores go to one array at a time, four vectors each: alternating them measured 12% slower. */
#define FETCHING_KERNEL(E, T)                                                                      \
    static void fetch_and_sum_##E(void *old, void *sums, const void *terms, size_t bytes)          \
    {                                                                                              \
        typedef T vector __attribute__((vector_size(VECTOR), aligned(1), may_alias));              \
        vector *copy = old, *sum = sums;                                                           \
        const vector *term = terms;                                                                \
        for (; bytes >= 4 * sizeof(vector); bytes -= 4 * sizeof(vector)) {                         \
            const vector a = sum[0], b = sum[1], c = sum[2], d = sum[3];                           \
            const vector w = a + term[0], x = b + term[1], y = c + term[2], z = d + term[3];       \
            copy[0] = a, copy[1] = b, copy[2] = c, copy[3] = d;                                    \
            sum[0] = w, sum[1] = x, sum[2] = y, sum[3] = z;                                        \
            copy += 4, sum += 4, term += 4;                                                        \
        }                                                                                          \
        if (bytes > 0)                                                                             \
            SUM_of_##E(sum, memcpy(copy, sum, bytes), term, bytes);                                \
    }

#define ADD_VECTOR(T, width, sum, term)                                                            \
    do {                                                                                           \
        typedef T vector __attribute__((vector_size(width), aligned(1), may_alias));               \
        *(vector *)(sum) += *(const vector *)(term);                                               \
    } while (0)

/* The runs of a patch are short, so a run has no prologue, and its rest takes no loop. */
#define STRIDED_KERNEL(E, T)                                                                       \
    static void strided_sum_##E(void *sums, ptrdiff_t stride, const void *terms, size_t bytes,     \
                                size_t count)                                                      \
    {                                                                                              \
        typedef T loose __attribute__((aligned(1), may_alias));                                    \
        const size_t step = (size_t)4 * VECTOR, whole = round_down(bytes, step);                   \
        const char *term = terms;                                                                  \
        ROLLED                                                                                     \
        for (uintptr_t run = (uintptr_t)sums; count > 0; count--, run += (uintptr_t)stride) {      \
            char *sum = (char *)run;                                                               \
            ROLLED                                                                                 \
            for (const char *end = term + whole; term < end; sum += step, term += step)            \
                for (size_t at = 0; at < step; at += VECTOR)                                       \
                    ADD_VECTOR(T, VECTOR, sum + at, term + at);                                    \
            if (whole == bytes)                                                                    \
                continue;                                                                          \
            UNROLLED                                                                               \
            for (size_t width = step / 2; width >= sizeof(T); width /= 2) {                        \
                if (!(bytes & width))                                                              \
                    continue;                                                                      \
                for (size_t at = 0; width >= VECTOR && at < width; at += VECTOR)                   \
                    ADD_VECTOR(T, VECTOR, sum + at, term + at);                                    \
                for (size_t at = 0; width >= 16 && at < width % VECTOR; at += 16)                  \
                    ADD_VECTOR(T, 16, sum + at, term + at);                                        \
                for (size_t at = 0; width < 16 && at < width; at += sizeof(T))                     \
                    *(loose *)(sum + at) += *(const loose *)(term + at);                           \
                sum += width, term += width;                                                       \
            }                                                                                      \
        }                                                                                          \
    }

#define INTEGER_KERNELS(E, T) INTEGER_OPS(SCALAR_KERNEL, E, T)
#define LOGICAL_KERNELS(E, T) LOGICAL_OPS(SCALAR_KERNEL, E, T)
#define REAL_KERNELS(E, T) REAL_OPS(SCALAR_KERNEL, E, T)
#define COMPLEX_KERNELS(E, T) SCALAR_KERNEL(E, T, SUM, a + b) COMPLEX_PRODUCT(E, T)
#define PAIR_KERNELS(E, V, I) PAIR_KERNEL(E, V, I, MINLOC, <) PAIR_KERNEL(E, V, I, MAXLOC, >)
#define SPECIAL_SUMS(E, T) FETCHING_KERNEL(E, T) STRIDED_KERNEL(E, T)
#define PADDED_KERNELS(E, V, I)                                                                    \
    PADDED_PAIR_KERNEL(E, V, I, MINLOC, <) PADDED_PAIR_KERNEL(E, V, I, MAXLOC, >)

INTEGER_ELEMENTS(INTEGER_KERNELS)
LOGICAL_ELEMENTS(LOGICAL_KERNELS)
REAL_ELEMENTS(REAL_KERNELS)
COMPLEX_ELEMENTS(COMPLEX_KERNELS)
PAIR_ELEMENTS(PAIR_KERNELS)
PADDED_PAIRS(PADDED_KERNELS)
SPECIAL_SUMS(UINT32, uint32_t)
SPECIAL_SUMS(UINT64, uint64_t)
SPECIAL_SUMS(FLOAT, float)
SPECIAL_SUMS(DOUBLE, double)

#define ENTRY(E, T, OP, expression) [ELEMENT_##E][OP_##OP] = OP##_of_##E,
#define INTEGER_ENTRIES(E, T) INTEGER_OPS(ENTRY, E, T)
#define LOGICAL_ENTRIES(E, T) LOGICAL_OPS(ENTRY, E, T)
#define REAL_ENTRIES(E, T) REAL_OPS(ENTRY, E, T)
#define COMPLEX_ENTRIES(E, T) ENTRY(E, T, SUM, ) ENTRY(E, T, PROD, )
#define PAIR_ENTRIES(E, V, I) ENTRY(E, V, MINLOC, ) ENTRY(E, V, MAXLOC, )
#define PADDED_ENTRIES(E, V, I) [ELEMENT_##E] = {MINLOC_of_padded_##E, MAXLOC_of_padded_##E},

extern const struct kernel_table KERNEL_TABLE;
// clang-format off
#define SPECIAL_ENTRIES(name) \
    [ELEMENT_INT32] = name##_UINT32, [ELEMENT_UINT32] = name##_UINT32, \
    [ELEMENT_INT64] = name##_UINT64, [ELEMENT_UINT64] = name##_UINT64, \
    [ELEMENT_FLOAT] = name##_FLOAT, [ELEMENT_FLOAT_COMPLEX] = name##_FLOAT, \
    [ELEMENT_DOUBLE] = name##_DOUBLE, [ELEMENT_DOUBLE_COMPLEX] = name##_DOUBLE,
const struct kernel_table KERNEL_TABLE = {{
    INTEGER_ELEMENTS(INTEGER_ENTRIES)
    LOGICAL_ELEMENTS(LOGICAL_ENTRIES)
    REAL_ELEMENTS(REAL_ENTRIES)
    COMPLEX_ELEMENTS(COMPLEX_ENTRIES)
    PAIR_ELEMENTS(PAIR_ENTRIES)
}, {
    SPECIAL_ENTRIES(fetch_and_sum)
}, {
    SPECIAL_ENTRIES(strided_sum)
}, {
    PADDED_PAIRS(PADDED_ENTRIES)
}};
// clang-format on
