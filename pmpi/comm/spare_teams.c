#include "pmpi/comm/spare_teams.h"

#include "shm/arena.h"
#include "shm/biased_lock.h"

enum { MOST_UNUSED = 32, MOST_WARM = 2, RECENT_TOPOLOGIES = 4 };

static struct biased_lock lock; /* for all that follows */
static struct team *unused[MOST_UNUSED];
static struct slots *warm[MOST_WARM]; /* these have been in use, and so may have pages */
static int unused_count, warm_count;
static struct team_topology *recent[RECENT_TOPOLOGIES];
static unsigned recent_count;
static _Atomic int warm_on_lease; /* freed teams whose peers may still read their warm slots */

bool teams_may_idle(void)
{
    return node.segment_bytes >= 4096 * MIB;
}

struct team *unused_team_get(int most_members)
{
    const bool as_owner = biased_lock(&lock);
    struct team *team = unused_count > 0 ? unused[--unused_count] : NULL;
    biased_unlock(&lock, as_owner);
    if (team && team->most_members >= most_members)
        return team;
    team_discard(team);
    return team_prepare(most_members, true);
}

/* Leaves the team with the slots that it was prepared with, if those are untouched, or with none.
 */
static void give_up_warm_slots(struct team *team)
{
    const bool as_owner = biased_lock(&lock);
    const bool is_kept = warm_count < MOST_WARM && teams_may_idle();
    if (is_kept)
        warm[warm_count++] = team->slots;
    biased_unlock(&lock, as_owner);
    if (!is_kept)
        arena_free(team->slots);
    team->slots = team->set_aside;
    team->set_aside = NULL;
}

static void take_warm_slots(struct team *team)
{
    if (warm_on_lease > 0)
        lease_sweep();
    const bool as_owner = biased_lock(&lock);
    if (warm_count > 0) {
        team->set_aside = team->slots;
        team->slots = warm[--warm_count];
    }
    biased_unlock(&lock, as_owner);
}

/* A team that has carried only short data has touched few pages, and may keep them. */
static bool has_used_long_slots(const struct team *team)
{
    bool used = team->stage > 0;
    for (int slot = 0; team->sequence > 0 && slot < LONG_SLOTS; slot++)
        used |= team->long_uses[slot].sequence > 0;
    return used;
}

static bool has_warm_slots(const struct team *team)
{
    return team->set_aside || has_used_long_slots(team);
}

static void recycle(struct team *team)
{
    if (has_warm_slots(team))
        give_up_warm_slots(team);
    if (!team->slots || !teams_may_idle()) {
        team_discard(team);
        return;
    }
    if (team->topology)
        team_reset(team);
    const bool as_owner = biased_lock(&lock);
    const bool is_kept = unused_count < MOST_UNUSED;
    if (is_kept)
        unused[unused_count++] = team;
    biased_unlock(&lock, as_owner);
    if (!is_kept)
        team_discard(team);
}

void unused_team_put(struct team *team)
{
    if (team)
        recycle(team);
}

static void recycle_released(struct lease *lease)
{
    struct team *team = (struct team *)lease;
    if (has_warm_slots(team))
        warm_on_lease--;
    recycle(team);
}

void team_retire(struct team *team)
{
    if (team_is_unused(team) || team->size == 1) {
        recycle(team);
    } else {
        if (has_warm_slots(team))
            warm_on_lease++;
        team->lease.release = recycle_released;
        team_leave(team);
    }
}

static bool is_topology_of(const struct team_topology *topology, const uint16_t *peers, int size)
{
    bool same = topology && topology->size == size;
    for (int rank = 0; same && rank < size; rank++)
        same = topology->members[rank].peer == peers[rank];
    return same;
}

static bool adopt_recent(struct team *team, const uint16_t *peers, int size)
{
    bool found = false;
    const bool as_owner = biased_lock(&lock);
    for (int i = 0; i < RECENT_TOPOLOGIES && !found; i++)
        if ((found = is_topology_of(recent[i], peers, size)))
            team_adopt(team, recent[i]);
    biased_unlock(&lock, as_owner);
    return found;
}

bool team_adopt_peers(struct team *team, const uint16_t *peers, int size, int rank,
                      struct team_topology *likely_one)
{
    take_warm_slots(team);
    if (is_topology_of(likely_one, peers, size)) {
        team_adopt(team, likely_one);
        return true;
    }
    if (adopt_recent(team, peers, size))
        return true;
    int wide_peers[size];
    for (int i = 0; i < size; i++)
        wide_peers[i] = peers[i];
    struct team_topology *topology = team_topology_new(size, rank, wide_peers, NULL, TREE_FAN_IN);
    if (!topology)
        return false;
    team_adopt(team, topology);
    const bool as_owner = biased_lock(&lock);
    struct team_topology **place = &recent[recent_count++ % RECENT_TOPOLOGIES], *oldest = *place;
    *place = topology;
    biased_unlock(&lock, as_owner);
    team_topology_release(oldest);
    return true;
}
