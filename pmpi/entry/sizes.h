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
size_t bytes_of_types(MPI_Comm comm, struct numbers counts, const MPI_Datatype *types);
/* The same at the root, and 0 elsewhere. */
size_t bytes_at_root(MPI_Comm comm, int root, MPI_Count count, MPI_Datatype type);
size_t bytes_of_counts_at_root(MPI_Comm comm, int root, struct numbers counts, MPI_Datatype type);
/* This also gives 0 for MPI_IN_PLACE. */
size_t bytes_into(MPI_Comm comm, const void *buffer, MPI_Count count, MPI_Datatype type);
/* Summed over the sources in the communicator's topology. */
size_t bytes_of_sources(MPI_Comm comm, MPI_Count count, MPI_Datatype type);
size_t bytes_of_source_counts(MPI_Comm comm, struct numbers counts, MPI_Datatype type);
size_t bytes_of_source_types(MPI_Comm comm, struct numbers counts, const MPI_Datatype *types);

#endif
