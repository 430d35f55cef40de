/* Gives a communicator its team. That is collective, and happens when the communicator is made if
 * it lies within one node, or else in the first blocking call that needs it. */
#ifndef PMPI_COMM_SET_UP_H
#define PMPI_COMM_SET_UP_H

#include "pmpi/comm/comm.h"

enum set_up_scope { WITHIN_A_NODE, ANYWHERE };

/* Does nothing if it has been done, if `comm` is NULL, or if it lies outside the scope. */
void comm_set_up(struct comm *comm, enum set_up_scope scope);
/* For a duplicate of a communicator that is served within a node. Its ranks meet on the parent's
 * team, and need no call of the host's. */
void comm_set_up_duplicate(struct comm *comm, const struct comm *parent);

/* `route` for a blocking call, which sets the communicator up if the call would then be served. */
enum reason comm_route(struct comm *comm, enum service service);

#endif
