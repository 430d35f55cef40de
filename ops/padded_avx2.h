/* MINLOC and MAXLOC on padded pairs, four at a time, for the AVX2 build of
 * kernels.c. A branch for each pair takes five times as long on data that it cannot predict. The
 * padding between pairs is read, but never written. */
#ifndef OPS_PADDED_AVX2_H
#define OPS_PADDED_AVX2_H

#include "ops/element.h"

#include <immintrin.h>

enum { WIDE_PAIR_BYTES = 16, PAIRS_AT_ONCE = 4 };

struct four_pairs { /* in the order 0, 2, 1, 3 */
    __m256i values;
    __m256i indices; /* each in the upper half of its word */
};

ALWAYS_INLINE struct four_pairs load_four_pairs(const char *from)
{
    const __m256i first = _mm256_loadu_si256((const __m256i *)from);
    const __m256i second = _mm256_loadu_si256((const __m256i *)from + 1);
    return (struct four_pairs){_mm256_unpacklo_epi64(first, second),
                               _mm256_slli_epi64(_mm256_unpackhi_epi64(first, second), 32)};
}

ALWAYS_INLINE void store_four_pairs(char *to, struct four_pairs pairs)
{
    for (size_t i = 0; i < PAIRS_AT_ONCE; i++) {
        char *pair = to + (i % 2 * 2 + i / 2) * WIDE_PAIR_BYTES;
        const int64_t value = pairs.values[i];
        const int32_t index = (int32_t)((uint64_t)pairs.indices[i] >> 32);
        memcpy(pair, &value, sizeof value);
        memcpy(pair + sizeof value, &index, sizeof index);
    }
}

ALWAYS_INLINE __m256i right_stays(struct four_pairs left, struct four_pairs right, bool is_double,
                                  enum op op)
{
    const __m256i low = op == OP_MINLOC ? right.values : left.values;
    const __m256i high = op == OP_MINLOC ? left.values : right.values;
    const __m256i is_first = _mm256_cmpgt_epi64(left.indices, right.indices);
    if (!is_double)
        return _mm256_cmpgt_epi64(high, low) | (_mm256_cmpeq_epi64(low, high) & is_first);
    const __m256d real_low = _mm256_castsi256_pd(low), real_high = _mm256_castsi256_pd(high);
    return _mm256_castpd_si256(_mm256_cmp_pd(real_low, real_high, _CMP_LT_OS)) |
           (_mm256_castpd_si256(_mm256_cmp_pd(real_low, real_high, _CMP_EQ_OQ)) & is_first);
}

/* Returns how many pairs it has done. The last one is always left, since its padding may not exist.
 */
ALWAYS_INLINE size_t locate_in_fours(char *inout, const char *in, size_t count, bool is_double,
                                     enum op op)
{
    size_t done = 0;
    for (; count - done > PAIRS_AT_ONCE; done += PAIRS_AT_ONCE) {
        const struct four_pairs left = load_four_pairs(in + done * WIDE_PAIR_BYTES);
        const struct four_pairs right = load_four_pairs(inout + done * WIDE_PAIR_BYTES);
        const __m256i moves = ~right_stays(left, right, is_double, op);
        const __m256i values = (left.values ^ right.values) & moves;
        const __m256i indices = (left.indices ^ right.indices) & moves;
        if (!_mm256_testz_si256(values | indices, values | indices))
            store_four_pairs(inout + done * WIDE_PAIR_BYTES,
                             (struct four_pairs){right.values ^ values, right.indices ^ indices});
    }
    return done;
}

/* Turns pairs of a short and an int into integers, of which the winner's is the lesser. */
ALWAYS_INLINE __m256i short_int_keys(__m256i pairs, enum op op)
{
    const __m256i values = _mm256_slli_epi64(op == OP_MINLOC ? pairs : ~pairs, 48);
    return values | (_mm256_srli_epi64(pairs, 32) ^ _mm256_set1_epi64x(0x80000000));
}

/* The same for those pairs, whose padding lies inside them. */
ALWAYS_INLINE size_t locate_shorts_in_fours(char *inout, const char *in, size_t count, enum op op)
{
    enum { PAIR_BYTES = 8, INDEX_AT = 4 };
    size_t done = 0;
    for (; count - done >= PAIRS_AT_ONCE; done += PAIRS_AT_ONCE) {
        char *to = inout + done * PAIR_BYTES;
        const __m256i left = _mm256_loadu_si256((const __m256i *)(in + done * PAIR_BYTES));
        const __m256i right = _mm256_loadu_si256((const __m256i *)to);
        const __m256i moves =
            _mm256_cmpgt_epi64(short_int_keys(right, op), short_int_keys(left, op));
        if (_mm256_testz_si256(moves, moves))
            continue;
        const __m256i winners = _mm256_blendv_epi8(right, left, moves);
        for (size_t i = 0; i < PAIRS_AT_ONCE; i++, to += PAIR_BYTES) {
            const int16_t value = (int16_t)winners[i];
            const int32_t index = (int32_t)((uint64_t)winners[i] >> 32);
            memcpy(to, &value, sizeof value);
            memcpy(to + INDEX_AT, &index, sizeof index);
        }
    }
    return done;
}

#endif
