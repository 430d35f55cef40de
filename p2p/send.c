#include "p2p/send.h"

#include <stdlib.h>

enum {
    /* Long chunks are copied faster, but the receiver starts only after the first. */
    CHUNKS_PER_MESSAGE = 4,
    /* Cells in flight, past which a stream waits. It leaves most of the pool to other channels. */
    STREAM_WINDOW = 16,
    /* Up to here a stream's source and destination stay in the caches of their cores. */
    SHORT_STREAM = 384 << 10,
    /* After these a stream gives way to what has come, whose shuttles keep it supplied. */
    SHUTTLES_IN_A_ROUND = 2,
};

static_assert(EAGER_BYTES / CHUNKS_PER_MESSAGE <= LONGEST_SHUTTLE &&
                  (int)SHORT_CHUNK <= LONGEST_SHUTTLE,
              "any chunk that goes unasked fits a shuttle");

struct backlog *backlogs, *first_backlog;
int unanswered_sends;

bool send_open(void)
{
    first_backlog = NULL;
    return (backlogs = calloc((size_t)node.size, sizeof *backlogs));
}

void send_close(void)
{
    free(backlogs);
    backlogs = NULL;
}

static struct p2p_operation *send_of(struct queued *queued)
{
    return (struct p2p_operation *)((char *)queued - offsetof(struct p2p_operation, queued));
}

static void enqueue(struct channel *channel, struct fifo *fifo, struct queued *queued)
{
    struct backlog *backlog = &backlogs[channel->peer];
    *queued = (struct queued){.previous = fifo->last};
    *(fifo->first ? &fifo->last->next : &fifo->first) = queued;
    fifo->last = queued;
    if (backlog->listed)
        return;
    backlog->listed = true;
    backlog->next = first_backlog;
    first_backlog = backlog;
    atomic_store_explicit(&channel->ours->has_backlog, true, memory_order_relaxed);
    if (!channel->known) /* the peer looks at the flags only of those that it has heard of */
        channel_tell(channel);
}

/* ---- Each of these publishes at most one cell, and returns whether it did ---- */

static bool push_notice(struct channel *channel, const struct notice *notice)
{
    if (!channel_has_room(channel, RING_CELLS))
        return false;
    struct ring_cell *cell = channel_next_cell(channel);
    cell->header.kind = notice->kind;
    cell->total = notice->total;
    cell->send_ticket = notice->send_ticket;
    cell->receive_ticket = notice->receive_ticket;
    channel_publish(channel, cell);
    return true;
}

static uint64_t address_to_offer(const struct p2p_operation *send)
{
    const uint64_t address = (uintptr_t)send->buffer.base;
    if (send->buffer.layout || (address & OFFER_ATTENDED))
        return 0;
    return send->attended ? address | OFFER_ATTENDED : address;
}

static void publish_part(struct channel *channel, struct p2p_operation *send, enum cell_kind kind,
                         uint64_t place, size_t bytes, bool in_shuttle)
{
    const struct envelope *envelope = &send->entry.envelope;
    struct ring_cell *cell = channel_next_cell(channel);
    cell->header = (struct cell_header){kind, in_shuttle, (uint16_t)envelope->source, envelope->tag,
                                        (uint32_t)bytes};
    cell->context = envelope->context;
    cell->total = send->bytes;
    cell->place = place;
    cell->send_ticket = send->awaits_answer ? ticket_of(send) : 0;
    if (kind == CELL_OFFER)
        cell->address = address_to_offer(send);
    else if (kind == CELL_STREAM)
        cell->receive_ticket = send->receive_ticket;
    send->moved += bytes;
    channel_publish(channel, cell);
}

static bool goes_in_shuttles(const struct p2p_operation *stream)
{
    return shuttles.carry_streams && stream->wanted <= SHORT_STREAM;
}

static bool push_chunk(struct channel *channel, struct p2p_operation *send, enum cell_kind kind)
{
    const bool streams = kind == CELL_STREAM;
    const bool may_shuttle = !streams || goes_in_shuttles(send);
    const size_t share =
        round_up((send->wanted + CHUNKS_PER_MESSAGE - 1) / CHUNKS_PER_MESSAGE, SHORT_CHUNK);
    const size_t bytes = smaller(send->wanted - send->moved,
                                 smaller(share, may_shuttle ? LONGEST_SHUTTLE : POOL_BLOCK));
    if (!channel_has_room(channel, !streams      ? RING_CELLS
                                   : may_shuttle ? MOST_SHUTTLES
                                                 : STREAM_WINDOW))
        return false;
    struct ring_cell *cell = channel_next_cell(channel);
    const bool in_cell = !streams && bytes <= sizeof cell->word;
    void *shuttle = may_shuttle && !in_cell ? shuttle_take(channel, bytes) : NULL;
    void *chunk = in_cell ? cell->word : shuttle ? shuttle : pool_take(channel, bytes);
    if (!chunk)
        return false;
    const size_t position = streams ? stream_position(send, bytes) : send->moved;
    if (shuttle)
        shuttle_fill(shuttle, send->buffer, position, bytes);
    else
        fill_shared(chunk, &send->buffer, position, bytes);
    publish_part(channel, send, kind, node_offset(chunk), bytes, shuttle != NULL);
    return true;
}

/* Data in our own segments needs only the receiver's copy. */
static uint64_t place_in_segment(const struct p2p_operation *send)
{
    const uint64_t offset = node_offset(send->buffer.base);
    return !send->buffer.layout && node_holds(offset, send->bytes) ? offset : 0;
}

