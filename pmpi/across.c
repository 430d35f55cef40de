#include "pmpi/across.h"

#include "coll/reduction.h"
#include "pmpi/errors.h"
#include "pmpi/world.h"

#include <stdlib.h>

enum {
    /* Each takes one of the 2,046 communicators that the host has for the program. */
    MOST_LEADER_COMMS = 64,
    LEG_BYTES = 1 << 20, /* long enough for a network's full bandwidth; bounds a leader's memory */
};

struct across {
    MPI_Comm leaders; /* MPI_COMM_NULL but on each node's first rank */
    struct seat {
        int node, local; /* ranks among the leaders, and in the node's team */
    } seats[];
};

static _Atomic int leader_comms;

void across_free(struct across *across)
{
    if (across && across->leaders != MPI_COMM_NULL) {
        leader_comms--;
        if (world.everyone != MPI_COMM_NULL) /* otherwise the host is finalizing */
            host()->Comm_free(&across->leaders);
    }
    free(across);
}

/* Fills in the seats, and returns the roster of this node's ranks. */
static struct roster *seat_ranks(const struct comm *comm, struct seat *seats)
{
    int size, *ranks = comm_world_ranks(comm->handle, false, &size), nodes = 0, peers[node.size];
    struct seat *next = calloc((size_t)world.size, sizeof *next); /* by node */
    struct roster *roster = NULL;
    if (ranks && next) {
        const int here = world.residences[world.rank].node;
        for (int rank = 0; rank < size; rank++) {
            const struct residence home = world.residences[ranks[rank]];
            if (next[home.node].local == 0)
                next[home.node].node = nodes++;
            seats[rank] = next[home.node];
            if (home.node == here)
                peers[seats[rank].local] = home.peer;
            next[home.node].local++;
        }
        roster = roster_new(next[here].local, seats[comm->rank].local, peers, NULL, TREE_FAN_IN);
    }
    free(ranks);
    free(next);
    return roster;
}

static enum reason exchange_cards(const struct comm *comm, const struct across *across,
                                  struct team *team)
{
    MPI_Request request = MPI_REQUEST_NULL;
    uint64_t *cards = malloc((size_t)comm->size * sizeof *cards);
    const uint64_t card =
        leader_comms >= MOST_LEADER_COMMS ? REASON_TOO_MANY : comm_card(comm, team);
    if (!cards)
        die_without_memory(comm->handle);
    enum reason reason = world_finish(host()->Iallgather(&card, 1, MPI_UINT64_T, cards, 1,
                                                         MPI_UINT64_T, comm->handle, &request),
                                      &request) == MPI_SUCCESS
                             ? reason_in_cards(cards, comm->size)
                             : REASON_NO_ROOM;
    for (int rank = 0; rank < comm->size && !reason && team; rank++)
        if (across->seats[rank].node == across->seats[comm->rank].node)
            team->boards[across->seats[rank].local] = cards[rank];
    free(cards);
    return reason;
}

/* Running out of the host's communicators is no error of the program's, and may strike the leaders
 * alone. */
static bool split_off_leaders(const struct comm *comm, bool leads, MPI_Comm *leaders)
{
    MPI_Errhandler handler;
    host()->Comm_get_errhandler(comm->handle, &handler);
    host()->Comm_set_errhandler(comm->handle, MPI_ERRORS_RETURN);
    const int result =
        host()->Comm_split(comm->handle, leads ? 0 : MPI_UNDEFINED, comm->rank, leaders);
    host()->Comm_set_errhandler(comm->handle, handler);
    host()->Errhandler_free(&handler);
    int failed = result != MPI_SUCCESS;
    MPI_Request request = MPI_REQUEST_NULL;
    world_finish(
        host()->Iallreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_LOR, comm->handle, &request),
        &request);
    if (failed && result == MPI_SUCCESS && leads)
        host()->Comm_free(leaders);
    return !failed;
}

