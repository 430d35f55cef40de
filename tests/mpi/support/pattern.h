/* The collectives that move blocks of data, and where the standard says that each block goes. */
#ifndef TESTS_PATTERN_H
#define TESTS_PATTERN_H

#include "forms.h"
#include "topology.h"

enum exchange_kind {
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    NEIGHBOR_ALLGATHER,
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    EXCHANGE_KINDS
};

enum direction { SEND, RECEIVE, DIRECTIONS };

/* How the arguments of one direction describe its blocks. */
enum spacing {
    ONE_BLOCK, /* a count and a type */
    REGULAR,   /* the same, for blocks that follow each other */
    VARYING,   /* counts, displacements in extents, and a type */
    TYPED,     /* counts, displacements in bytes, and types */
};

extern const struct exchange_traits {
    const char *names[FORMS];
    enum spacing spacing[DIRECTIONS];
} exchange_traits[EXCHANGE_KINDS];

bool is_alltoall(enum exchange_kind kind);
bool is_gather(enum exchange_kind kind);
bool is_scatter(enum exchange_kind kind);
bool is_neighbourhood(enum exchange_kind kind);
/* Whether its blocks may differ in length. */
bool is_irregular(enum exchange_kind kind);

struct pattern {
    enum exchange_kind kind;
    const struct topology *topology;
    int root;
};

/* A block in a rank's send buffer. */
struct origin {
    int rank, index;
};

int pattern_blocks(const struct pattern *pattern, int rank, enum direction direction);
/* The block that a receiver's block gets. Its rank may be MPI_PROC_NULL. */
struct origin pattern_origin(const struct pattern *pattern, int receiver, int index);
/* Whether `rank` passes MPI_IN_PLACE for that direction in a call that is in place. */
bool pattern_omits(const struct pattern *pattern, int rank, enum direction direction);
/* In place, the block of this rank's send buffer that its receive block `index` holds beforehand,
 * or -1. */
int pattern_block_in_place(const struct pattern *pattern, int index);

#endif
