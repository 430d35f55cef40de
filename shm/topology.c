#include "shm/topology.h"

#include "shm/copy.h"

#include <dlfcn.h>
#include <hwloc.h>
#include <stdlib.h>

static_assert(HWLOC_API_VERSION >> 16 == 2, "the soname below is that of hwloc 2");
#define HWLOC_SONAME "libhwloc.so.15"

#define HWLOC_FUNCTIONS(X)                                                                         \
    X(topology_init)                                                                               \
    X(topology_set_synthetic)                                                                      \
    X(topology_set_flags)                                                                          \
    X(topology_set_components)                                                                     \
    X(topology_set_all_types_filter)                                                               \
    X(topology_set_type_filter)                                                                    \
    X(topology_load)                                                                               \
    X(topology_destroy)                                                                            \
    X(get_type_depth)                                                                              \
    X(get_nbobjs_by_depth)                                                                         \
    X(get_obj_by_depth)                                                                            \
    X(bitmap_first)                                                                                \
    X(bitmap_isset)

struct topology {
    hwloc_topology_t machine;
#define DECLARE(name) __typeof__(hwloc_##name) *name;
    HWLOC_FUNCTIONS(DECLARE)
};

static bool find_functions(struct topology *hwloc)
{
    void *library = dlopen(HWLOC_SONAME, RTLD_LAZY | RTLD_LOCAL);
    bool found = library != NULL;
#define FIND(name) found = found && (*(void **)&hwloc->name = dlsym(library, "hwloc_" #name));
    HWLOC_FUNCTIONS(FIND)
    return found;
}

struct topology *topology_load(const char *synthetic)
{
    static const hwloc_obj_type_t kept[] = {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE,
                                            HWLOC_OBJ_CORE};
    struct topology *hwloc = calloc(1, sizeof *hwloc);
    if (!hwloc || !find_functions(hwloc) || hwloc->topology_init(&hwloc->machine) != 0) {
        free(hwloc);
        return NULL;
    }
    /* Launchers such as Slurm can give each rank a cpuset of its own, and hwloc would leave out
     * the cores of all the others. */
    hwloc->topology_set_flags(hwloc->machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    /* The x86 component would move this thread to every core in turn. */
    hwloc->topology_set_components(hwloc->machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc->topology_set_all_types_filter(hwloc->machine, HWLOC_TYPE_FILTER_KEEP_NONE);
    for (size_t i = 0; i < LENGTH(kept); i++)
        hwloc->topology_set_type_filter(hwloc->machine, kept[i], HWLOC_TYPE_FILTER_KEEP_ALL);
    /* Without groups, the NUMA nodes of one package would all seem to hold all its cores. */
    hwloc->topology_set_type_filter(hwloc->machine, HWLOC_OBJ_GROUP,
                                    HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    if ((synthetic && *synthetic && hwloc->topology_set_synthetic(hwloc->machine, synthetic)) ||
        hwloc->topology_load(hwloc->machine) != 0) {
        topology_free(hwloc);
        return NULL;
    }
    return hwloc;
}

void topology_free(struct topology *topology)
{
    if (topology)
        topology->topology_destroy(topology->machine);
    free(topology);
}

static int count_of(const struct topology *hwloc, hwloc_obj_type_t type)
{
    return (int)hwloc->get_nbobjs_by_depth(hwloc->machine,
                                           hwloc->get_type_depth(hwloc->machine, type));
}

static hwloc_obj_t object_of(const struct topology *hwloc, hwloc_obj_type_t type, int index)
{
    return hwloc->get_obj_by_depth(hwloc->machine, hwloc->get_type_depth(hwloc->machine, type),
                                   (unsigned)index);
}

static size_t cache_bytes(const struct topology *hwloc, hwloc_obj_type_t type)
{
    return count_of(hwloc, type) > 0 ? object_of(hwloc, type, 0)->attr->cache.size : 0;
}

struct topology_summary topology_summarize(const struct topology *topology)
{
    return (struct topology_summary){
        .packages = count_of(topology, HWLOC_OBJ_PACKAGE),
        .numa_nodes = count_of(topology, HWLOC_OBJ_NUMANODE),
        .shared_caches = count_of(topology, HWLOC_OBJ_L3CACHE),
        .cores = count_of(topology, HWLOC_OBJ_CORE),
        .private_cache = cache_bytes(topology, HWLOC_OBJ_L2CACHE),
        .shared_cache = cache_bytes(topology, HWLOC_OBJ_L3CACHE),
    };
}

/* The first object of a type that holds all the CPUs, or -1. */
static int holder_of(const struct topology *hwloc, hwloc_obj_type_t type, const int *cpus,
                     int count)
{
    const int objects = count > 0 ? count_of(hwloc, type) : 0;
    for (int index = 0; index < objects; index++) {
        hwloc_const_cpuset_t held = object_of(hwloc, type, index)->cpuset;
        int inside = 0;
        while (inside < count && hwloc->bitmap_isset(held, (unsigned)cpus[inside]))
            inside++;
        if (inside == count)
            return index;
    }
    return -1;
}

static struct place place_of(const struct topology *hwloc, const int *cpus, int count)
{
    return (struct place){holder_of(hwloc, HWLOC_OBJ_PACKAGE, cpus, count),
                          holder_of(hwloc, HWLOC_OBJ_NUMANODE, cpus, count),
                          holder_of(hwloc, HWLOC_OBJ_L3CACHE, cpus, count)};
}

struct place topology_place_of_mask(const struct topology *topology, const struct cpu_mask *mask)
{
    int cpus[MOST_CPUS], count = 0;
    for (int cpu = 0; cpu < MOST_CPUS; cpu++)
        if (cpu_mask_has(mask, cpu))
            cpus[count++] = cpu;
    return place_of(topology, cpus, count);
}

struct place topology_place_of_core(const struct topology *topology, int core)
{
    const hwloc_obj_type_t type =
        count_of(topology, HWLOC_OBJ_CORE) ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
    const int cpu =
        topology->bitmap_first(object_of(topology, type, core % count_of(topology, type))->cpuset);
    return place_of(topology, &cpu, 1);
}

bool topology_publish(const char *synthetic)
{
    struct topology *topology = topology_load(synthetic);
    if (!topology)
        return false;
    for (int rank = 0; rank < node.size; rank++) {
        struct header *header = node_header(rank);
        header->place = synthetic && *synthetic
                            ? topology_place_of_core(topology, rank)
                            : topology_place_of_mask(topology, &header->affinity);
    }
    node_header(0)->private_cache = topology_summarize(topology).private_cache;
    node_header(0)->lines_move_slowly = lines_move_slowly();
    topology_free(topology);
    return true;
}
