/* Vector kernels for every element and predefined operation. One source, kernels.c, is built once
 * per instruction set; all builds give the same bits. */
#ifndef OPS_KERNELS_H
#define OPS_KERNELS_H

#include "ops/element.h"

/* result[i] = left[i] op right[i] over `bytes`. The result may be either operand, but must not
 * overlap one in any other way. */
typedef void kernel(void *result, const void *left, const void *right, size_t bytes);

/* old[i] = sums[i], then sums[i] += terms[i], in one pass. The three are apart. */
typedef void fetching_kernel(void *old, void *sums, const void *terms, size_t bytes);

/* Adds packed terms to `count` runs of `bytes` each, which lie `stride` apart from `sums` on. */
typedef void strided_kernel(void *sums, ptrdiff_t stride, const void *terms, size_t bytes,
                            size_t count);

/* inout[i] = in[i] op inout[i], on `count` C structs of a value and an int. It leaves their padding
 * alone. */
typedef void padded_kernel(void *inout, const void *in, size_t count);

struct kernel_table {
    kernel *of[ELEMENT_COUNT][OP_COUNT];           /* NULL where the operation is not defined */
    fetching_kernel *fetch_and_sum[ELEMENT_COUNT]; /* only for the commonest elements */
    strided_kernel *strided_sum[ELEMENT_COUNT];    /* likewise */
    padded_kernel *padded[ELEMENT_COUNT][2]; /* MINLOC and MAXLOC, of the pairs that have padding */
};

enum isa { ISA_BEST, ISA_BASELINE, ISA_AVX2, ISA_AVX512 };
extern HIDDEN const char *const isa_names[ISA_AVX512 + 2]; /* ends with NULL */

extern HIDDEN const struct kernel_table *kernels;
/* Points `kernels` at the best build that the processor can run, up to `limit`, and returns it. */
enum isa kernels_choose(enum isa limit);

/* A way to combine packed data: a kernel, or else `custom` with the same contract. */
struct combiner {
    kernel *kernel;
    void (*custom)(const struct combiner *combiner, void *result, const void *left,
                   const void *right, size_t bytes);
    size_t unit;         /* lengths are multiples of this */
    bool ordered;        /* ranks must be combined strictly from left to right */
    bool noncommutative; /* ranks may be grouped at will, but must keep their order */
    /* It must be given the whole vector in one call, or in a reduce-scatter whole blocks. */
    bool whole;
};

static inline void combine(const struct combiner *combiner, void *result, const void *left,
                           const void *right, size_t bytes)
{
    if (likely(combiner->kernel))
        combiner->kernel(result, left, right, bytes);
    else
        combiner->custom(combiner, result, left, right, bytes);
}

#endif
