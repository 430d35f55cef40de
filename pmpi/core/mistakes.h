/* Warnings of mistakes in starting a job, which would otherwise waste it in silence. */
#ifndef PMPI_CORE_MISTAKES_H
#define PMPI_CORE_MISTAKES_H

/* For each turn of a wait in MPI_Init that a rank without the library would never end. */
void warn_if_ranks_are_absent(int rank, int ranks);

/* A launcher of another MPI starts each process as a job of its own. `ranks` is the world's size.
 */
void warn_if_started_apart(int ranks);

#endif
