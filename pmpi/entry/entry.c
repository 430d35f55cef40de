#include "pmpi/entry/entry.h"

#include "pmpi/abi/abi.h"
#include "pmpi/abi/fallbacks.h"
#include "pmpi/core/settings.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* These two are the same under every ABI, and all back ends share them. */
__thread struct shmlane_thread_state shmlane_this_thread;

const char *shmlane_version(void)
{
    return SHMLANE_VERSION;
}

/* A site may preload us under every program, so this speaks only to a user who has asked for us. */
static void say_that_we_stand_aside(const char *problem, const char *detail)
{
    static const char *const ranks[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
    const char *report = getenv("SHMLANE_REPORT");
    if (!getenv(LAUNCHER_MARK) && (!report || !*report || truth_of(report) == 0))
        return;
    for (size_t i = 0; i < LENGTH(ranks); i++) {
        const char *rank = getenv(ranks[i]);
        if (rank && strcmp(rank, "0") != 0)
            return;
    }
    fprintf(stderr, "shmlane: standing aside: %s (%s): %s; %s\n", library.path,
            abi_facts[library.abi].title, problem, detail);
}

/* The loader has noted our directory, which still holds if the program has left its own since. */
static void find_own_path(char path[PATH_MAX])
{
    Dl_info where;
    struct link_map *object;
    *path = '\0';
    if (!dladdr1(export_rows, &where, (void **)&object, RTLD_DL_LINKMAP) ||
        dlinfo(object, RTLD_DI_ORIGIN, path) != 0)
        return;
    const size_t length = strlen(path);
    snprintf(path + length, PATH_MAX - length, "/%s", basename(where.dli_fname));
}

static const struct back_end *serving; /* NULL if we stand aside */

/* A call without a wrapper is counted on its way to the host. If a profiler stands behind us, the
 * call stays with that, and is counted when the profiler calls its PMPI_ name. */
static bool leads_to_host(const struct export_row *row)
{
    const uintptr_t hosts = (uintptr_t)dlsym(library.handle, row->symbol);
    const uintptr_t next = (uintptr_t)library_next(row->symbol);
    return library.functions[row->function] && (!next || next == hosts);
}

static void count_calls(void)
{
    for (size_t slot = 0; slot < EXPORT_COUNT; slot++)
        if (serving->rows[slot].plain ? entry_slots[slot] == serving->rows[slot].plain
                                      : leads_to_host(&export_rows[slot]))
            entry_slots[slot] = serving->rows[slot].counting;
}

/* Returns NULL if there is none that serves the host. */
static const struct back_end *open_other_back_end(void)
{
    char own_path[PATH_MAX], path[PATH_MAX];
    find_own_path(own_path);
    if (!back_end_find(library.abi, own_path, path)) {
        say_that_we_stand_aside("there is no back end for it", abi_facts[library.abi].remedy);
        return NULL;
    }
    void *file = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct back_end *found = file ? dlsym(file, "back_end") : NULL;
    if (!found)
        say_that_we_stand_aside("its back end does not load", dlerror());
    else if (strcmp(found->build, BUILD_NAME) != 0)
        say_that_we_stand_aside("its back end is from another build", "install shmlane anew");
    else if (!found->open(&library, count_calls))
        say_that_we_stand_aside("it lacks predefined handles", "use a release that we know");
    else
        return found;
    return NULL;
}

static function *without_us(const struct export_row *row)
{
    function *next = library_next(row->symbol);
    return next ? next : library.functions[row->function];
}

/* A host calls its internal functions with its native handles, even under the standard ABI. */
static bool is_of_another_abi(const char *symbol)
{
    return (strncmp(symbol, "MPII_", strlen("MPII_")) == 0 && library.abi != ABI_MPICH) ||
           (strncmp(symbol, "ompi_", strlen("ompi_")) == 0 && library.abi != ABI_OPEN_MPI);
}

/* Without a host that we serve, the functions of shmlane.h end in an error of our own back end. */
static function *target_of(size_t slot)
{
    const struct export_row *row = &export_rows[slot];
    if (serving && serving->rows[slot].plain && !is_of_another_abi(row->symbol))
        return serving->rows[slot].plain;
    return row->function == HOST_FUNCTIONS ? dispatch_rows[slot].plain : without_us(row);
}

static void fill_slots(void)
{
    library_find();
    if (back_end.open(&library, count_calls))
        serving = &back_end;
    else if (library.path)
        serving = open_other_back_end();
    for (size_t slot = 0; slot < EXPORT_COUNT; slot++) {
        function *target = target_of(slot);
        if (target)
            entry_slots[slot] = target;
    }
}

static THREAD_LOCAL const char *missing;

static int call_missing(void)
{
    return fallback_unsupported(missing);
}

function *entry_resolve(size_t slot)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_slots);
    if (target_of(slot))
        return entry_slots[slot];
    missing = export_rows[slot].symbol;
    return (function *)call_missing;
}
