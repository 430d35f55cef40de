/* The engine's lock, and one round of its work. A thread of the program or the helper runs it. */
#ifndef P2P_ENGINE_H
#define P2P_ENGINE_H

#include "p2p/receive.h"
#include "p2p/send.h"
#include "shm/biased_lock.h"

struct engine {
    struct biased_lock lock;
    /* A wait has found a rank dead and has given up its operation, which may be gone. So no
     * operation is touched again. */
    _Atomic bool failed;
    uint32_t rounds; /* for the pulse */
};
extern HIDDEN struct engine engine;

/* Under the lock. Returns whether it found work. */
ALWAYS_INLINE bool engine_round(void)
{
    bool found = false;
    if (unlikely(atomic_load_explicit(&engine.failed, memory_order_relaxed)))
        return false;
    if (unlikely(unanswered_sends > 0))
        atomic_store_explicit(&channels.area->pulse, ++engine.rounds, memory_order_relaxed);
    for (int i = 0; i < channels.watched_count; i++)
        if (channel_peek(channels.watched[i]))
            found |= receive_cells(channels.watched[i]);
    if (unlikely(channels_have_news()))
        found |= channels_visit_news(receive_cells);
    if (unlikely(first_backlog))
        found |= send_backlogs();
    if (found) /* another thread may be asleep, waiting for what has just ended */
        eventcount_notify(&channels.area->doorbell);
    return found;
}

/* Under the lock. Whether any send or receive has yet to end. */
static inline bool engine_has_pending(void)
{
    return receiver.posted.count > 0 || receiver.streams > 0 || first_backlog ||
           unanswered_sends > 0;
}

/* A round that also looks at the rings that have given no sign. */
bool engine_thorough_round(void);

#endif
