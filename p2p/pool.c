#include "p2p/pool.h"

#include <stdlib.h>

static struct pool {
    char *memory;
    int blocks, current;
    size_t used; /* of the current block */
    bool exhausted;
    uint32_t pins[POOL_BLOCKS];
    struct pinner {
        uint32_t chunks;              /* in flight */
        uint8_t block_of[RING_CELLS]; /* one more than the block of each cell's chunk, or 0 */
    } * pinners;                      /* by node rank */
} pool;

bool pool_open(void *memory, int blocks)
{
    pool = (struct pool){.memory = memory,
                         .blocks = blocks,
                         .pinners = calloc((size_t)node.size, sizeof(struct pinner))};
    return pool.pinners != NULL;
}

void pool_close(void)
{
    free(pool.pinners);
    pool.pinners = NULL;
}

void pool_refresh(struct channel *channel)
{
    struct pinner *pinner = &pool.pinners[channel->peer];
    const uint32_t consumed =
        atomic_load_explicit(&channel->theirs->consumed, memory_order_acquire);
    for (uint32_t cell = channel->acknowledged; cell != consumed && pinner->chunks > 0; cell++) {
        uint8_t *block = &pinner->block_of[cell % RING_CELLS];
        if (*block) {
            pool.pins[*block - 1]--;
            pinner->chunks--;
            *block = 0;
        }
    }
    channel->acknowledged = consumed;
}

static bool move_to(int block)
{
    if (pool.pins[block] > 0)
        return false;
    pool.current = block;
    pool.used = 0;
    return true;
}

static NEVER_INLINE bool advance(void)
{
    /* More would crowd the program's data out of the caches, and fewer would stall a stream. Ranks
     * that share a core also share its caches. */
    enum { ROTATING = 16, ROTATING_OVERSUBSCRIBED = 2 };
    const int rotating =
        (int)smaller((size_t)pool.blocks, node.oversubscribed ? ROTATING_OVERSUBSCRIBED : ROTATING);
    if (move_to((pool.current + 1) % rotating))
        return true;
    for (int i = 0; i < channels.known_count; i++)
        if (pool.pinners[channels.known[i]].chunks > 0)
            pool_refresh(&channels.all[channels.known[i]]);
    for (int step = 1; step <= pool.blocks; step++)
        if (move_to(step <= rotating ? (pool.current + step) % rotating : step - 1))
            return true;
    return false;
}

void *pool_take(struct channel *channel, size_t bytes)
{
    if (unlikely(pool.used + bytes > POOL_BLOCK) && (pool.exhausted = !advance()))
        return NULL;
    struct pinner *pinner = &pool.pinners[channel->peer];
    char *chunk = pool.memory + (size_t)pool.current * POOL_BLOCK + pool.used;
    pool.used += round_up(bytes, 2 * CACHE_LINE); /* processors fetch lines in pairs */
    pool.pins[pool.current]++;
    pinner->chunks++;
    pinner->block_of[channel->sent % RING_CELLS] = (uint8_t)(pool.current + 1);
    return chunk;
}

bool pool_waits_for(const struct channel *channel)
{
    return pool.exhausted && pool.pinners[channel->peer].chunks > 0;
}
