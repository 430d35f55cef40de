/* The bytes that the report counts for a call that has succeeded; calls.txt says which of these. */
#ifndef PMPI_ENTRY_SIZES_H
#define PMPI_ENTRY_SIZES_H

#include "pmpi/abi/host.h"

size_t bytes_of(MPI_Count count, MPI_Datatype type);
/* This gives 0 for MPI_PROC_NULL. */
size_t bytes_to(int rank, MPI_Count count, MPI_Datatype type);
/* These give 0 on an intercommunicator, where some ranks' arguments mean nothing. */
size_t bytes_on(MPI_Comm comm, MPI_Count count, MPI_Datatype type);
/* Summed over the ranks. */
size_t bytes_of_all(MPI_Comm comm, MPI_Count count, MPI_Datatype type);
size_t bytes_of_counts(MPI_Comm comm, struct numbers counts, MPI_Datatype type);

#endif
