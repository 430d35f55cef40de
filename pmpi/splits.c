#include "pmpi/splits.h"

#include "pmpi/comms.h"
#include "pmpi/world.h"

static const struct comm *if_crowded(MPI_Comm handle)
{
    return world.polite ? comm_known(handle) : NULL;
}

MPI_Comm gathered(MPI_Comm handle)
{
    const struct comm *comm = if_crowded(handle);
    if (comm && comm->team)
        team_barrier(comm->team);
    return handle;
}
