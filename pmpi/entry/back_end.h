/* What a back end offers to the exported symbols. It is the only symbol of a back end's file. */
#ifndef PMPI_ENTRY_BACK_END_H
#define PMPI_ENTRY_BACK_END_H

#include "pmpi/abi/library.h"

#define EXPORTED __attribute__((visibility("default")))

struct dispatch_row {
    function *plain, *counting; /* the first is NULL for a call that has no wrapper */
};
extern HIDDEN const struct dispatch_row dispatch_rows[]; /* in the order of the slots */

struct back_end {
    const char *build; /* BUILD_NAME; it stays the first field */
    /* Returns whether it can serve that host. If so, it may call `count_calls` in MPI_Init. */
    bool (*open)(const struct library *host_library, function *count_calls);
    const struct dispatch_row *rows;
};
extern EXPORTED const struct back_end back_end;

/* The slots of two builds line up only if these are equal. */
#define BUILD_NAME SHMLANE_VERSION " " TABLE_DIGEST

/* After MPI_Init: makes the calls count themselves if the ranks have agreed on a report. */
void entry_follow_settings(void);

#endif