static bool goes_unasked(const struct channel *channel, size_t bytes)
{
    return bytes <= BUFFERED_BYTES ||
           (bytes <= EAGER_BYTES &&
            !atomic_load_explicit(&channel->peer_area->congested, memory_order_relaxed));
}

static bool push_envelope(struct channel *channel, struct p2p_operation *send)
{
    const bool eager = goes_unasked(channel, send->bytes);
    send->awaits_answer = send->synchronous || !eager;
    send->wanted = eager ? send->bytes : 0;
    if (eager ? !push_chunk(channel, send, CELL_FIRST) : !channel_has_room(channel, RING_CELLS))
        return false;
    if (!eager)
        publish_part(channel, send, CELL_OFFER, place_in_segment(send), 0, false);
    send->conditions += send->awaits_answer;
    backlogs[channel->peer].unanswered += send->awaits_answer;
    backlogs[channel->peer].unanswered_bytes += send->awaits_answer ? send->bytes : 0;
    unanswered_sends += send->awaits_answer;
    send->stage = STAGE_SENDING;
    return true;
}

/* Returns whether all has gone that goes unasked. */
static bool push_message(struct channel *channel, struct p2p_operation *send)
{
    if (send->stage == STAGE_UNSENT && !push_envelope(channel, send))
        return false;
    while (send->moved < send->wanted)
        if (!push_chunk(channel, send, CELL_MORE))
            return false;
    pool_expect(send->wanted);
    send->stage = STAGE_SENT;
    return true;
}

static void end_notice(const struct notice *notice)
{
    if (notice->operation)
        operation_meet(notice->operation);
    else
        free(notice->memory);
}

void send_notice(struct channel *channel, struct notice *notice)
{
    struct fifo *notices = &backlogs[channel->peer].notices;
    if (notice->operation)
        notice->operation->conditions++;
    if (!notices->first && push_notice(channel, notice))
        end_notice(notice);
    else
        enqueue(channel, notices, &notice->queued);
}

void send_start(struct p2p_operation *send)
{
    struct channel *channel = &channels.all[send->peer];
    struct fifo *messages = &backlogs[send->peer].messages;
    operation_begin(send);
    send->stage = STAGE_UNSENT;
    if (!messages->first && push_message(channel, send))
        operation_meet(send);
    else
        enqueue(channel, messages, &send->queued);
}

void send_take_answer(struct channel *channel, const struct ring_cell *cell)
{
    struct p2p_operation *send = operation_of(cell->send_ticket);
    struct backlog *backlog = &backlogs[channel->peer];
    backlog->unanswered--;
    backlog->unanswered_bytes -= send->bytes;
    unanswered_sends--;
    backlog->cancelling -= send->cancelling;
    send->awaits_answer = false;
    send->cancelled = cell->header.kind == CELL_CANCELLED;
    if (cell->total == 0) {
        operation_meet(send);
        return;
    }
    send->wanted = cell->total;
    send->receive_ticket = cell->receive_ticket;
    enqueue(channel, &backlog->streams, &send->queued);
}

void send_cancel(struct p2p_operation *send)
{
    struct backlog *backlog = &backlogs[send->peer];
    if (send->stage == STAGE_UNSENT) {
        struct fifo *fifo = &backlog->messages;
        const struct queued *queued = &send->queued;
        *(fifo->first == queued ? &fifo->first : &queued->previous->next) = queued->next;
        *(queued->next ? &queued->next->previous : &fifo->last) = queued->previous;
        send->cancelled = true;
        operation_meet(send);
    } else if (send->awaits_answer && !send->cancelling) {
        send->cancelling = true;
        backlog->cancelling++;
        send->notice =
            (struct notice){.kind = CELL_CANCEL, .send_ticket = ticket_of(send), .operation = send};
        send_notice(&channels.all[send->peer], &send->notice);
    }
}

/* Streams get at most one window a round, so that this rank also receives between their chunks. */
static void push_backlog(struct channel *channel, struct backlog *backlog)
{
    struct queued *first;
    while ((first = backlog->notices.first) && push_notice(channel, (struct notice *)first)) {
        backlog->notices.first = first->next;
        end_notice((struct notice *)first);
    }
    while ((first = backlog->messages.first) && push_message(channel, send_of(first))) {
        backlog->messages.first = first->next;
        operation_meet(send_of(first));
    }
    for (int chunks = 0; chunks < STREAM_WINDOW && (first = backlog->streams.first); chunks++) {
        struct p2p_operation *send = send_of(first);
        if ((chunks >= SHUTTLES_IN_A_ROUND && goes_in_shuttles(send) && channel_peek(channel)) ||
            !push_chunk(channel, send, CELL_STREAM))
            break;
        if (send->moved == send->wanted) {
            backlog->streams.first = first->next;
            operation_meet(send);
        }
    }
}

bool send_backlogs(void)
{
    bool any = false;
    for (struct backlog **link = &first_backlog; *link;) {
        struct backlog *backlog = *link;
        struct channel *channel = &channels.all[backlog - backlogs];
        const uint32_t sent = channel->sent;
        push_backlog(channel, backlog);
        any |= channel->sent != sent;
        if (backlog->notices.first || backlog->messages.first || backlog->streams.first) {
            link = &backlog->next;
            continue;
        }
        *link = backlog->next;
        backlog->listed = false;
        atomic_store_explicit(&channel->ours->has_backlog, false, memory_order_relaxed);
    }
    return any;
}
