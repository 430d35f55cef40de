/* Limits read from made-up cgroup trees, crowding, and places on made-up machines. */
#include "shm/machine.h"
#include "ranks.h"
#include "shm/topology.h"

TEST(memory_is_the_tightest_limit_among_ancestors)
{
    write_file("job/step/memory.max", "max\n");
    write_file("job/step/memory.current", "100\n");
    assert_int_equal(cgroup_free_memory(".", "0::/job/step\n"), SIZE_MAX);
    write_file("job/memory.max", "10000\n");
    write_file("job/memory.current", "4000\n");
    assert_int_equal(cgroup_free_memory(".", "0::/job/step\n"), 6000);
    write_file("job/step/memory.max", "9000\n");
    assert_int_equal(cgroup_free_memory(".", "0::/job/step\n"), 6000);
    write_file("job/memory.stat", "anon 5\ninactive_file 300\nactive_file 20\n");
    assert_int_equal(cgroup_free_memory(".", "0::/job/step\n"), 6320);
    write_file("job/step/memory.current", "9001\n");
    assert_int_equal(cgroup_free_memory(".", "0::/job/step\n"), 0);
    assert_int_equal(cgroup_free_memory(".", "0::/other\n"), SIZE_MAX);
    assert_int_equal(cgroup_free_memory(".", ""), SIZE_MAX);
}

TEST(memory_of_a_container_is_read_at_the_mount_point)
{
    write_file("memory.max", "5000\n");
    write_file("memory.current", "1000\n");
    assert_int_equal(cgroup_free_memory(".", "0::/\n"), 4000);
    assert_int_equal(cgroup_free_memory(".", "0::/not/mounted/here"), 4000);
}

