#include "atomics/way.h"

enum {
    /* Of each period of calls, a few in a row go each way. The first of those moves the data into
     * other caches, so only the later ones are timed. A way that takes twice as long costs 1%. */
    PERIOD = 256,
    FIRST_TRIAL = 4,
    TRIALS = 3,
    HALVES_FROM = 64 << 10, /* until there has been a trial */
};

struct way_choice way_choose(struct way_histories *histories, enum action action, size_t bytes)
{
    const size_t doublings = (size_t)(63 - __builtin_clzll(bytes / LONG_ACCESS));
    struct way_history *history = &histories->of[action][smaller(doublings, LENGTH_CLASSES - 1)];
    const bool copies = !action_is_atomic(action);
    const uint32_t ways = copies ? WAYS : WAY_IN_HALVES;
    if (history->calls == 0)
        history->best = action_fetches(action)                         ? WAY_IN_LONG_TURNS
                        : action == ACTION_PUT && bytes >= HALVES_FROM ? WAY_IN_HALVES
                                                                       : WAY_IN_TURNS;
    const uint32_t trial = history->calls++ % PERIOD - FIRST_TRIAL;
    if (trial < ways * TRIALS) {
        const enum way way = (enum way)(trial / TRIALS);
        if (trial % TRIALS == 0)
            history->cost[way] = __builtin_inff();
        return (struct way_choice){way, trial % TRIALS > 0 ? history : NULL};
    }
    for (uint32_t way = 0; trial == ways * TRIALS && way < ways; way++)
        if (history->cost[way] < history->cost[history->best])
            history->best = (enum way)way;
    return (struct way_choice){history->best, NULL};
}

void way_learn(const struct way_choice *choice, size_t bytes, uint64_t elapsed)
{
    /* The lower time counts, since a page fault or a lost time slice says nothing about the way. */
    const float cost = (float)elapsed / (float)bytes;
    if (cost < choice->history->cost[choice->way])
        choice->history->cost[choice->way] = cost;
}
