/* Reading and writing info keys. */
#ifndef PMPI_CORE_INFO_H
#define PMPI_CORE_INFO_H

#include "pmpi/abi/host.h"

/* Copies the value of a key into `value`, of MPI_MAX_INFO_VAL + 1 bytes. */
bool info_find(MPI_Info info, const char *key, char *value);
/* Whether a key is set to a word that means true. */
bool info_says(MPI_Info info, const char *key);
/* The value of mpi_minimum_memory_alignment, or 0. */
size_t info_alignment(MPI_Info info);
/* Adds SHMLANE_EXTENSIONS_KEY, as true, to the info that a get_info call has returned `result` for.
 */
int info_add_extensions(int result, bool extensions, const MPI_Info *info);

#endif
