/* The shortcut (shortcut.h) of a gather, scatter or all-to-all on one rank: at most one copy. */
#ifndef PMPI_COLLECTIVE_EXCHANGE_ALONE_H
#define PMPI_COLLECTIVE_EXCHANGE_ALONE_H

#include "pmpi/collective/alone.h"
#include "pmpi/collective/exchange_call.h"

/* Returns the address of the only block and sets its length, or returns NULL unless it is plain. */
ALWAYS_INLINE char *only_block(struct blocks blocks, size_t *bytes)
{
    const struct type *type = blocks.kind == TYPED ? NULL : type_builtin(blocks.type);
    if (!type || !type->layout.dense || !is_address(blocks.buffer) ||
        (blocks.kind == VARIED && (!blocks.counts.values || !blocks.places.values)))
        return NULL;
    const MPI_Count count = blocks.kind == VARIED ? number_at(blocks.counts, 0) : blocks.count;
    const MPI_Count place = blocks.kind == VARIED ? number_at(blocks.places, 0) : 0;
    if (((uint64_t)count | (uint64_t)place) > INT32_MAX)
        return NULL;
    *bytes = (size_t)count * type->layout.size;
    return address_plus(blocks.buffer, place * type->layout.extent);
}

/* Returns false, and has done nothing, if the general path must take the call. */
ALWAYS_INLINE bool exchange_try_alone(struct form form, enum pattern pattern, struct blocks send,
                                      struct blocks receive, int root, MPI_Comm comm)
{
    if (!can_finish_alone(form, collective_of(pattern), comm) || (pattern <= SCATTER && root != 0))
        return false;
    size_t sent = 0, received = 0;
    if (pattern == SCATTER ? receive.buffer == MPI_IN_PLACE : send.buffer == MPI_IN_PLACE) {
        if (pattern == SCATTER ? !only_block(send, &sent) : !only_block(receive, &received))
            return false;
    } else {
        const char *from = only_block(send, &sent);
        char *to = only_block(receive, &received);
        if (!from || !to || from == to || sent != received)
            return false;
        copy_bytes(to, from, sent);
    }
    if (form.mode == NONBLOCKING)
        *form.request = request_sent;
    return true;
}

#endif
