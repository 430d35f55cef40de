/* Reductions across nodes whose bits do not depend on where the ranks are. */
#ifndef PMPI_COLLECTIVE_REPRODUCIBLE_H
#define PMPI_COLLECTIVE_REPRODUCIBLE_H

#include "pmpi/collective/plan.h"

/* Whether SHMLANE_REPRODUCIBLE applies. A node's partial sum would depend on the placement, so such
 * a reduction sends the operands themselves, and they are combined in rank order. */
bool plan_is_reproducible(const struct plan *plan);
/* Returns the host's result. */
int reproducible_run(const struct comm *comm, const struct plan *plan);
/* Computes this rank's part from every rank's packed operands, `what->bytes` apart. */
void reproducible_fold(const struct comm *comm, const struct reduction *what,
                       unsigned char *operands);

#endif
