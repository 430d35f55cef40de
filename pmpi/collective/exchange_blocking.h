#ifndef PMPI_COLLECTIVE_EXCHANGE_BLOCKING_H
#define PMPI_COLLECTIVE_EXCHANGE_BLOCKING_H

#include "pmpi/collective/exchange_call.h"

/* Carries out a blocking call whose route is SERVED. */
int exchange_run_blocking(const struct exchange_call *call, struct comm *comm);

#endif
