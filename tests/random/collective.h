/* One random collective with its buffers and the results that the model expects. */
#ifndef RANDOM_COLLECTIVE_H
#define RANDOM_COLLECTIVE_H

#include "collectives/kinds.h"
#include "team.h"

enum { MAX_COLLECTIVES = 12 };

struct collective;

/* Makes the call. `slot`, below MAX_COLLECTIVES, differs among live collectives. A persistent one
 * is left for the caller to start. Draws differ among ranks. */
struct collective *collective_issue(const struct team *team, enum form form, int slot,
                                    MPI_Request *request);
/* False if the host may be carrying it. */
bool collective_is_ours(const struct collective *collective);
void collective_check(struct collective *collective);
/* New contents in the same buffers, for the next start. */
void collective_refill(struct collective *collective);
void collective_free(struct collective *collective);

/* Steps. Both leave the common random stream alike on all ranks. */
void step_blocking(const struct team *team);
/* Keeps many requests outstanding on several teams, and calls `meanwhile` before completing them.
 */
void step_outstanding(const struct team *teams, int team_count, void (*meanwhile)(void));

#endif
