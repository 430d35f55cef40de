/* The host may be a release that nobody has tested us with, so its ABI is checked at start-up. */
#ifndef PMPI_ABI_VERIFY_H
#define PMPI_ABI_VERIFY_H

#include "pmpi/abi/host.h"

/* Local. Whether the host agrees with our mpi.h on the sizes and constants that we rely on. `self`
 * has one rank and returns its errors. */
bool host_has_our_abi(MPI_Comm self);

#endif
