/* How an origin writes down work on a peer's private memory. A list of requests lies in shared
 * memory; each is followed by its operands, then by room for what it fetches. Either the owner of
 * the memory carries the list out (mailbox.h), or the origin does through the kernel (crossing.h).
 * In both cases the origin has closed the stripes of the atomic requests. */
#ifndef ATOMICS_REQUEST_H
#define ATOMICS_REQUEST_H

#include "atomics/access.h"

enum { REQUEST_DATA = 32 << 10 }; /* the most bytes that one request covers */

struct request {
    uint64_t address; /* in the owner's process */
    int64_t stride;
    uint16_t bytes, count; /* `count` runs of `bytes` */
    uint8_t action, element, op;
};
static_assert(sizeof(struct request) == 24, "a compare-and-swap fits the mailbox's line");

static inline struct runs request_runs(const struct request *request)
{
    return (struct runs){(char *)(uintptr_t)request->address, request->bytes, request->count,
                         request->stride};
}

static inline size_t request_data(const struct request *request)
{
    return (size_t)request->bytes * request->count;
}

/* Operand bytes for each byte of the target. A put has OP_REPLACE and a get OP_NO_OP. */
static inline size_t action_operands(enum action action, enum op op)
{
    return action == ACTION_COMPARE_SWAP ? 2 : op != OP_NO_OP;
}

static inline char *request_result(const struct request *request)
{
    return (char *)(request + 1) +
           action_operands(request->action, request->op) * request_data(request);
}

static inline struct request *request_after(const struct request *request)
{
    const char *end =
        request_result(request) + (action_fetches(request->action) ? request_data(request) : 0);
    return (struct request *)round_up((uintptr_t)end, alignof(struct request));
}

/* Carries out a request on `runs`: its own, or a copy of them. Returns whether it wrote. */
static inline bool request_apply(const struct request *request, const struct runs *runs)
{
    const char *origin = (const char *)(request + 1);
    char *result = action_fetches(request->action) ? request_result(request) : NULL;
    if (request->action == ACTION_COMPARE_SWAP)
        return compare_swap_run(runs->start, origin, request_result(request), runs->bytes);
    if (result)
        runs_gather(result, runs);
    if (request->op == OP_REPLACE)
        runs_scatter(runs, origin);
    else if (request->op != OP_NO_OP)
        for (size_t i = 0; i < runs->count; i++)
            update_run(request->element, request->op, runs->start + (ptrdiff_t)i * runs->stride,
                       origin + i * runs->bytes, NULL, runs->bytes);
    return request->op != OP_NO_OP;
}

#endif
