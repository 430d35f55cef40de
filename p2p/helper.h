/* Progress without a call from the peer. A rank that has started a send or a receive, or has made a
 * window of its private memory, may then sit in a call of the host's or in its own code. So it has
 * a helper thread, which sleeps until a peer rings for it. It then runs the engine, or the duty
 * that the layers above have given it. It never calls the host, and takes no signals but its own
 * faults.
 *
 * A peer rings for the engine when this rank has owed it a step for a whole period: to take cells
 * that the peer needs taken, or to send what it has in its backlog. It gives a long offer more time
 * while it expects a message itself. The peer keeps ringing each period, so a helper may go back to
 * sleep whenever it likes. The duty runs at least once after each ring.
 *
 * The helper's word in the segment's header is 0 while it sleeps. A peer sets the bit for its
 * reason, and wakes the helper if the word was 0. The helper exchanges the word for AWAKE, and
 * sleeps only if it can change AWAKE to 0. */
#ifndef P2P_HELPER_H
#define P2P_HELPER_H

#include "shm/base.h"

/* Starts the thread unless it runs. Returns false if there can be none. The channels need not be
 * open. */
bool helper_start(void);
void helper_stop(void);

/* The duty never blocks, and returns whether more work for it is likely to follow at once. */
void helper_take_on(bool (*duty)(void));
/* Has a peer's helper, if there is one, do its duty. */
void helper_ring(int peer);
/* Has this rank's helper, if there is one, make a slow system call in the program's place. A
 * process has only one such errand. */
void helper_send_on_errand(void (*errand)(void));

/* Under the engine's lock. Does nothing until a period has passed since it last did something. Then
 * it runs a thorough round, returns whether that found work, and rings those who owe a step. */
bool helpers_ring_if_due(void);

#endif
