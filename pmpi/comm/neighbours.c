#include "pmpi/comm/neighbours.h"

#include "pmpi/core/errors.h"

#include <stdlib.h>

/* At first the two lists are one. */
static struct neighbours *neighbours_new(MPI_Comm handle, int degree, size_t room)
{
    struct neighbours *neighbours = calloc(1, sizeof *neighbours + room * sizeof(int));
    if (!neighbours)
        die_without_memory(handle);
    neighbours->source_count = neighbours->destination_count = degree;
    neighbours->sources = neighbours->destinations = neighbours->ranks;
    return neighbours;
}

static struct neighbours *of_grid(MPI_Comm handle)
{
    int axes;
    host.Cartdim_get(handle, &axes);
    struct neighbours *neighbours = neighbours_new(handle, 2 * axes, 2 * (size_t)axes);
    neighbours->cartesian = true;
    for (int axis = 0, *pair = neighbours->ranks; axis < axes; axis++, pair += 2)
        host.Cart_shift(handle, axis, 1, &pair[0], &pair[1]);
    return neighbours;
}

static struct neighbours *of_graph(MPI_Comm handle, int rank)
{
    int degree;
    host.Graph_neighbors_count(handle, rank, &degree);
    struct neighbours *neighbours = neighbours_new(handle, degree, (size_t)degree);
    host.Graph_neighbors(handle, rank, degree, neighbours->ranks);
    return neighbours;
}

static struct neighbours *of_distributed_graph(MPI_Comm handle)
{
    int in, out, weighted;
    host.Dist_graph_neighbors_count(handle, &in, &out, &weighted);
    struct neighbours *neighbours = neighbours_new(handle, in, 2 * ((size_t)in + (size_t)out));
    int *destinations = neighbours->ranks + in, *weights = destinations + out;
    host.Dist_graph_neighbors(handle, in, neighbours->ranks, weights, out, destinations,
                              weights + in);
    neighbours->destination_count = out;
    neighbours->destinations = destinations;
    return neighbours;
}

const struct neighbours *comm_learn_neighbours(struct comm *comm)
{
    int topology = MPI_UNDEFINED;
    host.Topo_test(comm->handle, &topology);
    if (topology == MPI_CART)
        comm->neighbours = of_grid(comm->handle);
    else if (topology == MPI_GRAPH)
        comm->neighbours = of_graph(comm->handle, comm->rank);
    else if (topology == MPI_DIST_GRAPH)
        comm->neighbours = of_distributed_graph(comm->handle);
    return comm->neighbours;
}
