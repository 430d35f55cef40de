/* Channels: one ring of cells from each rank to each rank of the node, whatever the communicator.
 *
 * A ring lies in its sender's segment and has no pages until it is used. The sender fills a cell
 * and stores its stamp last; the receiver watches the next cell's stamp. It publishes how many
 * cells it has consumed, and the sender reads that only when it runs short of cells or of pool.
 *
 * A node has a ring for each pair of ranks, so they start short. A sender that finds its ring full,
 * or that uses it a lot, moves to a long one for good. A short ring keeps one cell free for saying
 * so. That cell is not counted: the long ring starts with the same stamp.
 *
 * A receiver watches at most WATCHED_RINGS rings, and tells their senders so. Every other sender
 * sets its bit in the receiver's `news` after each cell. So a look for messages costs the same
 * however many ranks there are. A sender that publishes just as its ring stops being watched may
 * set no bit. Such a ring is therefore looked at for a while longer, and a rank that is stalled
 * looks at all.
 *
 * Everything here runs under the engine's lock. */
#ifndef P2P_CHANNEL_H
#define P2P_CHANNEL_H

#include "shm/node.h"
#include "shm/wait.h"

enum {
    RING_CELLS = 128,
    SHORT_RING_CELLS = 8,
    INLINE_BYTES = 40,
    WATCHED_RINGS = 6,
    /* How far ahead each side asks for the lines of a burst. Between the chiplets of a Zen 3, the
       receiver is a tenth slower with 4, and the sender no faster with 10. */
    CELLS_AHEAD_OF_SENDER = 4,
    CELLS_AHEAD_OF_RECEIVER = 10,
};

enum cell_kind {
    CELL_SHORT,     /* an envelope and all the data */
    CELL_FIRST,     /* an envelope and the first chunk; the others follow unasked */
    CELL_MORE,      /* the next of those */
    CELL_OFFER,     /* an envelope; the data waits for CELL_MATCHED */
    CELL_MATCHED,   /* a receive has taken the message, and wants `total` bytes streamed */
    CELL_STREAM,    /* the next chunk of those */
    CELL_CANCEL,    /* asks to drop a message that no receive has taken */
    CELL_CANCELLED, /* it has been dropped */
    CELL_MOVED,     /* the channel goes on in the long ring at `place` */
};

struct cell_header {
    uint8_t kind;
    bool in_shuttle; /* the chunk's memory passes to the receiver; see shuttle.h */
    uint16_t source; /* the sender's rank in the communicator */
    int32_t tag;
    uint32_t bytes; /* of the inline data, or of the chunk */
};

/* Is added to the address in an offer whose sender waits for it, and so is free to share the
 * copying. */
#define OFFER_ATTENDED ((uint64_t)1 << 63)

/* A ticket names an operation to the rank that owns it, and means nothing to the other. */
struct ring_cell {
    alignas(CACHE_LINE) _Atomic uint32_t stamp; /* how many cells the ring has carried, with this */
    struct cell_header header;
    uint64_t context;
    union {
        unsigned char data[INLINE_BYTES];
        struct {
            uint64_t total;
            /* The node offset of the chunk. In an offer, that of all the data if the receiver can
             * read it where it is, and otherwise 0. */
            uint64_t place;
            uint64_t send_ticket; /* 0 if the sender wants no answer */
            union {
                uint64_t receive_ticket;
                unsigned char word[8]; /* a chunk that is this short, unless it is streamed */
                uint64_t
                    address; /* in an offer: of data that may be pulled, or 0; see OFFER_ATTENDED */
            };
        };
    };
};
static_assert(sizeof(struct ring_cell) == CACHE_LINE, "a cell is one line");

/* What a rank has for each peer, and writes alone. The lines are apart since the peer reads the
 * first at every send, and so that one must seldom change. */
struct peer_lines {
    alignas(2 * CACHE_LINE) _Atomic bool watched; /* as the receiver of the peer's ring */
    _Atomic bool pulls; /* a hint: it has pulled the peer's last long message */
    alignas(2 * CACHE_LINE) _Atomic uint32_t consumed; /* likewise */
    alignas(CACHE_LINE) _Atomic bool has_backlog; /* as the sender: cells are waiting for room */
    alignas(2 * CACHE_LINE) struct ring_cell short_ring[SHORT_RING_CELLS];
};
static_assert(sizeof(struct peer_lines) == MESSAGE_AREA_BYTES_PER_PEER, "they fill their place");

/* In the front of a rank's segment. Its peer_lines follow. */
struct message_area {
    alignas(2 * CACHE_LINE) struct eventcount doorbell; /* for every cell, and for room */
    _Atomic bool congested;                             /* it holds many unexpected bytes */
    alignas(2 * CACHE_LINE) _Atomic bool has_receives;  /* that are posted and not matched */
    _Atomic bool is_fetching;                   /* it is busy with the one copy of a long message */
    alignas(CACHE_LINE) _Atomic uint32_t pulse; /* counts its rounds while it awaits an answer */
    alignas(2 * CACHE_LINE) _Atomic uint64_t news[]; /* a bit for each peer, which sets it */
};

