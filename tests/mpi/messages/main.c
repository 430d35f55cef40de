/* usage: messages GROUP...
 * The groups run on the world and expect to be served, until one of these changes that:
 *     forwarded  the host must carry the messages
 *     on-node    use the ranks of this node, whose messages must be served */
#include "messages.h"

struct ring ring;

static void use(MPI_Comm comm)
{
    ring = (struct ring){.comm = comm, .route = host_only() ? FORWARDED : SERVED};
    MPI_Comm_rank(comm, &ring.rank);
    MPI_Comm_size(comm, &ring.size);
    ring.next = (ring.rank + 1) % ring.size;
    ring.previous = (ring.rank + ring.size - 1) % ring.size;
}

static void expect_forwarding(void)
{
    ring.route = FORWARDED;
}

static void use_this_node(void)
{
    char *list = getenv("TEST_NODES");
    long node = 0;
    MPI_Comm comm;
    CHECK(list);
    for (int rank = 0; rank <= world_rank; rank++)
        node = strtol(list + (rank > 0), &list, 10);
    MPI_Comm_split(MPI_COMM_WORLD, (int)node, -world_rank, &comm);
    use(comm);
}

static const struct group groups[] = {
    {"forwarded", expect_forwarding},
    {"on-node", use_this_node},
    {"modes", mode_cases},
    {"order", order_cases},
    {"types", type_cases},
    {"communicators", communicator_cases},
    {"errors", error_cases},
    {"probes", probe_cases},
    {"requests", request_cases},
    {"exchanges", exchange_cases},
    {"load", load_cases},
    {"threads", thread_cases},
    {"progress", progress_cases},
    {"huge", huge_cases},
    {"finalize", finalize_cases},
};

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    beacons_open();
    use(MPI_COMM_WORLD);
    test_run_groups(argc, argv, groups, LENGTH(groups));
    if (ring.comm != MPI_COMM_WORLD)
        MPI_Comm_free(&ring.comm);
    const int status = test_finalize();
    check_finalize_callbacks();
    return status;
}
