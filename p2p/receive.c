#include "p2p/receive.h"

#include "p2p/send.h"
#include "p2p/spare.h"
#include "shm/remote.h"

#include <stdlib.h>

/* The nanoseconds for which a sparing round leaves a cell to a call that waits. */
enum { PATIENCE = 100000 };
/* A third copy of a shorter message costs about as much as the clock that leaving it needs. */
enum { LEAST_LEFT_IN_RING = 1 << 10 };

struct receiver receiver;

bool receive_open(void)
{
    match_queue_open(&receiver.posted, true);
    match_queue_open(&receiver.unexpected, false);
    return (receiver.inflows = calloc((size_t)node.size, sizeof *receiver.inflows));
}

void receive_close(void)
{
    spare_free_all();
    free(receiver.inflows);
    receiver.inflows = NULL;
}

static void publish_whether_posted(void)
{
    atomic_store_explicit(&channels.area->has_receives, receiver.posted.count > 0,
                          memory_order_relaxed);
}

static size_t footprint(bool offered, size_t bytes)
{
    return sizeof(struct p2p_message) + (offered ? 0 : bytes);
}

static void set_held(size_t held)
{
    if ((held > CONGESTED_BYTES) != (receiver.held > CONGESTED_BYTES))
        atomic_store_explicit(&channels.area->congested, held > CONGESTED_BYTES,
                              memory_order_relaxed);
    receiver.held = held;
}

/* ---- A receive that has met its message ---- */

ALWAYS_INLINE void accept(struct p2p_operation *receive, const struct envelope *envelope,
                          size_t bytes)
{
    receive->stage = STAGE_MATCHED;
    receive->entry.envelope.source = envelope->source;
    receive->entry.envelope.tag = envelope->tag;
    receive->wanted = receive->message_bytes = bytes;
}

ALWAYS_INLINE void write_chunk(const struct p2p_operation *receive, size_t position,
                               const void *data, size_t bytes)
{
    if (bytes > MOVSB_FROM && !receive->buffer.layout)
        fetch_bytes(receive->buffer.base + position, data, bytes, receive->wanted);
    else
        buffer_write(&receive->buffer, position, data, bytes);
}

/* What lies past the buffer is dropped. Returns whether the last of the data has come. */
ALWAYS_INLINE bool store(struct p2p_operation *receive, const void *data, size_t bytes)
{
    const size_t moved = receive->moved;
    const size_t kept = likely(moved < receive->bytes) ? smaller(bytes, receive->bytes - moved) : 0;
    write_chunk(receive, moved, data, kept);
    receive->moved += bytes;
    return receive->moved == receive->wanted;
}

static void answer(struct channel *channel, struct p2p_operation *receive, uint64_t send_ticket,
                   size_t to_stream)
{
    receive->notice = (struct notice){.kind = CELL_MATCHED,
                                      .total = to_stream,
                                      .send_ticket = send_ticket,
                                      .receive_ticket = ticket_of(receive),
                                      .operation = receive};
    send_notice(channel, &receive->notice);
}

ALWAYS_INLINE void take_first(struct channel *channel, struct p2p_operation *receive,
                              uint64_t send_ticket, const void *data, size_t bytes)
{
    if (unlikely(send_ticket))
        answer(channel, receive, send_ticket, 0);
    if (store(receive, data, bytes))
        operation_meet(receive);
    else
        receiver.inflows[channel->peer].receive = receive;
}

/* A guess: data flows both ways if this rank has offered some, or if the peer expects some. */
static bool both_are_busy(int peer)
{
    return unanswered_sends > 0 ||
           atomic_load_explicit(&channels.all[peer].peer_area->has_receives, memory_order_relaxed);
}

/* A stream takes two copies, which overlap only while the sender has nothing else to do. Where
 * lines move slowly, other long messages do better with one copy by the kernel. */
static bool is_always_pulled(int peer, uint64_t address, size_t bytes)
{
    return address && !(address & OFFER_ATTENDED) &&
           (bytes >= receiver.least_pulled ||
            (bytes >= receiver.least_pulled_if_busy && both_are_busy(peer)));
}

/* A stream would stand still while this rank pulls, which is worse than if both ranks streamed. */
static bool owes_a_stream(void)
{
    for (int i = 0; (unanswered_sends > 0 || first_backlog) && i < channels.known_count; i++) {
        const int peer = channels.known[i];
        if ((backlogs[peer].unanswered > 0 || backlogs[peer].streams.first) && peer != node.rank &&
            !atomic_load_explicit(&channels.all[peer].theirs->pulls, memory_order_relaxed))
            return true;
    }
    return false;
}

/* A sender that has gone on to compute could stream only by its helper, late and on its own core.
 * One that waits runs a round at least every microsecond or two. */
