/* Served nonblocking and persistent collectives, as a kind of request. */
#ifndef PMPI_COLLECTIVE_NONBLOCKING_H
#define PMPI_COLLECTIVE_NONBLOCKING_H

#include "pmpi/collective/call.h"

/* Sets the call's request and result, or the reason for forwarding it. */
void nonblocking_make(struct call *call, struct comm *comm);
/* Makes and starts a nonblocking one. Returns false, having done nothing, without memory. */
bool nonblocking_start_short(const struct short_call *call, MPI_Request *handle);

#endif
