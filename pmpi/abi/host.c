#include "pmpi/abi/host.h"

#include "pmpi/abi/library.h"

struct host host;

bool host_open(void)
{
    static_assert(sizeof host == sizeof library.functions, "both are generated from one table");
    if (library.abi != OWN_ABI || !abi_open())
        return false;
    memcpy(&host, library.functions, sizeof host);
    return true;
}

int error_class_of(int code)
{
    int class = MPI_ERR_UNKNOWN;
    host.Error_class(code, &class);
    return class;
}

int copy_no_comm_attribute(MPI_Comm comm, int key, void *extra, void *value, void *copy,
                           int *copied)
{
    (void)comm, (void)key, (void)extra, (void)value, (void)copy;
    *copied = false;
    return MPI_SUCCESS;
}

int copy_no_type_attribute(MPI_Datatype type, int key, void *extra, void *value, void *copy,
                           int *copied)
{
    (void)type;
    return copy_no_comm_attribute(MPI_COMM_NULL, key, extra, value, copy, copied);
}

int copy_no_window_attribute(MPI_Win win, int key, void *extra, void *value, void *copy,
                             int *copied)
{
    (void)win;
    return copy_no_comm_attribute(MPI_COMM_NULL, key, extra, value, copy, copied);
}

bool host_has_mpi_4_1(void)
{
    int major, minor;
    host.Get_version(&major, &minor);
    return major > 4 || (major == 4 && minor > 0);
}

bool host_takes_gpu_pointers(void)
{
    enum { GPU_KINDS = 3 }; /* CUDA, Level Zero and HIP */
    if (gpu_switch())
        return true;
    int supported = 0;
    for (int kind = 0; host.GPU_query_support && kind < GPU_KINDS && !supported; kind++)
        host.GPU_query_support(kind, &supported);
    return supported || (host.Query_cuda_support && host.Query_cuda_support()) ||
           (host.Query_rocm_support && host.Query_rocm_support());
}

bool host_tolerates_faults(void)
{
    const bool *enabled = library_object("ompi_ftmpi_enabled");
    return enabled && *enabled;
}

bool host_has_openshmem(void)
{
    return library_object("oshmem_shmem_init") != NULL;
}

bool host_splits_threads(void)
{
    int level;
    host.Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE && is_switched_on("I_MPI_THREAD_SPLIT");
}

bool host_comm_is_of_threads(MPI_Comm comm)
{
    int is_of_threads = false;
    if (host.Comm_test_threadcomm)
        host.Comm_test_threadcomm(comm, &is_of_threads);
    return is_of_threads;
}
