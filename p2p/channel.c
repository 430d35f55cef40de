#include "p2p/channel.h"

#include "shm/arena.h"

#include <stdlib.h>

enum {
    WARM = 16,   /* visits for news, after which a ring may displace one that has been idle */
    LINGER = 64, /* empty looks at a ring that is no longer watched */
};

struct channels channels;

static size_t lines_offset(void)
{
    return round_up(sizeof(struct message_area) + (size_t)channels.news_words * sizeof(uint64_t),
                    alignof(struct peer_lines));
}

static size_t ring_offset(int peer)
{
    return round_up(lines_offset() + (size_t)node.size * sizeof(struct peer_lines), 4 * KIB) +
           (size_t)peer * RING_CELLS * sizeof(struct ring_cell);
}

void channels_close(void)
{
    if (channels.area)
        arena_free(channels.area);
    free(channels.all);
    free(channels.unread);
    free(channels.known);
    channels = (struct channels){0};
}

void *channels_open(size_t pool_bytes)
{
    const size_t size = (size_t)node.size;
    channels.news_words = (node.size + 63) / 64;
    channels.area = arena_allocate_as(ring_offset(node.size) + pool_bytes, 0, ARENA_FRESH_PAGES);
    channels.all = aligned_alloc(CACHE_LINE, size * sizeof(struct channel));
    channels.unread = calloc((size_t)channels.news_words, sizeof(uint64_t));
    channels.known = calloc(size, sizeof(int));
    if (!channels.area || !channels.all || !channels.unread || !channels.known)
        return NULL;
    node_header(node.rank)->message_area = node_offset(channels.area);
    return (char *)channels.area + ring_offset(node.size);
}

void channels_connect(void)
{
    char *own = (char *)channels.area;
    channels.connected = true;
    for (int peer = 0; peer < node.size; peer++) {
        char *other = node_at(node_header(peer)->message_area);
        channels.all[peer] =
            (struct channel){.out = (struct ring_cell *)(own + ring_offset(peer)),
                             .in = (struct ring_cell *)(other + ring_offset(node.rank)),
                             .peer_area = (struct message_area *)other,
                             .ours = (struct peer_lines *)(own + lines_offset()) + peer,
                             .theirs = (struct peer_lines *)(other + lines_offset()) + node.rank,
                             .peer = peer};
    }
}

static void make_known(struct channel *channel)
{
    if (!channel->known)
        channels.known[channels.known_count++] = channel->peer;
    channel->known = true;
}

static uint64_t bit_of(int peer)
{
    return (uint64_t)1 << peer % 64;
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
