#include "pmpi/entry/sizes.h"

#include "pmpi/abi/fallbacks.h"
#include "pmpi/comm/comm.h"
#include "pmpi/type/table.h"

/* With a count of 0, the type need not be valid. */
static NEVER_INLINE size_t size_by_host(MPI_Count count, MPI_Datatype type)
{
    MPI_Count size = 0;
    if (count > 0 && handle_is(type, HANDLE_TYPE))
        host.Type_size_x(type, &size);
    return (size_t)size;
}

size_t bytes_of(MPI_Count count, MPI_Datatype type)
{
    const struct type *builtin = type_builtin(type);
    return (size_t)count * (likely(builtin) ? builtin->layout.size : size_by_host(count, type));
}

static int intra_size(MPI_Comm comm)
{
    const struct comm *known = comm_known(comm);
    if (likely(known))
        return known->facts.is_inter ? 0 : known->size;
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

static size_t sum_counts(int blocks, struct numbers counts, MPI_Datatype type)
{
    MPI_Count sum = 0;
    for (int i = 0; i < blocks; i++)
        sum += number_at(counts, i);
    return bytes_of(sum, type);
}

static size_t sum_types(int blocks, struct numbers counts, const MPI_Datatype *types)
{
    size_t sum = 0;
    for (int i = 0; i < blocks; i++)
        sum += bytes_of(number_at(counts, i), types[i]);
    return sum;
}

size_t bytes_of_counts(MPI_Comm comm, struct numbers counts, MPI_Datatype type)
{
    return sum_counts(intra_size(comm), counts, type);
}

size_t bytes_of_types(MPI_Comm comm, struct numbers counts, const MPI_Datatype *types)
{
    return sum_types(intra_size(comm), counts, types);
}

static int size_at_root(MPI_Comm comm, int root)
{
    const struct comm *known = comm_known(comm);
    int rank = known ? known->rank : MPI_UNDEFINED;
    if (!known)
        host.Comm_rank(comm, &rank);
    return rank == root ? intra_size(comm) : 0;
}

size_t bytes_at_root(MPI_Comm comm, int root, MPI_Count count, MPI_Datatype type)
{
    return bytes_of(count * size_at_root(comm, root), type);
}

size_t bytes_of_counts_at_root(MPI_Comm comm, int root, struct numbers counts, MPI_Datatype type)
{
    return sum_counts(size_at_root(comm, root), counts, type);
}

size_t bytes_into(MPI_Comm comm, const void *buffer, MPI_Count count, MPI_Datatype type)
{
    return buffer == MPI_IN_PLACE ? 0 : bytes_on(comm, count, type);
}

size_t bytes_of_sources(MPI_Comm comm, MPI_Count count, MPI_Datatype type)
{
    return bytes_of(count * sources((word)comm), type);
}

size_t bytes_of_source_counts(MPI_Comm comm, struct numbers counts, MPI_Datatype type)
{
    return sum_counts(sources((word)comm), counts, type);
}

size_t bytes_of_source_types(MPI_Comm comm, struct numbers counts, const MPI_Datatype *types)
{
    return sum_types(sources((word)comm), counts, types);
}

size_t bytes_to(int rank, MPI_Count count, MPI_Datatype type)
{
    return rank == MPI_PROC_NULL ? 0 : bytes_of(count, type);
}
