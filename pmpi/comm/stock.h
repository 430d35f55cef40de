/* Teams that are ready for communicators to come.
 *
 * The host makes a communicator in a few exchanges, so one more of ours would show. A parent's
 * ranks therefore prepare several teams at a time, and exchange all their addresses in one step.
 * Each constructor then takes the next without a word. The batches grow with the number of
 * constructors that the parent has seen. */
#ifndef PMPI_COMM_STOCK_H
#define PMPI_COMM_STOCK_H

#include "pmpi/comm/comm.h"

/* Collective over a parent that is served within a node. Returns a team without a topology, whose
 * `control_blocks` are those of the parent's ranks; or NULL on all ranks, if one has no room. */
struct team *stock_take(struct comm *parent);

#endif
