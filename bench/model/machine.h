/* The modelled machine: what the library makes of an hwloc description, and what transfers cost. */
#ifndef MODEL_MACHINE_H
#define MODEL_MACHINE_H

#include "coll/topology.h"

#define DEFAULT_MACHINE "pack:2 numa:1 l3:8 l2:8(size=1048576) core:1 pu:1"

enum { MOST_RANKS = 1024 };

/* The widest boundary between two cores. */
enum level { WITHIN_CACHE, BETWEEN_CACHES, BETWEEN_NUMA_NODES, BETWEEN_PACKAGES, LEVEL_COUNT };

struct costs {                   /* in nanoseconds */
    double latency[LEVEL_COUNT]; /* to fetch a line, or to invalidate its copies */
    double port[LEVEL_COUNT];    /* per line that enters or leaves an L3, NUMA node or package */
    double turnaround;           /* between two readers of one line */
    double work;                 /* per line that a core copies or combines */
    double step;                 /* the instructions around each access */
    int in_flight;               /* misses that a core overlaps in a run of lines */
};
extern const struct costs assumed_costs;

struct machine {
    int size;
    size_t chunk;
    struct team_topology *topology;
    struct place places[MOST_RANKS];
    struct costs costs;
};

/* Seats rank i on core i; 0 ranks fill the machine. Returns NULL, or a sentence on what failed. */
const char *machine_open(struct machine *machine, const char *description, int ranks, int fan_in);
void machine_close(struct machine *machine);

enum level level_between(const struct machine *machine, int one, int other);
/* The L3, NUMA node or package of a rank, from 0 to MOST_RANKS. */
int domain_of(const struct machine *machine, int rank, enum level level);

/* Ends the process if `memory` is NULL. */
void *or_exit(void *memory) __attribute__((returns_nonnull));

#endif
