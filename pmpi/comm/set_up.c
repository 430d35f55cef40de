#include "pmpi/comm/set_up.h"

#include "coll/exchange_team.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"

#include <stdlib.h>

/* Each takes one of the 2,046 communicators that the host has for the program. */
enum { MOST_LEADER_COMMS = 64 };

/* What a rank tells the others: its team's address, or else why the host must keep the
 * communicator. No address is as low as a reason. */
static uint64_t offer_of(const struct team *team)
{
    return team ? team_address(team) : REASON_NO_ROOM;
}

static enum reason obstacle_in(const uint64_t *offers, int count)
{
    for (int rank = 0; rank < count; rank++)
        if (offers[rank] < REASON_COUNT)
            return (enum reason)offers[rank];
    return SERVED;
}

/* Each rank has filled in its own `count` words. */
static bool gather_by_host(const struct comm *comm, uint64_t *words, int count)
{
    MPI_Request request = MPI_REQUEST_NULL;
    uint64_t own[count];
    memcpy(own, words + (ptrdiff_t)comm->rank * count, sizeof own);
    return comm->size == 1 || host_finish(host.Iallgather(own, count, MPI_UINT64_T, words, count,
                                                          MPI_UINT64_T, comm->handle, &request),
                                          &request) == MPI_SUCCESS;
}

static enum reason exchange_by_host(const struct comm *comm, uint64_t offer, uint64_t *offers)
{
    offers[comm->rank] = offer;
    return gather_by_host(comm, offers, 1) ? obstacle_in(offers, comm->size) : REASON_NO_ROOM;
}

static void conclude(struct comm *comm, struct team *team, enum reason obstacle)
{
    if (obstacle)
        team_discard(team);
    else
        comm->team = team;
    comm->facts.obstacle = obstacle;
    comm_update_fast(comm);
}

static void conclude_on_node(struct comm *comm, struct team *team, enum reason obstacle,
                             const uint64_t *offers)
{
    if (!obstacle && team)
        memcpy(team->control_blocks, offers, (size_t)comm->size * sizeof *offers);
    conclude(comm, team, obstacle);
}

/* Returns NULL without memory. */
static struct team *team_of_peers(int size, int rank, const int *peers)
{
    struct team_topology *topology = team_topology_new(size, rank, peers, NULL, TREE_FAN_IN);
    struct team *team = topology ? team_new(topology, true) : NULL;
    team_topology_release(topology);
    return team;
}

static void set_up_on_node(struct comm *comm)
{
    int peers[comm->size];
    for (int rank = 0; rank < comm->size; rank++)
        peers[rank] = comm->peers[rank];
    struct team *team = team_of_peers(comm->size, comm->rank, peers);
    uint64_t offers[comm->size], pairs[comm->size][2];
    pairs[comm->rank][0] = offer_of(team);
    pairs[comm->rank][1] = comm_fresh_context();
    if (!gather_by_host(comm, pairs[0], 2)) {
        comm->messages = comm->context || comm->messages ? comm->messages : REASON_NO_ROOM;
        conclude(comm, team, REASON_NO_ROOM);
        return;
    }
    if (!comm->context)
        comm->context = pairs[0][1];
    for (int rank = 0; rank < comm->size; rank++)
        offers[rank] = pairs[rank][0];
    conclude_on_node(comm, team, obstacle_in(offers, comm->size), offers);
}

void comm_set_up_duplicate(struct comm *comm, const struct comm *parent)
{
    struct team *team = team_new(parent->team->topology, true);
    uint64_t offers[parent->size], offer = offer_of(team);
    const bool alive = team_exchange(parent->team, &offer, offers, sizeof offer);
    conclude_on_node(comm, team, alive ? obstacle_in(offers, parent->size) : REASON_NO_ROOM,
                     offers);
}

/* Finds each rank's node and its rank there, and returns the team of this node's ranks. */
static struct team *locate_ranks(const struct comm *comm, struct node_and_rank *located)
{
    int size, *ranks = comm_world_ranks(comm->handle, false, &size), nodes = 0, peers[node.size];
    struct node_and_rank *next = calloc((size_t)world.size, sizeof *next); /* by node */
    struct team *team = NULL;
    if (ranks && next) {
        const int here = world.locations[world.rank].node;
        for (int rank = 0; rank < size; rank++) {
            const struct location home = world.locations[ranks[rank]];
            if (next[home.node].local == 0)
                next[home.node].node = nodes++;
            located[rank] = next[home.node];
            if (home.node == here)
                peers[located[rank].local] = home.peer;
            next[home.node].local++;
        }
        team = team_of_peers(next[here].local, located[comm->rank].local, peers);
    }
    free(ranks);
    free(next);
    return team;
}

/* Running out of the host's communicators is no error of the program's, and may strike the leaders
 * alone. */
static bool split_off_leaders(const struct comm *comm, bool leads, MPI_Comm *leaders)
{
    MPI_Errhandler handler;
    host.Comm_get_errhandler(comm->handle, &handler);
    host.Comm_set_errhandler(comm->handle, MPI_ERRORS_RETURN);
    const int result =
        host.Comm_split(comm->handle, leads ? 0 : MPI_UNDEFINED, comm->rank, leaders);
    host.Comm_set_errhandler(comm->handle, handler);
    host.Errhandler_free(&handler);
    int failed = result != MPI_SUCCESS;
    MPI_Request request = MPI_REQUEST_NULL;
    host_finish(host.Iallreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_LOR, comm->handle, &request),
                &request);
    if (failed && result == MPI_SUCCESS && leads)
        host.Comm_free(leaders);
    return !failed;
}

static void set_up_on_nodes(struct comm *comm)
{
    const size_t size = (size_t)comm->size;
    uint64_t *offers = malloc(size * sizeof *offers);
    if (!offers)
        die_without_memory(comm->handle);
    struct multinode *multinode =
        calloc(1, sizeof *multinode + size * sizeof(struct node_and_rank));
    struct team *team = multinode ? locate_ranks(comm, multinode->ranks_on_nodes) : NULL;
    enum reason obstacle = exchange_by_host(
        comm, leader_comms >= MOST_LEADER_COMMS ? REASON_TOO_MANY : offer_of(team), offers);
    if (!obstacle && team && !split_off_leaders(comm, team->rank == 0, &multinode->leaders))
        obstacle = REASON_TOO_MANY;

    if (obstacle || !team) {
        free(multinode);
    } else {
        const struct node_and_rank *located = multinode->ranks_on_nodes;
        for (size_t rank = 0; rank < size; rank++)
            if (located[rank].node == located[comm->rank].node)
                team->control_blocks[located[rank].local] = offers[rank];
        if (team->rank == 0) {
            leader_comms++;
            host.Comm_set_errhandler(multinode->leaders, MPI_ERRORS_RETURN);
        }
        comm->multinode = multinode;
    }
    free(offers);
    conclude(comm, team, obstacle);
}

void comm_set_up(struct comm *comm, enum set_up_scope scope)
{
    if (!comm || comm->facts.obstacle != REASON_NOT_SET_UP)
        return;
    if (!comm->facts.spans_nodes)
        set_up_on_node(comm);
    else if (scope == ANYWHERE && comm->facts.shares_a_node)
        set_up_on_nodes(comm);
}

enum reason comm_route(struct comm *comm, enum service service)
{
    const enum reason reason = route(service, facts_of(comm), 0);
    if (reason || comm->team)
        return reason;
    comm_set_up(comm, ANYWHERE);
    return comm->facts.obstacle;
}
