/* A communicator together with the neighbours of all its ranks, as the standard defines them. */
#ifndef TESTS_TOPOLOGY_H
#define TESTS_TOPOLOGY_H

#include "harness.h"

enum { TOPOLOGY_RANKS = 32, TOPOLOGY_DEGREE = 64 };

struct neighbours {
    int count, ranks[TOPOLOGY_DEGREE];
};

struct topology {
    MPI_Comm comm;
    int rank, size;
    int kind; /* as from MPI_Topo_test */
    struct neighbours sources[TOPOLOGY_RANKS], destinations[TOPOLOGY_RANKS];
};

struct edge {
    int from, to;
};

/* Takes over a communicator that has no topology. */
struct topology *topology_none(MPI_Comm comm);

/* These are collective, keep the order of ranks, and take the same arguments on all ranks. A rank
 * that a grid leaves out gets null. */
struct topology *topology_grid(MPI_Comm parent, int axes, const int *sizes, const int *periodic);
/* MPI_Graph_create, with every edge in both directions. */
struct topology *topology_graph(MPI_Comm parent, const struct edge *edges, int count);
/* MPI_Dist_graph_create_adjacent. Sources are listed in the opposite order to the edges. */
struct topology *topology_adjacent(MPI_Comm parent, const struct edge *edges, int count);
/* MPI_Dist_graph_create, which leaves the order of neighbours to the host. */
struct topology *topology_distributed(MPI_Comm parent, const struct edge *edges, int count);

/* Accepts null, a predefined communicator, and one that has been freed already. */
void topology_free(struct topology *topology);

/* The place, among the sender's destinations, of the edge that is the receiver's source `index`. */
int topology_matching_edge(const struct topology *topology, int receiver, int index);
/* Whether some rank has the same source twice. Hosts mix up the blocks of such edges. */
bool topology_repeats_an_edge(const struct topology *topology);

#endif
