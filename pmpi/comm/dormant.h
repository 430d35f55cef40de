/* Duplicates that have not been used yet. Libraries duplicate every communicator that they are
 * given, and the host does that in so little time that making our record would show.
 *
 * A dormant duplicate has only a team from its parent's stock, its context and a reference to the
 * parent. `comm_of` wakes it, which takes no communication, so ranks need not agree on any of this.
 */
#ifndef PMPI_COMM_DORMANT_H
#define PMPI_COMM_DORMANT_H

#include "pmpi/comm/set_up.h"

/* In place of construction_end. Returns false, and has done nothing, if it must have its record. */
bool dormant_enter(const struct construction *construction, MPI_Comm handle);

bool comm_is_dormant(MPI_Comm handle);
/* Wakes it if it is dormant, and returns its record if it then has one. Safe for threads. */
struct comm *dormant_wake(MPI_Comm handle);
/* The host is freeing the communicator. Does nothing unless it is dormant. */
void dormant_forget(MPI_Comm handle);

#endif
