#include "pmpi/abi/quirks.h"

#include "pmpi/abi/host.h"

#include <limits.h>
#include <stdlib.h>

struct quirks quirks;

/* A host that we do not recognise is taken to have every fault. */
enum family { FAMILY_UNKNOWN, FAMILY_MPICH, FAMILY_INTEL };

struct release {
    enum family family;
    long number; /* of MPICH: 100 times the major version, plus the minor one */
};

static long number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    char *end;
    if (!found)
        return 0;
    const long major = strtol(found + strlen(key), &end, 10);
    return 100 * major + (*end == '.' ? strtol(end + 1, NULL, 10) : 0);
}

static struct release release_of_host(void)
{
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    host.Get_library_version(text, &length);
    if (strstr(text, "Intel(R) MPI"))
        return (struct release){FAMILY_INTEL, 0};
    if (number_after(text, "MVAPICH Version:") >= 401) /* which is built on MPICH 4.3 */
        return (struct release){FAMILY_MPICH, 403};
    const long number = number_after(text, "MPICH Version:");
    return (struct release){number > 0 ? FAMILY_MPICH : FAMILY_UNKNOWN, number};
}

static bool misorders_unsigned(void)
{
    unsigned large = ~0u, most = 1;
    host.Reduce_local(&large, &most, 1, MPI_UNSIGNED, MPI_MAX);
    return most != large;
}

void quirks_find(void)
{
    enum { NEVER = 0, STILL = INT_MAX };
    /* Where no source names the fix, `fixed` is the first release on which we saw it work. */
    const struct {
        bool *flag;
        long since, fixed; /* MPICH's releases */
        bool on_intel;
    } rows[] = {
        {&quirks.forgets_error_strings, 0, 403, false},
        {&quirks.misroutes_request_errors, 400, 403, true},
        {&quirks.breaks_ialltoallw_in_place, 0, 402, true},
        {&quirks.breaks_rooted_on_intercomms, 0, STILL, true},
        {&quirks.idup_spins_on_one_rank, 0, STILL, true},
        {&quirks.idup_holds_context_ids, 0, STILL, true},
        {&quirks.defers_delete_callbacks, 0, NEVER, true},
    };
    const struct release release = release_of_host();
    for (size_t i = 0; i < LENGTH(rows); i++)
        *rows[i].flag = release.family == FAMILY_MPICH
                            ? release.number >= rows[i].since && release.number < rows[i].fixed
                            : release.family == FAMILY_UNKNOWN || rows[i].on_intel;
    quirks.misorders_unsigned = misorders_unsigned();
}
