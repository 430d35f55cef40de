/* The communicators of MPICH's own extensions work, and are left to it. The calls are looked up at
 * run time, since the tests may be built against a host that lacks them. */
#include "support/workload.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD
enum { THREADS = 2, SKIPPED = 77 };

static int (*threadcomm_init)(MPI_Comm, int, MPI_Comm *), (*threadcomm_free)(MPI_Comm *);
static int (*threadcomm_start)(MPI_Comm), (*threadcomm_finish)(MPI_Comm);
static int (*stream_create)(MPI_Info, int *), (*stream_free)(int *);
static int (*stream_comm_create)(MPI_Comm, int, MPI_Comm *);

#define FIND(function, name) (*(void **)&(function) = dlsym(RTLD_DEFAULT, name))

static void *act_as_a_rank(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *)argument;
    int rank, size, value;
    CHECK_SUCCESS(threadcomm_start(comm));
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    CHECK_EQUAL(size, THREADS * world_size);
    sum_ranks(comm, 3);
    MPI_Barrier(comm);
    value = 10 * rank;
    MPI_Bcast(&value, 1, MPI_INT, 1, comm); /* MPICH refuses a root past the number of processes */
    CHECK_EQUAL(value, 10);
    CHECK_COMM(comm, FORWARDED);
    CHECK_SUCCESS(threadcomm_finish(comm));
    return NULL;
}

static void every_thread_of_a_threadcomm_counts_as_a_rank(void)
{
    MPI_Comm comm;
    pthread_t threads[THREADS];
    CHECK_SUCCESS(threadcomm_init(WORLD, THREADS, &comm));
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, act_as_a_rank, &comm), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK_SUCCESS(threadcomm_free(&comm));
    sum_ranks(WORLD, 3);
    CHECK_COMM(WORLD, SERVED);
}

static void a_stream_on_any_rank_leaves_the_communicator_to_the_host(void)
{
    enum { NO_STREAM = 0x3c000000 }; /* MPIX_STREAM_NULL */
    for (int with_streams = 1; with_streams <= world_size; with_streams++) {
        MPI_Comm comm;
        int stream = NO_STREAM;
        if (world_rank < with_streams)
            CHECK_SUCCESS(stream_create(MPI_INFO_NULL, &stream));
        CHECK_SUCCESS(stream_comm_create(WORLD, stream, &comm));
        /* Only blocking calls: MPICH 5 never completes a nonblocking collective on a stream. */
        sum_ranks(comm, 3);
        MPI_Barrier(comm);
        CHECK_COMM(comm, FORWARDED);
        MPI_Comm_free(&comm);
        if (world_rank < with_streams)
            CHECK_SUCCESS(stream_free(&stream));
    }
}

int main(int argc, char **argv)
{
    const bool has_threadcomms = FIND(threadcomm_init, "MPIX_Threadcomm_init") &&
                                 FIND(threadcomm_free, "MPIX_Threadcomm_free") &&
                                 FIND(threadcomm_start, "MPIX_Threadcomm_start") &&
                                 FIND(threadcomm_finish, "MPIX_Threadcomm_finish");
    const bool has_streams = FIND(stream_create, "MPIX_Stream_create") &&
                             FIND(stream_free, "MPIX_Stream_free") &&
                             FIND(stream_comm_create, "MPIX_Stream_comm_create");
    if (!has_threadcomms && !has_streams) {
        puts("skipped: the host has neither thread communicators nor streams");
        return SKIPPED;
    }
    test_init(&argc, &argv, MPI_THREAD_MULTIPLE);
    if (has_threadcomms)
        RUN(every_thread_of_a_threadcomm_counts_as_a_rank);
    if (has_streams)
        RUN(a_stream_on_any_rank_leaves_the_communicator_to_the_host);
    return test_finalize();
}
