#include "side.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "team.h"
#include "window.h"

struct calls host_calls, shmlane_calls;
static void *host_library;

/* dlsym also searches what the object depends on. */
static bool defines(void *library, const char *symbol)
{
    struct link_map *object = NULL;
    void *owner = NULL;
    Dl_info info;
    void *address = dlsym(library, symbol);
    return address && dlinfo(library, RTLD_DI_LINKMAP, &object) == 0 &&
           dladdr1(address, &info, &owner, RTLD_DL_LINKMAP) && owner == object;
}

static void *find_host(void)
{
    struct link_map *program = NULL;
    if (dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &program) != 0)
        return NULL;
    for (struct link_map *object = program->l_next; object; object = object->l_next) {
        void *library = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
        if (!library)
            continue;
        if (defines(library, "PMPI_Get_library_version") && !defines(library, "shmlane_version"))
            return library;
        dlclose(library);
    }
    return NULL;
}

bool calls_load(struct error *error)
{
    host_library = find_host();
    if (!host_library)
        return fail(error, "no loaded library defines PMPI_Get_library_version");
    if (dlsym(RTLD_DEFAULT, "MPI_Allreduce") == dlsym(host_library, "PMPI_Allreduce"))
        return fail(error,
                    "the host is loaded ahead of shmlane; put libshmlane first in LD_PRELOAD");
#define LOAD(name)                                                                                 \
    host_calls.name = (__typeof__(MPI_##name) *)dlsym(host_library, "PMPI_" #name);                \
    shmlane_calls.name = (__typeof__(MPI_##name) *)dlsym(RTLD_DEFAULT, "MPI_" #name);
    BENCH_CALLS(LOAD)
#undef LOAD
    return true;
}

const char *host_obstacle(const char *name)
{
    char symbol[64], version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    snprintf(symbol, sizeof symbol, "P%s", name);
    if (!dlsym(host_library, symbol))
        return "the host lacks this call";
    if (strcmp(name, "MPI_Compare_and_swap") != 0)
        return NULL;
    /* Open MPI 4.1 crashes in its shared-memory transport, on 64-bit operands. */
    MPI_Get_library_version(version, &length);
    return strstr(version, "Open MPI v4.") ? "the host crashes in this call" : NULL;
}

void side_open(struct side *side, const struct calls *mpi, const char *algorithm)
{
    *side = (struct side){.mpi = mpi, .ring = MPI_COMM_NULL};
    if (algorithm) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "shmlane_algorithm", algorithm);
        mpi->Comm_dup_with_info(MPI_COMM_WORLD, info, &side->world);
        MPI_Info_free(&info);
    } else {
        mpi->Comm_dup(MPI_COMM_WORLD, &side->world);
    }
    mpi->Comm_split(side->world, in_pair() ? 0 : MPI_UNDEFINED, 0, &side->pair);
    mpi->Barrier(side->world); /* until its first blocking collective, it may not be set up */
}

void side_close(struct side *side)
{
    window_release(side);
    if (side->ring != MPI_COMM_NULL)
        side->mpi->Comm_free(&side->ring);
    if (side->pair != MPI_COMM_NULL)
        side->mpi->Comm_free(&side->pair);
    side->mpi->Comm_free(&side->world);
}
