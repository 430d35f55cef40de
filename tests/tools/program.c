/* A plain program for any MPI. It prints the size of its job and makes one reduction. With an
 * argument it only starts MPI, and then sleeps. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int one = 1, ranks = 0;
    MPI_Init(&argc, &argv);
    if (argc > 1)
        pause();
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("one of %d\n", ranks);
    return MPI_Finalize();
}
