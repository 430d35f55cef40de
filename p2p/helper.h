/* Progress without a call from the peer. A rank that has started a send or a receive may then sit
 * in a call of the host's or in its own code. So each rank has a helper thread, which sleeps until
 * a peer rings for it. It then runs the engine. It never calls the host, and takes no signals but
 * its own faults.
 *
 * A peer rings when this rank has owed it a step for a whole period: to take cells that the peer
 * needs taken, or to send what it has in its backlog. The peer keeps ringing each period, so a
 * helper may go back to sleep whenever it likes.
 *
 * The helper's word in the message area is ASLEEP, RUNG or AWAKE. A peer exchanges it for RUNG, and
 * wakes the helper if it was ASLEEP. The helper sleeps only if it can change AWAKE to ASLEEP. */
#ifndef P2P_HELPER_H
#define P2P_HELPER_H

#include "shm/base.h"

/* Returns false if there can be no thread. The channels need not be connected yet. */
bool helper_start(void);
void helper_stop(void);

/* Under the engine's lock. Does nothing until a period has passed since it last did something. Then
 * it runs a thorough round, returns whether that found work, and rings those who owe a step. */
bool helpers_ring_if_due(void);

#endif
