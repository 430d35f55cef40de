/* Spends time in known ways on 2 ranks, for report.sh to compare with the report. The argument
 * names the way. Each rank prints the seconds that it has seen pass in the calls that matter. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { MANY = 20000, PAUSE_NANOSECONDS = 400000000 };

static int rank;

static double seconds_by(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void pause_on_rank_0(void)
{
    if (rank == 0)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
}

/* Returns the time in MPI_Wait for a message from `sender`. */
static double wait_for_message(int sender)
{
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_BYTE, sender, 0, MPI_COMM_WORLD, &request);
    if (sender == rank)
        MPI_Send(NULL, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Wtime() - start;
}

/* One long wait among many that are too short to be timed one by one. */
static double wait_once(void)
{
    double seconds = 0;
    for (int i = 0; i < MANY; i++)
        seconds += wait_for_message(rank);
    MPI_Barrier(MPI_COMM_WORLD);
    pause_on_rank_0();
    if (rank == 1)
        return seconds + wait_for_message(0);
    MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    return seconds;
}

/* Many short calls that never wait. Processor time leaves out what other programs take. */
static double work(void)
{
    enum { LENGTH = 1024 };
    static double terms[LENGTH], sums[LENGTH];
    const double start = seconds_by(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < 50 * MANY; i++)
        MPI_Reduce_local(terms, sums, LENGTH, MPI_DOUBLE, MPI_SUM);
    return seconds_by(CLOCK_THREAD_CPUTIME_ID) - start;
}

static int meet_in_callback(MPI_Comm comm, int key, void *seconds, void *extra)
{
    (void)comm, (void)key, (void)extra;
    const double start = MPI_Wtime();
    MPI_Barrier(MPI_COMM_WORLD);
    *(double *)seconds = MPI_Wtime() - start;
    return MPI_SUCCESS;
}

/* A long MPI_Barrier inside MPI_Comm_free. */
static double nest(void)
{
    double seconds = 0;
    MPI_Comm comm;
    int key;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meet_in_callback, &key, NULL);
    MPI_Comm_set_attr(comm, key, &seconds);
    pause_on_rank_0();
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&key);
    return seconds;
}

static double write_file(void)
{
    static int block[1024];
    MPI_Datatype halves;
    MPI_Request request;
    MPI_File file;
    MPI_Type_contiguous(512, MPI_INT, &halves);
    MPI_Type_commit(&halves);
    MPI_File_open(MPI_COMM_SELF, rank ? "second" : "first", MPI_MODE_CREATE | MPI_MODE_WRONLY,
                  MPI_INFO_NULL, &file);
    MPI_File_write_at(file, 0, block, 2, halves, MPI_STATUS_IGNORE);
    MPI_File_iwrite_at(file, sizeof block, block, 1, halves, &request);
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI-IO
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&halves);
    return 0;
}

static void *reduce_many(void *unused)
{
    int term = 1, sum = 0;
    for (int i = 0; i < MANY; i++)
        MPI_Reduce_local(&term, &sum, 1, MPI_INT, MPI_SUM);
    return unused;
}

static double use_threads(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, reduce_many, NULL);
    reduce_many(NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        double (*spend)(void);
    } ways[] = {{"wait", wait_once},
                {"work", work},
                {"nest", nest},
                {"file", write_file},
                {"threads", use_threads}};
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    const double start = MPI_Wtime();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double seconds = 0;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (argc > 1 && strcmp(argv[1], ways[i].name) == 0)
            seconds = ways[i].spend();
    printf("{\"calls\": %f, \"run\": %f}\n", seconds, MPI_Wtime() - start);
    return MPI_Finalize();
}
