#include "machine.h"

#include "coll/team.h"
#include "shm/topology.h"

#include <stdio.h>
#include <stdlib.h>

#define AT_GIGABYTES_PER_SECOND(rate) ((double)CACHE_LINE / (rate))

/* Round figures for a two-socket server built of chiplets. None of them is measured. */
const struct costs assumed_costs = {
    .latency = {30, 100, 120, 220},
    .port = {0, AT_GIGABYTES_PER_SECOND(40), AT_GIGABYTES_PER_SECOND(160),
             AT_GIGABYTES_PER_SECOND(80)},
    .turnaround = 8,
    .work = AT_GIGABYTES_PER_SECOND(32),
    .step = 2,
    .in_flight = 16,
};

void *or_exit(void *memory)
{
    if (!memory) {
        fputs("shmlane-model: out of memory\n", stderr);
        exit(2);
    }
    return memory;
}

/* A team takes the cache's size from the node's header, so this joins a node of one. */
static const char *ask_for_chunk(struct machine *machine, size_t private_cache)
{
    struct segment_address address;
    const char *problem = node_prepare(&address, 0);
    if (!problem)
        problem = node_attach(&address, 1, 0);
    if (!problem) {
        node_header(0)->private_cache = private_cache;
        struct team *team = or_exit(team_new(machine->topology, false));
        machine->chunk = team->chunk;
        team_discard(team);
    }
    node_detach();
    return problem;
}

const char *machine_open(struct machine *machine, const char *description, int ranks, int fan_in)
{
    struct topology *topology = topology_load(description);
    if (!topology)
        return "hwloc is missing, or rejects the description";
    const struct topology_summary summary = topology_summarize(topology);
    *machine = (struct machine){.size = ranks ? ranks : summary.cores, .costs = assumed_costs};
    const char *problem = NULL;
    if (summary.cores < 2 || summary.cores > MOST_RANKS)
        problem = "the machine must have from 2 to 1024 cores";
    else if (machine->size > summary.cores)
        problem = "there are more ranks than cores";

    int peers[MOST_RANKS];
    for (int rank = 0; !problem && rank < machine->size; rank++) {
        peers[rank] = rank;
        machine->places[rank] = topology_place_of_core(topology, rank);
    }
    topology_free(topology);
    if (problem)
        return problem;
    machine->topology =
        or_exit(team_topology_new(machine->size, 0, peers, machine->places, fan_in));
    problem = ask_for_chunk(machine, summary.private_cache);
    if (problem)
        machine_close(machine);
    return problem;
}

void machine_close(struct machine *machine)
{
    team_topology_release(machine->topology);
    machine->topology = NULL;
}

int domain_of(const struct machine *machine, int rank, enum level level)
{
    const struct place *place = &machine->places[rank];
    /* A level that the description lacks is -1 for everybody. */
    return 1 + (level == BETWEEN_PACKAGES     ? place->package
                : level == BETWEEN_NUMA_NODES ? place->numa
                                              : place->cache);
}

enum level level_between(const struct machine *machine, int one, int other)
{
    const struct place *a = &machine->places[one], *b = &machine->places[other];
    return a->package != b->package ? BETWEEN_PACKAGES
           : a->numa != b->numa     ? BETWEEN_NUMA_NODES
           : a->cache != b->cache   ? BETWEEN_CACHES
                                    : WITHIN_CACHE;
}