void across_set_up(struct comm *comm)
{
    if (!comm->shares_a_node) {
        comm->reason = REASON_ONE_PER_NODE;
        return;
    }
    struct across *across = calloc(1, sizeof *across + (size_t)comm->size * sizeof(struct seat));
    struct roster *roster = across ? seat_ranks(comm, across->seats) : NULL;
    struct team *team = roster ? team_new(roster, true) : NULL;
    roster_release(roster);
    comm->reason = exchange_cards(comm, across, team);
    if (!comm->reason && team && !split_off_leaders(comm, team->rank == 0, &across->leaders))
        comm->reason = REASON_TOO_MANY;
    if (comm->reason || !team) {
        team_discard(team);
        free(across);
        return;
    }
    if (team->rank == 0) {
        leader_comms++;
        host()->Comm_set_errhandler(across->leaders, MPI_ERRORS_RETURN);
    }
    comm->team = team;
    comm->across = across;
}

/* Calls a collective of the host's on the leaders; on a crowded node, its nonblocking form. */
#define LEG(name, nonblocking, ...)                                                                \
    (world.any_crowded ? world_finish(host()->nonblocking(__VA_ARGS__, &request), &request)        \
                       : host()->name(__VA_ARGS__))

/* Tells the node how its leader fared, so that nobody takes a failed leg for a result. */
static int shared_result(struct team *team, int result)
{
    const struct buffer buffer = buffer_packed(&result);
    return team_bcast(team, &buffer, sizeof result, 0) ? result : MPI_ERR_PROC_ABORTED;
}

static int barrier(const struct comm *comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    const bool arrived = team_barrier(comm->team);
    return shared_result(comm->team, arrived && comm->team->rank == 0
                                         ? LEG(Barrier, Ibarrier, comm->across->leaders)
                                         : MPI_SUCCESS);
}

static int bcast(const struct comm *comm, const struct reduction *what)
{
    struct team *team = comm->team;
    const struct seat root = comm->across->seats[what->root];
    const bool at_root = root.node == comm->across->seats[comm->rank].node;
    const bool stages = team->rank == 0 && what->out.layout;
    char *packed = stages ? malloc(smaller(what->bytes, LEG_BYTES) + 1) : NULL;
    int result = MPI_SUCCESS;
    if (stages && !packed)
        die_without_memory(comm->handle);
    for (size_t done = 0; done < what->bytes && result == MPI_SUCCESS; done += LEG_BYTES) {
        const size_t bytes = smaller(what->bytes - done, LEG_BYTES);
        const struct buffer part = buffer_from(what->out, done);
        MPI_Request request = MPI_REQUEST_NULL;
        if (at_root && !team_bcast(team, &part, bytes, root.local))
            result = MPI_ERR_TRUNCATE;
        if (team->rank == 0 && result == MPI_SUCCESS) {
            if (stages && at_root)
                buffer_read(packed, &part, 0, bytes);
            result = LEG(Bcast, Ibcast, stages ? packed : part.base, (int)bytes, MPI_BYTE,
                         root.node, comm->across->leaders);
            if (stages && !at_root && result == MPI_SUCCESS)
                buffer_write(&part, 0, packed, bytes);
        }
        if (!at_root && (result = shared_result(team, result)) == MPI_SUCCESS &&
            !team_bcast(team, &part, bytes, 0))
            result = MPI_ERR_TRUNCATE;
    }
    free(packed);
    return result;
}

/* A leader's two arrays of the reducer's unit. Not in place: MPICH 4.0 can crash in such a reduce.
 */
struct leg {
    char *partial, *total;
    MPI_Op op;
};

/* Hands a piece of the result from the leader to those on its node that keep some of it. */
static bool spread(const struct comm *comm, const struct reduction *what, struct piece piece,
                   const struct buffer *total)
{
    struct team *team = comm->team;
    for (size_t done = 0; done < piece.bytes;) {
        /* Each rank keeps only its own range, so the data passes through its scratch. */
        const struct piece part = {piece.position + done, smaller(piece.bytes - done, team->chunk)};
        void *place = result_place(what, part, team_scratch(team, 0));
        const struct buffer buffer = buffer_packed(place);
        if (team->rank == 0)
            buffer_read(place, total, done, part.bytes);
        if (!team_bcast(team, team->rank == 0 || kept_of(what, part).bytes ? &buffer : NULL,
                        part.bytes, 0))
            return false;
        deliver(what, part, place);
        done += part.bytes;
    }
    return true;
}

