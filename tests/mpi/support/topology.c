#include "topology.h"

#include <stdlib.h>

static struct topology *topology_new(MPI_Comm parent, int kind)
{
    struct topology *topology = allocate(sizeof *topology);
    topology->comm = parent;
    topology->kind = kind;
    MPI_Comm_rank(parent, &topology->rank);
    MPI_Comm_size(parent, &topology->size);
    CHECK(topology->size <= TOPOLOGY_RANKS);
    return topology;
}

static void append(struct neighbours *list, int rank)
{
    CHECK(list->count < TOPOLOGY_DEGREE);
    list->ranks[list->count++] = rank;
}

static void append_both_ways(struct topology *topology, int rank, int neighbour)
{
    append(&topology->sources[rank], neighbour);
    append(&topology->destinations[rank], neighbour);
}

struct topology *topology_none(MPI_Comm comm)
{
    return topology_new(comm, MPI_UNDEFINED);
}

/* Ranks are in row-major order. Each axis gives the neighbour below, and then the one above. */
static void add_grid_neighbours(struct topology *grid, int rank, int axes, const int *sizes,
                                const int *periodic)
{
    for (int axis = 0, stride = grid->size; axis < axes; axis++) {
        const int size = sizes[axis];
        stride /= size;
        const int own = rank / stride % size;
        for (int other = own - 1; other <= own + 1; other += 2) {
            const bool exists = periodic[axis] || (other >= 0 && other < size);
            const int neighbour = rank + ((other + size) % size - own) * stride;
            append_both_ways(grid, rank, exists ? neighbour : MPI_PROC_NULL);
        }
    }
}

struct topology *topology_grid(MPI_Comm parent, int axes, const int *sizes, const int *periodic)
{
    MPI_Comm comm;
    CHECK_SUCCESS(MPI_Cart_create(parent, axes, sizes, periodic, false, &comm));
    if (comm == MPI_COMM_NULL)
        return NULL;
    struct topology *grid = topology_new(comm, MPI_CART);
    for (int rank = 0; rank < grid->size; rank++)
        add_grid_neighbours(grid, rank, axes, sizes, periodic);
    return grid;
}

struct topology *topology_graph(MPI_Comm parent, const struct edge *edges, int count)
{
    struct topology *graph = topology_new(parent, MPI_GRAPH);
    int ends[TOPOLOGY_RANKS], all[TOPOLOGY_RANKS * TOPOLOGY_DEGREE] = {0}, used = 0;
    for (int i = 0; i < count; i++) {
        append_both_ways(graph, edges[i].from, edges[i].to);
        if (edges[i].from != edges[i].to)
            append_both_ways(graph, edges[i].to, edges[i].from);
    }
    for (int rank = 0; rank < graph->size; rank++) {
        for (int i = 0; i < graph->sources[rank].count; i++)
            all[used++] = graph->sources[rank].ranks[i];
        ends[rank] = used;
    }
    CHECK_SUCCESS(MPI_Graph_create(parent, graph->size, ends, all, false, &graph->comm));
    return graph;
}

struct topology *topology_adjacent(MPI_Comm parent, const struct edge *edges, int count)
{
    static const int weights[TOPOLOGY_DEGREE];
    struct topology *graph = topology_new(parent, MPI_DIST_GRAPH);
    for (int i = 0; i < count; i++) {
        append(&graph->destinations[edges[i].from], edges[i].to);
        append(&graph->sources[edges[count - 1 - i].to], edges[count - 1 - i].from);
    }
    const struct neighbours *in = &graph->sources[graph->rank];
    const struct neighbours *out = &graph->destinations[graph->rank];
    CHECK_SUCCESS(MPI_Dist_graph_create_adjacent(parent, in->count, in->ranks, weights, out->count,
                                                 out->ranks, weights, MPI_INFO_NULL, false,
                                                 &graph->comm));
    return graph;
}

static void share_lists(const struct topology *graph, struct neighbours *lists)
{
    MPI_Allreduce(MPI_IN_PLACE, lists, graph->size * (int)(sizeof *lists / sizeof(int)), MPI_INT,
                  MPI_SUM, graph->comm);
}

struct topology *topology_distributed(MPI_Comm parent, const struct edge *edges, int count)
{
    struct topology *graph = topology_new(parent, MPI_DIST_GRAPH);
    struct neighbours from = {0}, to = {0}, ones = {0};
    for (int i = graph->rank; i < count; i += graph->size) {
        append(&from, edges[i].from);
        append(&to, edges[i].to);
        append(&ones, 1);
    }
    CHECK_SUCCESS(MPI_Dist_graph_create(parent, from.count, from.ranks, ones.ranks, to.ranks,
                                        ones.ranks, MPI_INFO_NULL, false, &graph->comm));
    struct neighbours *in = &graph->sources[graph->rank], *out = &graph->destinations[graph->rank];
    int weighted, weights[2][TOPOLOGY_DEGREE];
    MPI_Dist_graph_neighbors_count(graph->comm, &in->count, &out->count, &weighted);
    CHECK(in->count <= TOPOLOGY_DEGREE && out->count <= TOPOLOGY_DEGREE);
    MPI_Dist_graph_neighbors(graph->comm, in->count, in->ranks, weights[0], out->count, out->ranks,
                             weights[1]);
    share_lists(graph, graph->sources);
    share_lists(graph, graph->destinations);
    return graph;
}

void topology_free(struct topology *topology)
{
    if (topology && topology->comm != MPI_COMM_WORLD && topology->comm != MPI_COMM_SELF &&
        topology->comm != MPI_COMM_NULL)
        MPI_Comm_free(&topology->comm);
    free(topology);
}

static int earlier_repeats(const struct neighbours *list, int index)
{
    int repeats = 0;
    for (int i = 0; i < index; i++)
        repeats += list->ranks[i] == list->ranks[index];
    return repeats;
}

/* On a grid, what is sent downwards arrives from above. In a graph, the edges between two ranks
 * match in order, as messages with one tag do. */
int topology_matching_edge(const struct topology *topology, int receiver, int index)
{
    if (topology->kind == MPI_CART)
        return index ^ 1;
    const struct neighbours *in = &topology->sources[receiver];
    const struct neighbours *out = &topology->destinations[in->ranks[index]];
    int edge = 0;
    while (out->ranks[edge] != receiver || earlier_repeats(out, edge) != earlier_repeats(in, index))
        CHECK(++edge < out->count);
    return edge;
}

bool topology_repeats_an_edge(const struct topology *topology)
{
    for (int rank = 0; rank < topology->size; rank++) {
        const struct neighbours *in = &topology->sources[rank];
        for (int i = 0; i < in->count; i++)
            if (in->ranks[i] != MPI_PROC_NULL && earlier_repeats(in, i) > 0)
                return true;
    }
    return false;
}
