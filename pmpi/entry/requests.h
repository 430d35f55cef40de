/* Whose time a wait or a test is, in the report. It is forwarded if any of its requests is the
 * host's, and then for the reason for which the call that made that request was forwarded. */
#ifndef PMPI_ENTRY_REQUESTS_H
#define PMPI_ENTRY_REQUESTS_H

#include "pmpi/abi/host.h"
#include "pmpi/core/reason.h"

/* Follows a call that has made a request, while its tally is open. */
void note_request(const MPI_Request *handle);

/* Comes before a call on requests, which may complete them. Its arguments are not checked yet. */
enum reason reason_of_requests(int count, const MPI_Request *handles);

#endif
