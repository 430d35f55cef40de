/* Our info keys on a communicator. */
#ifndef PMPI_COMM_ANNOTATIONS_H
#define PMPI_COMM_ANNOTATIONS_H

#include "pmpi/comm/comm.h"

/* Follows a call that has given a communicator hints, and returned `result`. Collective: all ranks
 * must give our keys the same values. */
int comm_take_info(int result, MPI_Comm handle, MPI_Info info, enum call_name call);

/* Whether that would find anything. */
bool info_has_comm_keys(MPI_Info info);

#endif
