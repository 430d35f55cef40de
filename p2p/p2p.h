/* Messages between the ranks of one node, matched as in MPI. Any thread may call these functions at
 * any time. The protocols are at the top of channel.h, pool.h, send.h, match.h and helper.h. */
#ifndef P2P_P2P_H
#define P2P_P2P_H

#include "p2p/engine.h"

/* Local. Returns false without memory or a thread. Then all ranks call p2p_connect if it has
 * succeeded on all, and otherwise p2p_discard. */
bool p2p_open(void);
void p2p_connect(void);
void p2p_discard(void);
/* Ends the helper thread. Messages still move while their ranks call. */
void p2p_stop_helper(void);

/* Whether a wait has found a rank dead. */
static inline bool p2p_has_failed(void)
{
    return atomic_load_explicit(&engine.failed, memory_order_relaxed);
}

/* Sends a short message if that needs no waiting, and returns whether it did. */
ALWAYS_INLINE bool p2p_try_send(int peer, const struct envelope *envelope,
                                const struct buffer *buffer, size_t bytes)
{
    if (bytes > SHORT_CHUNK)
        return false;
    const bool as_owner = biased_lock(&engine.lock);
    const bool sent =
        likely(!p2p_has_failed()) && send_at_once(&channels.all[peer], envelope, buffer, bytes);
    biased_unlock(&engine.lock, as_owner);
    return sent;
}

/* These start an operation, and never wait. */
void p2p_send(struct p2p_operation *send);
void p2p_receive(struct p2p_operation *receive);
/* It then ends soon, either as cancelled or as usual. */
void p2p_cancel(struct p2p_operation *operation);

struct p2p_message;
struct p2p_probe {
    struct envelope envelope; /* a pattern, which becomes the envelope of the message */
    bool takes;               /* the message is then hidden, and is for p2p_receive_taken */
    size_t bytes;
    struct p2p_message *message;
};
/* Returns whether a message has come. */
bool p2p_probe(struct p2p_probe *probe);
void p2p_receive_taken(struct p2p_operation *receive, struct p2p_message *message);

/* Whether a peer may need this rank to go on with a send or a receive that it has started. */
bool p2p_has_pending(void);

/* Does some work, and returns whether there was any. It is harmless without p2p_open. */
bool p2p_progress(void);
/* The same for a caller that awaits no message, and it rings the helpers of peers that owe a step.
 * Every call does this now and then, through shm/progress.h. */
bool p2p_tend(void);

/* These two return false if a rank has died; p2p_has_failed is true from then on, and no operation
 * ends any more. */
bool p2p_wait(const struct p2p_operation *operation);
bool p2p_wait_for_message(struct p2p_probe *probe, int peer);

/* Is notified of every message, and of every operation that ends; NULL without channels. */
struct eventcount *p2p_doorbell(void);

#endif
