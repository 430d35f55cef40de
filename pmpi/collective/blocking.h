/* The general path of a blocking barrier, broadcast or reduction. */
#ifndef PMPI_COLLECTIVE_BLOCKING_H
#define PMPI_COLLECTIVE_BLOCKING_H

#include "pmpi/collective/call.h"

/* Sets the call's result, or the reason for forwarding it. */
void blocking_run(struct call *call, struct comm *comm);

#endif
