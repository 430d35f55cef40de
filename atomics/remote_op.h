/* How an origin writes down work on a peer's private memory. A list of remote ops lies in shared
 * memory. Each is followed by its operands, and what it fetches takes their place, so that lines
 * cross between the cores only twice. Either the owner of the memory carries the list out
 * (mailbox.h), or the origin does through the kernel (cma.h). In both cases the origin has closed
 * the stripes that the atomic ones touch. */
#ifndef ATOMICS_REMOTE_OP_H
#define ATOMICS_REMOTE_OP_H

#include "atomics/access.h"

enum { REMOTE_OP_DATA = 32 << 10 }; /* the most bytes that one remote op covers */

struct remote_op {
    uint64_t address; /* in the owner's process */
    int64_t stride;
    uint16_t bytes, count; /* `count` runs of `bytes` */
    uint8_t action, element, op;
};
static_assert(sizeof(struct remote_op) == 24, "a compare-and-swap fits the mailbox's line");

/* The operand of ACTION_SHARE, which asks the owner to have the kernel copy between the remote op's
 * address and the origin's memory. */
struct share {
    uint64_t address; /* in the origin's process */
    uint32_t bytes;
    uint16_t origin;   /* its node rank */
    uint8_t direction; /* as the owner sees it */
    bool done;         /* set by the owner, unless the kernel refused */
};

/* The operand of ACTION_PIECE is this and then packed data. It stands for a part of an access to a
 * buffer at the remote op's address. Only the owner can carry it out. */
struct piece {
    uint64_t shape; /* its address in the owner's process (remote_shape.h), or 0 if contiguous */
    int64_t extent;
    uint64_t position, bytes;
    bool fetches;
    bool by_runs; /* an update is faster run by run than on a packed copy */
    bool is_fed;  /* it only writes, and is posted before all its data is there */
    /* Of a piece that only reads: how many bytes the owner has written so far. The origin copies
     * those out while the owner goes on. Of one that is fed, it is the other way round. The owner
     * does not wait long for more, and then lowers `bytes` to what it has carried out. */
    _Atomic uint32_t filled;
};
static_assert(sizeof(struct remote_op) + sizeof(struct piece) == CACHE_LINE,
              "the data of a piece starts at a line");

/* A get between contiguous buffers. */
struct read {
    char *from, *to; /* in the owner's process, and in the origin's */
    size_t bytes;
};

static inline struct runs remote_op_runs(const struct remote_op *remote_op)
{
    return (struct runs){(char *)(uintptr_t)remote_op->address, remote_op->bytes, remote_op->count,
                         remote_op->stride};
}

static inline size_t remote_op_data(const struct remote_op *remote_op)
{
    return (size_t)remote_op->bytes * remote_op->count;
}

/* Operand bytes for each byte of the target. A put has OP_REPLACE and a get OP_NO_OP. */
static inline size_t action_operands(enum action action, enum op op)
{
    return action == ACTION_COMPARE_SWAP ? 2 : op != OP_NO_OP;
}

static inline char *remote_op_result(const struct remote_op *remote_op)
{
    return (char *)(remote_op + 1);
}

static inline bool remote_op_is_fed(const struct remote_op *remote_op)
{
    return remote_op->action == ACTION_PIECE && ((const struct piece *)(remote_op + 1))->is_fed;
}

/* The bytes that a remote op takes in a list, with its operands. */
static inline size_t remote_op_length(enum action action, size_t data)
{
    return round_up(sizeof(struct remote_op) + (action == ACTION_COMPARE_SWAP ? 2 : 1) * data,
                    alignof(struct remote_op));
}

static inline struct remote_op *remote_op_after(const struct remote_op *remote_op)
{
    return (struct remote_op *)((char *)remote_op +
                                remote_op_length(remote_op->action, remote_op_data(remote_op)));
}

/* Carries out a remote op on `runs`: its own, or a copy of them. Returns whether it wrote. */
bool remote_op_apply(const struct remote_op *remote_op, const struct runs *runs);

#endif
