/* Updates of one element with the processor's atomics. The caller is inside an open stripe, and the
 * element is aligned to its width. All are seq_cst. */
#ifndef ATOMICS_HARDWARE_H
#define ATOMICS_HARDWARE_H

#include "ops/kernels.h"

static inline bool hardware_fits(const void *address, size_t width)
{
    return width <= 8 && (width & (width - 1)) == 0 && ((uintptr_t)address & (width - 1)) == 0;
}

/* The updates that are common enough to be inlined into the wrappers. */
enum shortcut {
    SHORTCUT_NONE,
    SHORTCUT_ADD_32,
    SHORTCUT_LOAD_32,
    SHORTCUT_SWAP_32,
    SHORTCUT_ADD_64,
    SHORTCUT_LOAD_64,
    SHORTCUT_SWAP_64,
    SHORTCUT_ADD_DOUBLE,
};
enum shortcut shortcut_for(enum element element, enum op op, size_t width);

static inline size_t shortcut_width(enum shortcut shortcut)
{
    return shortcut >= SHORTCUT_ADD_64 ? 8 : 4;
}

static inline bool shortcut_reads_origin(enum shortcut shortcut)
{
    return shortcut != SHORTCUT_LOAD_64 && shortcut != SHORTCUT_LOAD_32;
}

#define HARDWARE_SCALAR(T, expression)                                                             \
    do {                                                                                           \
        _Atomic T *word = target;                                                                  \
        T operand = 0;                                                                             \
        if (reads_origin)                                                                          \
            memcpy(&operand, origin, sizeof operand);                                              \
        const T old = (expression);                                                                \
        if (result)                                                                                \
            memcpy(result, &old, sizeof old);                                                      \
    } while (0)

ALWAYS_INLINE uint64_t sum_of_doubles(uint64_t left, uint64_t right)
{
    union {
        uint64_t bits;
        double value;
    } sum = {left}, term = {right};
    sum.value += term.value;
    return sum.bits;
}

ALWAYS_INLINE uint64_t hardware_add_double(_Atomic uint64_t *word, uint64_t operand)
{
    uint64_t old = atomic_load_explicit(word, memory_order_relaxed);
    while (unlikely(!atomic_compare_exchange_weak(word, &old, sum_of_doubles(old, operand))))
        continue;
    return old;
}

/* `result` may be NULL. */
ALWAYS_INLINE void hardware_shortcut(enum shortcut shortcut, void *target, const void *origin,
                                     void *result)
{
    const bool reads_origin = shortcut_reads_origin(shortcut);
    if (likely(shortcut == SHORTCUT_ADD_64))
        HARDWARE_SCALAR(uint64_t, atomic_fetch_add(word, operand));
    else if (shortcut == SHORTCUT_ADD_DOUBLE)
        HARDWARE_SCALAR(uint64_t, hardware_add_double(word, operand));
    else if (shortcut == SHORTCUT_ADD_32)
        HARDWARE_SCALAR(uint32_t, atomic_fetch_add(word, operand));
    else if (shortcut == SHORTCUT_LOAD_64)
        HARDWARE_SCALAR(uint64_t, atomic_load(word));
    else if (shortcut == SHORTCUT_LOAD_32)
        HARDWARE_SCALAR(uint32_t, atomic_load(word));
    else if (shortcut == SHORTCUT_SWAP_64)
        HARDWARE_SCALAR(uint64_t, atomic_exchange(word, operand));
    else
        HARDWARE_SCALAR(uint32_t, atomic_exchange(word, operand));
}

#define HARDWARE_COMPARE_SWAP(T)                                                                   \
    do {                                                                                           \
        T old, next;                                                                               \
        memcpy(&old, compare, sizeof old);                                                         \
        memcpy(&next, origin, sizeof next);                                                        \
        atomic_compare_exchange_strong((_Atomic T *)target, &old, next);                           \
        memcpy(result, &old, sizeof old);                                                          \
    } while (0)

ALWAYS_INLINE void hardware_compare_swap(size_t width, void *target, const void *origin,
                                         const void *compare, void *result)
{
    if (width == 8)
        HARDWARE_COMPARE_SWAP(uint64_t);
    else if (width == 4)
        HARDWARE_COMPARE_SWAP(uint32_t);
    else if (width == 2)
        HARDWARE_COMPARE_SWAP(uint16_t);
    else
        HARDWARE_COMPARE_SWAP(uint8_t);
}

/* Any predefined operation that the element has. */
void hardware_update(enum element element, enum op op, size_t width, void *target,
                     const void *origin, void *result);

#endif
