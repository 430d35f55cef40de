/* A rank's neighbours in a communicator's topology, in the order of MPI's buffers. */
#ifndef PMPI_COMM_NEIGHBOURS_H
#define PMPI_COMM_NEIGHBOURS_H

#include "pmpi/comm/comm.h"

struct neighbours {
    int source_count, destination_count;
    const int *sources, *destinations; /* ranks, or MPI_PROC_NULL */
    bool cartesian;                    /* each axis has the lower neighbour, then the higher */
    int ranks[];
};

const struct neighbours *comm_learn_neighbours(struct comm *comm);

/* Returns NULL if the communicator has no topology. Without memory it ends the job. */
static inline const struct neighbours *comm_neighbours(struct comm *comm)
{
    return likely(comm->neighbours) ? comm->neighbours : comm_learn_neighbours(comm);
}

#endif
