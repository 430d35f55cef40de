#include "pmpi/entry/sizes.h"

#include "pmpi/type/table.h"

size_t bytes_of(MPI_Count count, MPI_Datatype type)
{
    const struct type *builtin = type_builtin(type);
    MPI_Count size = builtin ? (MPI_Count)builtin->layout.size : 0;
    if (!builtin && count > 0 && handle_is(type, HANDLE_TYPE))
        host.Type_size_x(type, &size);
    return (size_t)size * (size_t)count;
}

static int intra_size(MPI_Comm comm)
{
    int is_inter, size = 0;
    if (host.Comm_test_inter(comm, &is_inter) == MPI_SUCCESS && !is_inter)
        host.Comm_size(comm, &size);
    return size;
}

size_t bytes_on(MPI_Comm comm, MPI_Count count, MPI_Datatype type)
{
    return intra_size(comm) > 0 ? bytes_of(count, type) : 0;
}

size_t bytes_of_all(MPI_Comm comm, MPI_Count count, MPI_Datatype type)
{
    return bytes_of(count * intra_size(comm), type);
}

size_t bytes_of_counts(MPI_Comm comm, struct numbers counts, MPI_Datatype type)
{
    MPI_Count sum = 0;
    for (int rank = intra_size(comm); rank-- > 0;)
        sum += number_at(counts, rank);
    return bytes_of(sum, type);
}

size_t bytes_to(int rank, MPI_Count count, MPI_Datatype type)
{
    return rank == MPI_PROC_NULL ? 0 : bytes_of(count, type);
}
