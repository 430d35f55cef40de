/* Whether the algorithm `host` is chosen for a collective on a communicator. All ranks answer
 * alike, since they have agreed on the algorithms, and give a length only if MPI makes it match. */
#ifndef PMPI_COMM_HOST_CHOICE_H
#define PMPI_COMM_HOST_CHOICE_H

#include "pmpi/comm/comm.h"

/* In place of the length of a call whose ranks know only their own counts. Such a call is forwarded
 * only if `host` is the choice at every length. */
#define UNEVEN_BYTES SIZE_MAX

/* A quick test, which spares the caller working out the length. */
ALWAYS_INLINE bool host_choice_is_possible(const struct comm *comm, enum collective collective)
{
    return comm->team
               ? comm->host_from[collective] != SIZE_MAX
               : tuning.rule_count > 0 || tuning.forced.algorithm[collective] == ALGORITHM_HOST;
}

/* A shortcut may serve the call only if this is true. */
ALWAYS_INLINE bool is_below_host_choice(const struct comm *comm, enum collective collective,
                                        size_t bytes)
{
    return bytes < comm->host_from[collective];
}

/* `bytes` are those of the whole vector, or of all a rank's blocks together. */
bool host_choice_holds(const struct comm *comm, enum collective collective, size_t bytes);
/* The same for a call of any kind, by its name. */
bool host_choice_holds_for_call(const struct comm *comm, enum call_name name, size_t bytes);
bool host_choice_holds_for_all(const struct comm *comm);

/* Sets the communicator's `host_from`. */
void host_choice_update(struct comm *comm);

#endif
