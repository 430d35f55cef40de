#include "p2p/repeats.h"

enum {
    FIRST_TRIAL = 8,
    SAMPLES = 6,  /* of each way; the first finds the caches as the other way left them */
    PERIOD = 512, /* the wrong way takes up to three times as long, so trials cost about 2% */
};

/* The longest may hold an interrupt, or other work of the program's. */
static uint64_t without_longest(struct intervals intervals)
{
    return intervals.sum - intervals.longest;
}

void repeats_note_unchanged(struct repeats *repeats)
{
    repeats->count = FIRST_TRIAL + 2 * SAMPLES + 1;
    repeats->pulls = true;
}

bool repeats_choose_pull(struct repeats *repeats, uint64_t address, size_t bytes, uint64_t now)
{
    if (!repeats_match(repeats, address, bytes))
        *repeats = (struct repeats){.address = address, .bytes = bytes};
    const int sample = (int)(repeats->count++ % PERIOD) - FIRST_TRIAL, previous = sample - 1;
    if (sample < 0 || sample > 2 * SAMPLES)
        return repeats->pulls;
    if (sample == 0) {
        memset(repeats->of_way, 0, sizeof repeats->of_way);
    } else if (previous % SAMPLES > 0) {
        struct intervals *intervals = &repeats->of_way[previous / SAMPLES];
        intervals->sum += now - repeats->last_at;
        intervals->longest = larger(intervals->longest, now - repeats->last_at);
    }
    repeats->last_at = now;
    if (sample < 2 * SAMPLES)
        return sample >= SAMPLES;
    /* Where other work hides the difference, streaming is the safer guess. */
    const uint64_t streamed = without_longest(repeats->of_way[0]);
    return repeats->pulls = without_longest(repeats->of_way[1]) < streamed - streamed / 20;
}