TEST(memory_of_version_1_comes_before_the_unified_tree)
{
    const char *membership = "5:cpu,cpuacct:/a\n4:memory:/job\n0::/job\n";
    write_file("job/memory.max", "1\n");
    write_file("memory/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(cgroup_free_memory(".", membership), SIZE_MAX);
    write_file("memory/job/memory.limit_in_bytes", "8000\n");
    write_file("memory/job/memory.usage_in_bytes", "3000\n");
    write_file("memory/job/memory.stat", "cache 9\ninactive_file 7\ntotal_inactive_file 500\n");
    assert_int_equal(cgroup_free_memory(".", membership), 5500);
}

TEST(a_quota_counts_whole_cores_and_names_its_group)
{
    uint64_t first = 0, second = 0;
    write_file("pod/a/cpu.max", "max 100000\n");
    assert_int_equal(cgroup_quota(".", "0::/pod/a\n", &first), 0);
    write_file("pod/cpu.max", "350000 100000\n");
    write_file("pod/b/cpu.max", "800000 100000\n");
    assert_int_equal(cgroup_quota(".", "0::/pod/a\n", &first), 3);
    assert_int_equal(cgroup_quota(".", "0::/pod/b\n", &second), 3);
    assert_int_equal(first, second);
    write_file("pod/b/cpu.max", "50000 100000\n");
    assert_int_equal(cgroup_quota(".", "0::/pod/b\n", &second), 1);
    assert_int_not_equal(first, second);
}

TEST(a_quota_of_version_1_is_found_among_joined_controllers)
{
    const char *membership = "6:cpuset:/other\n5:cpu,cpuacct:/job\n";
    uint64_t identity;
    write_file("cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
    write_file("cpu,cpuacct/job/cpu.cfs_period_us", "50000\n");
    assert_int_equal(cgroup_quota(".", membership, &identity), 0);
    write_file("cpu,cpuacct/job/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(cgroup_quota(".", membership, &identity), 4);
}

TEST(more_than_the_machine_has_cannot_be_backed)
{
    assert_true(machine_can_back(4 * KIB));
    assert_false(machine_can_back(machine_memory() + MIB));
    assert_false(machine_can_back(SIZE_MAX));
}

static struct cores on(uint64_t mask, uint32_t quota, uint64_t cgroup)
{
    return (struct cores){{{0, mask}}, cgroup, (uint32_t)__builtin_popcountll(mask), quota};
}

TEST(ranks_are_oversubscribed_when_they_outnumber_their_cores_or_quota)
{
    const struct cores unbound[] = {on(3, 0, 0), on(3, 0, 0), on(3, 0, 0)};
    assert_false(machine_oversubscribed(unbound, unbound, 2));
    assert_true(machine_oversubscribed(unbound, unbound, 3));
    const struct cores bound[] = {on(1, 0, 0), on(2, 0, 0), on(4, 0, 0), on(1, 0, 0)};
    assert_false(machine_oversubscribed(bound, bound, 3));
    assert_true(machine_oversubscribed(bound, bound, 4));
    assert_false(machine_oversubscribed(bound + 1, bound, 4));
    const struct cores limited[] = {on(255, 2, 7), on(255, 2, 7), on(255, 2, 8), on(255, 2, 7)};
    assert_false(machine_oversubscribed(limited, limited, 3));
    assert_true(machine_oversubscribed(limited, limited, 4));
}

static void assert_place(struct place place, int package, int numa, int cache)
{
    assert_int_equal(place.package, package);
    assert_int_equal(place.numa, numa);
    assert_int_equal(place.cache, cache);
}

static struct cpu_mask mask_of(int first, int count)
{
    struct cpu_mask mask = {0};
    for (int cpu = first; cpu < first + count; cpu++)
        mask.words[cpu / 64] |= (uint64_t)1 << cpu % 64;
    return mask;
}

static struct place place_of_cpus(const struct topology *topology, int first, int count)
{
    const struct cpu_mask mask = mask_of(first, count);
    return topology_place_of_mask(topology, &mask);
}

TEST(cpus_whose_numbers_are_512_or_1024_apart_are_different_cores)
{
    enum { RANKS = MOST_CPUS / 512 };
    static struct cores bound[RANKS + 1];
    for (int rank = 0; rank <= RANKS; rank++)
        bound[rank] = (struct cores){mask_of(rank % RANKS * 512 + 511, 1), 0, 1, 0};
    for (int rank = 0; rank < RANKS; rank++) {
        assert_false(machine_oversubscribed(&bound[rank], bound, RANKS));
        assert_int_equal(machine_oversubscribed(&bound[rank], bound, RANKS + 1), rank == 0);
    }
}

TEST(places_are_found_past_the_1024th_cpu)
{
    struct topology *topology = topology_load("pack:8 l3:12 core:8 pu:2");
    assert_non_null(topology);
    for (int cpu = 0; cpu < 1536; cpu += 74) {
        const struct place place = place_of_cpus(topology, cpu, 2);
        assert_true(place.package == cpu / 192 && place.cache == cpu / 16);
    }
    assert_int_equal(place_of_cpus(topology, 1151, 2).package, -1);
    topology_free(topology);
}

/* Two packages of one core, as hwloc finds them from inside a cpuset that holds only the first. */
#define SETS(cpus)                                                                                 \
    " cpuset=\"" cpus "\" complete_cpuset=\"" cpus "\" nodeset=\"0x1\" complete_nodeset=\"0x1\""
#define PACKAGE(index, cpus)                                                                       \
    "<object type=\"Package\" os_index=\"" index                                                   \
    "\"" SETS(cpus) ">\n<object type=\"PU\" os_index=\"" index "\"" SETS(cpus) "/>\n</object>\n"

TEST(cores_outside_the_loaders_cpuset_have_their_places)
{
    write_file("machine.xml",
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n"
               "<object type=\"Machine\" os_index=\"0\" allowed_cpuset=\"0x1\" "
               "allowed_nodeset=\"0x1\"" SETS(
                   "0x3") ">\n"
                          "<object type=\"NUMANode\" os_index=\"0\"" SETS("0x3") "/>\n" PACKAGE(
                              "0", "0x1") PACKAGE("1", "0x2") "</object>\n</topology>\n");
    setenv("HWLOC_XMLFILE", "machine.xml", true);
    struct topology *topology = topology_load(NULL);
    unsetenv("HWLOC_XMLFILE");
    assert_non_null(topology);
    assert_int_equal(topology_summarize(topology).packages, 2);
    assert_place(place_of_cpus(topology, 1, 1), 1, 0, -1);
    topology_free(topology);
}

TEST(places_follow_a_synthetic_machine)
{
    struct topology *topology =
        topology_load("pack:2 numa:2 l3:4(size=33554432) l2:8(size=1048576) core:1 pu:2");
    assert_non_null(topology);
    const struct topology_summary has = topology_summarize(topology);
    assert_true(has.packages == 2 && has.numa_nodes == 4 && has.shared_caches == 16);
    assert_true(has.cores == 128 && has.private_cache == MIB && has.shared_cache == 32 * MIB);
    for (int core = 0; core < 128; core++) {
        assert_place(topology_place_of_core(topology, core), core / 64, core / 32, core / 8);
        assert_place(place_of_cpus(topology, 2 * core, 2), core / 64, core / 32, core / 8);
    }
    assert_place(topology_place_of_core(topology, 128 + 9), 0, 0, 1);
    assert_place(place_of_cpus(topology, 128 + 15, 2), 1, 2, -1);
    assert_place(place_of_cpus(topology, 63, 2), 0, -1, -1);
    assert_place(place_of_cpus(topology, 0, 256), -1, -1, -1);
    assert_place(place_of_cpus(topology, 0, 0), -1, -1, -1);
    assert_place(place_of_cpus(topology, 256, 1), -1, -1, -1);
    topology_free(topology);
}

TEST(a_machine_may_lack_levels_but_must_be_well_formed)
{
    struct topology *topology = topology_load("pu:4");
    assert_non_null(topology);
    assert_place(topology_place_of_core(topology, 3), -1, 0, -1);
    topology_free(topology);
    assert_null(topology_load("two sockets"));
}

RANKS_TEST(one_rank_publishes_every_place, 5)
{
    if (my_rank == 0)
        CHECK(topology_publish("pack:2 l3:2 l2:1(size=524288) core:1 pu:1"));
    meet();
    const struct place place = node_header(my_rank)->place;
    CHECK(place.package == my_rank % 4 / 2 && place.cache == my_rank % 4);
    CHECK(node_header(0)->private_cache == 512 * KIB);
}

RUN_TESTS(scratch_test(memory_is_the_tightest_limit_among_ancestors),
          scratch_test(memory_of_a_container_is_read_at_the_mount_point),
          scratch_test(memory_of_version_1_comes_before_the_unified_tree),
          scratch_test(a_quota_counts_whole_cores_and_names_its_group),
          scratch_test(a_quota_of_version_1_is_found_among_joined_controllers),
          cmocka_unit_test(more_than_the_machine_has_cannot_be_backed),
          cmocka_unit_test(ranks_are_oversubscribed_when_they_outnumber_their_cores_or_quota),
          cmocka_unit_test(cpus_whose_numbers_are_512_or_1024_apart_are_different_cores),
          cmocka_unit_test(places_are_found_past_the_1024th_cpu),
          scratch_test(cores_outside_the_loaders_cpuset_have_their_places),
          cmocka_unit_test(places_follow_a_synthetic_machine),
          cmocka_unit_test(a_machine_may_lack_levels_but_must_be_well_formed),
          cmocka_unit_test(one_rank_publishes_every_place))
