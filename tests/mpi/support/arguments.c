#include "arguments.h"

#include <stdlib.h>

struct half half_allocate(int blocks)
{
    return (struct half){.type = MPI_BYTE,
                         .counts = allocate(blocks * sizeof(int)),
                         .displacements = allocate(blocks * sizeof(int)),
                         .counts_c = allocate(blocks * sizeof(MPI_Count)),
                         .displacements_c = allocate(blocks * sizeof(MPI_Aint)),
                         .types = allocate(blocks * sizeof(MPI_Datatype))};
}

void half_set(struct half *half, int index, MPI_Count count, MPI_Aint displacement,
              MPI_Datatype type)
{
    if (index == 0) {
        half->count = count;
        half->type = type;
    }
    half->counts[index] = (int)count;
    half->counts_c[index] = count;
    half->displacements[index] = (int)displacement;
    half->displacements_c[index] = displacement;
    half->types[index] = type;
}

void half_free(struct half *half)
{
    free(half->counts);
    free(half->displacements);
    free(half->counts_c);
    free(half->displacements_c);
    free(half->types);
}

struct half half_of_garbage(bool wild)
{
    void *const nowhere = (void *)8;
    if (!wild)
        return (struct half){.type = MPI_DATATYPE_NULL};
    return (struct half){nowhere, -7,     (MPI_Datatype)0x12345678, nowhere, nowhere, nowhere,
                         nowhere, nowhere};
}

/* The arguments of a half, for each spacing. */
#define ONE(half) (half)->buffer, (half)->count, (half)->type
#define MANY(half) (half)->buffer, (half)->counts, (half)->displacements, (half)->type
#define MANY_C(half) (half)->buffer, (half)->counts_c, (half)->displacements_c, (half)->type
#define EACH(half) (half)->buffer, (half)->counts, (half)->displacements, (half)->types
#define EACH_AINT(half) (half)->buffer, (half)->counts, (half)->displacements_c, (half)->types
#define EACH_C(half) (half)->buffer, (half)->counts_c, (half)->displacements_c, (half)->types

static int issue_regular(const struct arguments *call, MPI_Request *request)
{
    const struct half *out = &call->halves[SEND], *in = &call->halves[RECEIVE];
    MPI_Comm comm = call->comm;
    switch (call->kind) {
    case ALLTOALL:
        return WITH_EITHER(Alltoall, alltoall, ONE(out), ONE(in), comm);
    case GATHER:
        return WITH_EITHER(Gather, gather, ONE(out), ONE(in), call->root, comm);
    case SCATTER:
        return WITH_EITHER(Scatter, scatter, ONE(out), ONE(in), call->root, comm);
    case ALLGATHER:
        return WITH_EITHER(Allgather, allgather, ONE(out), ONE(in), comm);
    case NEIGHBOR_ALLGATHER:
        return WITH_EITHER(Neighbor_allgather, neighbor_allgather, ONE(out), ONE(in), comm);
    default:
        return WITH_EITHER(Neighbor_alltoall, neighbor_alltoall, ONE(out), ONE(in), comm);
    }
}

static int issue_irregular(const struct arguments *call, MPI_Request *request)
{
    const struct half *out = &call->halves[SEND], *in = &call->halves[RECEIVE];
    MPI_Comm comm = call->comm;
    switch (call->kind) {
    case ALLTOALLV:
        return WITH_INT(Alltoallv, alltoallv, MANY(out), MANY(in), comm);
    case ALLTOALLW:
        return WITH_INT(Alltoallw, alltoallw, EACH(out), EACH(in), comm);
    case GATHERV:
        return WITH_INT(Gatherv, gatherv, ONE(out), MANY(in), call->root, comm);
    case SCATTERV:
        return WITH_INT(Scatterv, scatterv, MANY(out), ONE(in), call->root, comm);
    case ALLGATHERV:
        return WITH_INT(Allgatherv, allgatherv, ONE(out), MANY(in), comm);
    case NEIGHBOR_ALLGATHERV:
        return WITH_INT(Neighbor_allgatherv, neighbor_allgatherv, ONE(out), MANY(in), comm);
    case NEIGHBOR_ALLTOALLV:
        return WITH_INT(Neighbor_alltoallv, neighbor_alltoallv, MANY(out), MANY(in), comm);
    default:
        return WITH_INT(Neighbor_alltoallw, neighbor_alltoallw, EACH_AINT(out), EACH_AINT(in),
                        comm);
    }
}

static int issue_irregular_c(const struct arguments *call, MPI_Request *request)
{
    const struct half *out = &call->halves[SEND], *in = &call->halves[RECEIVE];
    MPI_Comm comm = call->comm;
    switch (call->kind) {
    case ALLTOALLV:
        return WITH_COUNT(Alltoallv, alltoallv, MANY_C(out), MANY_C(in), comm);
    case ALLTOALLW:
        return WITH_COUNT(Alltoallw, alltoallw, EACH_C(out), EACH_C(in), comm);
    case GATHERV:
        return WITH_COUNT(Gatherv, gatherv, ONE(out), MANY_C(in), call->root, comm);
    case SCATTERV:
        return WITH_COUNT(Scatterv, scatterv, MANY_C(out), ONE(in), call->root, comm);
    case ALLGATHERV:
        return WITH_COUNT(Allgatherv, allgatherv, ONE(out), MANY_C(in), comm);
    case NEIGHBOR_ALLGATHERV:
        return WITH_COUNT(Neighbor_allgatherv, neighbor_allgatherv, ONE(out), MANY_C(in), comm);
    case NEIGHBOR_ALLTOALLV:
        return WITH_COUNT(Neighbor_alltoallv, neighbor_alltoallv, MANY_C(out), MANY_C(in), comm);
    default:
        return WITH_COUNT(Neighbor_alltoallw, neighbor_alltoallw, EACH_C(out), EACH_C(in), comm);
    }
}

int arguments_issue(const struct arguments *call, MPI_Request *request)
{
    if (!is_irregular(call->kind))
        return issue_regular(call, request);
    return call->large_counts ? issue_irregular_c(call, request) : issue_irregular(call, request);
}
