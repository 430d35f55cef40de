/* The private copies of a communicator that threads use, kept in an attribute of it. */
#ifndef PMPI_LINKED_CHANNELS_H
#define PMPI_LINKED_CHANNELS_H

#include "pmpi/abi/host.h"

/* Each channel takes one of the host's communicators, or two across nodes. */
enum { MOST_CHANNELS = 8 };

/* Collective. Sets *channels to `count` private copies of a communicator, on which threads reduce
 * side by side. They return their errors, and last until it is freed. */
int channels_of(MPI_Comm comm, int count, const MPI_Comm **channels);

#endif
