/* One call of a collective that only moves data, with its arguments as the program gives them. */
#ifndef PMPI_COLLECTIVE_EXCHANGE_CALL_H
#define PMPI_COLLECTIVE_EXCHANGE_CALL_H

#include "pmpi/collective/call.h"

/* The arguments for one buffer. MPI's v forms are VARIED, and its w forms TYPED. */
struct blocks {
    enum { UNIFORM, VARIED, TYPED } kind;
    MPI_Datatype type;
    const void *buffer;
    MPI_Count count;
    struct numbers counts, places;
    const MPI_Datatype *types;
};

/* Who sends to whom. Only a nonblocking broadcast between two ranks is an exchange, and is never
 * forwarded as such. */
enum pattern {
    BROADCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    NEIGHBOUR_ALLGATHER,
    NEIGHBOUR_ALLTOALL
};

struct exchange_call {
    struct form form;
    enum call_name family; /* the name of its blocking form */
    enum pattern pattern;
    int root; /* or EVERYONE */
    MPI_Comm comm;
    struct blocks send, receive;
};

/* Of all patterns but the neighbours', which have no choice of algorithm. */
static inline enum collective collective_of(enum pattern pattern)
{
    static const enum collective collectives[] = {[BROADCAST] = COLLECTIVE_BCAST,
                                                  [GATHER] = COLLECTIVE_GATHER,
                                                  [SCATTER] = COLLECTIVE_SCATTER,
                                                  [ALLGATHER] = COLLECTIVE_ALLGATHER,
                                                  [ALLTOALL] = COLLECTIVE_ALLTOALL};
    return collectives[pattern];
}

static inline bool is_of_neighbours(const struct exchange_call *call)
{
    return call->pattern >= NEIGHBOUR_ALLGATHER;
}

static inline bool is_rooted(const struct exchange_call *call)
{
    return call->pattern <= SCATTER;
}

#endif
