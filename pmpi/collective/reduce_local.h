/* Local reductions. */
#ifndef PMPI_COLLECTIVE_REDUCE_LOCAL_H
#define PMPI_COLLECTIVE_REDUCE_LOCAL_H

#include "pmpi/abi/host.h"

struct local_reduction {
    const void *in;
    void *inout;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Op op;
};

/* Applies the extensions, whatever the info keys say. `call` names the caller in errors. */
int reduce_local_extended(const char *call, const struct local_reduction *local);

#endif
