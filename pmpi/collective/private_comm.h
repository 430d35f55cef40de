/* Persistent collectives may be started in any order, and may outlive their communicator. Where
 * nonblocking ones stand in for them, each therefore runs on a communicator of its own. */
#ifndef PMPI_COLLECTIVE_PRIVATE_COMM_H
#define PMPI_COLLECTIVE_PRIVATE_COMM_H

#include "pmpi/abi/host.h"

/* Collective. Returns a communicator with the same ranks and neighbours, and without attributes.
 * The host has only so many, so it returns MPI_COMM_NULL on all ranks if one has its share. */
MPI_Comm private_comm_open(MPI_Comm comm);
/* Accepts MPI_COMM_NULL. */
void private_comm_close(MPI_Comm *comm);

#endif
