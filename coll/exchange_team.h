/* Blocking exchanges on a team, for lists that are `by_rank`.
 *
 * Counts may differ between ranks, so no rank can tell from its own what the others will do. The
 * sender therefore decides, and its receivers follow. An exchange takes one step of the team, in
 * which each sender publishes a note. Under `flat` the note says where in the sender's slot each
 * receiver finds its block. Under `pairwise`, or if the blocks do not fit the slot, it says that
 * they come as messages.
 *
 * Only where MPI makes all ranks agree on the lengths is there more than one step: `flat` then
 * takes long blocks through the slots a piece at a time, and `bruck` (bruck.h) and `tree`
 * (allgather_tree.h) can be used. */
#ifndef COLL_EXCHANGE_TEAM_H
#define COLL_EXCHANGE_TEAM_H

#include "coll/exchange.h"

/* `longest` is the length of the longest block of any rank if all ranks know it, and otherwise 0.
 * In that case they need not agree on the algorithm either. */
void team_run_exchange(struct team *team, struct exchange *exchange, enum algorithm algorithm,
                       size_t longest);

/* Blocks of one length that lie packed and in the order of the ranks. An all-to-all both scatters
 * and gathers, and an allgather gathers to EVERYONE. */
struct short_exchange {
    const char *in; /* a block for each rank if it scatters, and otherwise one */
    char *out;      /* a block for each rank if it gathers, and otherwise one */
    size_t bytes;
    int root;
    bool scatters, gathers;
};

/* The one step of `flat`, without lists, for at most a short slot from each sender. It returns
 * false if a member has died or disagrees about the length. team_run_exchange must then follow: it
 * takes the same step up again, and finds out which. */
bool team_run_short_exchange(struct team *team, const struct short_exchange *exchange);

/* A rank whose arguments are refused takes no part, and peers that only send to it do not notice.
 * As in the hosts, its next sound call meets the one that they have made if it is of the same kind,
 * and otherwise their next. So it passes over the step unfinished, and can take that back. */
static inline bool team_has_just_skipped(const struct team *team, enum collective collective)
{
    return unlikely(team->skipped.to == team->sequence) && team->skipped.from < team->skipped.to &&
           team->skipped.collective == collective;
}

static inline void team_skip_step(struct team *team, enum collective collective)
{
    enum { LONGEST_RUN = CELLS / 2 }; /* or a peer's next claim could wait for one of them */
    if (!team_has_just_skipped(team, collective) ||
        team->skipped.to - team->skipped.from == LONGEST_RUN) {
        team_finish(team, team->sequence); /* those skipped before can no longer be taken back */
        team->skipped.from = team->sequence;
        team->skipped.collective = collective;
    }
    team->skipped.to = ++team->sequence;
}

static inline void team_resume_skipped(struct team *team, enum collective collective)
{
    if (team_has_just_skipped(team, collective))
        team->sequence = team->skipped.to = team->skipped.from;
}

/* An allgather of plain structs. Returns false if a member has died. */
bool team_exchange(struct team *team, const void *mine, void *all, size_t bytes);
/* Whether every member says yes; false also if one has died. */
bool team_all(struct team *team, bool yes);

#endif
