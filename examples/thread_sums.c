/* Threads take part in allreduces: first of one buffer per rank, then of one per thread. */
#include <pthread.h>
#include <shmlane.h>
#include <stdio.h>

enum { THREADS = 2, LENGTH = 100000 };

static double field[LENGTH], totals[THREADS];
static shmlane_threads of_ranks, of_threads;

static void *work(void *number)
{
    const int thread = *(const int *)number;
    shmlane_threads_allreduce(of_ranks, MPI_COMM_WORLD);

    double part = 0;
    for (int i = thread; i < LENGTH; i += THREADS)
        part += field[i];
    shmlane_threads_allreduce_each(&part, &totals[thread], thread, of_threads, MPI_COMM_WORLD);
    return NULL;
}

int main(int argc, char **argv)
{
    int level, size, numbers[THREADS] = {0, 1};
    pthread_t other;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < LENGTH; i++)
        field[i] = 1;
    shmlane_threads_create(MPI_IN_PLACE, field, LENGTH, MPI_DOUBLE, MPI_SUM, THREADS, &of_ranks);
    shmlane_threads_create_each(1, MPI_DOUBLE, MPI_SUM, THREADS, &of_threads);

    if (pthread_create(&other, NULL, work, &numbers[1]) != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    work(&numbers[0]);
    pthread_join(other, NULL);

    printf("the threads got %g and %g\n", totals[0], totals[1]);
    shmlane_threads_free(&of_ranks);
    shmlane_threads_free(&of_threads);
    MPI_Finalize();
    return totals[0] == (double)LENGTH * size * size && totals[1] == totals[0] ? 0 : 1;
}
