#ifndef PMPI_COLLECTIVE_EXCHANGE_REQUEST_H
#define PMPI_COLLECTIVE_EXCHANGE_REQUEST_H

#include "pmpi/collective/exchange_call.h"

/* Makes the request of a nonblocking or persistent call whose route is SERVED. */
int exchange_make_request(const struct exchange_call *call, struct comm *comm);

#endif
