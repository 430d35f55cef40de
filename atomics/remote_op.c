#include "atomics/remote_op.h"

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

bool remote_op_apply(const struct remote_op *remote_op, const struct runs *runs)
{
    char *data = remote_op_result(remote_op);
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
        for (size_t i = 0; i < runs->count; i++)
            update_run(remote_op->element, remote_op->op, runs->start + (ptrdiff_t)i * runs->stride,
                       data + i * runs->bytes, NULL, runs->bytes);
    return remote_op->op != OP_NO_OP;
}
