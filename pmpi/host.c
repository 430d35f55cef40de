#include "pmpi/host.h"

#include "pmpi/settings.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LANDMARK "PMPI_Get_library_version" /* which shmlane does not define */

struct host host_table;

struct search {
    size_t skip;
    char name[PATH_MAX];
};

static int copy_name(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    (void)size;
    if (search->skip-- > 0)
        return 0;
    snprintf(search->name, sizeof search->name, "%s", object->dlpi_name);
    return 1;
}

/* The global scope lacks a library that was opened with RTLD_LOCAL, as Python's modules are. */
static void *find_landmark(void)
{
    void *landmark = dlsym(RTLD_DEFAULT, LANDMARK);
    struct search search;
    for (size_t index = 1; !landmark; index++) {
        search.skip = index;
        if (!dl_iterate_phdr(copy_name, &search))
            break;
        void *object = dlopen(search.name, RTLD_LAZY | RTLD_NOLOAD);
        if (object) {
            landmark = dlsym(object, LANDMARK);
            dlclose(object);
        }
    }
    return landmark;
}

static bool has_mpich_abi(void *library)
{
    int (*abi_version)(int *, int *), major = -1, minor;
    *(void **)&abi_version = dlsym(library, "PMPI_Abi_get_version");
    if (abi_version) /* MPICH can also be built for the standard ABI of MPI 5 */
        abi_version(&major, &minor);
    return major < 1 && dlsym(library, "MPIR_Dup_fn");
}

static void fill_table(void)
{
    Dl_info where;
    void *landmark = find_landmark();
    void *library = landmark && dladdr(landmark, &where)
                        ? dlopen(where.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    if (!library) {
        fputs("shmlane: the program calls MPI, but no shared MPI library is loaded; link with the "
              "flags of `pkg-config --libs shmlane`\n",
              stderr);
        _exit(EXIT_FAILURE);
    }
    if (!has_mpich_abi(library)) {
        fprintf(
            stderr,
            "shmlane: %s does not have the MPICH ABI; run without shmlane, or on MPICH, MVAPICH "
            "or Intel MPI\n",
            where.dli_fname);
        _exit(EXIT_FAILURE);
    }
#define FIND(field, symbol) *(void **)&host_table.field = dlsym(library, symbol);
#define FIND_PMPI(name) FIND(name, "PMPI_" #name)
    HOST_FUNCTIONS(FIND_PMPI)
    FIND(fortran_Win_get_attr, "MPII_Win_get_attr")
    FIND(fortran_Win_set_attr, "MPII_Win_set_attr")
    FIND(fortran_Comm_set_attr, "MPII_Comm_set_attr")
    FIND(fortran_Type_set_attr, "MPII_Type_set_attr")
    FIND(GPU_query_support, "PMPIX_GPU_query_support")
    FIND(Comm_test_threadcomm, "PMPIX_Comm_test_threadcomm")
    FIND(Comm_get_stream, "PMPIX_Comm_get_stream")
    atomic_store_explicit(&host_table.found, true, memory_order_release); /* pairs with host() */
}

void host_find(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
}

bool host_is_recent(void)
{
    return host()->Type_get_envelope_c && host()->Type_get_contents_c && host()->Allgather_init;
}

bool host_takes_gpu_pointers(void)
{
    enum { GPU_KINDS = 3 }; /* CUDA, Level Zero and HIP */
    static const char *const switches[] = {"MPICH_GPU_SUPPORT_ENABLED", "I_MPI_OFFLOAD",
                                           "MV2_USE_CUDA", "MV2_USE_ROCM", "MVP_ENABLE_GPU"};
    for (size_t i = 0; i < LENGTH(switches); i++) {
        const char *value = getenv(switches[i]);
        if (value && *value && strcmp(value, "0") != 0)
            return true;
    }
    int supported = 0;
    for (int kind = 0; host()->GPU_query_support && kind < GPU_KINDS && !supported; kind++)
        host()->GPU_query_support(kind, &supported);
    return supported;
}

bool host_splits_threads(void)
{
    const char *value = getenv("I_MPI_THREAD_SPLIT");
    int level;
    host()->Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE && value && *value && truth_of(value) != 0 &&
           strcasecmp(value, "disable") != 0;
}

bool host_comm_is_of_threads(MPI_Comm comm)
{
    int is_of_threads = false;
    if (host()->Comm_test_threadcomm)
        host()->Comm_test_threadcomm(comm, &is_of_threads);
    return is_of_threads;
}

bool host_comm_has_stream(MPI_Comm comm)
{
    enum { NO_STREAM = 0x3c000000 }; /* MPIX_STREAM_NULL */
    int stream = NO_STREAM;
    if (host()->Comm_get_stream)
        host()->Comm_get_stream(comm, 0, &stream);
    return stream != NO_STREAM;
}
