#include "p2p/p2p.h"

#include "p2p/engine.h"
#include "p2p/helper.h"

enum { ROUNDS_PER_RING = 4 }; /* these see all that a ring held; see receive_cells */

bool p2p_open(void)
{
    const size_t blocks =
        larger(smaller(node.segment_bytes / 8 / POOL_BLOCK, POOL_BLOCKS), LEAST_POOL_BLOCKS);
    void *memory = channels_open(blocks * POOL_BLOCK);
    return memory && pool_open(memory, (int)blocks) && shuttles_open() && send_open() &&
           receive_open() && helper_start();
}

void p2p_discard(void)
{
    helper_stop();
    receive_close();
    send_close();
    shuttles_close();
    pool_close();
    channels_close();
}

void p2p_stop_helper(void)
{
    helper_stop();
}

bool p2p_tend(void)
{
    const bool as_owner = biased_lock(&engine.lock);
    receiver.sparing = true;
    bool found = engine_round();
    found |= helpers_ring_if_due();
    receiver.sparing = false;
    biased_unlock(&engine.lock, as_owner);
    return found;
}

/* Messages wake only a rank that sleeps on its doorbell. */
static bool is_needed(const struct eventcount *event)
{
    return channels.connected && event != &channels.area->doorbell && p2p_has_pending();
}

void p2p_connect(void)
{
    static struct progress_hook always = {.run = p2p_tend}, when_idle = {.run = p2p_progress};
    const bool as_owner = biased_lock(&engine.lock);
    const bool pulls = node_prefers_one_copy();
    /* Shorter data is still in its sender's cache, from where an idle sender streams it faster. */
    receiver.least_pulled = pulls ? MIB : SIZE_MAX;
    receiver.least_pulled_if_busy = pulls ? EAGER_BYTES + 1 : SIZE_MAX;
    receiver.times_pulls = receiver.pulls_if_absent = !node.oversubscribed;
    shuttles.are_made = (lines_migrate() || lines_move_slowly()) && !node.oversubscribed;
    shuttles.carry_streams = pulls;
    channels_connect();
    biased_unlock(&engine.lock, as_owner);
    waiting.is_needed = is_needed;
    progress_register(PROGRESS_OWN, &always);
    progress_register(PROGRESS_IDLE, &when_idle);
}

/* Two ranks that start many sends would otherwise each wait for the other to make room. */
static NEVER_INLINE void make_room(void)
{
    receiver.sparing = true;
    engine_round();
    receiver.sparing = false;
}

void p2p_send(struct p2p_operation *send)
{
    const bool as_owner = biased_lock(&engine.lock);
    if (unlikely(backlogs[send->peer].messages.first))
        make_room();
    if (likely(!p2p_has_failed()))
        send_start(send);
    else
        operation_begin(send);
    biased_unlock(&engine.lock, as_owner);
}

INLINE_AT_LINK void p2p_receive(struct p2p_operation *receive)
{
    const bool as_owner = biased_lock(&engine.lock);
    if (likely(!p2p_has_failed()))
        receive_start(receive);
    else
        operation_begin(receive);
    biased_unlock(&engine.lock, as_owner);
}

void p2p_receive_taken(struct p2p_operation *receive, struct p2p_message *message)
{
    const bool as_owner = biased_lock(&engine.lock);
    if (likely(!p2p_has_failed()))
        receive_message(receive, message);
    else
        operation_begin(receive);
    biased_unlock(&engine.lock, as_owner);
}

void p2p_cancel(struct p2p_operation *operation)
{
    const bool as_owner = biased_lock(&engine.lock);
    /* As in the hosts, a message that has been sent wins. */
    for (int round = 0; operation->stage == STAGE_POSTED && round < ROUNDS_PER_RING; round++)
        if (p2p_has_ended(operation) || !engine_thorough_round())
            break;
    if (!p2p_has_failed() && !p2p_has_ended(operation)) {
        if (operation->stage >= STAGE_POSTED)
            receive_cancel(operation);
        else
            send_cancel(operation);
        eventcount_notify(&channels.area->doorbell); /* another thread may be waiting for it */
    }
    biased_unlock(&engine.lock, as_owner);
}

bool p2p_probe(struct p2p_probe *probe)
{
    const bool as_owner = biased_lock(&engine.lock);
    struct match_entry *found = match_message(&receiver.unexpected, &probe->envelope);
    /* A round may stop early in a ring, and programs expect one probe to see what has been sent. */
    receiver.probed = &probe->envelope;
    for (int round = 0; !found && round < ROUNDS_PER_RING && engine_round(); round++)
        found = match_message(&receiver.unexpected, &probe->envelope);
    receiver.probed = NULL;
    if (found) {
        probe->message = (struct p2p_message *)found;
        probe->envelope = found->envelope;
        probe->bytes = probe->message->bytes;
        if (probe->takes)
            match_remove(&receiver.unexpected, found);
    }
    biased_unlock(&engine.lock, as_owner);
    return found != NULL;
}

ALWAYS_INLINE bool locked_round(void)
{
    const bool as_owner = biased_lock(&engine.lock);
    const bool found = engine_round();
    biased_unlock(&engine.lock, as_owner);
    return found;
}

bool p2p_has_pending(void)
{
    const bool as_owner = biased_lock(&engine.lock);
    const bool any = engine_has_pending();
    biased_unlock(&engine.lock, as_owner);
    return any;
}

bool p2p_progress(void)
{
    const bool as_owner = biased_lock(&engine.lock);
    const bool found = engine_round();
    for (int round = 1; found && round < ROUNDS_PER_RING && receiver.posted.count > 0; round++)
        if (!engine_round())
            break;
    biased_unlock(&engine.lock, as_owner);
    return found;
}

static NEVER_INLINE bool give_up(void)
{
    const bool as_owner = biased_lock(&engine.lock);
    engine.failed = true;
    biased_unlock(&engine.lock, as_owner);
    return false;
}

/* The first looks of a wait do nothing else, since the peer may be about to send. */
static int eager_looks(void)
{
    return node.oversubscribed ? 0 : 32;
}

/* A pause adds half its length to the wait. Yet on Zen 3 a round trip between chiplets is a tenth
 * shorter with it. */
ALWAYS_INLINE void between_eager_looks(void)
{
    if (lines_migrate())
        cpu_relax();
}

bool p2p_wait(const struct p2p_operation *operation)
{
    for (int left = eager_looks(); left > 0 && !p2p_has_ended(operation); left--)
        if (!locked_round())
            between_eager_looks();
    if (p2p_has_ended(operation))
        return true;
    struct waiter waiter = waiter_for(&channels.area->doorbell, operation->peer);
    while (!p2p_has_ended(operation)) {
        if (locked_round()) {
            waiter_stay_awake(&waiter);
            progress_tick();
        } else if (unlikely(!waiter_pause(&waiter))) {
            return give_up();
        }
    }
    return true;
}

bool p2p_wait_for_message(struct p2p_probe *probe, int peer)
{
    for (int left = eager_looks(); left > 0; left--) {
        if (p2p_probe(probe))
            return true;
        between_eager_looks();
    }
    struct waiter waiter = waiter_for(&channels.area->doorbell, peer);
    while (!p2p_probe(probe))
        if (unlikely(!waiter_pause(&waiter)))
            return give_up();
    return true;
}

struct eventcount *p2p_doorbell(void)
{
    return channels.connected ? &channels.area->doorbell : NULL;
}
