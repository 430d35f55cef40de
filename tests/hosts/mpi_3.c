#include "portable.h"

#include <stdlib.h>

/* The tests have one such function, and short arrays. */
static MPI_User_function_c *large_function;
enum { LONGEST = 8 };

struct narrowed {
    int ints[LONGEST];
    MPI_Aint addresses[LONGEST];
};

static struct narrowed narrow(MPI_Count count, const MPI_Count *values)
{
    struct narrowed narrowed = {{0}, {0}};
    if (count > LONGEST)
        abort();
    for (MPI_Count i = 0; i < count; i++) {
        narrowed.ints[i] = (int)values[i];
        narrowed.addresses[i] = values[i];
    }
    return narrowed;
}

static void call_large_function(void *in, void *inout, int *count, MPI_Datatype *type)
{
    large_function(in, inout, &(MPI_Count){*count}, type);
}

int MPI_Op_create_c(MPI_User_function_c *function, int commutes, MPI_Op *op)
{
    if (large_function && large_function != function)
        abort();
    large_function = function;
    return MPI_Op_create(call_large_function, commutes, op);
}

int MPI_Get_count_c(const MPI_Status *status, MPI_Datatype type, MPI_Count *count)
{
    if (type != MPI_BYTE)
        abort();
    return MPI_Get_elements_x(status, type, count);
}

int MPI_Type_contiguous_c(MPI_Count count, MPI_Datatype old, MPI_Datatype *made)
{
    return MPI_Type_contiguous((int)count, old, made);
}

int MPI_Type_vector_c(MPI_Count count, MPI_Count length, MPI_Count stride, MPI_Datatype old,
                      MPI_Datatype *made)
{
    return MPI_Type_vector((int)count, (int)length, (int)stride, old, made);
}

int MPI_Type_create_hvector_c(MPI_Count count, MPI_Count length, MPI_Count stride, MPI_Datatype old,
                              MPI_Datatype *made)
{
    return MPI_Type_create_hvector((int)count, (int)length, stride, old, made);
}

int MPI_Type_create_resized_c(MPI_Datatype old, MPI_Count lower, MPI_Count extent,
                              MPI_Datatype *made)
{
    return MPI_Type_create_resized(old, lower, extent, made);
}

int MPI_Type_indexed_c(MPI_Count count, const MPI_Count lengths[], const MPI_Count places[],
                       MPI_Datatype old, MPI_Datatype *made)
{
    return MPI_Type_indexed((int)count, narrow(count, lengths).ints, narrow(count, places).ints,
                            old, made);
}

int MPI_Type_create_hindexed_c(MPI_Count count, const MPI_Count lengths[], const MPI_Count places[],
                               MPI_Datatype old, MPI_Datatype *made)
{
    return MPI_Type_create_hindexed((int)count, narrow(count, lengths).ints,
                                    narrow(count, places).addresses, old, made);
}

int MPI_Type_create_indexed_block_c(MPI_Count count, MPI_Count length, const MPI_Count places[],
                                    MPI_Datatype old, MPI_Datatype *made)
{
    return MPI_Type_create_indexed_block((int)count, (int)length, narrow(count, places).ints, old,
                                         made);
}

int MPI_Type_create_hindexed_block_c(MPI_Count count, MPI_Count length, const MPI_Count places[],
                                     MPI_Datatype old, MPI_Datatype *made)
{
    return MPI_Type_create_hindexed_block((int)count, (int)length, narrow(count, places).addresses,
                                          old, made);
}

int MPI_Type_create_struct_c(MPI_Count count, const MPI_Count lengths[], const MPI_Count places[],
                             const MPI_Datatype types[], MPI_Datatype *made)
{
    return MPI_Type_create_struct((int)count, narrow(count, lengths).ints,
                                  narrow(count, places).addresses, types, made);
}

int MPI_Type_create_subarray_c(int count, const MPI_Count sizes[], const MPI_Count subsizes[],
                               const MPI_Count starts[], int order, MPI_Datatype old,
                               MPI_Datatype *made)
{
    return MPI_Type_create_subarray(count, narrow(count, sizes).ints, narrow(count, subsizes).ints,
                                    narrow(count, starts).ints, order, old, made);
}

int MPI_Type_create_darray_c(int size, int rank, int count, const MPI_Count sizes[],
                             const int ways[], const int blocks[], const int grid[], int order,
                             MPI_Datatype old, MPI_Datatype *made)
{
    return MPI_Type_create_darray(size, rank, count, narrow(count, sizes).ints, ways, blocks, grid,
                                  order, old, made);
}
