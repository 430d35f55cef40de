#include "atomics/long_copy.h"

#include "atomics/mailbox.h"
#include "ops/fill.h"
#include "shm/node.h"
#include "shm/wait.h"

enum {
    LONGEST_PIECE = LONG_COPY_ROOM / 2 - CACHE_LINE,
    SHARED_FROM = 64 << 10,  /* from here on the ranks share the kernel's work */
    LONGEST_SHARE = 4 << 20, /* keeps the peer from its own wait for about a millisecond */
};

struct copy {
    int peer;
    enum direction direction;
    char *local, *remote;
    size_t bytes;
};

static enum fault by_kernel(const struct copy *copy, size_t from, size_t to)
{
    return remote_copy(copy->peer, copy->direction, copy->local + from,
                       address_plus(copy->remote, (ptrdiff_t)from), to - from)
               ? FAULT_NONE
               : FAULT_UNREACHABLE;
}

static struct remote_op *write_piece(const struct copy *copy, size_t at, size_t most,
                                     unsigned char *room)
{
    const bool puts = copy->direction == WRITING;
    /* The data starts at a line. */
    struct remote_op *remote_op =
        (struct remote_op *)(room + at / most % 2 * (LONG_COPY_ROOM / 2) + CACHE_LINE) - 1;
    *remote_op = (struct remote_op){.address = (uintptr_t)copy->remote + at,
                                    .bytes = (uint16_t)smaller(copy->bytes - at, most),
                                    .count = 1,
                                    .action = puts ? ACTION_PUT : ACTION_GET,
                                    .op = puts ? OP_REPLACE : OP_NO_OP};
    if (puts)
        fill_shared(remote_op + 1, &(struct buffer){.base = copy->local}, at, remote_op->bytes);
    return remote_op;
}

/* Hands a get's piece to the program. */
static void take_piece(const struct copy *copy, const struct remote_op *remote_op)
{
    if (remote_op && copy->direction == READING)
        copy_bytes(copy->local + (remote_op->address - (uintptr_t)copy->remote),
                   remote_op_result(remote_op), remote_op->bytes);
}

/* While the peer works on one piece, this rank empties the other buffer and fills it again. */
static enum fault in_turns(const struct copy *copy, unsigned char *room)
{
    const size_t most = smaller(round_up(copy->bytes / 4, 4 * KIB), LONGEST_PIECE);
    struct remote_op *next = write_piece(copy, 0, most, room), *delivered = NULL;
    for (size_t at = 0; at < copy->bytes; at += most) {
        struct remote_op *remote_op = next;
        const size_t length = remote_op_length(remote_op->action, remote_op->bytes);
        const bool posted = mailbox_post(copy->peer, remote_op, length, 0);
        take_piece(copy, delivered);
        if (at + most < copy->bytes)
            next = write_piece(copy, at + most, most, room);
        const enum delivery delivery =
            posted ? mailbox_await(copy->peer, remote_op, length, 0) : UNDELIVERED;
        if (delivery != DELIVERED)
            return delivery == UNDELIVERED ? by_kernel(copy, at, copy->bytes) : FAULT_PEER_DIED;
        delivered = remote_op;
    }
    take_piece(copy, delivered);
    return FAULT_NONE;
}

static enum fault in_halves(const struct copy *copy, size_t from, size_t to, unsigned char *room)
{
    const size_t middle = from + round_down((to - from) / 2, 4 * KIB);
    const size_t length = remote_op_length(ACTION_SHARE, sizeof(struct share));
    struct remote_op *remote_op = (struct remote_op *)room;
    struct share *share = (struct share *)(remote_op + 1);
    *remote_op = (struct remote_op){.address = (uintptr_t)copy->remote + middle,
                                    .bytes = sizeof *share,
                                    .count = 1,
                                    .action = ACTION_SHARE};
    *share = (struct share){.address = (uintptr_t)copy->local + middle,
                            .bytes = (uint32_t)(to - middle),
                            .origin = (uint16_t)node.rank,
                            .direction = copy->direction == READING ? WRITING : READING};
    waiting_rouse(copy->peer);
    if (!mailbox_post(copy->peer, remote_op, length, 0))
        return by_kernel(copy, from, to);
    const enum fault fault = by_kernel(copy, from, middle);
    const enum delivery delivery = mailbox_await(copy->peer, remote_op, length, 0);
    if (fault || delivery == RECIPIENT_DIED)
        return fault ? fault : FAULT_PEER_DIED;
    return delivery == DELIVERED && share->done ? FAULT_NONE : by_kernel(copy, middle, to);
}

enum fault long_copy(int peer, enum direction direction, char *local, char *remote, size_t bytes,
                     unsigned char *room)
{
    const struct copy copy = {peer, direction, local, remote, bytes};
    /* The peer would have to wait for a core, and then this rank for the peer. */
    if (node.oversubscribed)
        return by_kernel(&copy, 0, bytes);
    if (bytes < SHARED_FROM)
        return in_turns(&copy, room);
    enum fault fault = FAULT_NONE;
    for (size_t at = 0; at < bytes && !fault; at += (size_t)2 * LONGEST_SHARE)
        fault = in_halves(&copy, at, smaller(at + (size_t)2 * LONGEST_SHARE, bytes), room);
    return fault;
}
