/* The two ways into MPI. Both are tables of function pointers, so that neither is favoured. A
 * handle is used and freed only through the table that made it. */
#ifndef BENCH_SIDE_H
#define BENCH_SIDE_H

#include <mpi.h>

#include "common.h"

/* clang-format off */
#define COLLECTIVE_FORMS(X, Name, name) X(Name) X(I##name) X(Name##_init)
#define BENCH_CALLS(X)                                                                             \
    X(Comm_dup) X(Comm_dup_with_info) X(Comm_split) X(Intercomm_create) X(Comm_free)               \
    X(Type_vector) X(Type_commit) X(Type_free) X(Alloc_mem) X(Free_mem)                            \
    X(Type_create_subarray) X(Type_create_indexed_block) X(Type_indexed)                           \
    X(Type_create_struct) X(Type_create_resized) X(Dist_graph_create_adjacent)                     \
    X(Send) X(Ssend) X(Recv) X(Isend) X(Irecv)                                                     \
    X(Start) X(Test) X(Wait) X(Waitall) X(Request_free)                                            \
    X(Win_allocate) X(Win_create) X(Win_create_dynamic) X(Win_attach) X(Win_detach) X(Win_free)    \
    X(Win_lock) X(Win_unlock) X(Win_flush) X(Win_fence)                                            \
    X(Win_post) X(Win_start) X(Win_complete) X(Win_wait)                                           \
    X(Put) X(Get) X(Accumulate) X(Get_accumulate) X(Fetch_and_op) X(Compare_and_swap)              \
    X(Rput) X(Rget) X(Raccumulate) X(Rget_accumulate)                                              \
    X(Comm_idup) X(Comm_split_type) X(Comm_create) X(Comm_create_group) X(Cart_create)             \
    X(Type_contiguous) X(Op_create) X(Op_free) X(Win_allocate_shared)                              \
    X(Bsend) X(Issend) X(Sendrecv) X(Sendrecv_replace) X(Isendrecv) X(Send_init) X(Recv_init)      \
    X(Probe) X(Mprobe) X(Mrecv) X(Buffer_attach) X(Buffer_detach)                                  \
    X(Startall) X(Testall) X(Waitany) X(Win_lock_all) X(Win_unlock_all)                            \
    X(Reduce_local)                                                                                \
    COLLECTIVE_FORMS(X, Allgather, allgather) COLLECTIVE_FORMS(X, Allgatherv, allgatherv)          \
    COLLECTIVE_FORMS(X, Gather, gather) COLLECTIVE_FORMS(X, Gatherv, gatherv)                      \
    COLLECTIVE_FORMS(X, Scatter, scatter) COLLECTIVE_FORMS(X, Scatterv, scatterv)                  \
    COLLECTIVE_FORMS(X, Alltoall, alltoall) COLLECTIVE_FORMS(X, Alltoallv, alltoallv)              \
    COLLECTIVE_FORMS(X, Alltoallw, alltoallw)                                                      \
    COLLECTIVE_FORMS(X, Neighbor_allgather, neighbor_allgather)                                    \
    COLLECTIVE_FORMS(X, Neighbor_allgatherv, neighbor_allgatherv)                                  \
    COLLECTIVE_FORMS(X, Neighbor_alltoall, neighbor_alltoall)                                      \
    COLLECTIVE_FORMS(X, Neighbor_alltoallv, neighbor_alltoallv)                                    \
    COLLECTIVE_FORMS(X, Neighbor_alltoallw, neighbor_alltoallw)                                    \
    COLLECTIVE_FORMS(X, Barrier, barrier) COLLECTIVE_FORMS(X, Bcast, bcast)                        \
    COLLECTIVE_FORMS(X, Reduce, reduce) COLLECTIVE_FORMS(X, Allreduce, allreduce)                  \
    COLLECTIVE_FORMS(X, Reduce_scatter, reduce_scatter)                                            \
    COLLECTIVE_FORMS(X, Reduce_scatter_block, reduce_scatter_block)                                \
    COLLECTIVE_FORMS(X, Scan, scan) COLLECTIVE_FORMS(X, Exscan, exscan)
/* clang-format on */

struct calls {
#define MEMBER(name) __typeof__(MPI_##name) *name;
    BENCH_CALLS(MEMBER)
#undef MEMBER
};

/* The host library's own PMPI_ functions, and whatever the program's MPI_ calls reach. */
extern struct calls host_calls, shmlane_calls;

bool calls_load(struct error *error);
/* Why the host by itself cannot run the benchmark's use of `name`, such as "MPI_Bcast_init"; or
 * NULL if it can. */
const char *host_obstacle(const char *name);

struct side {
    const struct calls *mpi;
    MPI_Comm world;        /* a duplicate */
    MPI_Comm pair;         /* the origin and the target; null on other ranks */
    MPI_Comm ring;         /* null until a neighbourhood collective needs it */
    struct window *window; /* kept from row to row: windows are slow to make */
};

/* Collective. `algorithm` is null, or a value for the info key shmlane_algorithm. */
void side_open(struct side *side, const struct calls *mpi, const char *algorithm);
void side_close(struct side *side);

#endif