struct channel { /* this rank's private view of its two rings with one peer */
    alignas(CACHE_LINE) struct ring_cell *out;
    const struct ring_cell *in;
    struct message_area *peer_area;
    struct peer_lines *ours, *theirs;
    uint32_t sent, acknowledged; /* the second is the peer's `consumed` when it was last read */
    uint32_t received;
    uint16_t peer;
    uint8_t out_mask, in_mask; /* one less than the length of each ring */
    bool known;                /* it has carried a cell in either direction */
    bool heard_from;           /* `in` has pages */
    bool sent_last;            /* nothing has been received since the last cell was sent */
    bool watched, used;
    uint8_t heat, linger;
};
static_assert(sizeof(struct channel) == CACHE_LINE, "a channel is one line");

struct channels {
    struct message_area *area;
    char *memory; /* the pool, and then a place for each long ring */
    char *long_rings;
    int long_ring_count;
    struct channel *all; /* by node rank */
    struct channel *watched[WATCHED_RINGS];
    int watched_count;
    int news_words;
    uint64_t *unread; /* news that has been taken, but whose rings may not be empty yet */
    int *known, known_count;
    bool connected;
};
extern HIDDEN struct channels channels;

/* Local. Returns the pool's memory, or NULL without room. Once all ranks have done that,
 * channels_connect may be called. */
void *channels_open(size_t pool_bytes);
void channels_connect(void);
void channels_close(void);

/* ---- Sending ---- */

static inline uint32_t channel_in_flight(const struct channel *channel)
{
    return channel->sent - channel->acknowledged;
}

/* How many cells may be in flight. */
static inline uint32_t channel_capacity(const struct channel *channel)
{
    return channel->out_mask + (channel->out_mask == RING_CELLS - 1);
}

/* There must be fewer in flight than that. */
static inline struct ring_cell *channel_next_cell(const struct channel *channel)
{
    return &channel->out[channel->sent & channel->out_mask];
}

/* For a short ring whose `acknowledged` is fresh. Moves to a long one if that is due. */
void channel_consider_moving(struct channel *channel);

__attribute__((cold)) void channel_tell(struct channel *channel);

ALWAYS_INLINE void channel_publish(struct channel *channel, struct ring_cell *cell)
{
    const uint32_t sent = ++channel->sent;
    const struct ring_cell *ring = channel->out;
    atomic_store_explicit(&cell->stamp, sent, memory_order_release); /* see peek */
    if (channel->sent_last) /* it saves a burst a quarter, and would cost a round trip a tenth */
        prefetch_for_writing(&ring[(sent + CELLS_AHEAD_OF_SENDER) & channel->out_mask]);
    channel->sent_last = true;
    atomic_signal_fence(memory_order_seq_cst); /* the store is issued before the flag is read */
    if (unlikely(!atomic_load_explicit(&channel->theirs->watched, memory_order_relaxed)))
        channel_tell(channel);
    eventcount_notify(&channel->peer_area->doorbell);
}

/* ---- Receiving ---- */

ALWAYS_INLINE const struct ring_cell *channel_peek(const struct channel *channel)
{
    const struct ring_cell *cell = &channel->in[channel->received & channel->in_mask];
    return atomic_load_explicit(&cell->stamp, memory_order_acquire) == channel->received + 1 ? cell
                                                                                             : NULL;
}

/* Takes a CELL_MOVED. */
static inline void channel_follow(struct channel *channel, const struct ring_cell *cell)
{
    channel->in = node_at(cell->place);
    channel->in_mask = RING_CELLS - 1;
}

ALWAYS_INLINE void channel_prefetch(const struct channel *channel)
{
    __builtin_prefetch(
        &channel->in[(channel->received + CELLS_AHEAD_OF_RECEIVER) & channel->in_mask]);
}

/* A hint, once all the lines of a message have come. Its sender may be polling the cell for a
 * reply, whose line can be won back while the message is matched and the reply is made. */
ALWAYS_INLINE void channel_expect_reply(const struct channel *channel)
{
    prefetch_for_writing(channel_next_cell(channel));
}

/* Gives the cells up to `received`, and their chunks, back to the sender. */
ALWAYS_INLINE void channel_acknowledge(const struct channel *channel)
{
    /* Pairs with pool_refresh. */
    atomic_store_explicit(&channel->ours->consumed, channel->received, memory_order_release);
}

ALWAYS_INLINE bool channels_have_news(void)
{
    uint64_t any = 0;
    for (int word = 0; word < channels.news_words; word++)
        any |= channels.unread[word] |
               atomic_load_explicit(&channels.area->news[word], memory_order_relaxed);
    return any != 0;
}

/* Calls `drain` on each ring that is not watched and may hold cells. Returns whether any did. */
bool channels_visit_news(bool (*drain)(struct channel *channel));

#endif
