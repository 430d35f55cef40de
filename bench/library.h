/* Whether shmlane served a row, and why not. */
#ifndef BENCH_LIBRARY_H
#define BENCH_LIBRARY_H

#include "operation.h"

struct call_counts {
    MPI_Count accelerated, forwarded;
};

/* Zero unless SHMLANE_REPORT is set. `call` may be null. */
struct call_counts library_counts(const char *call);

/* Local. Null if the communicator is served, else why not. */
const char *why_comm_declined(MPI_Comm comm);

/* Local. Null if shmlane served the row just measured on `win` or, if that is null, on `comm`;
 * else why not. `before` are the counts from before the row. */
const char *why_declined(const struct operation *operation, size_t bytes, MPI_Comm comm,
                         MPI_Win win, struct call_counts before);

#endif
