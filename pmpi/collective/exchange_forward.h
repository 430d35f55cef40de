#ifndef PMPI_COLLECTIVE_EXCHANGE_FORWARD_H
#define PMPI_COLLECTIVE_EXCHANGE_FORWARD_H

#include "pmpi/collective/exchange_call.h"

/* Gives the call to the host. On an oversubscribed node, a blocking one starts its nonblocking form
 * and waits in our loop. `comm` may be NULL. */
int exchange_forward(const struct exchange_call *call, const struct comm *comm);

#endif
