/* What every layer shares: compiler hints, small arithmetic, the clock. */
#ifndef SHM_BASE_H
#define SHM_BASE_H

#include <assert.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define CACHE_LINE 64
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
/* A build that is not for speed compiles several times faster if it may leave calls as they are. */
#ifdef OPTIONAL_INLINING
#define ALWAYS_INLINE static inline
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#endif
/* For a function that other files call, into which link-time optimisation must inline it. */
#define INLINE_AT_LINK inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
/* Lets other files reach a variable without a look-up in the global offset table. */
#define HIDDEN __attribute__((visibility("hidden")))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* libatomic's locks are per process, so they would not protect shared memory. */
static_assert(ATOMIC_LONG_LOCK_FREE == 2 && sizeof(long) == 8, "needs lock-free 64-bit atomics");

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t round_down(size_t value, size_t step)
{
    return (step & (step - 1)) == 0 ? value & ~(step - 1) : value - value % step;
}

static inline size_t round_up(size_t value, size_t step)
{
    return round_down(value + step - 1, step);
}

/* Where `value` is among `count` ascending numbers, or -1. */
static inline int index_in_ascending(const int *numbers, int count, int value)
{
    int low = 0;
    for (int high = count; low < high;) {
        const int middle = low + (high - low) / 2;
        if (numbers[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && numbers[low] == value ? low : -1;
}

/* The bit for an index, within word `index / 64` of a bitmap. */
static inline uint64_t bit_of(int index)
{
    return (uint64_t)1 << index % 64;
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb" ::: "memory"); /* `yield` takes no time on most Arm cores */
#endif
}

static inline void prefetch_for_writing(const void *address)
{
#if defined(__x86_64__) /* the compiler would want a flag; processors without it ignore it */
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static inline uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

#define HASH_START 0xcbf29ce484222325u

/* FNV-1a, for telling identities apart at start-up. */
static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3u;
    return hash;
}

#endif
