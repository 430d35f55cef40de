/* One call of a collective, in any of its forms. */
#ifndef PMPI_COLLECTIVE_CALL_H
#define PMPI_COLLECTIVE_CALL_H

#include "pmpi/comm/comm.h"

enum mode { BLOCKING, NONBLOCKING, PERSISTENT };

/* What tells the three forms of one collective apart. */
struct form {
    enum call_name name;
    enum mode mode;
    MPI_Info info;
    MPI_Request *request;
};

static inline struct form blocking(enum call_name name)
{
    return (struct form){name, BLOCKING, MPI_INFO_NULL, NULL};
}

static inline struct form nonblocking(enum call_name name, MPI_Request *request)
{
    return (struct form){name, NONBLOCKING, MPI_INFO_NULL, request};
}

static inline struct form persistent(enum call_name name, MPI_Info info, MPI_Request *request)
{
    return (struct form){name, PERSISTENT, info, request};
}

struct call {
    enum call_name name;
    enum call_name family; /* the name of its blocking form */
    enum mode mode;
    enum collective collective;
    bool has_counts;
    const void *send;
    void *receive;
    MPI_Count count;
    struct numbers counts;
    MPI_Datatype type;
    MPI_Op op; /* may be replaced, for forwarding */
    int root;
    MPI_Comm comm;
    MPI_Info info;
    MPI_Request *request;

    int result;
    enum reason reason; /* SERVED also if we have raised an error */
    size_t bytes;
};

static inline bool call_has_root(const struct call *call)
{
    return call->collective == COLLECTIVE_BCAST || call->collective == COLLECTIVE_REDUCE;
}

/* A reduce or allreduce that needs no plan: see team_reduce_short. */
struct short_call {
    enum call_name name;
    struct comm *comm;
    enum collective collective;
    kernel *apply;
    size_t unit, bytes;
    const void *in;
    void *out;
    int root;
};

#endif
