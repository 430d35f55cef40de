/* Chooses between streaming and pulling for a long message that a peer sends again and again from
 * one buffer. If the data does not change, it stays in the receiver's cache, and the kernel's one
 * copy beats two that cross between the cores. Nobody can see whether it changes, so now and then a
 * few messages go each way.
 *
 * What is timed is the whole interval from one message to the next. The copy's own time would leave
 * out what each way costs the sender, and the messages that travel the other way meanwhile. */
#ifndef P2P_REPEATS_H
#define P2P_REPEATS_H

#include "shm/base.h"

struct repeats { /* starts as zeros */
    uint64_t address;
    size_t bytes;
    uint32_t count;
    bool pulls; /* the outcome of the last trial, which the caller may overrule until the next */
    uint64_t last_at;
    struct intervals {
        uint64_t sum, longest;
    } of_way[2]; /* streamed and pulled */
};

static inline bool repeats_match(const struct repeats *repeats, uint64_t address, size_t bytes)
{
    return repeats->address == address && repeats->bytes == bytes;
}

/* Stands for a trial that pulling has won. A real one could not tell if the messages overlap, since
 * streams are then asked for without delay. */
void repeats_note_unchanged(struct repeats *repeats);

/* Counts a message that has come at the time `now`, and returns whether to pull it. */
bool repeats_choose_pull(struct repeats *repeats, uint64_t address, size_t bytes, uint64_t now);

#endif
