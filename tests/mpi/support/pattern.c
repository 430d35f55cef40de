#include "pattern.h"

const struct exchange_traits exchange_traits[EXCHANGE_KINDS] = {
    {{"MPI_Alltoall", "MPI_Ialltoall", "MPI_Alltoall_init"}, {REGULAR, REGULAR}},
    {{"MPI_Alltoallv", "MPI_Ialltoallv", "MPI_Alltoallv_init"}, {VARYING, VARYING}},
    {{"MPI_Alltoallw", "MPI_Ialltoallw", "MPI_Alltoallw_init"}, {TYPED, TYPED}},
    {{"MPI_Gather", "MPI_Igather", "MPI_Gather_init"}, {ONE_BLOCK, REGULAR}},
    {{"MPI_Gatherv", "MPI_Igatherv", "MPI_Gatherv_init"}, {ONE_BLOCK, VARYING}},
    {{"MPI_Scatter", "MPI_Iscatter", "MPI_Scatter_init"}, {REGULAR, ONE_BLOCK}},
    {{"MPI_Scatterv", "MPI_Iscatterv", "MPI_Scatterv_init"}, {VARYING, ONE_BLOCK}},
    {{"MPI_Allgather", "MPI_Iallgather", "MPI_Allgather_init"}, {ONE_BLOCK, REGULAR}},
    {{"MPI_Allgatherv", "MPI_Iallgatherv", "MPI_Allgatherv_init"}, {ONE_BLOCK, VARYING}},
    {{"MPI_Neighbor_allgather", "MPI_Ineighbor_allgather", "MPI_Neighbor_allgather_init"},
     {ONE_BLOCK, REGULAR}},
    {{"MPI_Neighbor_allgatherv", "MPI_Ineighbor_allgatherv", "MPI_Neighbor_allgatherv_init"},
     {ONE_BLOCK, VARYING}},
    {{"MPI_Neighbor_alltoall", "MPI_Ineighbor_alltoall", "MPI_Neighbor_alltoall_init"},
     {REGULAR, REGULAR}},
    {{"MPI_Neighbor_alltoallv", "MPI_Ineighbor_alltoallv", "MPI_Neighbor_alltoallv_init"},
     {VARYING, VARYING}},
    {{"MPI_Neighbor_alltoallw", "MPI_Ineighbor_alltoallw", "MPI_Neighbor_alltoallw_init"},
     {TYPED, TYPED}},
};

bool is_alltoall(enum exchange_kind kind)
{
    return kind <= ALLTOALLW;
}

bool is_gather(enum exchange_kind kind)
{
    return kind == GATHER || kind == GATHERV;
}

bool is_scatter(enum exchange_kind kind)
{
    return kind == SCATTER || kind == SCATTERV;
}

bool is_neighbourhood(enum exchange_kind kind)
{
    return kind >= NEIGHBOR_ALLGATHER;
}

bool is_irregular(enum exchange_kind kind)
{
    const enum spacing *spacing = exchange_traits[kind].spacing;
    return spacing[SEND] >= VARYING || spacing[RECEIVE] >= VARYING;
}

int pattern_blocks(const struct pattern *pattern, int rank, enum direction direction)
{
    const struct topology *topology = pattern->topology;
    if (exchange_traits[pattern->kind].spacing[direction] == ONE_BLOCK)
        return 1;
    if (is_neighbourhood(pattern->kind))
        return (direction == SEND ? topology->destinations : topology->sources)[rank].count;
    if (is_gather(pattern->kind) || is_scatter(pattern->kind))
        return rank == pattern->root ? topology->size : 0;
    return topology->size;
}

struct origin pattern_origin(const struct pattern *pattern, int receiver, int index)
{
    const bool sends_one = exchange_traits[pattern->kind].spacing[SEND] == ONE_BLOCK;
    if (is_scatter(pattern->kind))
        return (struct origin){pattern->root, receiver};
    if (!is_neighbourhood(pattern->kind))
        return (struct origin){index, sends_one ? 0 : receiver};
    return (struct origin){pattern->topology->sources[receiver].ranks[index],
                           sends_one ? 0
                                     : topology_matching_edge(pattern->topology, receiver, index)};
}

bool pattern_omits(const struct pattern *pattern, int rank, enum direction direction)
{
    if (is_scatter(pattern->kind))
        return direction == RECEIVE && rank == pattern->root;
    if (is_gather(pattern->kind))
        return direction == SEND && rank == pattern->root;
    return direction == SEND && !is_neighbourhood(pattern->kind);
}

int pattern_block_in_place(const struct pattern *pattern, int index)
{
    const int rank = pattern->topology->rank;
    if (!pattern_omits(pattern, rank, SEND))
        return -1;
    if (is_alltoall(pattern->kind))
        return index;
    return index == rank ? 0 : -1;
}
