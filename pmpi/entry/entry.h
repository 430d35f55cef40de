/* Every exported function is a jump through its slot. The first call of any of them fills all the
 * slots: from the back end for the host's ABI, or else with whatever the program would have called
 * without us. The symbols themselves are generated from calls.txt.
 *
 * Slots change only at that first call and in MPI_Init, before other threads may call MPI. */
#ifndef PMPI_ENTRY_ENTRY_H
#define PMPI_ENTRY_ENTRY_H

#include "pmpi/entry/back_end.h"

struct export_row {
    const char *symbol;
    enum host_function function; /* HOST_FUNCTIONS for one of shmlane.h */
};

/* Both are in the same order. */
extern HIDDEN function *entry_slots[];
extern HIDDEN const struct export_row export_rows[];

/* Fills the slots unless that has been done, and returns what one of them leads to. */
function *entry_resolve(size_t slot);

#endif
