/* Chooses how a long contiguous access reaches a peer that is waiting in the library.
 *
 * Which way is fastest depends on the distance between the two cores, on the price of a system
 * call, and on whose cache holds the data, and it differs by a factor of two in either direction.
 * So each kind and length of access tries every way now and then. */
#ifndef ATOMICS_WAY_H
#define ATOMICS_WAY_H

#include "atomics/access.h"

enum way {
    WAY_IN_TURNS,      /* in several pieces or parts, so that both ranks copy at the same time */
    WAY_IN_LONG_TURNS, /* the same with as few pieces as fit, each of which costs an exchange */
    WAY_BY_KERNEL,     /* by the origin alone */
    WAY_IN_HALVES,     /* each rank has the kernel move half; only for puts and gets */
    WAYS
};

enum { LENGTH_CLASSES = 10 }; /* each twice as long as the one before */

struct way_history {
    uint32_t calls;
    enum way best;
    float cost[WAYS]; /* in nanoseconds a byte */
};

struct way_histories { /* starts as zeros */
    struct way_history of[ACTION_FETCH_UPDATE + 1][LENGTH_CLASSES];
};

struct way_choice {
    enum way way;
    struct way_history *history; /* NULL unless the access is a trial, whose time way_learn needs */
};

/* For at least LONG_ACCESS bytes. */
struct way_choice way_choose(struct way_histories *histories, enum action action, size_t bytes);
void way_learn(const struct way_choice *choice, size_t bytes, uint64_t elapsed);

#endif
