#include "p2p/engine.h"

struct engine engine;

bool engine_thorough_round(void)
{
    for (int i = 0; i < channels.known_count; i++) {
        const struct channel *channel = &channels.all[channels.known[i]];
        if (channel->heard_from && !channel->watched && channel_peek(channel))
            channels.unread[channel->peer / 64] |= bit_of(channel->peer);
    }
    return engine_round();
}
