#include "pmpi/abi/quirks.h"

#include "pmpi/abi/host.h"
#include "pmpi/abi/library.h"

#include <limits.h>
#include <stdlib.h>

struct quirks quirks;

/* A host that we do not recognise is taken to have every fault. */
enum family { FAMILY_UNKNOWN, FAMILY_MPICH, FAMILY_INTEL, FAMILY_OPEN_MPI };

struct release {
    enum family family;
    long number; /* 100 times the major version, plus the minor one */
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
    static char text[8192]; /* the most under any ABI */
    int length;
    host.Get_library_version(text, &length);
    if (strstr(text, "Intel(R) MPI"))
        return (struct release){FAMILY_INTEL, 0};
    if (number_after(text, "Open MPI v") > 0)
        return (struct release){FAMILY_OPEN_MPI, number_after(text, "Open MPI v")};
    if (number_after(text, "MVAPICH Version:") >= 401) /* which is built on MPICH 4.3 */
        return (struct release){FAMILY_MPICH, 403};
    const long number = number_after(text, "MPICH Version:");
    return (struct release){number > 0 ? FAMILY_MPICH : FAMILY_UNKNOWN, number};
}

static bool is_tested(struct release release)
{
    static const struct release tested[] = {{FAMILY_MPICH, 304},    {FAMILY_MPICH, 400},
                                            {FAMILY_MPICH, 403},    {FAMILY_MPICH, 500},
                                            {FAMILY_OPEN_MPI, 401}, {FAMILY_OPEN_MPI, 500}};
    for (size_t i = 0; i < LENGTH(tested); i++)
        if (release.family == tested[i].family && release.number == tested[i].number)
            return true;
    return false;
}

/* In Open MPI 4.1 only one of the types is wrong. */
static bool misorders_unsigned(void)
{
    const MPI_Datatype types[] = {MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT,     MPI_UNSIGNED,
                                  MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T};
    for (size_t i = 0; i < LENGTH(types); i++) {
        uint64_t large = UINT64_MAX, most = 0;
        host.Reduce_local(&large, &most, 1, types[i], MPI_MAX);
        if (most == 0)
            return true;
    }
    return false;
}

void quirks_find(void)
{
    enum { NEVER = 0, STILL = INT_MAX };
    /* Where no source names the fix, `fixed` is the first release on which we saw it work. */
    const struct {
        bool *flag;
        long since, fixed; /* MPICH's releases */
        bool on_intel, on_open_mpi;
    } rows[] = {
        {&quirks.forgets_error_strings, 0, 403, false, false},
        {&quirks.misroutes_request_errors, 400, 403, true, false},
        {&quirks.breaks_ialltoallw_in_place, 0, 402, true, false},
        {&quirks.breaks_rooted_on_intercomms, 0, STILL, true, true},
        {&quirks.idup_spins_on_one_rank, 0, STILL, true, false},
        {&quirks.idup_holds_context_ids, 0, STILL, true, false},
        {&quirks.defers_delete_callbacks, 0, NEVER, true, false},
        {&quirks.idup_takes_nonblocking_turns, 0, NEVER, false, true},
        {&quirks.idup_holds_up_constructors, 0, NEVER, false, true},
        {&quirks.sizes_uncommitted_types, 0, NEVER, false, true},
        {&quirks.copies_type_contents, 0, NEVER, false, true},
        {&quirks.receives_partial_elements, 0, NEVER, false, true},
        {&quirks.sends_short_ones_unbuffered, 0, NEVER, false, true},
        {&quirks.lacks_lone_dynamic_windows, 0, NEVER, false, true},
    };
    const struct release release = release_of_host();
    for (size_t i = 0; i < LENGTH(rows); i++)
        *rows[i].flag = release.family == FAMILY_MPICH
                            ? release.number >= rows[i].since && release.number < rows[i].fixed
                        : release.family == FAMILY_OPEN_MPI
                            ? rows[i].on_open_mpi
                            : release.family == FAMILY_UNKNOWN || rows[i].on_intel;
    quirks.writes_past_requests = release.family == FAMILY_OPEN_MPI && release.number / 100 == 5;
    quirks.is_untested = !is_tested(release);
    quirks.lacks_class_of_death = !library_object("PMPI_Session_init");
    bool *yields = library_object("opal_progress_yield_when_idle");
    quirks.yields_when_idle = yields && *yields ? yields : NULL;
    quirks.misorders_unsigned = misorders_unsigned();
}

bool quirks_pad_request(MPI_Request *request)
{
    enum { PADDED_BYTES = 512 }; /* the request has 160, and the arrays end at 280 at most */
    void *object = NULL;
    memcpy(&object, request, sizeof(MPI_Request));
    if (!(object = realloc(object, PADDED_BYTES)))
        return false;
    memcpy(request, &object, sizeof(MPI_Request));
    return true; /* NOLINT(clang-analyzer-unix.Malloc): the host frees it */
}
