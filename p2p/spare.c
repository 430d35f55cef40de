#include "p2p/spare.h"

#include <stdlib.h>

/* There are four sizes from each power of two to the next. */
enum { LEAST_BITS = 7, MOST_BITS = 17, STEPS = 4, SIZES = (MOST_BITS - LEAST_BITS) * STEPS };

struct block {
    struct block *next;
};

static struct block *lists[SIZES];
static size_t spare_bytes;

/* Rounds *bytes up to a size, and returns its list. */
static struct block **list_for(size_t *bytes)
{
    const size_t last = larger(*bytes - 1, (size_t)1 << LEAST_BITS);
    const int bits = 63 - __builtin_clzl(last);
    const size_t steps = last >> (bits - 2);
    *bytes = (steps + 1) << (bits - 2);
    return &lists[(size_t)(bits - LEAST_BITS) * STEPS + steps % STEPS];
}

void *spare_take(size_t bytes)
{
    struct block **list = list_for(&bytes), *block = *list;
    if (likely(block)) {
        *list = block->next;
        spare_bytes -= bytes;
        return block;
    }
    if (spare_bytes + bytes > MOST_SPARE_BYTES) /* they are of sizes that are no longer in use */
        spare_free_all();
    return malloc(bytes);
}

void spare_give(void *block, size_t bytes)
{
    struct block **list = list_for(&bytes);
    if (unlikely(spare_bytes + bytes > MOST_SPARE_BYTES)) {
        free(block);
        return;
    }
    ((struct block *)block)->next = *list;
    *list = block;
    spare_bytes += bytes;
}

void spare_free_all(void)
{
    for (size_t i = 0; i < SIZES; i++) {
        while (lists[i]) {
            struct block *block = lists[i];
            lists[i] = block->next;
            free(block);
        }
    }
    spare_bytes = 0;
}
