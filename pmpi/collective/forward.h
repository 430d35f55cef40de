/* Hands a barrier, a broadcast or a reduction to the host. */
#ifndef PMPI_COLLECTIVE_FORWARD_H
#define PMPI_COLLECTIVE_FORWARD_H

#include "pmpi/collective/call.h"

/* `comm` may be NULL. Returns the host's result. */
int call_forward(struct call *call, const struct comm *comm);

#endif
