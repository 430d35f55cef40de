/* How an origin writes down work on a peer's private memory. A list of requests lies in shared
 * memory; each is followed by its operands, and what it fetches takes their place, so that lines
 * cross between the cores only twice. Either the owner of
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

/* The operand of ACTION_SHARE, which asks the owner to have the kernel copy between the request's
 * address and the origin's memory. */
struct share {
    uint64_t address; /* in the origin's process */
    uint32_t bytes;
    uint16_t origin;   /* its node rank */
    uint8_t direction; /* as the owner sees it */
    bool done;         /* set by the owner, unless the kernel refused */
};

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
    return (char *)(request + 1);
}

/* Of a request and what follows it. */
static inline size_t request_length(enum action action, size_t data)
{
    return round_up(sizeof(struct request) + (action == ACTION_COMPARE_SWAP ? 2 : 1) * data,
                    alignof(struct request));
}

static inline struct request *request_after(const struct request *request)
{
    return (struct request *)((char *)request +
                              request_length(request->action, request_data(request)));
}

/* Carries out a request on `runs`: its own, or a copy of them. Returns whether it wrote. */
bool request_apply(const struct request *request, const struct runs *runs);

#endif
