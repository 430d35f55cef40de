/* One member's part in a nonblocking collective; see nbc_log.h. */
#ifndef COLL_NBC_OPERATION_H
#define COLL_NBC_OPERATION_H

#include "coll/collectives.h"

enum { SIGNATURE_BYTES = 32, SIGNATURE_ROOM = CACHE_LINE /* keeps the data after it aligned */ };
typedef bool signature_matcher(const void *signature, const void *other);

enum nbc_state {
    NBC_DONE,
    NBC_PENDING,
    NBC_MISMATCHED, /* the signatures differ */
    NBC_MISFIT,     /* the lengths differ */
    NBC_PEER_DIED
};

/* The caller keeps an operation, and all that it points to, until it is no longer pending. */
struct nbc_operation {
    /* For a barrier only `collective` counts. A broadcast uses `out`, `bytes` and `root`, and an
     * allgather takes `bytes` from `in` and writes all members' to `out`. */
    struct reduction what;
    /* A reduction combines operands as this one would. With the tree, a barrier or a broadcast
     * learns through it that all have come. */
    enum algorithm order;
    /* May be set for a reduction that team_reduce_short could do and that has no signature. */
    bool is_short;
    /* What the members must agree on: NULL on all of them or on none. If another's does not match,
     * the operation ends as NBC_MISMATCHED, with that one in `other_signature`. */
    const void *signature;
    signature_matcher *match;
    int other_rank;
    alignas(8) unsigned char other_signature[SIGNATURE_BYTES];
    _Atomic enum nbc_state state;
};

#endif
