/* The sender's pool, through which all data travels that has neither a cell nor a shuttle.
 *
 * Chunks are cut from one block after another. A block counts the cells in flight that point into
 * it, and is used again when there are none. The first few blocks are taken in rotation, and the
 * others only while those are all pinned. A slow receiver holds up only the blocks that it pins.
 *
 * Everything here runs under the engine's lock. */
#ifndef P2P_POOL_H
#define P2P_POOL_H

#include "p2p/channel.h"

enum { POOL_BLOCK = 64 << 10, POOL_BLOCKS = 64, LEAST_POOL_BLOCKS = 4 };

/* Returns false without memory. */
bool pool_open(void *memory, int blocks);
void pool_close(void);

/* Reads how many cells the peer has consumed, and frees their chunks. */
void pool_refresh(struct channel *channel);

bool channel_finds_room(struct channel *channel, uint32_t most);

/* Whether the ring has room, and fewer than `most` cells are in flight. */
ALWAYS_INLINE bool channel_has_room(struct channel *channel, uint32_t most)
{
    const uint32_t in_flight = channel_in_flight(channel);
    return likely(in_flight < channel->out_mask && (most >= RING_CELLS || in_flight < most)) ||
           channel_finds_room(channel, most);
}

/* A chunk of at most POOL_BLOCK for the channel's next cell, which must then be published; or NULL.
 */
void *pool_take(struct channel *channel, size_t bytes);

/* A hint, once a message has left: the next is likely to be as long, and its lines can be won back
 * from their last reader while this one travels. */
void pool_expect(size_t bytes);

/* Takes a block out of the pool for good, or returns NULL. Half of a whole pool always stays. */
void *pool_give_up_block(void);

/* Whether the last pool_take failed, and this channel pins a block. */
bool pool_waits_for(const struct channel *channel);

#endif
