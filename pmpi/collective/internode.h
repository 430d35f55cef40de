/* The step between nodes, which only leaders take: one collective of the host's at a time. */
#ifndef PMPI_COLLECTIVE_INTERNODE_H
#define PMPI_COLLECTIVE_INTERNODE_H

#include "pmpi/comm/comm.h"

struct internode {
    MPI_Comm leaders;
    /* The step only starts, so that the node can work meanwhile. Blocking and nonblocking calls do
     * not match, so this is the same on all leaders. */
    bool overlaps;
    MPI_Request request;
    int result; /* the first error of any step */
};

struct internode internode_on(const struct comm *comm, bool overlaps);

/* Each must be followed by internode_finish before the next. */
void internode_barrier(struct internode *step);
void internode_bcast(struct internode *step, void *data, size_t bytes, int root);
void internode_allreduce(struct internode *step, void *data, size_t count, MPI_Datatype type,
                         MPI_Op op);
void internode_reduce(struct internode *step, const void *in, void *out, size_t count,
                      MPI_Datatype type, MPI_Op op, int root);
void internode_reduce_scatter(struct internode *step, const void *in, void *out,
                              const MPI_Count *counts, MPI_Datatype type, MPI_Op op);

/* Lets the host move a step on, if there is one. */
void internode_poll(struct internode *step);
void internode_finish(struct internode *step);

#endif
