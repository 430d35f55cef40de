/* Preloaded, this makes some calls seem slow by moving the clock on, so that a sweep's verdict does
 * not depend on the machine. It is taken for the host, as faulty_host.c is, and those calls do
 * nothing.
 *
 *     MPI_Scan      loses every time
 *     MPI_Exscan    loses only in its first two calls, which are a warm-up and one sample
 *     MPI_Reduce    is 5% slower than the host */
#include <dlfcn.h>
#include <mpi.h>
#include <time.h>

static time_t seconds_added;

int clock_gettime(clockid_t clock, struct timespec *time)
{
    static int (*real)(clockid_t, struct timespec *);
    if (!real)
        real = (int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, __func__);
    const int result = real(clock, time);
    time->tv_sec += seconds_added;
    return result;
}

int PMPI_Get_library_version(char *version, int *length)
{
    int (*real)(char *, int *) = (int (*)(char *, int *))dlsym(RTLD_NEXT, __func__);
    return real(version, length);
}

static int take(time_t seconds, const void *input, void *output, int count, MPI_Datatype type,
                MPI_Op op, MPI_Comm comm)
{
    (void)input, (void)output, (void)count, (void)type, (void)op;
    int rank = 0;
    seconds_added += seconds;
    return PMPI_Comm_rank(comm, &rank);
}

int PMPI_Scan(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op,
              MPI_Comm comm)
{
    return take(1000, input, output, count, type, op, comm);
}

int MPI_Scan(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op,
             MPI_Comm comm)
{
    return take(1200, input, output, count, type, op, comm);
}

int PMPI_Exscan(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op,
                MPI_Comm comm)
{
    return take(1000, input, output, count, type, op, comm);
}

int MPI_Exscan(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op,
               MPI_Comm comm)
{
    static int calls;
    return take(++calls <= 2 ? 3000 : 1000, input, output, count, type, op, comm);
}

int PMPI_Reduce(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op, int root,
                MPI_Comm comm)
{
    (void)root;
    return take(1000, input, output, count, type, op, comm);
}

int MPI_Reduce(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm)
{
    (void)root;
    return take(1050, input, output, count, type, op, comm);
}
