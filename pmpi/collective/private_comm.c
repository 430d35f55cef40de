#include "pmpi/collective/private_comm.h"

#include "pmpi/abi/fallbacks.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/core/route.h"

#include <stdlib.h>

enum { MOST_OPEN = 1024 }; /* half of what MPICH has */
static _Atomic int open_count;

/* On an intercommunicator, a rank hears of its own group only in the second round. */
static int check_room(MPI_Comm comm, enum call_name name)
{
    int has_room = open_count < MOST_OPEN, is_inter = false;
    int result = host.Comm_test_inter(comm, &is_inter);
    for (int round = 0; round <= is_inter && !result; round++) {
        MPI_Request request = MPI_REQUEST_NULL;
        int all = false;
        result = host_finish(host.Iallreduce(&has_room, &all, 1, MPI_INT, MPI_LAND, comm, &request),
                             &request);
        has_room = has_room && all;
    }
    if (result || has_room)
        return result;
    return error_on_comm(comm, MPI_ERR_OTHER,
                         "%s: the program's MPI lacks persistent collectives, and a rank already "
                         "has the %d that can be built from nonblocking ones; free some",
                         call_text(name), MOST_OPEN);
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
int private_comm_open(MPI_Comm comm, enum call_name name, MPI_Comm *copy)
{
    int topology = MPI_UNDEFINED, result = check_room(comm, name);
    if (!result) {
        host.Topo_test(comm, &topology);
        result = topology == MPI_UNDEFINED || (topology == MPI_CART && sources((word)comm) == 0)
                     ? host.Comm_split(comm, 0, 0, copy)
                     : copy_topology(comm, topology, copy);
    }
    if (result)
        *copy = MPI_COMM_NULL;
    else
        open_count++;
    return result;
}

void private_comm_close(MPI_Comm *comm)
{
    if (*comm == MPI_COMM_NULL)
        return;
    host.Comm_free(comm);
    open_count--;
}
