/* A send or a receive, from its start to its end. */
#ifndef P2P_OPERATION_H
#define P2P_OPERATION_H

#include "ops/layout.h"
#include "p2p/match.h"

/* An entry of a queue of what is waiting for room in a ring. */
struct queued {
    struct queued *next;
    struct queued *previous; /* unless it is the first */
};

/* A cell about a message, and not a part of one. */
struct notice {
    struct queued queued;
    uint8_t kind;
    uint64_t total, send_ticket, receive_ticket;
    struct p2p_operation *operation; /* which cannot end until this has been sent; or else */
    void *memory;                    /* this is then freed */
};

/* The caller fills in the first group of fields, and keeps the operation, its buffer and its layout
 * until it has ended. */
struct p2p_operation {
    struct match_entry entry; /* its `envelope`; a receive's becomes that of the message */
    struct buffer buffer;
    size_t bytes; /* to send, or of room */
    int peer;     /* a node rank; ANY_PEER for a receive from any source */
    bool synchronous;
    bool attended; /* of a send: its caller waits for it, and has nothing else to do */

    _Atomic bool ended;
    bool cancelled;
    size_t message_bytes; /* of a receive: more than `bytes` if the message was cut short */

    enum { STAGE_UNSENT, STAGE_SENDING, STAGE_SENT, STAGE_POSTED, STAGE_MATCHED } stage;
    int conditions; /* how many things must still happen before it ends */
    bool awaits_answer, cancelling;
    size_t moved, wanted;
    uint64_t receive_ticket;
    struct queued queued;
    struct notice notice;
};

static inline bool p2p_has_ended(const struct p2p_operation *operation)
{
    return atomic_load_explicit(&operation->ended, memory_order_acquire); /* see operation_meet */
}

/* One of its conditions has been met. After the last, its owner may free it at once. */
static inline void operation_meet(struct p2p_operation *operation)
{
    if (--operation->conditions == 0)
        atomic_store_explicit(&operation->ended, true, memory_order_release);
}

static inline void operation_begin(struct p2p_operation *operation)
{
    atomic_store_explicit(&operation->ended, false, memory_order_relaxed);
    operation->cancelled = operation->awaits_answer = operation->cancelling = false;
    operation->conditions = 1;
    operation->moved = 0;
}

/* Where a stream's next chunk belongs. Streams go from the end to the start: what the sender wrote
 * last is still in its cache, and what the receiver will read first then stays in its own. */
static inline size_t stream_position(const struct p2p_operation *operation, size_t bytes)
{
    return operation->wanted - operation->moved - bytes;
}

static inline uint64_t ticket_of(const struct p2p_operation *operation)
{
    return (uintptr_t)operation;
}

static inline struct p2p_operation *operation_of(uint64_t ticket)
{
    return (struct p2p_operation *)(uintptr_t)ticket;
}

#endif
