/* Shuttles: buffers for one chunk, which travel to and fro between two ranks.
 *
 * On AMD's processors and Intel's servers, a core that has read a line which another has written
 * can then write it at little cost. A chunk of the pool must first be won back from its last
 * reader, so its lines cross twice for each message. A shuttle's lines cross once: it belongs to
 * the rank that has last received it, which fills it with a later chunk for the same peer. So it
 * needs no acknowledgement, and pins nothing.
 *
 * A rank makes shuttles only for a peer with which it has often traded chunks of about one length,
 * from blocks that its pool gives up. Whoever has none at hand uses the pool. So does all traffic
 * that flows one way. Streams use shuttles only on Intel's processors, and only while both ranks'
 * data fits their own caches; otherwise they measured no faster.
 *
 * Everything here runs under the engine's lock. */
#ifndef P2P_SHUTTLE_H
#define P2P_SHUTTLE_H

#include "ops/layout.h"
#include "p2p/channel.h"

enum {
    LEAST_SHUTTLE = 2 * CACHE_LINE,
    /* Sizes double up to here, and then grow by this much. So a chunk fills nearly all the lines
     * that the one before it has brought. */
    SHUTTLE_STEP = 2 << 10,
    LONGEST_SHUTTLE = 16 << 10,
    DOUBLING_SIZES = 4,
    SHUTTLE_SIZES = DOUBLING_SIZES + LONGEST_SHUTTLE / SHUTTLE_STEP,
    TURNS_BEFORE_SHUTTLES = 8, /* so that the messages of start-up do not use the memory up */
    MOST_SHUTTLES = 8, /* that a rank makes of one size for a peer: two messages of 64 KiB */
    /* Peers that a rank makes any for, each of which needs a page table to reach them. The
     * neighbours of a 3-D stencil are 26. */
    MOST_PARTNERS = 32,
};
static_assert(LEAST_SHUTTLE << DOUBLING_SIZES == SHUTTLE_STEP, "the two series meet");

/* The shuttles of one size that wait to go back to one peer. Each starts with the node offset of
 * the one that came before it, or with 0. */
struct dock {
    uint64_t top;  /* the node offset of the last to come, or 0 */
    bool heard;    /* a chunk has come since this rank last found the dock empty */
    uint8_t turns; /* how often it has found both of those */
    uint8_t made;
};

struct shuttles {
    struct dock (*docks)[SHUTTLE_SIZES]; /* by node rank */
    char *block;                         /* from which the next is cut */
    size_t left;
    int partners;
    bool are_made; /* otherwise this rank only uses those that come */
    bool carry_streams;
};
extern HIDDEN struct shuttles shuttles;

/* Returns false without memory. */
bool shuttles_open(void);
void shuttles_close(void);

/* `bytes` is from 1 to LONGEST_SHUTTLE. */
ALWAYS_INLINE struct dock *dock_for(const struct channel *channel, size_t bytes)
{
    const size_t last = bytes - 1;
    const size_t size = last >= SHUTTLE_STEP
                            ? DOUBLING_SIZES + last / SHUTTLE_STEP
                            : (size_t)(63 - __builtin_clzl(2 * last / LEAST_SHUTTLE | 1));
    return &shuttles.docks[channel->peer][size];
}

void *shuttle_make(struct dock *dock, int peer, size_t bytes);

/* A shuttle for the channel's next cell, which must then be published and say so; or NULL. */
ALWAYS_INLINE void *shuttle_take(const struct channel *channel, size_t bytes)
{
    struct dock *dock = dock_for(channel, bytes);
    if (dock->top == 0)
        return shuttles.are_made ? shuttle_make(dock, channel->peer, bytes) : NULL;
    void *shuttle = node_at(dock->top);
    memcpy(&dock->top, shuttle, sizeof dock->top);
    return shuttle;
}

/* Its lines are at hand, so streaming stores could only lose. */
ALWAYS_INLINE void shuttle_fill(void *shuttle, struct buffer from, size_t position, size_t bytes)
{
    if (unlikely(from.layout))
        layout_pack(shuttle, &(struct buffer){from.base, from.layout, from.skip}, position, bytes);
    else
        move_in_pieces(shuttle, from.base + position, bytes);
}

/* Call for each chunk that has come, once it has been read. */
ALWAYS_INLINE void shuttle_note_chunk(const struct channel *channel, const struct ring_cell *cell)
{
    if (cell->header.bytes == 0 || cell->header.bytes > LONGEST_SHUTTLE)
        return;
    struct dock *dock = dock_for(channel, cell->header.bytes);
    dock->heard = true;
    if (cell->header.in_shuttle) {
        memcpy(node_at(cell->place), &dock->top, sizeof dock->top);
        dock->top = cell->place;
    }
}

#endif
