/* Neighbourhood collectives on every kind of topology. */
#include "exchanges.h"

#define INTEGERS(...) ((const int[]){__VA_ARGS__})

/* Hosts match repeated edges in an order of their own. MPICH 5 has it right on grids. */
static void check_topology(const struct topology *topology)
{
    static const size_t lengths[] = {4, SHORT, MEDIUM, 3 * MEDIUM};
    const bool confuses_host =
        host_only() && topology->kind != MPI_CART && topology_repeats_an_edge(topology);
    for (int i = 0; i < LENGTH(lengths); i++)
        run_kinds(topology, NEIGHBOR_ALLGATHER,
                  confuses_host ? NEIGHBOR_ALLGATHERV : NEIGHBOR_ALLTOALLW, lengths[i]);
    run_kinds(topology, ALLTOALL, ALLTOALL, TINY);
}

static void check_and_free(const char *name, struct topology *topology)
{
    test_subject(name);
    if (topology)
        check_topology(topology);
    topology_free(topology);
}

static void check_grid(const char *name, int axes, const int *sizes, const int *periodic)
{
    check_and_free(name, topology_grid(MPI_COMM_WORLD, axes, sizes, periodic));
}

static void blocks_of_missing_neighbours_are_left_alone(void)
{
    int sizes[2] = {0};
    MPI_Dims_create(world_size, 2, sizes);
    check_grid("a line", 1, &world_size, INTEGERS(false));
    check_grid("a rectangle", 2, sizes, INTEGERS(false, false));
}

static void short_periodic_axes_keep_their_two_directions_apart(void)
{
    const int two = world_size > 1 ? 2 : 1;
    check_grid("1 x all x 1", 3, INTEGERS(1, world_size, 1), INTEGERS(true, true, true));
    check_grid("2 x half x 1", 3, INTEGERS(two, world_size / two, 1), INTEGERS(true, true, false));
}

static void a_grid_may_have_no_axes(void)
{
    check_grid("a point", 0, INTEGERS(0), INTEGERS(false));
}

/* Rank 0 is the hub, with up to three edges to a peer and two to itself. On more than two ranks the
 * last has no neighbours. */
static int awkward_edges(struct edge *edges)
{
    const int connected = world_size > 2 ? world_size - 1 : world_size;
    int count = 0;
    for (int pass = 0; pass < 3; pass++) {
        for (int rank = connected - 1; rank > 0; rank--)
            if (pass <= (rank + 1) % 3)
                edges[count++] = (struct edge){0, rank};
        edges[count++] = pass == 1 ? (struct edge){connected - 1, 0} : (struct edge){0, 0};
    }
    edges[count++] = (struct edge){connected - 1, connected - 1};
    return count;
}

static void repeated_edges_match_in_order(void)
{
    struct edge edges[3 * TOPOLOGY_RANKS + 4];
    const int count = awkward_edges(edges);
    check_and_free("graph", topology_graph(MPI_COMM_WORLD, edges, count));
    check_and_free("adjacent", topology_adjacent(MPI_COMM_WORLD, edges, count));
    check_and_free("distributed", topology_distributed(MPI_COMM_WORLD, edges, count));
}

static void edges_may_lead_one_way_only(void)
{
    struct edge chain[TOPOLOGY_RANKS] = {{0}};
    for (int rank = 1; rank < world_size; rank++)
        chain[rank - 1] = (struct edge){rank, rank - 1};
    check_and_free("a chain", topology_adjacent(MPI_COMM_WORLD, chain, world_size - 1));
}

static void a_rank_may_have_many_more_edges_than_peers(void)
{
    struct edge edges[TOPOLOGY_DEGREE];
    for (int i = 0; i < LENGTH(edges); i++)
        edges[i] = (struct edge){i % 5 ? 0 : world_size - 1, i % 7 ? world_size - 1 : 0};
    struct topology *bundle = topology_adjacent(MPI_COMM_WORLD, edges, LENGTH(edges));
    for (size_t bytes = 1; bytes < MEDIUM; bytes *= 20)
        run_kinds(bundle, NEIGHBOR_ALLGATHER, NEIGHBOR_ALLTOALLW, bytes);
    topology_free(bundle);
}

/* The arrays of such a rank have no entries, so C++ programs pass null for them. */
static void a_rank_without_neighbours_needs_no_arrays(void)
{
    struct topology *loners = topology_adjacent(MPI_COMM_WORLD, &(struct edge){0, 0}, 1);
    for (enum exchange_kind kind = NEIGHBOR_ALLGATHER; kind < EXCHANGE_KINDS; kind++) {
        for (int turn = 0; turn < 2 * FORMS; turn++) {
            struct exchange exchange = exchange_for(loners, kind, turn % FORMS, SHORT, turn);
            exchange_prepare(&exchange);
            for (int direction = SEND; direction <= RECEIVE; direction++)
                if (exchange.sides[direction].block_count == 0)
                    exchange.arguments.halves[direction] = (struct half){.type = MPI_BYTE};
            exchange_start(&exchange);
            exchange_finish(&exchange);
            exchange_release(&exchange);
        }
    }
    topology_free(loners);
}

static void check_duplicates(struct topology *topology)
{
    for (int nonblocking = 0; nonblocking <= 1; nonblocking++) {
        MPI_Comm original = topology->comm;
        MPI_Request request = MPI_REQUEST_NULL;
        test_subject(nonblocking ? "MPI_Comm_idup" : "MPI_Comm_dup");
        if (nonblocking)
            MPI_Comm_idup(original, &topology->comm, &request);
        else
            MPI_Comm_dup(original, &topology->comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_free(&original);
        check_topology(topology);
    }
    topology_free(topology);
}

static void duplicates_keep_the_neighbours(void)
{
    struct edge edges[3 * TOPOLOGY_RANKS + 4];
    const int count = awkward_edges(edges);
    check_duplicates(
        topology_grid(MPI_COMM_WORLD, 2, INTEGERS(world_size, 1), INTEGERS(false, true)));
    check_duplicates(topology_graph(MPI_COMM_WORLD, edges, count));
    check_duplicates(topology_adjacent(MPI_COMM_WORLD, edges, count));
}

static void a_part_of_a_grid_has_neighbours_of_its_own(void)
{
    struct topology *grid =
        topology_grid(MPI_COMM_WORLD, 2, INTEGERS(1, world_size), INTEGERS(true, true));
    struct topology *row = topology_grid(MPI_COMM_WORLD, 1, &world_size, INTEGERS(true));
    check_topology(grid);
    MPI_Comm_free(&row->comm);
    MPI_Cart_sub(grid->comm, INTEGERS(false, true), &row->comm);
    check_and_free("a row", row);
    topology_free(grid);
}

void neighbour_cases(void)
{
    RUN(blocks_of_missing_neighbours_are_left_alone);
    RUN(short_periodic_axes_keep_their_two_directions_apart);
    RUN(a_grid_may_have_no_axes);
    RUN(repeated_edges_match_in_order);
    RUN(edges_may_lead_one_way_only);
    RUN_SERVED(a_rank_may_have_many_more_edges_than_peers);
    RUN(a_rank_without_neighbours_needs_no_arrays);
    RUN(duplicates_keep_the_neighbours);
    RUN(a_part_of_a_grid_has_neighbours_of_its_own);
}
