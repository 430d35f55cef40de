/* The host: the MPI library that the program uses. shmlane links none. At the first call it finds
 * the one among the loaded objects, and from then on reaches it only through this table. */
#ifndef PMPI_HOST_H
#define PMPI_HOST_H

#include "shm/base.h"

#pragma GCC visibility push(default)
#include "shmlane.h"

/* Fortran's ways to attributes, which mpi.h does not declare. */
int MPII_Win_get_attr(MPI_Win win, int key, void *value, int *found, int form);
int MPII_Win_set_attr(MPI_Win win, int key, void *value, int form);
int MPII_Comm_set_attr(MPI_Comm comm, int key, void *value, int form);
int MPII_Type_set_attr(MPI_Datatype type, int key, void *value, int form);

#if MPI_VERSION == 4 && MPI_SUBVERSION == 0 /* the host may be newer than the header */
#define DECLARE_4_1(prefix)                                                                        \
    int prefix##_Request_get_status_all(int count, const MPI_Request requests[], int *flag,        \
                                        MPI_Status *statuses);                                     \
    int prefix##_Request_get_status_any(int count, const MPI_Request requests[], int *index,       \
                                        int *flag, MPI_Status *status);                            \
    int prefix##_Request_get_status_some(int count, const MPI_Request requests[], int *ended,      \
                                         int indices[], MPI_Status *statuses);
DECLARE_4_1(MPI)
DECLARE_4_1(PMPI)
#endif
#pragma GCC visibility pop

/* Unwraps a list in parentheses, in the macros that stamp out wrappers. */
#define LIST(...) __VA_ARGS__

