/* What the reduction algorithms share. The order in which each of them combines ranks is part of
 * its contract, since a nonblocking reduction must give the same bits (see replay.c):
 *
 *   flat, slices, chain   ((r0 . r1) . r2) . ...
 *   tree                  each node folds its children; a scan folds all the nodes before a rank,
 *                         from the highest down, and then that rank
 *   ring                  for the block of rank r: round the ring from r's successor to r */
#ifndef COLL_REDUCTION_H
#define COLL_REDUCTION_H

#include "coll/collectives.h"

void reduce_flat(struct team *team, const struct reduction *reduction);
void reduce_tree(struct team *team, const struct reduction *reduction);
void reduce_large_units(struct team *team, const struct reduction *reduction);
void barrier_tree(struct team *team);
void reduce_slices(struct team *team, const struct reduction *reduction);
void reduce_ring(struct team *team, const struct reduction *reduction);
void reduce_chain(struct team *team, const struct reduction *reduction);

/* How slices and ring divide the vector among the ranks. */
struct blocks {
    const size_t *bounds;
    size_t bytes, longest;
};
struct blocks blocks_of(const struct reduction *reduction, int ranks);

static inline size_t block_start(const struct blocks *blocks, int rank)
{
    return blocks->bounds ? blocks->bounds[rank]
                          : smaller((size_t)rank * blocks->longest, blocks->bytes);
}

struct piece {
    size_t position, bytes;
};

/* At most `most` bytes of a rank's block, past the first `done`. */
static inline struct piece block_piece(const struct blocks *blocks, int rank, size_t done,
                                       size_t most)
{
    const size_t end = block_start(blocks, rank + 1);
    const size_t position = smaller(block_start(blocks, rank) + done, end);
    return (struct piece){position, smaller(end - position, most)};
}

/* The part of a piece that this member keeps. */
static inline struct piece kept_of(const struct reduction *reduction, struct piece piece)
{
    const size_t from = larger(piece.position, reduction->keep_from);
    const size_t to = smaller(piece.position + piece.bytes, reduction->keep_to);
    return (struct piece){from, to > from ? to - from : 0};
}

/* The same, counted from the start of a chunk; at its start if that is nothing. */
static inline struct piece kept_in_chunk(const struct reduction *reduction, struct piece chunk)
{
    const struct piece kept = kept_of(reduction, chunk);
    return (struct piece){kept.bytes > 0 ? kept.position - chunk.position : 0, kept.bytes};
}

/* Copies a piece of the input to shared memory, but for what this member keeps: in a reduce-scatter
 * nobody else reads that. */
void fill_around_kept(unsigned char *to, const struct reduction *reduction, struct piece piece);

/* How many ranks, from rank 0 on, go into the result that `rank` receives. */
static inline int ranks_combined(const struct reduction *reduction, int rank, int size)
{
    return reduction->collective == COLLECTIVE_SCAN ? rank + !reduction->exclusive : size;
}

/* Where to compute a piece of the result: in the output itself if that is possible. */
static inline void *result_place(const struct reduction *reduction, struct piece piece,
                                 void *scratch)
{
    if (reduction->out.layout || kept_of(reduction, piece).bytes < piece.bytes)
        return scratch;
    return reduction->out.base + (piece.position - reduction->keep_from);
}

/* How much of the output the reduction writes without having read it. */
static inline size_t fresh_bytes(const struct reduction *reduction)
{
    return reduction->in_place ? 0 : reduction->keep_to - reduction->keep_from;
}

/* Stores what this member keeps of a piece of the result, unless it is there already. */
static inline void deliver(const struct reduction *reduction, struct piece piece, const void *data)
{
    const struct piece kept = kept_of(reduction, piece);
    if (kept.bytes > 0 && data != result_place(reduction, piece, NULL))
        store_result(&reduction->out, kept.position - reduction->keep_from,
                     (const char *)data + (kept.position - piece.position), kept.bytes,
                     fresh_bytes(reduction));
}

/* The same for a piece that lies in another member's slot. */
static inline void deliver_from_peer(const struct reduction *reduction, struct piece piece,
                                     const void *data)
{
    const struct piece kept = kept_of(reduction, piece);
    if (kept.bytes > 0)
        fetch_result(&reduction->out, kept.position - reduction->keep_from,
                     (const char *)data + (kept.position - piece.position), kept.bytes,
                     fresh_bytes(reduction));
}

static inline const void *own_input(struct team *team, const struct reduction *reduction,
                                    struct piece piece)
{
    return buffer_view(&reduction->in, piece.position, piece.bytes, team_scratch(team, 1));
}

#endif
