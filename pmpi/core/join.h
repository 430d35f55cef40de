/* The agreement in MPI_Init. Ranks compare their releases, merge their settings, find their node
 * and attach to its segments, and then agree on how that went. No rank learns or holds anything for
 * each rank of the world. */
#ifndef PMPI_CORE_JOIN_H
#define PMPI_CORE_JOIN_H

#include "pmpi/core/reason.h"

/* Collective. Fills in `world` and `settings`, and returns why the library must stay inactive, or
 * SERVED. A bad setting ends the job. */
enum reason world_join(void);

/* Why this very rank could not share memory, or NULL. */
const char *world_sharing_problem(void);

#endif
