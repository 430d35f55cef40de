/* A tool that watches MPI-IO, as Darshan does. */
#include <mpi.h>
#include <stdio.h>

int MPI_File_close(MPI_File *file)
{
    fputs("the profiler saw a close\n", stderr);
    return PMPI_File_close(file);
}