static int reduce_piece(const struct comm *comm, const struct plan *plan, const struct leg *leg,
                        struct piece piece)
{
    struct team *team = comm->team;
    const struct reduction *what = &plan->what;
    const struct type *unit = plan->reducer.unit;
    const size_t count = piece.bytes / unit->layout.size;
    const struct reduction on_node = {.collective = COLLECTIVE_REDUCE,
                                      .combiner = what->combiner,
                                      .in = buffer_from(what->in, piece.position),
                                      .bytes = piece.bytes,
                                      .out = buffer_of(leg->partial, count, &unit->layout),
                                      .keep_to = team->rank == 0 ? piece.bytes : 0,
                                      .root = 0};
    const int root = what->root == EVERYONE ? EVERYONE : comm->across->seats[what->root].node;
    int result = team_reduce(team, &on_node) ? MPI_SUCCESS : MPI_ERR_PROC_ABORTED;
    MPI_Request request = MPI_REQUEST_NULL;
    if (team->rank == 0 && result == MPI_SUCCESS && root == EVERYONE)
        result = LEG(Allreduce, Iallreduce, leg->partial, leg->total, (int)count, unit->handle,
                     leg->op, comm->across->leaders);
    else if (team->rank == 0 && result == MPI_SUCCESS)
        result = LEG(Reduce, Ireduce, leg->partial, leg->total, (int)count, unit->handle, leg->op,
                     root, comm->across->leaders);
    if (root != EVERYONE && root != comm->across->seats[comm->rank].node)
        return result;
    const struct buffer total = buffer_of(leg->total, count, &unit->layout);
    if ((result = shared_result(team, result)) != MPI_SUCCESS)
        return result;
    return spread(comm, what, piece, &total) ? MPI_SUCCESS : MPI_ERR_PROC_ABORTED;
}

static int reduce(const struct comm *comm, const struct plan *plan)
{
    const struct type *unit = plan->reducer.unit;
    const size_t bytes = plan->what.bytes, step = round_down(LEG_BYTES, unit->layout.size);
    const size_t count = larger(smaller(bytes, step) / unit->layout.size, 1);
    struct leg leg = {.op = reducer_op_for_host(unit, plan->reducer.op, false, true)};
    const bool leads = comm->team->rank == 0;
    void *first = leads ? typed_array(unit, count, &leg.partial) : NULL;
    void *second = leads ? typed_array(unit, count, &leg.total) : NULL;
    int result = MPI_SUCCESS;
    if (leads && (!first || !second))
        die_without_memory(comm->handle);
    for (size_t done = 0; done < bytes && result == MPI_SUCCESS; done += step)
        result = reduce_piece(comm, plan, &leg, (struct piece){done, smaller(bytes - done, step)});
    free(first);
    free(second);
    return result;
}

void across_run(struct call *call, struct comm *comm, const struct plan *plan)
{
    const struct reduction *what = &plan->what;
    int result = MPI_SUCCESS, class = MPI_ERR_OTHER;
    if (plan_is_reproducible(plan))
        result = reproducible_run(comm, plan);
    else if (!comm->across)
        call->reason = comm->reason;
    else if (what->collective == COLLECTIVE_BARRIER)
        result = barrier(comm);
    else if (what->collective == COLLECTIVE_BCAST)
        result = bcast(comm, what);
    else if (what->collective == COLLECTIVE_SCAN)
        call->reason = REASON_SPANS_NODES;
    else if (!plan->reducer.commutes)
        call->reason = REASON_ORDER;
    else
        result = reduce(comm, plan);

    if (comm->team && comm->team->failed)
        call->result = fault_on_comm(call->comm, call_text(call->tally.name), FAULT_PEER_DIED);
    else if (result != MPI_SUCCESS && host()->Error_class(result, &class) == MPI_SUCCESS)
        call->result = error_on_comm(call->comm, class, "%s: the exchange between nodes failed",
                                     call_text(call->tally.name));
}
