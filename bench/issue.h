/* The call of each collective, from the arguments that a fixture has prepared. */
#ifndef BENCH_ISSUE_H
#define BENCH_ISSUE_H

#include "forms.h"

/* The blocks of one buffer, in each of the ways in which a call may want them. */
struct blocks {
    int number;
    int *counts, *firsts; /* in elements */
    int *offsets;         /* in bytes */
    MPI_Aint *wide_offsets;
    MPI_Datatype *types;
};

struct blocks blocks_new(int number);
void blocks_free(struct blocks *blocks);

/* What the trial's `arguments` point to. A broadcast uses only `out`. */
struct arguments {
    void *in, *out;
    int count; /* of a block, where all are equal */
    MPI_Datatype type;
    struct blocks sent, received;
    MPI_Op op;
    int root;
    MPI_Comm comm;
};

/* exchanges.c: the ring of the neighbourhood collectives, and a fault of some hosts. Collective. */
int ring_degree(void);
MPI_Comm ring_of(struct side *side);
bool host_restarts_a_scatter(void);

void issue_barrier(struct trial *trial, enum form form, MPI_Request *request);
void issue_bcast(struct trial *trial, enum form form, MPI_Request *request);
void issue_reduce(struct trial *trial, enum form form, MPI_Request *request);
void issue_allreduce(struct trial *trial, enum form form, MPI_Request *request);
void issue_reduce_scatter(struct trial *trial, enum form form, MPI_Request *request);
void issue_reduce_scatter_block(struct trial *trial, enum form form, MPI_Request *request);
void issue_scan(struct trial *trial, enum form form, MPI_Request *request);
void issue_exscan(struct trial *trial, enum form form, MPI_Request *request);
void issue_allgather(struct trial *trial, enum form form, MPI_Request *request);
void issue_allgatherv(struct trial *trial, enum form form, MPI_Request *request);
void issue_gather(struct trial *trial, enum form form, MPI_Request *request);
void issue_gatherv(struct trial *trial, enum form form, MPI_Request *request);
void issue_scatter(struct trial *trial, enum form form, MPI_Request *request);
void issue_scatterv(struct trial *trial, enum form form, MPI_Request *request);
void issue_alltoall(struct trial *trial, enum form form, MPI_Request *request);
void issue_alltoallv(struct trial *trial, enum form form, MPI_Request *request);
void issue_alltoallw(struct trial *trial, enum form form, MPI_Request *request);
void issue_neighbor_allgather(struct trial *trial, enum form form, MPI_Request *request);
void issue_neighbor_allgatherv(struct trial *trial, enum form form, MPI_Request *request);
void issue_neighbor_alltoall(struct trial *trial, enum form form, MPI_Request *request);
void issue_neighbor_alltoallv(struct trial *trial, enum form form, MPI_Request *request);
void issue_neighbor_alltoallw(struct trial *trial, enum form form, MPI_Request *request);

#endif
