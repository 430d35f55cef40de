#include "pmpi/abi/back_ends.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

const struct abi_facts abi_facts[ABI_COUNT] = {
    [ABI_UNKNOWN] = {"an unknown ABI", NULL, "use MPICH, Open MPI or an MPI that derives from one"},
    [ABI_MPICH] = {"the MPICH family", NULL, "install libshmlane.so"},
    [ABI_OPEN_MPI] = {"Open MPI", "libshmlane-openmpi.so",
                      "install its headers (Debian: libopenmpi-dev) and build with "
                      "-Dopenmpi=enabled"},
    [ABI_STANDARD] = {"the standard ABI", "libshmlane-standard.so",
                      "build with -Dstandard_abi_prefix=PREFIX, where PREFIX holds MPICH 5"},
};

enum abi abi_of(void *library)
{
    int (*get_version)(int *, int *), major = -1, minor;
    /* MPICH has this call under its own ABI too, and then answers -1. */
    *(void **)&get_version = dlsym(library, "PMPI_Abi_get_version");
    if (get_version)
        get_version(&major, &minor);
    if (major >= 1)
        return major == 1 ? ABI_STANDARD : ABI_UNKNOWN;
    return dlsym(library, "MPIR_Dup_fn")           ? ABI_MPICH
           : dlsym(library, "ompi_mpi_comm_world") ? ABI_OPEN_MPI
                                                   : ABI_UNKNOWN;
}

bool back_end_find(enum abi abi, const char *shmlane, char path[PATH_MAX])
{
    if (!realpath(shmlane, path))
        snprintf(path, PATH_MAX, "%s", shmlane);
    if (!abi_facts[abi].file)
        return abi == ABI_MPICH;
    char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    snprintf(name, (size_t)(path + PATH_MAX - name), "%s", abi_facts[abi].file);
    return access(path, R_OK) == 0;
}

bool is_switched_on(const char *variable)
{
    static const char *const off[] = {"", "0", "no", "off", "false", "disable"};
    const char *value = getenv(variable);
    for (size_t i = 0; value && i < LENGTH(off); i++)
        if (strcasecmp(value, off[i]) == 0)
            return false;
    return value != NULL;
}

const char *gpu_switch(void)
{
    static const char *const switches[] = {"MPICH_GPU_SUPPORT_ENABLED", "I_MPI_OFFLOAD",
                                           "MV2_USE_CUDA", "MV2_USE_ROCM", "MVP_ENABLE_GPU"};
    for (size_t i = 0; i < LENGTH(switches); i++)
        if (is_switched_on(switches[i]))
            return switches[i];
    return NULL;
}
