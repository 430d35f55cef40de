/* Raises errors as MPI does: through the object's handler, with a code of the standard class whose
 * MPI_Error_string is our message. Each function returns the code. */
#ifndef PMPI_CORE_ERRORS_H
#define PMPI_CORE_ERRORS_H

#include "atomics/fault.h"
#include "pmpi/abi/host.h"

#define FORMATTED __attribute__((format(printf, 3, 4), cold))
/* An error that concerns no object takes MPI_COMM_NULL. */
FORMATTED int error_on_comm(MPI_Comm comm, int class, const char *format, ...);
FORMATTED int error_on_window(MPI_Win win, int class, const char *format, ...);

/* For a rank that has no memory for its part of a collective step, so that the others would wait
 * for ever if it returned. Raises the error, then ends the job. */
_Noreturn void die_without_memory(MPI_Comm comm);

int fault_on_comm(MPI_Comm comm, const char *call, enum fault fault);
int fault_on_window(MPI_Win win, const char *call, enum fault fault);

#endif
