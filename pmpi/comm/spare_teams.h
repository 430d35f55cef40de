/* What a rank keeps of the teams of freed communicators, for the next ones. All of it is local.
 *
 * The slots that were last in use go to the next communicator, whichever team that takes, so a loop
 * keeps to the same pages. */
#ifndef PMPI_COMM_SPARE_TEAMS_H
#define PMPI_COMM_SPARE_TEAMS_H

#include "coll/team.h"

/* The same on all ranks. An idle team has no pages for its slots, but takes megabytes of the
 * segment's addresses, which may be scarce. */
bool teams_may_idle(void);

/* In place of team_prepare. */
struct team *unused_team_get(int most_members);
/* Takes back a team that has made no collective call, or NULL. */
void unused_team_put(struct team *team);

/* In place of team_adopt. It shares `likely_one`, which may be NULL, or a recent topology, if that
 * has the same node ranks. Returns false without memory. */
bool team_adopt_peers(struct team *team, const uint16_t *peers, int size, int rank,
                      struct team_topology *likely_one);
/* In place of team_leave. */
void team_retire(struct team *team);

#endif
