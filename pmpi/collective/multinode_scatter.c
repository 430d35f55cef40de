/* A run of the vector would belong to few nodes, and leave the others idle. So each piece of the
 * pipeline stands for a round, which takes an equal part of every rank's block. */
#include "pmpi/collective/multinode_scatter.h"

#include "pmpi/collective/pipeline.h"

/* On many ranks the rounds grow, so that the host's messages do not shrink below this for each. */
enum { LEAST_BYTES_PER_RANK = 4 << 10 };

struct scatter {
    struct job job;             /* first, so that the stages find the rest */
    size_t rounds, round_bytes; /* no round is longer than the first */
    char *packed;               /* this rank's input to a round, if there are several */
    /* On a leader: each node's units in a round, and where they go in `sorted`. That is needed only
     * if the ranks are not in the order of their nodes. */
    MPI_Count *counts;
    size_t *ends;
    char *sorted;
};

static struct piece block_of(const struct job *job, int rank)
{
    const size_t *bounds = job->what->bounds, equal = job->what->bytes / (size_t)job->comm->size;
    return bounds ? (struct piece){bounds[rank], bounds[rank + 1] - bounds[rank]}
                  : (struct piece){(size_t)rank * equal, equal};
}

/* The part of a rank's block that travels in a piece's round, with its position in the vector. */
static struct piece slice_of(const struct scatter *self, int rank, struct piece piece)
{
    const struct piece block = block_of(&self->job, rank);
    if (self->rounds == 1)
        return block;
    const size_t most =
        round_up((block.bytes + self->rounds - 1) / self->rounds, self->job.unit->layout.size);
    const size_t done = smaller(piece.position / self->job.piece_bytes * most, block.bytes);
    return (struct piece){block.position + done, smaller(most, block.bytes - done)};
}

static void collect(struct job *job, struct piece piece)
{
    const struct scatter *self = (const struct scatter *)job;
    size_t bytes = self->packed ? 0 : job->what->bytes;
    for (int rank = 0; self->packed && rank < job->comm->size; rank++) {
        const struct piece slice = slice_of(self, rank, piece);
        buffer_read(self->packed + bytes, &job->what->in, slice.position, slice.bytes);
        bytes += slice.bytes;
    }
    job_reduce_on_node(job, self->packed ? buffer_packed(self->packed) : job->what->in, bytes,
                       job_buffer(job, job->partials[job_set_of(job, piece)]));
}

/* Returns whether the ranks are in the order of their nodes. */
static bool count_by_node(struct scatter *self, struct piece piece)
{
    const struct comm *comm = self->job.comm;
    bool in_order = true;
    memset(self->counts, 0, (size_t)comm->multinode->nodes * sizeof *self->counts);
    for (int rank = 0, before = 0; rank < comm->size; rank++) {
        const int home = multinode_locate(comm->multinode, rank).node;
        self->counts[home] +=
            (MPI_Count)(slice_of(self, rank, piece).bytes / self->job.unit->layout.size);
        in_order &= home >= before;
        before = home;
    }
    return in_order;
}

static char *sort_by_node(struct scatter *self, struct piece piece, const char *array)
{
    struct job *job = &self->job;
    const struct multinode *multinode = job->comm->multinode;
    if (!self->ends) {
        self->ends = job_allocate(job, (size_t)multinode->nodes * sizeof *self->ends);
        self->sorted = job_new_array(job, self->round_bytes);
    }
    self->ends[0] = 0;
    for (int i = 1; i < multinode->nodes; i++)
        self->ends[i] = self->ends[i - 1] + (size_t)self->counts[i - 1] * job->unit->layout.size;
    struct buffer from = job_buffer(job, array);
    for (int rank = 0; rank < job->comm->size; rank++) {
        const size_t bytes = slice_of(self, rank, piece).bytes;
        size_t *end = &self->ends[multinode_locate(multinode, rank).node];
        const struct buffer to = buffer_from(job_buffer(job, self->sorted), *end);
        buffer_copy(&to, &from, bytes);
        from = buffer_from(from, bytes);
        *end += bytes;
    }
    return self->sorted;
}

static void cross(struct job *job, struct piece piece)
{
    struct scatter *self = (struct scatter *)job;
    const size_t set = job_set_of(job, piece);
    const char *partial = count_by_node(self, piece)
                              ? job->partials[set]
                              : sort_by_node(self, piece, job->partials[set]);
    internode_reduce_scatter(&job->step, partial, job->totals[set], self->counts, job->unit->handle,
                             job->op);
}

/* The reduction as if its vector had only this node's slices of one round. */
static struct reduction part_of_node(const struct scatter *self, struct piece piece)
{
    const struct job *job = &self->job;
    const struct multinode *multinode = job->comm->multinode;
    const struct piece own = slice_of(self, job->comm->rank, piece);
    struct reduction part = *job->what;
    part.out = buffer_from(part.out, own.position - job->what->keep_from);
    part.bytes = 0;
    for (int member = 0; member < multinode->member_count; member++) {
        if (member == job->team->rank)
            part.keep_from = part.bytes;
        part.bytes += slice_of(self, multinode->members[member], piece).bytes;
    }
    part.keep_to = part.keep_from + own.bytes;
    return part;
}

static void spread(struct job *job, struct piece piece)
{
    const struct reduction part = part_of_node((const struct scatter *)job, piece);
    const struct buffer total = job_buffer(job, job->totals[job_set_of(job, piece)]);
    if (job_share_result(job))
        job_scatter_on_node(job, &part, (struct piece){0, part.bytes}, &total);
}

int multinode_reduce_scatter(const struct comm *comm, const struct plan *plan)
{
    static const struct stages stages = {collect, cross, spread};
    const struct piece first = {0};
    struct scatter self = {
        .job = job_of(comm, &plan->what, plan->reducer.unit,
                      larger(PIECE_BYTES, (size_t)comm->size * LEAST_BYTES_PER_RANK))};
    struct job *job = &self.job;
    job->op = reducer_op_for_host(job->unit, plan->reducer.op, false, false);
    self.rounds = larger((plan->what.bytes + job->piece_bytes - 1) / job->piece_bytes, 1);
    self.round_bytes = self.rounds == 1 ? plan->what.bytes : 0;
    for (int rank = 0; self.rounds > 1 && rank < comm->size; rank++)
        self.round_bytes += slice_of(&self, rank, first).bytes;
    if (self.rounds > 1)
        self.packed = job_allocate(job, self.round_bytes);
    if (job->leads)
        self.counts = job_allocate(job, (size_t)comm->multinode->nodes * sizeof *self.counts);
    for (int set = 0; job->leads && set < job_sets(job); set++) {
        job->partials[set] = job_new_array(job, self.round_bytes);
        job->totals[set] = job_new_array(job, part_of_node(&self, first).bytes);
    }
    job_run(job, &stages);
    return job_close(job);
}
