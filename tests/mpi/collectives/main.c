/* usage: collectives GROUP... */
#include "collectives.h"
#include "support/system.h"

static const struct group groups[] = {
    {"blocking", blocking_cases},
    {"types", type_cases},
    {"algorithms", algorithm_cases},
    {"reproducible", reproducible_cases},
    {"whole-vectors", whole_vector_cases},
    {"nonblocking", nonblocking_cases},
    {"overlap", overlap_cases},
    {"persistent", persistent_cases},
    {"spilling", spilling_cases},
    {"communicators", communicator_cases},
    {"errors", error_cases},
    {"disagreements", disagreement_cases},
    {"nodes", node_cases},
    {"huge", huge_cases},
    {"pairs", pair_cases},
};

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    beacons_open();
    test_run_groups(argc, argv, groups, LENGTH(groups));
    return test_finalize();
}
