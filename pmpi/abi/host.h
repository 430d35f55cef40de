/* The host: the MPI library that the program uses, once it is known to have our ABI. The library
 * reaches it only through the table `host` and the forward_ functions of the generated calls.h. */
#ifndef PMPI_ABI_HOST_H
#define PMPI_ABI_HOST_H

#include "pmpi/abi/calls.h"

/* Fills the table. Returns false if there is no host, or if it is not this back end's. */
bool host_open(void);

static inline bool host_is_open(void)
{
    return host.Init != NULL;
}

int error_class_of(int code);

/* Like MPI_COMM_NULL_COPY_FN and its relatives, which in Open MPI are symbols of the host's. */
MPI_Comm_copy_attr_function copy_no_comm_attribute;
MPI_Type_copy_attr_function copy_no_type_attribute;
MPI_Win_copy_attr_function copy_no_window_attribute;

bool host_has_mpi_4_1(void);
bool host_takes_gpu_pointers(void);
/* Open MPI's fault tolerance revokes communicators, which must end the waits on them. */
bool host_tolerates_faults(void);
/* Intel MPI's thread-split model takes no locks, so no thread may drive another's channel. */
bool host_splits_threads(void);

/* Open MPI's OpenSHMEM tests requests by looking inside them, where ours always seem complete. */
bool host_has_openshmem(void);

/* Whether a communicator is from MPICH's MPIX_Threadcomm_init, so that its ranks are threads. */
bool host_comm_is_of_threads(MPI_Comm comm);

#endif
