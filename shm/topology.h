/* Where ranks run, from hwloc. One rank per node loads the topology and writes the outcome into
 * everybody's header.
 *
 * hwloc is opened at run time. Linking it would load it into every shell that inherits LD_PRELOAD,
 * and would replace the copy that an MPI brings along. Without it the node counts as flat. */
#ifndef SHM_TOPOLOGY_H
#define SHM_TOPOLOGY_H

#include "shm/node.h"

struct topology;

/* Loads this whole machine, whatever the cpuset of the caller, or the one that `synthetic`
 * describes unless that is NULL or empty. Returns NULL if hwloc is missing or rejects the
 * description. */
struct topology *topology_load(const char *synthetic);
void topology_free(struct topology *topology);

struct topology_summary {
    int packages, numa_nodes, shared_caches, cores;
    size_t private_cache, shared_cache; /* bytes of one L2 and one L3, or 0 */
};
struct topology_summary topology_summarize(const struct topology *topology);

struct place topology_place_of_mask(const struct topology *topology, const struct cpu_mask *mask);
/* Cores are numbered as hwloc does, and over again past the last. */
struct place topology_place_of_core(const struct topology *topology, int core);

/* Fills in the attached node's headers. On a synthetic machine rank i sits on core i. */
bool topology_publish(const char *synthetic);

#endif
