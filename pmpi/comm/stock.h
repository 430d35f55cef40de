/* Teams that are ready for communicators to come.
 *
 * The host makes a communicator in a few exchanges, so one more of ours would show. A parent's
 * ranks therefore prepare several teams at a time, and exchange all their addresses in one cell.
 * Each constructor then takes the next without a word. The batches grow with the number of
 * constructors that the parent has seen.
 *
 * The teams of freed communicators are prepared again. The slots that were last in use go to the
 * next communicator, whichever team that takes, so a loop keeps to the same pages. */
#ifndef PMPI_COMM_STOCK_H
#define PMPI_COMM_STOCK_H

#include "pmpi/comm/comm.h"

/* Collective over a parent that is served within a node. Returns a team without a topology, whose
 * `control_blocks` are those of the parent's ranks; or NULL on all ranks, if one has no room. */
struct team *stock_take(struct comm *parent);
void stock_free(struct stock *stock);

/* The rest are local. This one is team_prepare, and may return NULL. */
struct team *unused_team_get(int most_members);
/* Takes back a team that has made no collective call, or NULL. */
void unused_team_put(struct team *team);
/* team_leave, for the team of a communicator. */
void team_retire(struct team *team);

/* Gives a team the topology of a communicator, which it shares with `parent`, if any, or a recent
 * one that has the same ranks. Returns false without memory. */
bool team_adopt_ranks_of(struct team *team, const struct comm *comm, const struct comm *parent);

#endif
