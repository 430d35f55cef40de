#include "pmpi/collective/private_comm.h"

#include "pmpi/abi/fallbacks.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"

#include <stdlib.h>

enum { MOST_OPEN = 256 }; /* an eighth of what MPICH has */
static _Atomic int open_count;

/* On an intercommunicator, a rank hears of its own group only in the second round. */
static bool all_have_room(MPI_Comm comm)
{
    int own = open_count < MOST_OPEN, is_inter = false;
    if (host.Comm_test_inter(comm, &is_inter) != MPI_SUCCESS)
        return false;
    for (int round = 0; round <= is_inter; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        int all = false;
        host_finish(host.Iallreduce(&own, &all, 1, MPI_INT, MPI_LAND, comm, &request), &request);
        own = own && all;
    }
    return own;
}

static int copy_topology(MPI_Comm comm, int topology, MPI_Comm *copy)
{
    const int in = sources((word)comm), out = destinations((word)comm);
    int *from = calloc(2 * (size_t)(in + out) + 1, sizeof *from), rank, result;
    if (!from)
        die_without_memory(comm);
    int *to = from + in, *weights = to + out;
    host.Comm_rank(comm, &rank);
    if (topology == MPI_CART) {
        for (int dimension = 0; dimension < in / 2; dimension++)
            from[dimension] = true;
        result = host.Cart_sub(comm, from, copy);
    } else {
        if (topology == MPI_GRAPH)
            host.Graph_neighbors(comm, rank, in, to = from);
        else
            host.Dist_graph_neighbors(comm, in, from, weights, out, to, weights + in);
        result = host.Dist_graph_create_adjacent(comm, in, from, weights, out, to, weights + in,
                                                 MPI_INFO_NULL, false, copy);
    }
    free(from);
    return result;
}

/* A duplicate would run the program's copy callbacks. */
MPI_Comm private_comm_open(MPI_Comm comm)
{
    MPI_Comm copy = MPI_COMM_NULL;
    int topology = MPI_UNDEFINED;
    if (!all_have_room(comm))
        return MPI_COMM_NULL;
    host.Topo_test(comm, &topology);
    if (topology == MPI_UNDEFINED || (topology == MPI_CART && sources((word)comm) == 0)
            ? host.Comm_split(comm, 0, 0, &copy)
            : copy_topology(comm, topology, &copy))
        return MPI_COMM_NULL;
    open_count++;
    return copy;
}

void private_comm_close(MPI_Comm *comm)
{
    if (*comm == MPI_COMM_NULL)
        return;
    host.Comm_free(comm);
    open_count--;
}
