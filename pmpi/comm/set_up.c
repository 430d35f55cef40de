#include "pmpi/comm/set_up.h"

#include "pmpi/comm/across_nodes.h"
#include "pmpi/comm/host_choice.h"
#include "pmpi/comm/spare_teams.h"
#include "pmpi/comm/stock.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/settings.h"

/* Keeps the contexts of MPI_Comm_create_group's tags apart from those of children and exchanges.
 */
#define FIRST_TAG_NUMBER ((uint64_t)1 << 62)

void comm_update_fast(struct comm *comm)
{
    const bool plain = route(SERVICE_COLLECTIVE_ON_NODE, &comm->facts, 0) == SERVED &&
                       !settings.check && !comm->extensions && comm->size > 1;
    comm->fast = plain ? comm->team : NULL;
    host_choice_update(comm);
}

static void conclude(struct comm *comm, enum reason obstacle)
{
    comm->facts.obstacle = obstacle;
    comm_update_fast(comm);
}

/* `team` has its members' addresses, or is NULL on all ranks. */
static void conclude_on_node(struct comm *comm, struct team *team)
{
    comm->team = team;
    conclude(comm, team ? SERVED : REASON_NO_ROOM);
}

static struct meeting meeting_prepare(const struct subset *subset, uint64_t context)
{
    struct team *team = unused_team_get(subset->size);
    if (team && !team_adopt_peers(team, subset->peers, subset->size, subset->rank, NULL)) {
        unused_team_put(team);
        team = NULL;
    }
    return (struct meeting){
        team, {team_address(team), comm_fresh_context()}, world.has_channels ? context : 0, false};
}

static bool gather_by_messages(const struct meeting *meeting, const struct subset *subset,
                               struct offer *offers)
{
    int peers[subset->size];
    for (int rank = 0; rank < subset->size; rank++)
        peers[rank] = subset->peers[rank];
    offers[subset->rank] = meeting->own;
    return offers_gather_by_messages(meeting->context, peers, subset->size, subset->rank, offers,
                                     meeting->has_sent);
}

static void meet(const struct meeting *meeting, const struct subset *subset, struct comm *comm)
{
    struct team *team = meeting->team;
    struct offer offers[comm->size];
    offers[comm->rank] = meeting->own;
    const bool gathered = meeting->context ? gather_by_messages(meeting, subset, offers)
                                           : offers_gather_by_host(comm, offers);
    if (!comm->context && gathered)
        comm->context = offers[0].context;
    else if (!comm->context && !comm->messages)
        comm->messages = REASON_NO_ROOM;
    bool all_have_room = team != NULL;
    for (int rank = 0; all_have_room && rank < comm->size; rank++)
        all_have_room = gathered && (team->control_blocks[rank] = offers[rank].control_block) != 0;
    if (!all_have_room)
        unused_team_put(team);
    conclude_on_node(comm, all_have_room ? team : NULL);
}

static void set_up_on_node(struct comm *comm)
{
    const struct subset subset = {comm->peers, comm->size, comm->rank};
    const struct meeting meeting =
        meeting_prepare(&subset, comm->context ? comm_exchange_context(comm) : 0);
    meet(&meeting, &subset, comm);
}

static bool awaits_set_up(const struct comm *comm)
{
    return comm && comm->facts.obstacle == REASON_NOT_SET_UP;
}

void comm_set_up(struct comm *comm, enum set_up_scope scope)
{
    if (!awaits_set_up(comm))
        return;
    comm_note_finished(comm);
    if (!comm->facts.spans_nodes)
        set_up_on_node(comm);
    else if (scope == ANYWHERE && comm->facts.shares_a_node)
        conclude(comm, comm->facts.must_block ? REASON_AFTER_IDUP : multinode_set_up(comm));
}

struct meeting subgroup_begin(const struct comm *parent, const struct subset *subset, int tag)
{
    if (subset->size == 1)
        return (struct meeting){0};
    struct meeting meeting = meeting_prepare(
        subset, parent->context ? derived_context(parent, FIRST_TAG_NUMBER + (uint64_t)tag) : 0);
    meeting.has_sent =
        meeting.context &&
        offers_send_first(meeting.context,
                          subset->peers[(subset->rank + subset->size - 1) % subset->size],
                          &meeting.own);
    return meeting;
}

void subgroup_end(const struct meeting *meeting, const struct subset *subset, struct comm *comm)
{
    if (comm && subset->size > 1) {
        meet(meeting, subset, comm);
        return;
    }
    struct offer offers[subset->size];
    if (meeting->context) /* so that no offer is left for the next meeting with that tag */
        gather_by_messages(meeting, subset, offers);
    unused_team_put(meeting->team);
}

struct construction construction_begin(struct comm *parent)
{
    if (!comm_is_served_on_node(parent) || parent->size == 1)
        return (struct construction){.parent = parent};
    return (struct construction){parent, stock_take(parent), comm_child_context(parent), true};
}

static void narrow_to_members(struct team *team, const struct comm *parent, const struct comm *comm)
{
    uint64_t by_peer[node.size];
    for (int rank = 0; rank < parent->size; rank++)
        by_peer[parent->peers[rank]] = team->control_blocks[rank];
    for (int rank = 0; rank < comm->size; rank++)
        team->control_blocks[rank] = by_peer[comm->peers[rank]];
    if (!team_adopt_peers(team, comm->peers, comm->size, comm->rank, parent->team->topology))
        die_without_memory(comm->handle);
}

void construction_end(const struct construction *construction, struct comm *comm)
{
    if (!construction->from_stock || !awaits_set_up(comm)) {
        unused_team_put(construction->team);
        if (comm && comm->size > 1)
            comm_set_up(comm, WITHIN_A_NODE);
        return;
    }
    comm->context = construction->context;
    if (construction->team)
        narrow_to_members(construction->team, construction->parent, comm);
    conclude_on_node(comm, construction->team);
}

enum reason comm_route(struct comm *comm, enum service service)
{
    const enum reason reason = route(service, facts_of(comm), 0);
    if (reason || comm->team)
        return reason;
    comm_set_up(comm, ANYWHERE);
    return comm->facts.obstacle;
}