static bool is_absent(int peer)
{
    enum { LONGEST_BETWEEN_ROUNDS = 4000 };
    const _Atomic uint32_t *pulse = &channels.all[peer].peer_area->pulse;
    const uint32_t before = atomic_load_explicit(pulse, memory_order_relaxed);
    const uint64_t deadline = nanoseconds() + LONGEST_BETWEEN_ROUNDS;
    while (atomic_load_explicit(pulse, memory_order_relaxed) == before)
        if (nanoseconds() >= deadline)
            return true;
    return false;
}

static bool chooses_pull(int peer, uint64_t address, size_t bytes)
{
    struct repeats *repeats = &receiver.inflows[peer].repeats;
    _Atomic bool *hint = &channels.all[peer].ours->pulls;
    if (repeats->pulls && owes_a_stream())
        repeats->pulls = false;
    /* A program may not write to a buffer that it is still sending. This overrules the above, or
     * two ranks that both send so would each wait for the other to begin pulling. */
    if (receiver.inflows[peer].streams > 0 && repeats_match(repeats, address, bytes))
        repeats_note_unchanged(repeats);
    const bool pulls =
        is_always_pulled(peer, address, bytes) ||
        (receiver.times_pulls && repeats_choose_pull(repeats, address, bytes, nanoseconds()));
    if (atomic_load_explicit(hint, memory_order_relaxed) != pulls)
        atomic_store_explicit(hint, pulls, memory_order_relaxed);
    return pulls ||
           (receiver.pulls_if_absent && !(address & OFFER_ATTENDED) && unanswered_sends == 0 &&
            !first_backlog && receiver.inflows[peer].streams == 0 && is_absent(peer));
}

/* Returns false if the data must be streamed. */
static bool pull(int peer, const struct p2p_operation *receive, uint64_t address)
{
    struct inflow *inflow = &receiver.inflows[peer];
    if (!address || receive->buffer.layout || inflow->unreadable ||
        !chooses_pull(peer, address, receive->wanted))
        return false;
    inflow->unreadable =
        remote_calls_are_filtered() ||
        !remote_copy(peer, READING, receive->buffer.base,
                     (void *)(uintptr_t)(address & ~OFFER_ATTENDED), receive->wanted);
    return !inflow->unreadable;
}

static void take_offer(struct channel *channel, struct p2p_operation *receive, uint64_t send_ticket,
                       uint64_t place, uint64_t address)
{
    receive->wanted = smaller(receive->message_bytes, receive->bytes);
    const bool from_self = channel->peer == node.rank, is_mapped = from_self || place;
    atomic_store_explicit(&channels.area->is_fetching, true, memory_order_relaxed);
    if (is_mapped) {
        const struct buffer from =
            from_self ? operation_of(send_ticket)->buffer : buffer_packed(node_at(place));
        buffer_copy(&receive->buffer, &from, receive->wanted);
    }
    const bool is_copied =
        is_mapped || receive->wanted == 0 || pull(channel->peer, receive, address);
    atomic_store_explicit(&channels.area->is_fetching, false, memory_order_relaxed);
    /* After a death the sender may have given up and reused its buffer, which a stream finds out.
     */
    if (from_self || receive->wanted == 0 || (is_copied && waiting_dead_rank() < 0)) {
        answer(channel, receive, send_ticket, 0);
        operation_meet(receive);
        return;
    }
    receiver.inflows[channel->peer].streams++;
    receiver.streams++;
    answer(channel, receive, send_ticket, receive->wanted);
}

/* Returns the message, which no longer counts and is no longer written to. */
static struct p2p_message *let_go(struct p2p_message *message)
{
    struct inflow *inflow = &receiver.inflows[message->peer];
    if (inflow->message == message)
        inflow->message = NULL;
    set_held(receiver.held - footprint(message->offered, message->bytes));
    return message;
}

void receive_message(struct p2p_operation *receive, struct p2p_message *message)
{
    struct channel *channel = &channels.all[message->peer];
    if (unlikely(receiver_is_congested()))
        receiver.relieved_at = nanoseconds();
    receiver.inflows[message->peer].is_flowing = true;
    operation_begin(receive);
    accept(receive, &message->entry.envelope, message->bytes);
    if (message->offered)
        take_offer(channel, receive, message->send_ticket, message->place, message->address);
    else
        take_first(channel, receive, message->send_ticket, message->data, message->arrived);
    spare_give(let_go(message), footprint(message->offered, message->bytes));
}

void receive_start(struct p2p_operation *receive)
{
    struct match_entry *found = match_message(&receiver.unexpected, &receive->entry.envelope);
    if (found) {
        match_remove(&receiver.unexpected, found);
        receive_message(receive, (struct p2p_message *)found);
        return;
    }
    operation_begin(receive);
    receive->stage = STAGE_POSTED;
    match_append(&receiver.posted, &receive->entry);
    publish_whether_posted();
}

