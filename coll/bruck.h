/* Bruck's all-to-all with a radix of the square root of the P ranks, which takes two steps.
 *
 * A block that must go q * radix + r places round the ring goes r places in the first step, and the
 * rest in the second. A rank thus reads from fewer than 2 * radix others, and finds its blocks side
 * by side. Short blocks move about P * sqrt(P) lines in all, where `flat` moves 2 * P * P. The
 * first step stays among neighbours in the ring, which mostly share a cache. */
#ifndef COLL_BRUCK_H
#define COLL_BRUCK_H

#include "coll/exchange.h"

/* Whether there are blocks of this length, and those of one rank fit a slot. */
bool bruck_fits(const struct team *team, size_t bytes);

/* Every rank sends to every other, and receives blocks of `bytes`. It leaves the own copy. */
void bruck_run(struct team *team, struct exchange *exchange, size_t bytes);

#endif
