/* The host: the MPI library that the program uses, once it is known to have our ABI. The library
 * reaches it only through the table `host` and the forward_ functions of the generated calls.h. */
#ifndef PMPI_ABI_HOST_H
#define PMPI_ABI_HOST_H

#include "pmpi/abi/calls.h"

/* Fills the table, the first time. Returns false if there is no host, or if it has another ABI. */
bool host_find(void);

/* Whether it has the calls of MPI 4 that the library itself needs. */
bool host_has_mpi_4(void);
bool host_has_mpi_4_1(void);
bool host_takes_gpu_pointers(void);
/* Intel MPI's thread-split model takes no locks, so no thread may drive another's channel. */
bool host_splits_threads(void);

/* Whether a communicator is from MPICH's MPIX_Threadcomm_init, so that its ranks are threads. */
bool host_comm_is_of_threads(MPI_Comm comm);

#endif
