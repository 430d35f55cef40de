#include "shm/heap.h"

#include "shm/arena.h"
#include "shm/huge.h"
#include "shm/node.h"

/* Hints, so threads may race for them. */
static _Atomic size_t last_length; /* of the blocks of a huge page or more */
static _Atomic size_t
    credit; /* bytes that the program has used, and that have gone to the kernel */

/* Faulting shared pages in takes half as long again as on the heap. A loop that fills more than the
 * arena retains therefore gets as much back at once as it has just given up. Pages that are given
 * so look used, hence a sixteenth is held back, and the habit fades if the program's does. */
static void populate_for_a_loop(void *block, size_t bytes)
{
    const size_t most = credit;
    const bool repeats = last_length == bytes;
    if (!repeats) {
        last_length = bytes;
        credit = 0;
    }
    /* Where the rank's threads span NUMA nodes, their first touches must place the pages. */
    if (!repeats || most < HUGE_PAGE || node_header(node.rank)->place.numa < 0)
        return;
    const size_t before = arena_resident_bytes();
    const bool populated = huge_populate(block, smaller(bytes, most));
    const size_t left = most - smaller(most, larger(arena_resident_bytes(), before) - before);
    credit = populated && left >= HUGE_PAGE ? left : 0;
}

void *heap_allocate(size_t bytes, size_t alignment)
{
    void *block = machine_can_back(bytes) ? arena_allocate_as(bytes, alignment, ARENA_HEAP) : NULL;
    if (block && bytes >= HUGE_PAGE)
        populate_for_a_loop(block, bytes);
    return block;
}

bool heap_free(void *block)
{
    const size_t before = arena_returned_bytes();
    const bool freed = arena_free(block);
    const size_t returned = arena_returned_bytes() - before;
    if (unlikely(returned > 0))
        credit += returned - returned / 16;
    return freed;
}

enum {
    SHORT_ZEROS = 32 << 10, /* clearing these takes as long as asking whether they were touched */
    /* Faults take about 15 times as long as clearing, so a loop that uses its blocks loses 6%. */
    FREES_BETWEEN_TRIALS = 256,
};

/* Only a block that was given no pages can show that it is not used. This one is a hint too. */
static _Atomic int frees_until_trial = 1;

void *heap_allocate_zeros(size_t bytes, size_t alignment, unsigned flags)
{
    const bool is_long = bytes > SHORT_ZEROS, is_trial = is_long && frees_until_trial <= 0;
    void *block = arena_allocate_as(bytes, alignment,
                                    flags | ARENA_FRESH_PAGES | (is_trial ? ARENA_UNTOUCHED : 0));
    if (block && is_long && !is_trial)
        node_touch(block, smaller(bytes, TOUCHED_AT_ONCE));
    return block;
}

void heap_free_zeros(void *block, size_t bytes)
{
    if (bytes > SHORT_ZEROS && frees_until_trial > 0)
        frees_until_trial--;
    else if (bytes > SHORT_ZEROS && arena_free_untouched(block))
        return;
    else if (bytes > SHORT_ZEROS)
        frees_until_trial = FREES_BETWEEN_TRIALS;
    arena_free(block);
}

/* Some programs make a window over the same memory for every step. */
static bool is_news(const void *start, size_t bytes)
{
    enum { PLACE_BITS = 6 };
    static _Atomic uint64_t seen[1 << PLACE_BITS];
    const uint64_t golden = 0x9e3779b97f4a7c15u;
    /* Once pages have gone to the kernel, the range may have small ones again. */
    const uint64_t hash =
        (((uintptr_t)start * golden + bytes) * golden + arena_returned_bytes()) * golden;
    return atomic_exchange(&seen[hash >> (64 - PLACE_BITS)], hash) != hash;
}

void heap_expose(void *start, size_t bytes)
{
    const size_t offset = (uintptr_t)start - (uintptr_t)node_segment(node.rank);
    if (bytes >= HUGE_PAGE && offset < node.segment_bytes && bytes <= node.segment_bytes - offset &&
        huge_policy()->heap == HUGE_ALWAYS && huge_policy()->shared == HUGE_BY_COLLAPSE &&
        is_news(start, bytes))
        huge_collapse_data(start, bytes, node.fd, offset);
}
