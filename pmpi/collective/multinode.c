#include "pmpi/collective/multinode.h"

#include "pmpi/collective/multinode_scatter.h"
#include "pmpi/collective/pipeline.h"
#include "pmpi/collective/reproducible.h"
#include "pmpi/core/errors.h"

static bool is_on_roots_node(const struct job *job)
{
    return job->root.local >= 0;
}

static int barrier(const struct comm *comm, const struct reduction *what)
{
    struct job job = job_of(comm, what, type_of(MPI_BYTE), PIECE_BYTES);
    if (team_barrier(job.team) && job.leads) {
        internode_barrier(&job.step);
        internode_finish(&job.step);
    }
    job_share_result(&job);
    return job_close(&job);
}

/* Where the leader has the piece once it has crossed. */
static char *total_of(const struct job *job, struct piece piece)
{
    return job->in_output ? job->what->out.base + piece.position
                          : job->totals[job_set_of(job, piece)];
}

/* ---- Broadcast ---- */

/* A root that leads its node sends to the other nodes first, since they have further to go. */
static void bcast_collect(struct job *job, struct piece piece)
{
    const struct buffer part = buffer_from(job->what->out, piece.position);
    if (job->root.local > 0)
        job_bcast_on_node(job, &part, piece.bytes, job->root.local);
    if (job->leads && is_on_roots_node(job) && !job->in_output)
        buffer_read(total_of(job, piece), &part, 0, piece.bytes);
}

static void bcast_cross(struct job *job, struct piece piece)
{
    internode_bcast(&job->step, total_of(job, piece), piece.bytes, job->root.node);
}

static void bcast_spread(struct job *job, struct piece piece)
{
    const struct buffer part = buffer_from(job->what->out, piece.position);
    if (job->root.local > 0 || (!is_on_roots_node(job) && !job_share_result(job)))
        return;
    if (job->leads && !is_on_roots_node(job) && !job->in_output)
        buffer_write(&part, 0, total_of(job, piece), piece.bytes);
    job_bcast_on_node(job, &part, piece.bytes, 0);
}

static int bcast(const struct comm *comm, const struct reduction *what)
{
    static const struct stages stages = {bcast_collect, bcast_cross, bcast_spread};
    struct job job = job_of(comm, what, type_of(MPI_BYTE), PIECE_BYTES);
    job.in_output = !what->out.layout;
    for (int set = 0; job.leads && !job.in_output && set < job_sets(&job); set++)
        job.totals[set] = job_new_array(&job, job_piece_at(&job, 0).bytes);
    job_run(&job, &stages);
    return job_close(&job);
}

/* ---- Reduce and allreduce. A reduce-scatter whose op must see whole blocks is an allreduce. ----
 */

/* The host reduces in place only where every leader gets the result. */
static char *partial_of(const struct job *job, struct piece piece)
{
    return job->what->root == EVERYONE ? total_of(job, piece)
                                       : job->partials[job_set_of(job, piece)];
}

static void reduce_collect(struct job *job, struct piece piece)
{
    job_reduce_on_node(job, buffer_from(job->what->in, piece.position), piece.bytes,
                       job_buffer(job, partial_of(job, piece)));
}

static void reduce_cross(struct job *job, struct piece piece)
{
    const size_t count = piece.bytes / job->unit->layout.size;
    if (job->what->root == EVERYONE)
        internode_allreduce(&job->step, total_of(job, piece), count, job->unit->handle, job->op);
    else
        internode_reduce(&job->step, partial_of(job, piece), total_of(job, piece), count,
                         job->unit->handle, job->op, job->root.node);
}

static void reduce_spread(struct job *job, struct piece piece)
{
    const struct reduction *what = job->what;
    const struct buffer total = job_buffer(job, total_of(job, piece));
    const struct buffer out = buffer_from(what->out, piece.position);
    const bool keeps = what->keep_to > 0,
               followers_keep = what->root == EVERYONE || job->root.local > 0;
    if (followers_keep ? !job_share_result(job) : job->step.result != MPI_SUCCESS)
        return;
    if (what->collective == COLLECTIVE_REDUCE_SCATTER) {
        job_scatter_on_node(job, what, piece, &total);
        return;
    }
    if (followers_keep)
        job_bcast_on_node(job, job->leads ? &total : keeps ? &out : NULL, piece.bytes, 0);
    if (job->leads && keeps && !job->in_output)
        buffer_copy(&out, &total, piece.bytes);
}

static int reduce(const struct comm *comm, const struct plan *plan)
{
    static const struct stages stages = {reduce_collect, reduce_cross, reduce_spread};
    const struct reduction *what = &plan->what;
    const struct layout *layout = &plan->reducer.unit->layout;
    struct job job = job_of(comm, what, plan->reducer.unit, PIECE_BYTES);
    job.op = reducer_op_for_host(job.unit, plan->reducer.op, false, true);
    job.in_output =
        job.leads && what->keep_to - what->keep_from == what->bytes &&
        what->collective != COLLECTIVE_REDUCE_SCATTER && !what->out.layout && layout->dense &&
        layout->low == 0 &&
        (uintptr_t)what->out.base % smaller(layout->size & -layout->size, alignof(max_align_t)) ==
            0;
    for (int set = 0; job.leads && set < job_sets(&job); set++) {
        if (what->root != EVERYONE)
            job.partials[set] = job_new_array(&job, job_piece_at(&job, 0).bytes);
        if (!job.in_output && (what->root == EVERYONE || is_on_roots_node(&job)))
            job.totals[set] = job_new_array(&job, job_piece_at(&job, 0).bytes);
    }
    job_run(&job, &stages);
    return job_close(&job);
}

void multinode_run(struct call *call, const struct comm *comm, const struct plan *plan)
{
    const struct reduction *what = &plan->what;
    int result = MPI_SUCCESS, class = MPI_ERR_OTHER;
    if (plan_is_reproducible(plan))
        result = reproducible_run(comm, plan);
    else if (what->collective == COLLECTIVE_BARRIER)
        result = barrier(comm, what);
    else if (what->collective == COLLECTIVE_BCAST)
        result = bcast(comm, what);
    else if (what->collective == COLLECTIVE_REDUCE_SCATTER && !what->combiner->whole)
        result = multinode_reduce_scatter(comm, plan);
    else
        result = reduce(comm, plan);

    if (comm->team && comm->team->failed)
        call->result = fault_on_comm(call->comm, call_text(call->name), FAULT_PEER_DIED);
    else if (result != MPI_SUCCESS && host.Error_class(result, &class) == MPI_SUCCESS)
        call->result = error_on_comm(call->comm, class, "%s: the exchange between nodes failed",
                                     call_text(call->name));
}
