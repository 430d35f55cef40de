#include "pmpi/entry/entry.h"

#include "pmpi/abi/fallbacks.h"
#include "pmpi/abi/host.h"
#include "pmpi/core/settings.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* A site may preload us under every program, so this speaks only to a user who has asked for us. */
static void say_that_we_stand_aside(void)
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
    fprintf(stderr, "shmlane: standing aside: %s does not have the MPICH ABI\n", library.path);
}

static function *without_us(const struct export_row *row)
{
    function *next = library_next(row->symbol);
    return next ? next : library.functions[row->function];
}

static void fill_slots(void)
{
    const bool served = host_find();
    for (size_t slot = 0; slot < export_count; slot++) {
        function *target = served ? dispatch_rows[slot].plain : without_us(&export_rows[slot]);
        if (target)
            entry_slots[slot] = target;
    }
    if (!served && library.path)
        say_that_we_stand_aside();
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
    if (host_find() || without_us(&export_rows[slot]))
        return entry_slots[slot];
    missing = export_rows[slot].symbol;
    return (function *)call_missing;
}

void entry_follow_settings(void)
{
    for (size_t slot = 0; settings.report && slot < export_count; slot++)
        entry_slots[slot] = dispatch_rows[slot].counting;
}
