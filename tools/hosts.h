/* Which MPI a program or a launcher belongs to, found without starting it. */
#ifndef TOOLS_HOSTS_H
#define TOOLS_HOSTS_H

#include "pmpi/abi/back_ends.h"

/* A launcher starts only programs of its own family as one job. */
enum family { FAMILY_UNKNOWN, FAMILY_MPICH, FAMILY_OPEN_MPI };

struct mpi {
    char path[PATH_MAX];
    char version[128]; /* the start of what MPI_Get_library_version says */
    enum family family;
    enum abi abi; /* which says what back end it needs */
};

/* Asks an mpiexec for its version. Any other command is not run, and is of no known family. */
enum family launcher_family(const char *command);

/* Finds the first mpiexec or mpirun in PATH. `found` has PATH_MAX bytes. */
bool launcher_in_path(char *found);

/* The MPI that is installed with a launcher, or for NULL the first on the library path. */
bool mpi_of_launcher(const char *launcher, struct mpi *mpi);

/* The MPI that a program or a shared library loads as it starts. If there is none, `why_not`, of
 * MESSAGE_BYTES, says so. */
bool mpi_of_program(const char *path, struct mpi *mpi, char *why_not);

#endif
