/* Persistent collectives may be started in any order, and may outlive their communicator. Where
 * nonblocking ones stand in for them, each therefore runs on a communicator of its own. */
#ifndef PMPI_COLLECTIVE_PRIVATE_COMM_H
#define PMPI_COLLECTIVE_PRIVATE_COMM_H

#include "pmpi/abi/host.h"

/* Collective. Makes a communicator with the same ranks and neighbours, and without attributes. The
 * host has only so many, so it raises an error on all ranks if one has its share. After an error,
 * *copy is MPI_COMM_NULL. */
int private_comm_open(MPI_Comm comm, enum call_name name, MPI_Comm *copy);
/* Accepts MPI_COMM_NULL. */
void private_comm_close(MPI_Comm *comm);

#endif
