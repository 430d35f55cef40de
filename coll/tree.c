#include "coll/tree.h"

/* The hardware's domains, from the narrowest. */
enum domain { CACHE, NUMA_NODE, PACKAGE, MACHINE };

/* The nodes that have a parent fill `nodes` from its start. Those that have none yet, the tops, lie
 * in order behind the room for all nodes. */
struct builder {
    struct tree *tree;
    const struct place *places;
    struct tree_node *tops;
    int top_count, node_count, fan_in;
};

size_t tree_bytes(int size)
{
    return round_up((size_t)size * (3 * sizeof(struct tree_node) + sizeof(uint16_t)), 4);
}

/* Gives a node its place for good, and tells its children or its rank where that is. */
static void settle(struct builder *builder, struct tree_node group)
{
    struct tree *tree = builder->tree;
    const uint16_t index = group.parent = (uint16_t)builder->node_count++;
    tree->nodes[index] = group;
    for (int i = 0; i < group.child_count; i++)
        tree->nodes[group.first_child + i].parent = index;
    if (group.height == 0)
        tree->leaves[tree_leader(tree, &group)] = index;
}

static struct tree_node parent_of(struct builder *builder, const struct tree_node *children,
                                  int count)
{
    if (count == 1)
        return *children;
    struct tree_node parent = {.first = children->first,
                               .first_child = (uint16_t)builder->node_count,
                               .child_count = (uint16_t)count};
    for (int i = 0; i < count; i++) {
        parent.count += children[i].count;
        parent.height = (uint16_t)larger(parent.height, children[i].height + 1u);
        settle(builder, children[i]);
    }
    return parent;
}

/* Joins `count` tops into one, in as few rounds as the fan-in allows, with even groups. */
static struct tree_node join(struct builder *builder, struct tree_node *tops, int count, int fan_in)
{
    while (count > 1) {
        const int groups = (count + fan_in - 1) / fan_in;
        for (int group = 0; group < groups; group++) {
            const int first = group * count / groups, end = (group + 1) * count / groups;
            tops[group] = parent_of(builder, tops + first, end - first);
        }
        count = groups;
    }
    return *tops;
}

/* How many tops in a row, from `first` on, lie in one domain. */
static int run_in(const struct builder *builder, int first, enum domain domain)
{
    if (domain == MACHINE)
        return builder->top_count - first;
    const struct place *a = &builder->places[tree_leader(builder->tree, &builder->tops[first])];
    int end = first + 1;
    for (; end < builder->top_count; end++) {
        const struct place *b = &builder->places[tree_leader(builder->tree, &builder->tops[end])];
        if (a->package != b->package || (domain <= NUMA_NODE && a->numa != b->numa) ||
            (domain == CACHE && a->cache != b->cache))
            break;
    }
    return end - first;
}

static void join_each(struct builder *builder, enum domain domain)
{
    const int fan_in = builder->fan_in - (domain == CACHE ? builder->fan_in / 4 : 0);
    int kept = 0;
    for (int first = 0, count; first < builder->top_count; first += count) {
        count = run_in(builder, first, domain);
        const struct tree_node top = join(builder, builder->tops + first, count, fan_in);
        if (domain == CACHE && top.height > builder->tree->cache_height)
            builder->tree->cache_height = top.height;
        builder->tops[kept++] = top;
    }
    builder->top_count = kept;
}

/* NUMA nodes are hardly farther apart than L3s, so they get a level only where one is needed. */
static bool a_package_exceeds_the_fan_in(const struct builder *builder)
{
    for (int first = 0, count; first < builder->top_count; first += count)
        if ((count = run_in(builder, first, PACKAGE)) > builder->fan_in)
            return true;
    return false;
}

void tree_build(struct tree *tree, void *memory, int size, const int *order,
                const struct place *places, int fan_in)
{
    struct tree_node *nodes = memory, *tops = nodes + 2 * (size_t)size;
    do {
        *tree = (struct tree){.nodes = nodes, .order = order, .leaves = (uint16_t *)(tops + size)};
        struct builder builder = {tree, places, tops, .top_count = size, .fan_in = fan_in};
        for (int position = 0; position < size; position++)
            tops[position] = (struct tree_node){.first = (uint16_t)position, .count = 1};
        for (enum domain domain = places ? CACHE : MACHINE; domain <= MACHINE; domain++)
            if (domain != NUMA_NODE || a_package_exceeds_the_fan_in(&builder))
                join_each(&builder, domain);
        tree->root = &nodes[builder.node_count];
        settle(&builder, *tops);
        fan_in *= 2;
    } while (tree->root->height > MOST_HEIGHT);
}
