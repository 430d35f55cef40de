/* Every exported MPI symbol is a jump through its slot. The first call of any of them fills all the
 * slots: with our code if the host has the ABI that we are built for, and otherwise with whatever
 * the program would have called without us. The rest of this floor is generated from calls.txt.
 *
 * Slots change only at that first call and in MPI_Init, before other threads may call MPI. */
#ifndef PMPI_ENTRY_ENTRY_H
#define PMPI_ENTRY_ENTRY_H

#include "pmpi/abi/library.h"

#define EXPORTED __attribute__((visibility("default")))

struct export_row {
    const char *symbol;
    enum host_function function;
};

struct dispatch_row {
    function *plain, *counting;
};

/* All three are in the same order. */
extern HIDDEN function *entry_slots[];
extern HIDDEN const struct export_row export_rows[];
extern HIDDEN const struct dispatch_row dispatch_rows[];
extern HIDDEN const size_t export_count;

/* Fills the slots unless that has been done, and returns what one of them leads to. */
function *entry_resolve(size_t slot);
/* After MPI_Init: makes the calls count themselves if the ranks have agreed on a report. */
void entry_follow_settings(void);

#endif
