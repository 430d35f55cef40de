#include "p2p/channel.h"

#include "shm/arena.h"

#include <stdlib.h>

enum {
    WARM = 16,   /* visits for news, after which a ring may displace one that has been idle */
    LINGER = 64, /* empty looks at a ring that is no longer watched */
    /* In a short ring the sender reads `consumed` at every seventh cell. The first few that have
     * carried this many cells are spared that. */
    BUSY = 256,
    MOST_BUSY_RINGS = 16,
    /* Rings are used in step, so these are coloured too; see shm/node.h. */
    LONG_RING_SPACING = RING_CELLS * sizeof(struct ring_cell) + COLOUR_BYTES,
};

struct channels channels;

static struct peer_lines *lines_of(int owner, int peer)
{
    static_assert(sizeof(struct message_area) + (UINT16_MAX + 1) / 8 <= MESSAGE_AREA_BYTES,
                  "the news of any node fits");
    return (struct peer_lines *)((char *)node_message_area(owner) + MESSAGE_AREA_BYTES) + peer;
}

void channels_close(void)
{
    arena_free(channels.memory);
    free(channels.all);
    free(channels.unread);
    free(channels.known);
    channels = (struct channels){0};
}

void *channels_open(size_t pool_bytes)
{
    const size_t size = (size_t)node.size, rings_at = pool_bytes + node_colour(node.rank);
    channels.news_words = (node.size + 63) / 64;
    channels.area = node_message_area(node.rank);
    channels.memory = arena_allocate(rings_at + size * LONG_RING_SPACING, 4 * KIB);
    channels.all = aligned_alloc(CACHE_LINE, size * sizeof(struct channel));
    channels.unread = calloc((size_t)channels.news_words, sizeof(uint64_t));
    channels.known = calloc(size, sizeof(int));
    if (!channels.memory || !channels.all || !channels.unread || !channels.known)
        return NULL;
    channels.long_rings = channels.memory + rings_at;
    return channels.memory;
}

void channels_connect(void)
{
    channels.connected = true;
    for (int peer = 0; peer < node.size; peer++) {
        struct peer_lines *ours = lines_of(node.rank, peer), *theirs = lines_of(peer, node.rank);
        channels.all[peer] = (struct channel){.out = ours->short_ring,
                                              .in = theirs->short_ring,
                                              .peer_area = node_message_area(peer),
                                              .ours = ours,
                                              .theirs = theirs,
                                              .peer = (uint16_t)peer,
                                              .out_mask = SHORT_RING_CELLS - 1,
                                              .in_mask = SHORT_RING_CELLS - 1};
    }
}

void channel_consider_moving(struct channel *channel)
{
    if (channel_in_flight(channel) < channel_capacity(channel) &&
        (channel->sent < BUSY || channels.long_ring_count >= MOST_BUSY_RINGS))
        return;
    struct ring_cell *ring =
        (struct ring_cell *)(channels.long_rings +
                             (size_t)channels.long_ring_count++ * LONG_RING_SPACING);
    for (int i = 0; i < RING_CELLS; i++)
        atomic_store_explicit(&ring[i].stamp, channel->sent, memory_order_relaxed);
    struct ring_cell *cell = channel_next_cell(channel);
    cell->header.kind = CELL_MOVED;
    cell->place = node_offset(ring);
    /* Pairs with channel_peek. The receiver is told when the next cell is published. */
    atomic_store_explicit(&cell->stamp, channel->sent + 1, memory_order_release);
    channel->out = ring;
    channel->out_mask = RING_CELLS - 1;
}

static void make_known(struct channel *channel)
{
    if (!channel->known)
        channels.known[channels.known_count++] = channel->peer;
    channel->known = true;
}

void channel_tell(struct channel *channel)
{
    make_known(channel);
    /* Pairs with the exchange in channels_visit_news. */
    atomic_fetch_or_explicit(&channel->peer_area->news[node.rank / 64], bit_of(node.rank),
                             memory_order_release);
}

static void set_watched(struct channel *channel, bool watched)
{
    channel->watched = channel->used = watched;
    channel->heat = 0;
    channel->linger = watched ? 0 : LINGER;
    atomic_store_explicit(&channel->ours->watched, watched, memory_order_relaxed);
    if (!watched)
        channels.unread[channel->peer / 64] |= bit_of(channel->peer);
}

/* The clock algorithm: a watched ring keeps its place if it has been used since the hand passed. */
static void consider_watching(struct channel *channel)
{
    static unsigned hand;
    if (channels.watched_count < WATCHED_RINGS) {
        set_watched(channels.watched[channels.watched_count++] = channel, true);
    } else if (++channel->heat >= WARM) {
        struct channel **place = &channels.watched[hand++ % WATCHED_RINGS];
        const bool idle = !(*place)->used;
        (*place)->used = false;
        channel->heat = 0;
        if (idle) {
            set_watched(*place, false);
            set_watched(*place = channel, true);
        }
    }
}

bool channels_visit_news(bool (*drain)(struct channel *channel))
{
    bool found = false;
    for (int word = 0; word < channels.news_words; word++) {
        _Atomic uint64_t *news = &channels.area->news[word];
        if (atomic_load_explicit(news, memory_order_relaxed))
            channels.unread[word] |= atomic_exchange_explicit(news, 0, memory_order_acquire);
        for (uint64_t left = channels.unread[word]; left; left &= left - 1) {
            struct channel *channel = &channels.all[64 * word + __builtin_ctzll(left)];
            make_known(channel);
            channel->heard_from = true;
            const bool had_cells = drain(channel);
            found |= had_cells;
            if (had_cells && !channel->watched)
                consider_watching(channel);
            if (channel->linger > 0)
                channel->linger--;
            else if (channel->watched || !channel_peek(channel))
                channels.unread[word] &= ~bit_of(channel->peer);
        }
    }
    return found;
}
