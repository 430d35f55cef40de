/* The sending side. A message of up to EAGER_BYTES goes at once, in chunks. A longer one is
 * offered, and streamed when a receive has taken it. What finds no room waits in the channel's
 * backlog, where notices go first, messages keep their order, and streams come last.
 *
 * Everything here runs under the engine's lock. */
#ifndef P2P_SEND_H
#define P2P_SEND_H

#include "ops/fill.h"
#include "p2p/operation.h"
#include "p2p/pool.h"
#include "p2p/shuttle.h"

enum {
    EAGER_BYTES = 64 << 10,
    /* Up to here even a congested receiver is sent to at once, as programs expect of every MPI. */
    BUFFERED_BYTES = 16 << 10,
    SHORT_CHUNK = 8 << 10,
};

struct fifo {
    struct queued *first, *last;
};

struct backlog { /* of one channel */
    struct fifo notices, messages, streams;
    struct backlog *next; /* among those that are not empty */
    bool listed;
    int unanswered, cancelling; /* how many sends wait for a notice, and for one of being dropped */
    size_t unanswered_bytes;
};
extern HIDDEN struct backlog *backlogs, *first_backlog;
extern HIDDEN int unanswered_sends; /* of all channels */

bool send_open(void);
void send_close(void);

/* buffer_read for a buffer that the compiler should keep in registers. */
ALWAYS_INLINE void read_whole(void *to, struct buffer buffer, size_t bytes)
{
    if (unlikely(buffer.layout))
        layout_pack(to, &(struct buffer){buffer.base, buffer.layout, buffer.skip}, 0, bytes);
    else
        copy_bytes(to, buffer.base, bytes);
}

/* Sends a message that needs one cell and no answer, if there is room now. */
ALWAYS_INLINE bool send_at_once(struct channel *channel, const struct envelope *envelope,
                                const struct buffer *buffer, size_t bytes)
{
    if (unlikely((first_backlog && backlogs[channel->peer].messages.first) ||
                 !channel_has_room(channel, RING_CELLS)))
        return false;
    struct ring_cell *cell = channel_next_cell(channel);
    void *shuttle = NULL;
    if (likely(bytes <= INLINE_BYTES)) {
        read_whole(cell->data, *buffer, bytes);
    } else {
        shuttle = shuttle_take(channel, bytes);
        void *chunk = shuttle ? shuttle : pool_take(channel, bytes);
        if (unlikely(!chunk))
            return false;
        if (shuttle)
            shuttle_fill(shuttle, *buffer, 0, bytes);
        else if (fill_may_stream(bytes))
            fill_long(chunk, *buffer, 0, bytes);
        else
            read_whole(chunk, *buffer, bytes);
        cell->total = bytes;
        cell->place = node_offset(chunk);
        cell->send_ticket = 0;
    }
    cell->header =
        (struct cell_header){bytes <= INLINE_BYTES ? CELL_SHORT : CELL_FIRST, shuttle != NULL,
                             (uint16_t)envelope->source, envelope->tag, (uint32_t)bytes};
    cell->context = envelope->context;
    channel_publish(channel, cell);
    if (bytes > INLINE_BYTES && lines_move_slowly())
        pool_expect(bytes);
    return true;
}

void send_start(struct p2p_operation *send);
void send_cancel(struct p2p_operation *send);
void send_notice(struct channel *channel, struct notice *notice);
/* Takes a CELL_MATCHED or a CELL_CANCELLED. */
void send_take_answer(struct channel *channel, const struct ring_cell *cell);

/* Sends what has found room since. Returns whether there was any. */
bool send_backlogs(void);

#endif
