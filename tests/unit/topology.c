/* Trees and rings on machines of any shape. */
#include "coll/topology.h"
#include "unit.h"

enum { MOST = 300, LEVELS = 3 };

static struct place places[MOST];

/* Two packages of 64 cores, with two NUMA nodes each and 8 cores to an L3. */
static struct place core(int number)
{
    return (struct place){number / 64, number / 32, number / 8};
}

static bool together(int a, int b, int levels)
{
    return places[a].package == places[b].package &&
           (levels < 2 || places[a].numa == places[b].numa) &&
           (levels < 3 || places[a].cache == places[b].cache);
}

/* A fan-in that would make the tree too high is raised. */
static int widest(int fan_in)
{
    return fan_in < 5 ? 4 * fan_in : fan_in;
}

static int first_together(int rank, int levels)
{
    int first = 0;
    while (!together(first, rank, levels))
        first++;
    return first;
}

/* NUMA nodes have a level in the tree only if some package has more L3s than the fan-in. */
static bool has_numa_level(int size, int fan_in)
{
    int caches[MOST] = {0}; /* by the first rank of each package */
    for (int rank = 0; rank < size; rank++)
        if (first_together(rank, LEVELS) == rank && ++caches[first_together(rank, 1)] > fan_in)
            return true;
    return false;
}

/* The fewest crossings that can join all domains: one less than their number. */
static void check_boundaries(const struct team_topology *topology, int levels, int fan_in)
{
    int domains = 0, in_tree = 0, in_ring = 0;
    for (int rank = 0; rank < topology->size; rank++) {
        const int parent = topology->members[rank].parent;
        domains += first_together(rank, levels) == rank;
        in_tree += parent >= 0 && !together(rank, parent, levels);
        in_ring += !together(rank, ring_after(topology, rank, 1), levels);
    }
    if (levels != 2 || has_numa_level(topology->size, widest(fan_in)))
        assert_int_equal(in_tree, domains - 1);
    assert_int_equal(in_ring, domains > 1 ? domains : 0);
}

/* Returns the size of the subtree. */
static int check_subtree(const struct team_topology *topology, int rank, int depth)
{
    const struct member *member = &topology->members[rank];
    int size = 1;
    assert_in_range(depth, 0, topology->tree.root->height);
    for (int i = 0; i < member->child_count; i++) {
        const int child = tree_neighbour(topology, rank, i);
        assert_int_equal(topology->members[child].parent, rank);
        size += check_subtree(topology, child, depth + 1);
    }
    assert_int_equal(tree_neighbour(topology, rank, member->child_count), member->parent);
    assert_int_equal(tree_neighbour(topology, rank, member->child_count + 1), -1);
    return size;
}

/* The children of each node share out its members, in order. */
static void check_node(const struct tree *tree, const struct tree_node *group, int fan_in)
{
    int next = group->first;
    if (group->height == 0) {
        assert_int_equal(group->count, 1);
        assert_ptr_equal(tree_leaf(tree, tree_leader(tree, group)), group);
        return;
    }
    assert_in_range(group->child_count, 2, fan_in);
    for (int i = 0; i < group->child_count; i++) {
        const struct tree_node *child = tree_first_child(tree, group) + i;
        assert_ptr_equal(tree_parent(tree, child), group);
        assert_true(child->first == next && child->height < group->height);
        check_node(tree, child, fan_in);
        next += child->count;
    }
    assert_int_equal(next, group->first + group->count);
}

static void check_tree(const struct tree *tree, int size, int fan_in)
{
    assert_true(tree->root->first == 0 && tree->root->count == size);
    assert_in_range(tree->root->height, 0, MOST_HEIGHT);
    check_node(tree, tree->root, widest(fan_in));
}

