#include "coll/topology.h"

#include <stdlib.h>

enum { LEVELS = 3 };

struct ranked_place {
    int domain[LEVELS]; /* from the widest */
    int rank;
};

struct edge {
    int child, parent;
};

struct builder {
    struct ranked_place *leaders;
    int leader_count;
    struct edge *edges;
    int edge_count, last_group;
};

static int compare_leaders(const void *left, const void *right)
{
    const struct ranked_place *a = left, *b = right;
    for (int level = 0; level < LEVELS; level++)
        if (a->domain[level] != b->domain[level])
            return a->domain[level] - b->domain[level];
    return a->rank - b->rank;
}

/* Joins `count` leaders into one, in as few rounds as the fan-in allows, with even groups. */
static void join(struct builder *builder, struct ranked_place *leaders, int count, int fan_in)
{
    while (count > 1) {
        const int groups = (count + fan_in - 1) / fan_in;
        for (int group = 0; group < groups; group++) {
            const int first = group * count / groups, end = (group + 1) * count / groups;
            for (int i = first + 1; i < end; i++)
                builder->edges[builder->edge_count++] =
                    (struct edge){leaders[i].rank, leaders[first].rank};
            builder->last_group = end - first;
            leaders[group] = leaders[first];
        }
        count = groups;
    }
}

/* Leaves one leader among those that agree in their first `levels` domains. */
static void join_level(struct builder *builder, int levels, int fan_in)
{
    struct ranked_place *leaders = builder->leaders;
    int kept = 0;
    for (int first = 0, end; first < builder->leader_count; first = end) {
        for (end = first + 1; end < builder->leader_count; end++)
            if (memcmp(leaders[first].domain, leaders[end].domain, (size_t)levels * sizeof(int)) !=
                0)
                break;
        join(builder, leaders + first, end - first, fan_in);
        leaders[kept++] = leaders[first];
    }
    builder->leader_count = kept;
}

static void adopt_edges(struct team_topology *topology, const struct builder *builder)
{
    struct member *members = topology->members;
    for (int i = 0; i < builder->edge_count; i++)
        members[builder->edges[i].parent].child_count++;
    for (int rank = 1; rank < topology->size; rank++)
        members[rank].first_child = members[rank - 1].first_child + members[rank - 1].child_count;
    for (int i = 0; i < builder->edge_count; i++) {
        const struct edge edge = builder->edges[i];
        struct member *parent = &members[edge.parent];
        topology->children[parent->first_child + parent->lower_count++] = edge.child;
        members[edge.child].parent = edge.parent;
    }

    const int root = builder->leaders[0].rank;
    topology->top_count = builder->last_group;
    members[root].lower_count -= topology->top_count - 1;
    topology->tops[0] = root;
    for (int i = 1; i < topology->top_count; i++)
        topology->tops[i] = tree_children(topology, root)[members[root].lower_count + i - 1];

    for (int rank = 0; rank < topology->size; rank++) {
        int depth = 0;
        for (int above = members[rank].parent; above >= 0; above = members[above].parent)
            depth++;
        topology->height = depth > topology->height ? depth : topology->height;
    }
}

struct team_topology *team_topology_new(int size, int rank, const int *peers,
                                        const struct place *places, int fan_in)
{
    const size_t count = (size_t)size;
    struct team_topology *topology =
        calloc(1, sizeof *topology + count * (sizeof(struct member) + 3 * sizeof(int)));
    struct builder builder = {.leaders = malloc(count * sizeof(struct ranked_place)),
                              .leader_count = size,
                              .edges = malloc(count * sizeof(struct edge)),
                              .last_group = 1};
    if (topology && builder.leaders && builder.edges) {
        atomic_init(&topology->references, 1);
        topology->size = size;
        topology->rank = rank;
        topology->ring = (int *)(topology->members + count);
        topology->children = topology->ring + count;
        topology->tops = topology->children + count;
        for (int i = 0; i < size; i++) {
            const struct place place = places ? places[i] : node_header(peers[i])->place;
            builder.leaders[i] = (struct ranked_place){{place.package, place.numa, place.cache}, i};
        }
        qsort(builder.leaders, count, sizeof(struct ranked_place), compare_leaders);
        for (int i = 0; i < size; i++) {
            const int member = topology->ring[i] = builder.leaders[i].rank;
            topology->members[member] =
                (struct member){.peer = peers[member], .position = i, .parent = -1};
        }
        for (int levels = LEVELS; levels >= 0; levels--)
            join_level(&builder, levels, fan_in);
        adopt_edges(topology, &builder);
    } else {
        free(topology);
        topology = NULL;
    }
    free(builder.leaders);
    free(builder.edges);
    return topology;
}

struct team_topology *team_topology_share(struct team_topology *topology)
{
    atomic_fetch_add(&topology->references, 1);
    return topology;
}

void team_topology_release(struct team_topology *topology)
{
    if (topology && atomic_fetch_sub(&topology->references, 1) == 1)
        free(topology);
}

int tree_toward(const struct team_topology *topology, int rank, int goal)
{
    if (rank == goal)
        return -1;
    for (int below = goal; below >= 0; below = topology->members[below].parent)
        if (topology->members[below].parent == rank)
            return below;
    return topology->members[rank].parent;
}

bool tree_is_top(const struct team_topology *topology, int rank)
{
    for (int i = 0; i < topology->top_count; i++)
        if (topology->tops[i] == rank)
            return true;
    return false;
}
