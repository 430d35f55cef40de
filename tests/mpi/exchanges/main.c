/* usage: exchanges GROUP...
 * All-to-alls, gathers, scatters and neighbourhood collectives. */
#include "exchanges.h"

struct topology *ring;

struct topology *ring_create(MPI_Comm parent)
{
    struct edge edges[2 * TOPOLOGY_RANKS];
    int size, count = 0;
    MPI_Comm_size(parent, &size);
    for (int step = 1; step <= 2 && step <= size; step++)
        for (int rank = 0; rank < size; rank++)
            edges[count++] = (struct edge){rank, (rank + step) % size};
    return topology_adjacent(parent, edges, count);
}

static const struct group groups[] = {
    {"lengths", length_cases},
    {"layouts", layout_cases},
    {"neighbours", neighbour_cases},
    {"requests", request_cases},
    {"progress", progress_cases},
    {"communicators", communicator_cases},
    {"nodes", node_cases},
    {"algorithms", algorithm_cases},
    {"errors", error_cases},
    {"mismatches", mismatch_cases},
    {"disagreements", disagreement_cases},
    {"habits", habit_cases},
    {"huge", huge_cases},
};

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    beacons_open();
    shapes_open();
    ring = ring_create(MPI_COMM_WORLD);
    test_run_groups(argc, argv, groups, LENGTH(groups));
    topology_free(ring);
    shapes_close();
    return test_finalize();
}
