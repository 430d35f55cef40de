#include "pmpi/collective/multinode.h"

#include "coll/reduction.h"
#include "pmpi/collective/reproducible.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"

#include <stdlib.h>

/* Long enough for a network's full bandwidth; it bounds a leader's memory. */
enum { STEP_BYTES = 1 << 20 };

/* The steps between nodes. Where a node is oversubscribed they wait in our loop. */

static int leaders_barrier(MPI_Comm leaders)
{
    MPI_Request request = MPI_REQUEST_NULL;
    return world.yield_in_host_collectives ? host_finish(host.Ibarrier(leaders, &request), &request)
                                           : host.Barrier(leaders);
}

static int leaders_bcast(void *data, int bytes, int root, MPI_Comm leaders)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!world.yield_in_host_collectives)
        return host.Bcast(data, bytes, MPI_BYTE, root, leaders);
    return host_finish(host.Ibcast(data, bytes, MPI_BYTE, root, leaders, &request), &request);
}

static int leaders_reduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                          int root, MPI_Comm leaders)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!world.yield_in_host_collectives)
        return root == EVERYONE ? host.Allreduce(in, out, count, type, op, leaders)
                                : host.Reduce(in, out, count, type, op, root, leaders);
    return host_finish(root == EVERYONE
                           ? host.Iallreduce(in, out, count, type, op, leaders, &request)
                           : host.Ireduce(in, out, count, type, op, root, leaders, &request),
                       &request);
}

/* Tells the node how its leader fared, so that nobody takes a failed step for a result. */
static int shared_result(struct team *team, int result)
{
    const struct buffer buffer = buffer_packed(&result);
    return team_bcast(team, &buffer, sizeof result, 0) ? result : MPI_ERR_PROC_ABORTED;
}

static int barrier(const struct comm *comm)
{
    const bool arrived = team_barrier(comm->team);
    return shared_result(comm->team, arrived && comm->team->rank == 0
                                         ? leaders_barrier(comm->multinode->leaders)
                                         : MPI_SUCCESS);
}

static int bcast(const struct comm *comm, const struct reduction *what)
{
    struct team *team = comm->team;
    const struct node_and_rank root = multinode_locate(comm->multinode, what->root);
    const bool at_root = root.node == multinode_locate(comm->multinode, comm->rank).node;
    const bool stages = team->rank == 0 && what->out.layout;
    char *packed = stages ? malloc(smaller(what->bytes, STEP_BYTES) + 1) : NULL;
    int result = MPI_SUCCESS;
    if (stages && !packed)
        die_without_memory(comm->handle);
    for (size_t done = 0; done < what->bytes && result == MPI_SUCCESS; done += STEP_BYTES) {
        const size_t bytes = smaller(what->bytes - done, STEP_BYTES);
        const struct buffer part = buffer_from(what->out, done);
        if (at_root && !team_bcast(team, &part, bytes, root.local))
            result = MPI_ERR_TRUNCATE;
        if (team->rank == 0 && result == MPI_SUCCESS) {
            if (stages && at_root)
                buffer_read(packed, &part, 0, bytes);
            result = leaders_bcast(stages ? packed : part.base, (int)bytes, root.node,
                                   comm->multinode->leaders);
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

/* A leader's two arrays of the reducer's unit. */
struct internode_step {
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

static int reduce_piece(const struct comm *comm, const struct plan *plan,
                        const struct internode_step *step, struct piece piece)
{
    struct team *team = comm->team;
    const struct reduction *what = &plan->what;
    const struct type *unit = plan->reducer.unit;
    const size_t count = piece.bytes / unit->layout.size;
    const struct reduction on_node = {.collective = COLLECTIVE_REDUCE,
                                      .combiner = what->combiner,
                                      .in = buffer_from(what->in, piece.position),
                                      .bytes = piece.bytes,
                                      .out = buffer_of(step->partial, count, &unit->layout),
                                      .keep_to = team->rank == 0 ? piece.bytes : 0,
                                      .root = 0};
    const int root =
        what->root == EVERYONE ? EVERYONE : multinode_locate(comm->multinode, what->root).node;
    int result = team_reduce(team, &on_node) ? MPI_SUCCESS : MPI_ERR_PROC_ABORTED;
    if (team->rank == 0 && result == MPI_SUCCESS)
        result = leaders_reduce(step->partial, step->total, (int)count, unit->handle, step->op,
                                root, comm->multinode->leaders);
    if (root != EVERYONE && root != multinode_locate(comm->multinode, comm->rank).node)
        return result;
    const struct buffer total = buffer_of(step->total, count, &unit->layout);
    if ((result = shared_result(team, result)) != MPI_SUCCESS)
        return result;
    return spread(comm, what, piece, &total) ? MPI_SUCCESS : MPI_ERR_PROC_ABORTED;
}

static int reduce(const struct comm *comm, const struct plan *plan)
{
    const struct type *unit = plan->reducer.unit;
    const size_t bytes = plan->what.bytes, step = round_down(STEP_BYTES, unit->layout.size);
    const size_t count = larger(smaller(bytes, step) / unit->layout.size, 1);
    struct internode_step arrays = {.op = reducer_op_for_host(unit, plan->reducer.op, false, true)};
    const bool leads = comm->team->rank == 0;
    void *first = leads ? typed_array(unit, count, &arrays.partial) : NULL;
    void *second = leads ? typed_array(unit, count, &arrays.total) : NULL;
    int result = MPI_SUCCESS;
    if (leads && (!first || !second))
        die_without_memory(comm->handle);
    for (size_t done = 0; done < bytes && result == MPI_SUCCESS; done += step)
        result =
            reduce_piece(comm, plan, &arrays, (struct piece){done, smaller(bytes - done, step)});
    free(first);
    free(second);
    return result;
}

void multinode_run(struct call *call, const struct comm *comm, const struct plan *plan)
{
    const struct reduction *what = &plan->what;
    int result = MPI_SUCCESS, class = MPI_ERR_OTHER;
    if (plan_is_reproducible(plan))
        result = reproducible_run(comm, plan);
    else if (what->collective == COLLECTIVE_BARRIER)
        result = barrier(comm);
    else if (what->collective == COLLECTIVE_BCAST)
        result = bcast(comm, what);
    else
        result = reduce(comm, plan);

    if (comm->team && comm->team->failed)
        call->result = fault_on_comm(call->comm, call_text(call->name), FAULT_PEER_DIED);
    else if (result != MPI_SUCCESS && host.Error_class(result, &class) == MPI_SUCCESS)
        call->result = error_on_comm(call->comm, class, "%s: the exchange between nodes failed",
                                     call_text(call->name));
}