void receive_cancel(struct p2p_operation *receive)
{
    if (receive->stage != STAGE_POSTED)
        return;
    match_remove(&receiver.posted, &receive->entry);
    publish_whether_posted();
    receive->cancelled = true;
    operation_meet(receive);
}

/* ---- Cells ---- */

static struct envelope envelope_in(const struct ring_cell *cell)
{
    return (struct envelope){cell->context, cell->header.source, cell->header.tag};
}

/* A program that is working through a stream of long messages will come for the next message in a
 * moment. Taking it in meanwhile would cost a third copy, and let the sender run ever further
 * ahead. */
static bool is_left_in_ring(struct inflow *inflow)
{
    if (!receiver.sparing || receiver.posted.count > 0 || receiver.streams > 0 ||
        unanswered_sends > 0)
        return false;
    if (inflow->is_flowing)
        inflow->left_until = nanoseconds() + PATIENCE;
    else if (inflow->left_until != 0 && nanoseconds() >= inflow->left_until)
        inflow->left_until = 0;
    inflow->is_flowing = false;
    return inflow->left_until != 0;
}

/* If it returns false, the cell stays in its ring, which slows the sender and loses nothing. */
static NEVER_INLINE bool hold(struct channel *channel, const struct ring_cell *cell)
{
    const bool is_short = cell->header.kind == CELL_SHORT,
               offered = cell->header.kind == CELL_OFFER;
    const size_t bytes = is_short ? cell->header.bytes : cell->total;
    if ((receiver.sparing && receiver_is_congested()) ||
        (!offered && bytes >= LEAST_LEFT_IN_RING &&
         is_left_in_ring(&receiver.inflows[channel->peer])))
        return false;
    struct p2p_message *message = spare_take(footprint(offered, bytes));
    if (!message)
        return false;
    message->entry.envelope = envelope_in(cell);
    message->bytes = bytes;
    message->peer = channel->peer;
    message->offered = offered;
    message->place = offered ? cell->place : 0;
    message->address = offered ? cell->address : 0;
    message->send_ticket = is_short ? 0 : cell->send_ticket;
    message->arrived = cell->header.bytes;
    copy_bytes(message->data, is_short ? cell->data : node_at(cell->place), message->arrived);
    if (!offered && message->arrived < bytes)
        receiver.inflows[channel->peer].message = message;
    match_append(&receiver.unexpected, &message->entry);
    set_held(receiver.held + footprint(offered, bytes));
    return true;
}

/* For a short while a pull is left to a call that waits. Any other may be about to start sends,
 * which the peer would then have to wait for. */
static bool is_put_off(int peer, const struct ring_cell *offer)
{
    struct inflow *inflow = &receiver.inflows[peer];
    const bool repeats_a_pull =
        inflow->repeats.pulls && repeats_match(&inflow->repeats, offer->address, offer->total);
    if (receiver.sparing &&
        (repeats_a_pull || is_always_pulled(peer, offer->address, offer->total))) {
        const uint64_t now = nanoseconds();
        if (inflow->put_off_until == 0)
            inflow->put_off_until = now + PATIENCE;
        if (now < inflow->put_off_until)
            return true;
    }
    inflow->put_off_until = 0;
    return false;
}

ALWAYS_INLINE bool take_envelope(struct channel *channel, const struct ring_cell *cell)
{
    const struct envelope envelope = envelope_in(cell);
    struct p2p_operation *receive =
        (struct p2p_operation *)match_pattern(&receiver.posted, &envelope);
    if (!receive)
        return hold(channel, cell);
    match_remove(&receiver.posted, &receive->entry);
    publish_whether_posted();
    receiver.inflows[channel->peer].is_flowing = true;
    if (likely(cell->header.kind == CELL_SHORT)) {
        accept(receive, &envelope, cell->header.bytes);
        buffer_write(&receive->buffer, 0, cell->data, smaller(receive->wanted, receive->bytes));
        operation_meet(receive);
        return true;
    }
    accept(receive, &envelope, cell->total);
    if (cell->header.kind == CELL_FIRST)
        take_first(channel, receive, cell->send_ticket, node_at(cell->place), cell->header.bytes);
    else
        take_offer(channel, receive, cell->send_ticket, cell->place, cell->address);
    return true;
}

/* The rest of a message that has been cancelled has nowhere to go. */
static void take_more(struct inflow *inflow, const void *data, size_t bytes)
{
    struct p2p_message *message = inflow->message;
    if (message) {
        copy_bytes(message->data + message->arrived, data, bytes);
        if ((message->arrived += bytes) == message->bytes)
            inflow->message = NULL;
    } else if (inflow->receive && store(inflow->receive, data, bytes)) {
        operation_meet(inflow->receive);
        inflow->receive = NULL;
    }
}

