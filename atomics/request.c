#include "atomics/request.h"

#include "shm/remote.h"

/* Works on a packed copy, so that one call of the kernel does all runs. */
static NEVER_INLINE void apply_staged(const struct request *request, const struct runs *runs)
{
    alignas(CACHE_LINE) char old[REQUEST_DATA];
    char *data = request_result(request);
    const size_t bytes = request_data(request);
    runs_gather(old, runs);
    if (request->op != OP_REPLACE)
        kernels->of[request->element][request->op](data, old, data, bytes);
    runs_scatter(runs, data);
    if (action_fetches(request->action))
        copy_bytes(data, old, bytes);
}

bool request_apply(const struct request *request, const struct runs *runs)
{
    char *data = request_result(request);
    if (request->action == ACTION_SHARE) {
        struct share *share = (struct share *)data;
        share->done = remote_copy(share->origin, share->direction, runs->start,
                                  (void *)(uintptr_t)share->address, share->bytes);
        return share->direction == READING;
    }
    if (request->action == ACTION_COMPARE_SWAP) {
        char operands[2 * WIDEST_INTEGER];
        memcpy(operands, data, 2 * runs->bytes);
        return compare_swap_run(runs->start, operands, data, runs->bytes);
    }
    if (request->op == OP_NO_OP)
        runs_gather(data, runs);
    else if (request->op == OP_REPLACE && !action_fetches(request->action))
        runs_scatter(runs, data);
    else if (action_fetches(request->action) || (runs->count > 1 && runs->bytes < FINE_GRAIN))
        apply_staged(request, runs);
    else
        for (size_t i = 0; i < runs->count; i++)
            update_run(request->element, request->op, runs->start + (ptrdiff_t)i * runs->stride,
                       data + i * runs->bytes, NULL, runs->bytes);
    return request->op != OP_NO_OP;
}
