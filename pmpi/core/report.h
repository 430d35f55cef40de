/* SHMLANE_REPORT: where the run's time went, what was served, and what was forwarded and why. */
#ifndef PMPI_CORE_REPORT_H
#define PMPI_CORE_REPORT_H

#include "pmpi/core/tally.h"

/* At the end of MPI_Init. Also fixes the file's place, before the program can change directory. */
void report_start(void);
/* Collective over the world. `detail` adds to REASON_NO_SHARING, or is NULL. */
void report_finish(const char *detail);

#endif
