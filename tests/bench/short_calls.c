/* Preloaded in front of shmlane to make its side go wrong: each call drops its last element, and
 * the barrier does not wait. */
#include <mpi.h>

int MPI_Barrier(MPI_Comm comm)
{
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size > 2 ? MPI_SUCCESS : PMPI_Barrier(comm); /* one-sided rows rely on that of a pair */
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return PMPI_Bcast(buffer, count - 1, type, root, comm);
}

int MPI_Reduce(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm)
{
    return PMPI_Reduce(input, output, count - 1, type, op, root, comm);
}

#define SHORTEN_REDUCTION(Name)                                                                    \
    int MPI_##Name(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op,       \
                   MPI_Comm comm)                                                                  \
    {                                                                                              \
        return PMPI_##Name(input, output, count - 1, type, op, comm);                              \
    }
SHORTEN_REDUCTION(Allreduce)
SHORTEN_REDUCTION(Reduce_scatter_block)
SHORTEN_REDUCTION(Scan)
SHORTEN_REDUCTION(Exscan)

int MPI_Allgather(const void *input, int input_count, MPI_Datatype input_type, void *output,
                  int count, MPI_Datatype type, MPI_Comm comm)
{
    return PMPI_Allgather(input, input_count - 1, input_type, output, count - 1, type, comm);
}

int MPI_Gather(const void *input, int input_count, MPI_Datatype input_type, void *output, int count,
               MPI_Datatype type, int root, MPI_Comm comm)
{
    return PMPI_Gather(input, input_count - 1, input_type, output, count, type, root, comm);
}

/* Takes every block from the start of the input. It serves two ranks. */
int MPI_Alltoallw(const void *input, const int *input_counts, const int *input_offsets,
                  const MPI_Datatype *input_types, void *output, const int *counts,
                  const int *offsets, const MPI_Datatype *types, MPI_Comm comm)
{
    (void)input_offsets;
    return PMPI_Alltoallw(input, input_counts, (int[]){0, 0}, input_types, output, counts, offsets,
                          types, comm);
}

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm)
{
    return PMPI_Send(buffer, count - 1, type, rank, tag, comm);
}

int MPI_Ssend(const void *buffer, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm)
{
    return PMPI_Ssend(buffer, count - 1, type, rank, tag, comm);
}

int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return PMPI_Isend(buffer, count - 1, type, rank, tag, comm, request);
}

int MPI_Put(const void *origin, int origin_count, MPI_Datatype origin_type, int rank, MPI_Aint at,
            int count, MPI_Datatype type, MPI_Win win)
{
    return PMPI_Put(origin, origin_count - 1, origin_type, rank, at, count - 1, type, win);
}

int MPI_Get(void *origin, int origin_count, MPI_Datatype origin_type, int rank, MPI_Aint at,
            int count, MPI_Datatype type, MPI_Win win)
{
    return PMPI_Get(origin, origin_count - 1, origin_type, rank, at, count - 1, type, win);
}

/* Adds nothing. */
int MPI_Fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank, MPI_Aint at,
                     MPI_Op op, MPI_Win win)
{
    (void)op;
    return PMPI_Fetch_and_op(origin, result, type, rank, at, MPI_NO_OP, win);
}
