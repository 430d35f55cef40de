#include "p2p/pool.h"

#include "shm/copy.h"

#include <stdlib.h>

static struct pool {
    char *memory;
    int blocks, current;
    size_t used; /* of the current block */
    bool exhausted;
    uint64_t touched; /* a bit for each block that has all its pages */
    uint32_t pins[POOL_BLOCKS];
    struct pinner {
        uint32_t chunks;              /* in flight */
        uint8_t block_of[RING_CELLS]; /* one more than the block of each cell's chunk, or 0 */
    } * pinners;                      /* by node rank */
} pool;

static_assert(POOL_BLOCKS <= 64, "each block has a bit in `touched`");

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

NEVER_INLINE bool channel_finds_room(struct channel *channel, uint32_t most)
{
    pool_refresh(channel);
    if (channel_capacity(channel) < most && channel_capacity(channel) < RING_CELLS)
        channel_consider_moving(channel);
    return channel_in_flight(channel) < smaller(most, channel_capacity(channel));
}

static bool move_to(int block)
{
    if (pool.pins[block] > 0)
        return false;
    /* One call is cheaper than a fault for each page, and the reader's first fault then maps all.
     */
    if (unlikely(!(pool.touched >> block & 1)))
        node_touch(pool.memory + (size_t)block * POOL_BLOCK, POOL_BLOCK);
    pool.touched |= (uint64_t)1 << block;
    pool.current = block;
    pool.used = 0;
    return true;
}

/* More would crowd the program's data out of the caches, and fewer would stall a stream. Ranks that
 * share a core also share its caches. */
static int rotating_blocks(void)
{
    enum { ROTATING = 16, ROTATING_OVERSUBSCRIBED = 2 };
    return (int)smaller((size_t)pool.blocks,
                        node.oversubscribed ? ROTATING_OVERSUBSCRIBED : ROTATING);
}

static NEVER_INLINE bool advance(void)
{
    const int rotating = rotating_blocks();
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
    own_lines(chunk, smaller(bytes, OWNED_BEFORE_A_COPY));
    return chunk;
}

NEVER_INLINE void pool_expect(size_t bytes)
{
    if (node.oversubscribed ||
        (bytes > OWNED_WHEN_BUSY &&
         atomic_load_explicit(&channels.area->has_receives, memory_order_relaxed)))
        return;
    bytes = smaller(bytes, OWNED_WHEN_IDLE);
    const bool fits = pool.used + bytes <= POOL_BLOCK;
    const int block = fits ? pool.current : (pool.current + 1) % rotating_blocks();
    if (fits || pool.pins[block] == 0)
        own_lines(pool.memory + (size_t)block * POOL_BLOCK + (fits ? pool.used : 0), bytes);
}

void *pool_give_up_block(void)
{
    const int last = pool.blocks - 1;
    if (last < POOL_BLOCKS / 2 || pool.pins[last] > 0 || pool.current == last)
        return NULL;
    pool.blocks = last;
    return pool.memory + (size_t)last * POOL_BLOCK;
}

bool pool_waits_for(const struct channel *channel)
{
    return pool.exhausted && pool.pinners[channel->peer].chunks > 0;
}
