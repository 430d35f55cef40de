/* Carries the spilled records of nonblocking collectives (coll/nbc_log.h) as the host's messages,
 * on our own duplicate of the world. */
#ifndef PMPI_COLLECTIVE_SPILL_H
#define PMPI_COLLECTIVE_SPILL_H

void spill_start(void);
/* After a barrier of the world. */
void spill_shut_down(void);

#endif
