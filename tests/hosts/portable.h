/* What the tests use of MPICH 4 that other hosts spell otherwise or lack. On a host of MPI 3,
 * mpi_3.c builds the newer calls that shmlane does not export from their older forms. */
#ifndef TESTS_HOSTS_PORTABLE_H
#define TESTS_HOSTS_PORTABLE_H

#include <mpi.h>

#if defined(MPI_ABI_VERSION) && MPI_ABI_VERSION > 0
#define MPI_Win_c2f MPI_Win_toint
#define MPI_Win_f2c MPI_Win_fromint
#endif

#if MPI_VERSION < 4
typedef void MPI_User_function_c(void *in, void *inout, MPI_Count *count, MPI_Datatype *type);

int MPI_Op_create_c(MPI_User_function_c *function, int commutes, MPI_Op *op);
int MPI_Get_count_c(const MPI_Status *status, MPI_Datatype type, MPI_Count *count);
int MPI_Type_contiguous_c(MPI_Count count, MPI_Datatype old, MPI_Datatype *made);
int MPI_Type_vector_c(MPI_Count count, MPI_Count length, MPI_Count stride, MPI_Datatype old,
                      MPI_Datatype *made);
int MPI_Type_create_hvector_c(MPI_Count count, MPI_Count length, MPI_Count stride, MPI_Datatype old,
                              MPI_Datatype *made);
int MPI_Type_create_resized_c(MPI_Datatype old, MPI_Count lower, MPI_Count extent,
                              MPI_Datatype *made);
int MPI_Type_indexed_c(MPI_Count count, const MPI_Count lengths[], const MPI_Count places[],
                       MPI_Datatype old, MPI_Datatype *made);
int MPI_Type_create_hindexed_c(MPI_Count count, const MPI_Count lengths[], const MPI_Count places[],
                               MPI_Datatype old, MPI_Datatype *made);
int MPI_Type_create_indexed_block_c(MPI_Count count, MPI_Count length, const MPI_Count places[],
                                    MPI_Datatype old, MPI_Datatype *made);
int MPI_Type_create_hindexed_block_c(MPI_Count count, MPI_Count length, const MPI_Count places[],
                                     MPI_Datatype old, MPI_Datatype *made);
int MPI_Type_create_struct_c(MPI_Count count, const MPI_Count lengths[], const MPI_Count places[],
                             const MPI_Datatype types[], MPI_Datatype *made);
int MPI_Type_create_subarray_c(int count, const MPI_Count sizes[], const MPI_Count subsizes[],
                               const MPI_Count starts[], int order, MPI_Datatype old,
                               MPI_Datatype *made);
int MPI_Type_create_darray_c(int size, int rank, int count, const MPI_Count sizes[],
                             const int ways[], const int blocks[], const int grid[], int order,
                             MPI_Datatype old, MPI_Datatype *made);
#endif

#endif
