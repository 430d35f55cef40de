/* Carries the spilled records of nonblocking collectives (coll/stream.h) as the host's messages, on
 * our own duplicate of the world. */
#ifndef PMPI_SPILL_H
#define PMPI_SPILL_H

void spill_start(void);
/* Frees the messages that have arrived. */
void spill_sweep(void);
/* After a barrier of the world. */
void spill_shut_down(void);

#endif
