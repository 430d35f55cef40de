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
};
extern HIDDEN struct engine engine;

/* Under the lock. Returns whether it found work. */
ALWAYS_INLINE bool engine_round(void)
{
    bool found = false;
    if (unlikely(atomic_load_explicit(&engine.failed, memory_order_relaxed)))
        return false;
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

/* The same, but it also looks at the rings that have given no sign. */
bool engine_thorough_round(void);

#endif
