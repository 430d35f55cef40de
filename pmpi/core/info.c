#include "pmpi/core/info.h"

#include "pmpi/core/settings.h"

#include <stdlib.h>

bool info_find(MPI_Info info, const char *key, char *value)
{
    int found = 0;
    if (handle_is(info, HANDLE_INFO))
        host.Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
    return found;
}

int info_add_extensions(int result, bool extensions, const MPI_Info *info)
{
    return result == MPI_SUCCESS && extensions
               ? host.Info_set(*info, SHMLANE_EXTENSIONS_KEY, "true")
               : result;
}

bool info_says(MPI_Info info, const char *key)
{
    char value[MPI_MAX_INFO_VAL + 1];
    return info_find(info, key, value) && truth_of(value) == 1;
}

size_t info_alignment(MPI_Info info)
{
    char value[MPI_MAX_INFO_VAL + 1];
    const size_t alignment =
        info_find(info, "mpi_minimum_memory_alignment", value) ? strtoul(value, NULL, 10) : 0;
    return (alignment & (alignment - 1)) == 0 ? alignment : 0;
}
