/* MINLOC and MAXLOC on whole vectors of padded pairs, for the AVX-512 build of kernels.c. Masks
 * keep every load and store off the padding, and off whatever follows the last pair. */
#ifndef OPS_PADDED_AVX512_H
#define OPS_PADDED_AVX512_H

#include "ops/element.h"

#include <immintrin.h>

/* Turns pairs of a short and an int into integers, of which the winner's is the lesser. */
ALWAYS_INLINE __m512i short_int_keys(__m512i pairs, enum op op)
{
    const __m512i values = _mm512_slli_epi64(op == OP_MINLOC ? pairs : ~pairs, 48);
    return values | (_mm512_srli_epi64(pairs, 32) ^ _mm512_set1_epi64(0x80000000));
}

/* These return a mask of the 8-byte words of the pairs in which `right` stays. */
ALWAYS_INLINE __mmask8 narrow_pairs_staying(__m512i left, __m512i right, enum op op)
{
    return _mm512_cmplt_epi64_mask(short_int_keys(right, op), short_int_keys(left, op));
}

ALWAYS_INLINE __mmask8 wide_pairs_staying(__m512i left, __m512i right, bool is_double, enum op op)
{
    enum { VALUES = 0x55, INDICES = 0xaa };
    const __m512i low = op == OP_MINLOC ? right : left, high = op == OP_MINLOC ? left : right;
    const __m512d real_low = _mm512_castsi512_pd(low), real_high = _mm512_castsi512_pd(high);
    const unsigned beats = is_double
                               ? _mm512_mask_cmp_pd_mask(VALUES, real_low, real_high, _CMP_LT_OS)
                               : _mm512_mask_cmplt_epi64_mask(VALUES, low, high);
    const unsigned ties = is_double
                              ? _mm512_mask_cmp_pd_mask(VALUES, real_low, real_high, _CMP_EQ_OQ)
                              : _mm512_mask_cmpeq_epi64_mask(VALUES, low, high);
    const unsigned is_first = _mm512_mask_cmplt_epi64_mask(INDICES, _mm512_slli_epi64(right, 32),
                                                           _mm512_slli_epi64(left, 32));
    return (__mmask8)(3 * (beats | (ties & is_first >> 1)));
}

/* `fields` has a bit for each 2 bytes of data. */
ALWAYS_INLINE void locate_in_vector(char *inout, const char *in, __mmask32 fields,
                                    enum element element, enum op op)
{
    const __m512i left = _mm512_maskz_loadu_epi16(fields, in);
    const __m512i right = _mm512_maskz_loadu_epi16(fields, inout);
    const __mmask8 stays = element == ELEMENT_SHORT_INT
                               ? narrow_pairs_staying(left, right, op)
                               : wide_pairs_staying(left, right, element == ELEMENT_DOUBLE_INT, op);
    _mm512_mask_storeu_epi16(inout, fields, _mm512_mask_mov_epi64(left, stays, right));
}

/* A padded_kernel, of any padded pair but the one with a long double. */
ALWAYS_INLINE void locate_in_vectors(char *inout, const char *in, size_t count,
                                     enum element element, enum op op)
{
    const __mmask32 fields = element == ELEMENT_SHORT_INT ? 0xdddddddd : 0x3f3f3f3f;
    size_t bytes = count * (element == ELEMENT_SHORT_INT ? 8 : 16);
    for (; bytes >= 64; bytes -= 64, inout += 64, in += 64)
        locate_in_vector(inout, in, fields, element, op);
    if (bytes > 0)
        locate_in_vector(inout, in, fields & ((1u << bytes / 2) - 1), element, op);
}

#endif