/* Follows each wrapper. `use mpi_f08`, MPI-IO and profilers call the PMPI name. */
#define ALSO_PMPI(name)                                                                            \
    extern __typeof__(MPI_##name) PMPI_##name __attribute__((alias("MPI_" #name)))

// clang-format off
#define WIDE(X, name) X(name) X(name##_c)
#define WIDE_PAIR(X, name, nonblocking) WIDE(X, name) WIDE(X, nonblocking)
#define WIDE_TRIO(X, name, nonblocking) WIDE_PAIR(X, name, nonblocking) WIDE(X, name##_init)
#define HOST_FUNCTIONS(X) \
    X(Init) X(Init_thread) X(Finalize) X(Query_thread) \
    X(Add_error_code) X(Add_error_string) X(Error_class) X(Error_string) X(Errhandler_free) \
    X(Info_create) X(Info_free) X(Info_get) X(Info_set) X(Alloc_mem) X(Free_mem) \
    X(Info_dup) X(Is_thread_main) X(Comm_get_attr) X(Comm_delete_attr) \
    X(Win_create_keyval) X(Win_free_keyval) \
    X(Group_size) X(Group_rank) X(Group_compare) X(Group_translate_ranks) X(Group_union) X(Group_free) \
    X(Comm_rank) X(Comm_size) X(Comm_group) X(Comm_remote_group) X(Comm_test_inter) \
    X(Comm_get_parent) X(Comm_create_keyval) X(Comm_free_keyval) X(Comm_set_attr) \
    X(Comm_call_errhandler) X(Comm_get_errhandler) X(Comm_set_errhandler) \
    X(Comm_get_info) X(Comm_set_info) X(Comm_dup) X(Comm_idup) X(Comm_dup_with_info) \
    X(Comm_idup_with_info) \
    X(Comm_split) X(Comm_split_type) X(Comm_create) X(Comm_create_group) X(Comm_free) \
    X(Comm_disconnect) X(Cart_create) X(Cart_sub) X(Graph_create) X(Dist_graph_create) \
    X(Dist_graph_create_adjacent) X(Intercomm_merge) \
    X(Op_create_c) X(Op_commutative) X(Op_free) WIDE(X, Reduce_local) X(Pack_size) \
    X(Type_get_envelope_c) WIDE(X, Type_get_contents) X(Type_get_extent_x) X(Type_size_x) \
    X(Type_get_true_extent_x) X(Type_create_keyval) X(Type_free_keyval) X(Type_set_attr) \
    X(Type_get_attr) \
    X(Type_get_name) X(Type_set_name) X(Type_commit) X(Type_free) X(Type_vector) X(Type_create_subarray) \
    X(Type_contiguous) X(Type_create_struct) X(Type_create_resized) \
    X(Barrier) X(Ibarrier) X(Barrier_init) WIDE_TRIO(X, Bcast, Ibcast) \
    WIDE_TRIO(X, Reduce, Ireduce) WIDE_TRIO(X, Allreduce, Iallreduce) \
    WIDE_TRIO(X, Reduce_scatter, Ireduce_scatter) \
    WIDE_TRIO(X, Reduce_scatter_block, Ireduce_scatter_block) \
    WIDE_TRIO(X, Scan, Iscan) WIDE_TRIO(X, Exscan, Iexscan) \
    WIDE_TRIO(X, Allgather, Iallgather) WIDE_PAIR(X, Allgatherv, Iallgatherv) \
    WIDE_PAIR(X, Gather, Igather) WIDE_PAIR(X, Gatherv, Igatherv) \
    WIDE_PAIR(X, Scatter, Iscatter) WIDE_PAIR(X, Scatterv, Iscatterv) \
    WIDE_PAIR(X, Alltoall, Ialltoall) WIDE_PAIR(X, Alltoallv, Ialltoallv) \
    WIDE_PAIR(X, Alltoallw, Ialltoallw) \
    WIDE_PAIR(X, Neighbor_allgather, Ineighbor_allgather) \
    WIDE_PAIR(X, Neighbor_allgatherv, Ineighbor_allgatherv) \
    WIDE_PAIR(X, Neighbor_alltoall, Ineighbor_alltoall) \
    WIDE_PAIR(X, Neighbor_alltoallv, Ineighbor_alltoallv) \
    WIDE_PAIR(X, Neighbor_alltoallw, Ineighbor_alltoallw) \
    WIDE_PAIR(X, Send, Isend) WIDE_PAIR(X, Ssend, Issend) WIDE_PAIR(X, Rsend, Irsend) \
    WIDE_PAIR(X, Recv, Irecv) WIDE_PAIR(X, Mrecv, Imrecv) WIDE(X, Sendrecv) \
    WIDE(X, Sendrecv_replace) X(Pack_c) X(Pack_size_c) X(Send_init) \
    X(Topo_test) X(Cartdim_get) X(Cart_get) X(Get_count) X(Probe) X(Iprobe) X(Mprobe) X(Improbe) \
    X(Wait) X(Waitall) X(Waitany) X(Waitsome) X(Test) X(Testall) X(Testany) X(Testsome) \
    X(Start) X(Startall) X(Cancel) X(Request_free) X(Request_get_status) \
    X(Request_get_status_all) X(Request_get_status_any) X(Request_get_status_some) \
    WIDE(X, Win_allocate) WIDE(X, Win_allocate_shared) WIDE(X, Win_create) \
    X(Win_create_dynamic) X(Win_free) X(Win_attach) X(Win_detach) WIDE(X, Win_shared_query) \
    X(Win_get_attr) X(Win_set_attr) X(Win_get_group) X(Win_get_info) X(Win_set_info) \
    X(Win_delete_attr) X(Win_set_name) X(Win_call_errhandler) X(Win_get_errhandler) X(Win_set_errhandler) \
    X(Win_fence) X(Win_lock) X(Win_unlock) X(Win_lock_all) X(Win_unlock_all) X(Win_sync) \
    X(Win_flush) X(Win_flush_all) X(Win_flush_local) X(Win_flush_local_all) \
    X(Win_post) X(Win_start) X(Win_complete) X(Win_wait) X(Win_test) \
    WIDE_PAIR(X, Put, Rput) WIDE_PAIR(X, Get, Rget) WIDE_PAIR(X, Accumulate, Raccumulate) \
    WIDE_PAIR(X, Get_accumulate, Rget_accumulate) X(Fetch_and_op) X(Compare_and_swap)
// clang-format on

struct host {
    _Atomic bool found;
#define HOST_FIELD(name) __typeof__(PMPI_##name) *name;
    HOST_FUNCTIONS(HOST_FIELD)
    __typeof__(MPII_Win_get_attr) *fortran_Win_get_attr;
    __typeof__(MPII_Win_set_attr) *fortran_Win_set_attr;
    __typeof__(MPII_Comm_set_attr) *fortran_Comm_set_attr;
    __typeof__(MPII_Type_set_attr) *fortran_Type_set_attr;
    int (*GPU_query_support)(int kind, int *supported);
    int (*Comm_test_threadcomm)(MPI_Comm comm, int *flag);
    int (*Comm_get_stream)(MPI_Comm comm, int index, int *stream);
};
extern HIDDEN struct host host_table;

/* Ends the process with one line if there is no host, or if it has another ABI: handles of another
 * width could not even be passed on unharmed. */
void host_find(void);

ALWAYS_INLINE const struct host *host(void)
{
    if (unlikely(!atomic_load_explicit(&host_table.found, memory_order_acquire)))
        host_find();
    return &host_table;
}

/* Whether it has the calls of MPI 4 that the library itself needs. */
bool host_is_recent(void);
bool host_takes_gpu_pointers(void);
/* Intel MPI's thread-split model takes no locks, so a poke from the wrong thread would be a race.
 */
bool host_splits_threads(void);
/* Whether a communicator's ranks are threads, and whether this rank has attached a stream to it. */
bool host_comm_is_of_threads(MPI_Comm comm);
bool host_comm_has_stream(MPI_Comm comm);

/* What MPICH's handles say about themselves. */
enum handle_kind {
    HANDLE_COMM = 1,
    HANDLE_GROUP,
    HANDLE_TYPE,
    HANDLE_OP = 6,
    HANDLE_INFO,
    HANDLE_WIN
};

static inline bool handle_is(int handle, enum handle_kind kind)
{
    return ((unsigned)handle >> 26 & 15) == kind && (unsigned)handle >> 30 != 0;
}

static inline bool handle_is_builtin(int handle)
{
    return (unsigned)handle >> 30 == 1;
}

#endif
