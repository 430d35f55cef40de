/* The host's constructors spin, and most have no nonblocking form. */
#ifndef PMPI_SPLITS_H
#define PMPI_SPLITS_H

#include "pmpi/host.h"

/* On a crowded node, at least lets no rank spin while others work. Collective; returns the handle.
 */
MPI_Comm gathered(MPI_Comm handle);

#endif
