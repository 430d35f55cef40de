#include "pmpi/comm/across_nodes.h"

#include "pmpi/abi/quirks.h"
#include "pmpi/comm/offers.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"

#include <stdlib.h>

/* Each takes one of the 2,046 communicators that the host has for the program. */
enum { MOST_LEADER_COMMS = 64 };

/* Running out of the host's communicators is no error of the program's, and may strike the leaders
 * alone. */
static bool split_off_leaders(const struct comm *comm, bool leads, struct multinode *multinode)
{
    MPI_Errhandler handler;
    MPI_Comm leaders;
    host.Comm_get_errhandler(comm->handle, &handler);
    host.Comm_set_errhandler(comm->handle, MPI_ERRORS_RETURN);
    const int result =
        host.Comm_split(comm->handle, leads ? 0 : MPI_UNDEFINED, comm->rank, &leaders);
    host.Comm_set_errhandler(comm->handle, handler);
    host.Errhandler_free(&handler);
    if (result == MPI_SUCCESS && leads) {
        leader_comms++;
        multinode->leaders = leaders;
        host.Comm_set_errhandler(leaders, MPI_ERRORS_RETURN);
        host.Comm_size(leaders, &multinode->nodes);
        host.Comm_rank(leaders, &multinode->node);
    }
    return result == MPI_SUCCESS;
}

static int first_block(const struct multinode *multinode)
{
    int length = 1;
    while (length < multinode->member_count &&
           multinode->members[length] == multinode->members[0] + length)
        length++;
    return length;
}

static bool is_dealt_in_blocks(const struct multinode *multinode)
{
    for (int i = 0; i < multinode->member_count; i++)
        if (multinode->members[i] / multinode->block % multinode->nodes != multinode->node)
            return false;
    return true;
}

/* Collective among the leaders. */
static void tabulate_nodes(const struct comm *comm, struct multinode *multinode)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!(multinode->node_of = calloc((size_t)comm->size, sizeof(int))))
        die_without_memory(comm->handle);
    for (int i = 0; i < multinode->member_count; i++)
        multinode->node_of[multinode->members[i]] = multinode->node;
    host_finish(host.Iallreduce(MPI_IN_PLACE, multinode->node_of, comm->size, MPI_INT, MPI_MAX,
                                multinode->leaders, &request),
                &request);
}

static enum reason connect_leaders(const struct comm *comm, struct multinode *multinode, bool leads,
                                   bool has_team)
{
    enum { FAILED, IRREGULAR, OUTCOMES };
    int64_t outcome[OUTCOMES] = {0};
    outcome[FAILED] = !split_off_leaders(comm, leads, multinode) ? REASON_TOO_MANY
                      : !has_team                                ? REASON_NO_ROOM
                                                                 : SERVED;
    outcome[IRREGULAR] = multinode->leaders != MPI_COMM_NULL && !is_dealt_in_blocks(multinode);
    if (!host_find_maxima(outcome, OUTCOMES, comm->handle))
        return REASON_NO_ROOM;
    if (!outcome[FAILED] && outcome[IRREGULAR] && leads)
        tabulate_nodes(comm, multinode);
    return (enum reason)outcome[FAILED];
}

static bool connect_team(struct team *team, const int *peers, uint64_t context)
{
    struct offer offers[team->size];
    offers[team->rank] = (struct offer){.control_block = team_address(team)};
    if (!offers_gather_by_messages(context, peers, team->size, team->rank, offers, false))
        return false;
    for (int rank = 0; rank < team->size; rank++)
        team->control_blocks[rank] = offers[rank].control_block;
    return true;
}

static enum reason own_obstacle(const struct team *team)
{
    if (quirks.idup_holds_up_constructors && world.unfinished_idups > 0)
        return REASON_AFTER_IDUP;
    if (leader_comms >= MOST_LEADER_COMMS)
        return REASON_TOO_MANY;
    if (!team)
        return REASON_NO_ROOM;
    return world.has_channels ? SERVED : REASON_NO_CHANNELS;
}

static enum reason negotiate(struct comm *comm, struct multinode *multinode, struct team *team,
                             const int *peers)
{
    enum { OBSTACLE, MOST_ON_A_NODE, BLOCK, CONTEXT, TERMS };
    int64_t terms[TERMS] = {[OBSTACLE] = own_obstacle(team),
                            [MOST_ON_A_NODE] = multinode->member_count,
                            [BLOCK] = first_block(multinode),
                            [CONTEXT] = (int64_t)comm_fresh_context()};
    if (!host_find_maxima(terms, TERMS, comm->handle))
        return REASON_NO_ROOM;
    if (!(comm->facts.shares_a_node = terms[MOST_ON_A_NODE] > 1))
        return REASON_ONE_PER_NODE;
    if (terms[OBSTACLE] || !team)
        return (enum reason)terms[OBSTACLE];
    multinode->most_on_a_node = (int)terms[MOST_ON_A_NODE];
    multinode->block = (int)terms[BLOCK];
    const bool has_team = connect_team(team, peers, (uint64_t)terms[CONTEXT]);
    return connect_leaders(comm, multinode, team->rank == 0, has_team);
}

enum reason multinode_set_up(struct comm *comm)
{
    int peers[node.size], members[node.size];
    const int count = comm_members_on_node(comm, members, peers);
    struct multinode *multinode = malloc(sizeof *multinode + (size_t)count * sizeof(int));
    if (!multinode)
        die_without_memory(comm->handle);
    *multinode = (struct multinode){.leaders = MPI_COMM_NULL, .member_count = count};
    memcpy(multinode->members, members, (size_t)count * sizeof(int));

    struct team_topology *topology = team_topology_new(
        count, index_in_ascending(members, count, comm->rank), peers, NULL, TREE_FAN_IN);
    struct team *team = topology ? team_new(topology, true) : NULL;
    team_topology_release(topology);
    const enum reason obstacle = negotiate(comm, multinode, team, peers);
    if (obstacle) {
        team_discard(team);
        multinode_free(multinode);
    } else {
        comm->team = team;
        comm->multinode = multinode;
    }
    return obstacle; /* NOLINT(clang-analyzer-unix.Malloc): multinode_free has freed it */
}
