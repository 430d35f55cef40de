/* What exchanges.c prepares for the calls of exchange_calls.c. */
#ifndef BENCH_EXCHANGES_H
#define BENCH_EXCHANGES_H

#include "forms.h"

/* The blocks of one buffer, in each of the ways in which a call may want them. */
struct blocks {
    int number;
    int *counts, *firsts; /* in elements */
    int *offsets;         /* in bytes */
    MPI_Aint *wide_offsets;
    MPI_Datatype *types;
};

/* The trial's `state` begins with this. */
struct arguments {
    void *in, *out;
    int count; /* of a block, where all are equal */
    MPI_Datatype type;
    struct blocks sent, received;
    MPI_Comm comm;
};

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