static struct team_topology *checked_topology(int size, int fan_in)
{
    int peers[MOST];
    for (int rank = 0; rank < size; rank++)
        peers[rank] = 1000 - rank;
    struct team_topology *topology = team_topology_new(size, 0, peers, places, fan_in);
    assert_non_null(topology);
    assert_int_equal(topology->members[topology->ring[0]].parent, -1);
    assert_int_equal(check_subtree(topology, topology->ring[0], 0), size);
    check_tree(&topology->tree, size, fan_in);
    check_tree(&topology->ranked_tree, size, fan_in);
    check_tree(&topology->binary_tree, size, 2);
    check_tree(&topology->flat_tree, size, size);
    assert_int_equal(topology->flat_tree.root->height, size > 1);
    for (int rank = 0; rank < size; rank++) {
        assert_int_equal(topology->members[rank].peer, peers[rank]);
        assert_int_equal(topology->ring[topology->members[rank].position], rank);
        assert_int_equal(ring_after(topology, ring_after(topology, rank, -1), 1), rank);
        const int goal = (int)draw((size_t)size);
        for (int at = rank, steps = 1; at != goal; at = tree_toward(topology, at, goal))
            assert_in_range(steps++, 1, 2 * topology->tree.root->height);
    }
    for (int levels = 1; levels <= LEVELS; levels++)
        check_boundaries(topology, levels, fan_in);
    return topology;
}

TEST(a_full_machine_meets_by_l3_then_package)
{
    for (int rank = 0; rank < 128; rank++)
        places[rank] = core(rank);
    struct team_topology *topology = checked_topology(128, TREE_FAN_IN);
    for (int rank = 1; rank < 128; rank++) {
        const int group = rank % 8 ? 8 : rank % 64 ? 64 : 128;
        assert_int_equal(topology->members[rank].parent, rank - rank % group);
        assert_int_equal(topology->ring[rank], rank);
    }
    assert_int_equal(topology->tree.root->height, 3);
    assert_int_equal(topology->tree.cache_height, 1);
    team_topology_release(topology);
}

TEST(numa_nodes_meet_first_in_a_package_of_many_l3s)
{
    for (int rank = 0; rank < 256; rank++)
        places[rank] = (struct place){0, rank / 64, rank / 8};
    struct team_topology *topology = checked_topology(256, TREE_FAN_IN);
    for (int rank = 1; rank < 256; rank++) {
        const int group = rank % 8 ? 8 : rank % 64 ? 64 : 256;
        assert_int_equal(topology->members[rank].parent, rank - rank % group);
    }
    team_topology_release(topology);
}

TEST(any_count_and_placement_crosses_each_boundary_once)
{
    for (int size = 1; size <= 131; size++) {
        for (int placement = 0; placement < 3; placement++) {
            for (int rank = 0; rank < size; rank++) {
                const int cores[] = {rank, rank % 2 * 64 + rank / 2, (int)draw(128)};
                places[rank] = core(cores[placement] % 128);
            }
            team_topology_release(
                checked_topology(size, placement == 2 ? 2 + size % 3 : TREE_FAN_IN));
        }
    }
}

TEST(unbound_ranks_get_a_tree_of_the_least_height)
{
    for (int size = 1; size <= MOST; size++) {
        places[size - 1] = (struct place){-1, -1, -1};
        struct team_topology *topology =
            checked_topology(size, 10); /* 8 within what may be an L3 */
        assert_int_equal(topology->tree.root->height, (size > 1) + (size > 8) + (size > 64));
        team_topology_release(topology);
    }
}

TEST(ranks_may_be_bound_to_different_levels)
{
    for (int rank = 0; rank < 37; rank++) {
        places[rank] = core((int)draw(128));
        places[rank].cache = rank % 4 > 0 ? -1 : places[rank].cache;
        places[rank].numa = rank % 4 > 1 ? -1 : places[rank].numa;
        places[rank].package = rank % 4 > 2 ? -1 : places[rank].package;
    }
    team_topology_release(checked_topology(37, TREE_FAN_IN));
}

RUN_TESTS(cmocka_unit_test(a_full_machine_meets_by_l3_then_package),
          cmocka_unit_test(numa_nodes_meet_first_in_a_package_of_many_l3s),
          cmocka_unit_test(any_count_and_placement_crosses_each_boundary_once),
          cmocka_unit_test(unbound_ranks_get_a_tree_of_the_least_height),
          cmocka_unit_test(ranks_may_be_bound_to_different_levels))
