#include "atomics/remote_op.h"

#include "ops/fill.h"
#include "shm/remote.h"

/* Works on a packed copy, so that one call of the reduction kernel does all runs. */
static NEVER_INLINE void apply_staged(const struct remote_op *remote_op, const struct runs *runs)
{
    alignas(CACHE_LINE) char old[REMOTE_OP_DATA];
    char *data = remote_op_result(remote_op);
    const size_t bytes = remote_op_data(remote_op);
    runs_gather(old, runs);
    if (remote_op->op != OP_REPLACE)
        kernels->of[remote_op->element][remote_op->op](data, old, data, bytes);
    runs_scatter(runs, data);
    if (action_fetches(remote_op->action))
        copy_bytes(data, old, bytes);
}

struct update {
    const struct remote_op *remote_op;
    const char *operands; /* of the next run */
};

static void update_runs(void *context, const struct runs *runs)
{
    struct update *update = context;
    update_strided(update->remote_op->element, update->remote_op->op, runs, update->operands, NULL);
    update->operands += runs->count * runs->bytes;
}

static NEVER_INLINE void apply_piece_staged(const struct remote_op *remote_op,
                                            const struct piece *piece, const struct buffer *target)
{
    alignas(CACHE_LINE) char old[REMOTE_OP_DATA];
    char *data = (char *)(piece + 1);
    buffer_read(old, target, piece->position, piece->bytes);
    if (piece->fetches && remote_op->op == OP_REPLACE) {
        buffer_write(target, piece->position, data, piece->bytes);
    } else {
        char *combined = piece->fetches ? data : old;
        kernels->of[remote_op->element][remote_op->op](combined, old, data, piece->bytes);
        buffer_write(target, piece->position, combined, piece->bytes);
    }
    if (piece->fetches)
        copy_bytes(data, old, piece->bytes);
}

static void fill_piece(struct piece *piece, const struct buffer *target)
{
    /* Parts of 4 to 8 KiB measured best; with 2 KiB, announcing them adds a tenth. */
    const size_t bytes = piece->bytes, position = piece->position;
    const size_t part = bytes > 16 * KIB ? 8 * KIB : 4 * KIB;
    for (size_t at = 0, end; at < bytes; at = end) {
        end = smaller(at + part, bytes);
        fill_shared((char *)(piece + 1) + at, target, position + at, end - at);
        atomic_store_explicit(&piece->filled, (uint32_t)end, memory_order_release); /* see follow */
    }
}

static NEVER_INLINE void apply_piece(const struct remote_op *remote_op)
{
    struct piece *piece = (struct piece *)remote_op_result(remote_op);
    struct shape *shape = (struct shape *)(uintptr_t)piece->shape;
    const struct layout layout = shape ? layout_of(shape, piece->extent) : (struct layout){0};
    const struct buffer target = {.base = (char *)(uintptr_t)remote_op->address,
                                  .layout = shape ? &layout : NULL};
    if (remote_op->op == OP_NO_OP)
        fill_piece(piece, &target);
    else if (!piece->fetches && remote_op->op == OP_REPLACE)
        buffer_write(&target, piece->position, piece + 1, piece->bytes);
    else if (!piece->fetches && piece->by_runs)
        buffer_walk(&target, piece->position, piece->bytes, update_runs,
                    &(struct update){remote_op, (char *)(piece + 1)});
    else
        apply_piece_staged(remote_op, piece, &target);
}

bool remote_op_apply(const struct remote_op *remote_op, const struct runs *runs)
{
    char *data = remote_op_result(remote_op);
    if (remote_op->action == ACTION_PIECE) {
        apply_piece(remote_op);
        return remote_op->op != OP_NO_OP;
    }
    if (remote_op->action == ACTION_SHARE) {
        struct share *share = (struct share *)data;
        share->done = remote_copy(share->origin, share->direction, runs->start,
                                  (void *)(uintptr_t)share->address, share->bytes);
        return share->direction == READING;
    }
    if (remote_op->action == ACTION_COMPARE_SWAP) {
        char operands[2 * WIDEST_INTEGER];
        memcpy(operands, data, 2 * runs->bytes);
        return compare_swap_run(runs->start, operands, data, runs->bytes);
    }
    if (remote_op->op == OP_NO_OP)
        runs_gather(data, runs);
    else if (remote_op->op == OP_REPLACE && !action_fetches(remote_op->action))
        runs_scatter(runs, data);
    else if (action_fetches(remote_op->action) || (runs->count > 1 && runs->bytes < FINE_GRAIN))
        apply_staged(remote_op, runs);
    else
        update_runs(&(struct update){remote_op, data}, runs);
    return remote_op->op != OP_NO_OP;
}