static void take_streamed(struct inflow *inflow, struct p2p_operation *receive, const void *data,
                          size_t bytes)
{
    const size_t position = stream_position(receive, bytes);
    if (position >= PAST_THE_CACHES && !receive->buffer.layout) /* that much is still to come */
        stream_bytes(receive->buffer.base + position, data, bytes);
    else
        write_chunk(receive, position, data, bytes);
    if ((receive->moved += bytes) == receive->wanted) {
        inflow->streams--;
        receiver.streams--;
        operation_meet(receive);
    }
}

/* Programs cancel their sends from the oldest on or from the newest on, so it looks from both ends.
 */
static struct p2p_message *find_sent(int peer, uint64_t send_ticket)
{
    struct link *list = &receiver.unexpected.in_order, *ends[] = {list->next, list->previous};
    for (size_t i = 0; i < receiver.unexpected.count; i++) {
        struct p2p_message *message = (struct p2p_message *)ends[i % 2];
        if (message->peer == peer && message->send_ticket == send_ticket)
            return message;
        ends[i % 2] = i % 2 ? ends[1]->previous : ends[0]->next;
    }
    return NULL;
}

/* If a receive has taken the message, the sender gets that answer instead. */
static void take_cancel(struct channel *channel, const struct ring_cell *cell)
{
    struct p2p_message *message = find_sent(channel->peer, cell->send_ticket);
    if (!message)
        return;
    match_remove(&receiver.unexpected, &message->entry);
    message->notice = (struct notice){
        .kind = CELL_CANCELLED, .send_ticket = cell->send_ticket, .memory = let_go(message)};
    send_notice(channel, &message->notice);
}

static NEVER_INLINE void take_other(struct channel *channel, const struct ring_cell *cell)
{
    struct inflow *inflow = &receiver.inflows[channel->peer];
    switch (cell->header.kind) {
    case CELL_MORE:
        take_more(inflow, node_at(cell->place), cell->header.bytes);
        break;
    case CELL_STREAM:
        take_streamed(inflow, operation_of(cell->receive_ticket), node_at(cell->place),
                      cell->header.bytes);
        break;
    case CELL_CANCEL:
        take_cancel(channel, cell);
        break;
    default:
        send_take_answer(channel, cell);
    }
}

/* A shuttle is likely to go back soon, but not before its whole message has been read. */
ALWAYS_INLINE void note_chunk(const struct channel *channel, const struct ring_cell *cell)
{
    if (cell->header.in_shuttle && !receiver.inflows[channel->peer].receive)
        channel_expect_reply(channel);
    shuttle_note_chunk(channel, cell);
}

static bool probe_has_its_message(void)
{
    const struct match_entry *newest = (struct match_entry *)receiver.unexpected.in_order.previous;
    return receiver.unexpected.count > 0 && envelope_fits(receiver.probed, &newest->envelope);
}

/* It stops after half a ring, so that this rank also sends. It also stops once the last posted
 * receive has its message and the last send its answer, since the next message may then be
 * received without a copy. A probe that has its message is spared the miss on the next cell. */
bool receive_cells(struct channel *channel)
{
    const uint32_t first = channel->received;
    for (const struct ring_cell *cell; (cell = channel_peek(channel));) {
        const enum cell_kind kind = cell->header.kind;
        if (unlikely(kind == CELL_MOVED)) {
            channel_follow(channel, cell);
            continue;
        }
        if (kind == CELL_SHORT && channel->received == first)
            channel_expect_reply(channel);
        const bool was_awaited = receiver.posted.count > 0 ||
                                 receiver.inflows[channel->peer].receive ||
                                 (kind == CELL_MATCHED && unanswered_sends == 1);
        if (kind != CELL_SHORT && kind != CELL_FIRST && kind != CELL_OFFER)
            take_other(channel, cell);
        else if ((kind == CELL_OFFER && is_put_off(channel->peer, cell)) ||
                 !take_envelope(channel, cell))
            break;
        if (kind == CELL_FIRST || kind == CELL_MORE)
            note_chunk(channel, cell);
        else if (kind == CELL_STREAM)
            shuttle_note_chunk(channel, cell);
        channel->received++;
        if (channel->received - first == RING_CELLS / 2 ||
            (was_awaited && receiver.posted.count == 0 &&
             !receiver.inflows[channel->peer].receive) ||
            (unlikely(receiver.probed) && probe_has_its_message()))
            break;
        if (unlikely(kind == CELL_STREAM)) /* the sender may be waiting for the block */
            channel_acknowledge(channel);
        else if (channel->received - first > 1) /* a burst */
            channel_prefetch(channel);
    }
    if (channel->received == first)
        return false;
    channel->used = true;
    channel->sent_last = false;
    channel_acknowledge(channel);
    eventcount_notify(&channel->peer_area->doorbell);
    return true;
}
