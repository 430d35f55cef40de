#include "pmpi/comm/set_up.h"

#include "pmpi/comm/across_nodes.h"
#include "pmpi/core/errors.h"

/* Keeps the contexts of MPI_Comm_create_group's tags apart from those of duplicates and exchanges.
 */
#define FIRST_TAG_NUMBER ((uint64_t)1 << 62)

static void conclude(struct comm *comm, enum reason obstacle)
{
    comm->facts.obstacle = obstacle;
    comm_update_fast(comm);
}

static struct offer offer_of(const struct team *team, bool has_info)
{
    return (struct offer){team_address(team), comm_fresh_context(), has_info};
}

static void widen_peers(const struct comm *comm, int *peers)
{
    for (int rank = 0; rank < comm->size; rank++)
        peers[rank] = comm->peers[rank];
}

/* The caller releases it. `parent` may be NULL. */
static struct team_topology *topology_of(const struct comm *comm, const struct comm *parent)
{
    if (comm_is_served_on_node(parent) && parent->size == comm->size &&
        memcmp(parent->peers, comm->peers, (size_t)comm->size * sizeof *comm->peers) == 0)
        return team_topology_share(parent->team->topology);
    int peers[comm->size];
    widen_peers(comm, peers);
    return team_topology_new(comm->size, comm->rank, peers, NULL, TREE_FAN_IN);
}

/* Takes over the team, which may be NULL. `offers` is NULL if they could not be gathered. */
static void accept_offers(struct comm *comm, const struct comm *parent, struct team *team,
                          const struct offer *offers)
{
    bool all_have_room = team && offers;
    for (int rank = 0; all_have_room && rank < comm->size; rank++)
        all_have_room = offers[rank].control_block != 0;
    if (!comm->context && offers)
        comm->context = offers[0].context;
    else if (!comm->context && !comm->messages)
        comm->messages = REASON_NO_ROOM;
    if (!all_have_room) {
        team_discard(team);
        conclude(comm, REASON_NO_ROOM);
        return;
    }
    struct team_topology *topology = topology_of(comm, parent);
    if (!topology)
        die_without_memory(comm->handle);
    team_adopt(team, topology);
    team_topology_release(topology);
    for (int rank = 0; rank < comm->size; rank++)
        team->control_blocks[rank] = offers[rank].control_block;
    comm->team = team;
    conclude(comm, SERVED);
}

/* The offers travel as our messages in `context`, or through the host if that is 0. */
static void set_up_on_node(struct comm *comm, const struct comm *parent, uint64_t context)
{
    struct team *team = team_prepare(comm->size, true);
    struct offer offers[comm->size];
    int peers[comm->size];
    widen_peers(comm, peers);
    offers[comm->rank] = offer_of(team, false);
    const bool gathered =
        context && world.has_channels
            ? offers_gather_by_messages(context, peers, comm->size, comm->rank, offers)
            : offers_gather_by_host(comm, offers);
    accept_offers(comm, parent, team, gathered ? offers : NULL);
}

static bool awaits_set_up(const struct comm *comm)
{
    return comm && comm->facts.obstacle == REASON_NOT_SET_UP;
}

void comm_set_up(struct comm *comm, enum set_up_scope scope)
{
    if (!awaits_set_up(comm))
        return;
    if (!comm->facts.spans_nodes)
        set_up_on_node(comm, NULL, comm->context ? comm_exchange_context(comm) : 0);
    else if (scope == ANYWHERE && comm->facts.shares_a_node)
        conclude(comm, multinode_set_up(comm));
}

void comm_set_up_subgroup(struct comm *comm, const struct comm *parent, int tag)
{
    const bool has_context =
        parent && comm_is_ours(&parent->facts) && !parent->facts.spans_nodes && parent->context;
    /* Another thread may be giving the parent its team, so that is left alone. */
    if (awaits_set_up(comm) && !comm->facts.spans_nodes)
        set_up_on_node(comm, NULL,
                       has_context ? derived_context(parent, FIRST_TAG_NUMBER + (uint64_t)tag) : 0);
}

struct construction construction_begin(struct comm *parent, bool has_info)
{
    struct construction construction = {.parent = parent};
    if (!comm_is_served_on_node(parent) || parent->size == 1) {
        construction.any_info = has_info || !parent || parent->size > 1 || parent->facts.is_inter;
        return construction;
    }
    construction.team = team_prepare(parent->size, true);
    construction.offer = offer_of(construction.team, has_info);
    construction.step = offer_publish(parent, &construction.offer);
    return construction;
}

void construction_end(struct construction *construction, struct comm *comm)
{
    const struct comm *parent = construction->parent;
    if (construction->step == 0) {
        if (awaits_set_up(comm) && !comm->facts.spans_nodes)
            set_up_on_node(comm, parent, comm->context ? comm_exchange_context(comm) : 0);
        return;
    }
    /* An attribute's callback has made collective calls on the parent, which reuse its cells. */
    if (parent->team->sequence != construction->step)
        construction->step = offer_publish(parent, &construction->offer);
    if (!awaits_set_up(comm)) {
        construction->any_info = true;
        team_finish(parent->team, construction->step);
        team_discard(construction->team);
        return;
    }
    struct offer offers[comm->size];
    const bool gathered = offers_gather_from_parent(parent, construction->step, comm, offers);
    for (int rank = 0; gathered && rank < comm->size; rank++)
        construction->any_info |= offers[rank].has_info;
    accept_offers(comm, parent, construction->team, gathered ? offers : NULL);
}

enum reason comm_route(struct comm *comm, enum service service)
{
    const enum reason reason = route(service, facts_of(comm), 0);
    if (reason || comm->team)
        return reason;
    comm_set_up(comm, ANYWHERE);
    return comm->facts.obstacle;
}
