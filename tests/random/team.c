#include "team.h"

#include "draw.h"
#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_BYTES = MPI_MAX_PROCESSOR_NAME + 16 };

/* The host name, and the pretend node where the launcher could not make real ones. */
static void name_node(char *name)
{
    const char *split = getenv("SHMLANE_SPLIT_NODE");
    long nodes[MAX_RANKS] = {0};
    int length, count = 0;
    for (char *end; split && *split && count < MAX_RANKS; split = end + (*end == ','))
        nodes[count++] = strtol(split, &end, 10);
    MPI_Get_processor_name(name, &length);
    snprintf(name + length, (size_t)(NAME_BYTES - length), "/%ld",
             nodes[count ? world_rank % count : 0]);
}

static void find_nodes(struct team *team)
{
    char names[MAX_RANKS][NAME_BYTES] = {{0}};
    name_node(names[team->rank]);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, names, NAME_BYTES, MPI_CHAR, team->comm);
    team->on_one_node = true;
    team->most_on_a_node = 1;
    for (int rank = 0; rank < team->size; rank++) {
        team->on_one_node &= strcmp(names[rank], names[0]) == 0;
        int count = 1;
        for (int other = 0; other < rank; other++)
            count += strcmp(names[rank], names[other]) == 0;
        if (count > team->most_on_a_node)
            team->most_on_a_node = count;
    }
}

static void describe(struct team *team)
{
    MPI_Comm_rank(team->comm, &team->rank);
    MPI_Comm_size(team->comm, &team->size);
    find_nodes(team);
    team->algorithm = "default";
    MPI_Barrier(team->comm); /* the result of MPI_Comm_idup is served from here on */
    CHECK_COMM(team->comm, team->on_one_node || team->most_on_a_node > 1 ? SERVED : FORWARDED);
}

void team_of_world(struct team *team)
{
    team->comm = MPI_COMM_WORLD;
    describe(team);
    team->topology = topology_none(MPI_COMM_WORLD);
}

/* Up to three axes, of which many have one rank or two. */
static struct topology *draw_grid(const struct team *team)
{
    int sizes[3], periodic[3];
    const int axes = 1 + (int)draw_below(3);
    for (int axis = 0, left = team->size; axis < axes; left /= sizes[axis++]) {
        sizes[axis] = axis == axes - 1 ? left : 1 + (int)draw_below((size_t)left);
        while (left % sizes[axis])
            sizes[axis]--;
        periodic[axis] = one_in(2);
    }
    return topology_grid(team->comm, axes, sizes, periodic);
}

/* Edges may repeat, may lead from a rank to itself, and may leave a rank out. */
static struct topology *draw_topology(const struct team *team)
{
    struct edge edges[TOPOLOGY_DEGREE];
    const size_t ranks = (size_t)team->size;
    const int count =
        1 + (int)draw_below(3 * ranks < TOPOLOGY_DEGREE ? 3 * ranks : TOPOLOGY_DEGREE);
    for (int i = 0; i < count; i++) {
        edges[i].from = (int)draw_below(ranks);
        edges[i].to = (int)draw_below(ranks);
    }
    switch (draw_below(5)) {
    case 0:
        return topology_graph(team->comm, edges, count);
    case 1:
        return topology_adjacent(team->comm, edges, count);
    case 2:
        return topology_distributed(team->comm, edges, count);
    default:
        return draw_grid(team);
    }
}

void team_draw(struct team *team)
{
    int order[MAX_RANKS];
    draw_order(order, world_size);
    int first_part = (int)draw_below((size_t)world_size);
    MPI_Request request;
    switch (draw_below(6)) {
    case 0:
        MPI_Comm_dup(MPI_COMM_WORLD, &team->comm);
        break;
    case 1:
        MPI_Comm_idup(MPI_COMM_WORLD, &team->comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    default:
        MPI_Comm_split(MPI_COMM_WORLD, order[world_rank] < first_part, order[world_rank],
                       &team->comm);
    }
    describe(team);
    const uint64_t common = draw_apart(0);
    team->topology = draw_topology(team);
    draw_from(common);
}

void team_draw_algorithm(struct team *team)
{
    static const char *const algorithms[] = {"flat",  "tree",     "slices", "ring",
                                             "chain", "pairwise", "bruck"};
    team->algorithm = DRAW_FROM(algorithms);
    set_comm_info(team->comm, "shmlane_algorithm", team->algorithm);
}

void team_free(struct team *team)
{
    topology_free(team->topology);
    if (team->comm != MPI_COMM_WORLD)
        MPI_Comm_free(&team->comm);
}
