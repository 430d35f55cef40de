#include "pmpi/collective/pipeline.h"

#include "pmpi/core/errors.h"

#include <stdlib.h>

/* While the host works on one piece, it gets a call after this much work on another. */
enum { POLLED_BYTES = 256 << 10 };

struct job job_of(const struct comm *comm, const struct reduction *what, const struct type *unit,
                  size_t piece_bytes)
{
    struct job job = {.comm = comm,
                      .team = comm->team,
                      .what = what,
                      .leads = comm->team->rank == 0,
                      .root = {EVERYONE, EVERYONE},
                      .unit = unit,
                      .piece_bytes = round_down(piece_bytes, unit->layout.size)};
    job.step = internode_on(comm, what->bytes > job.piece_bytes);
    job.part_bytes =
        job.step.overlaps ? round_down(POLLED_BYTES, unit->layout.size) : job.piece_bytes;
    if (what->root != EVERYONE)
        job.root = multinode_locate(comm->multinode, what->root);
    return job;
}

int job_close(struct job *job)
{
    while (job->allocations > 0)
        free(job->memory[--job->allocations]);
    return job->result ? job->result : job->step.result;
}

void *job_allocate(struct job *job, size_t bytes)
{
    if (!(job->memory[job->allocations] = malloc(larger(bytes, 1))))
        die_without_memory(job->comm->handle);
    return job->memory[job->allocations++];
}

char *job_new_array(struct job *job, size_t bytes)
{
    char *base;
    job->memory[job->allocations] =
        typed_array(job->unit, larger(bytes / job->unit->layout.size, 1), &base);
    if (!job->memory[job->allocations++])
        die_without_memory(job->comm->handle);
    return base;
}

struct buffer job_buffer(const struct job *job, const char *array)
{
    return buffer_of(array, 2, &job->unit->layout);
}

static void note_step_on_node(struct job *job, bool succeeded)
{
    if (!succeeded && job->result == MPI_SUCCESS)
        job->result = MPI_ERR_TRUNCATE; /* a death is told apart in the end */
}

bool job_share_result(struct job *job)
{
    int result = job->step.result;
    const struct buffer buffer = buffer_packed(&result);
    note_step_on_node(job, team_bcast(job->team, &buffer, sizeof result, 0));
    if (job->result == MPI_SUCCESS)
        job->result = result;
    return result == MPI_SUCCESS && !job->team->failed;
}

struct piece job_piece_at(const struct job *job, size_t position)
{
    return (struct piece){position, smaller(job->what->bytes - position, job->piece_bytes)};
}

size_t job_set_of(const struct job *job, struct piece piece)
{
    return piece.position / job->piece_bytes % 2;
}

void job_run(struct job *job, const struct stages *stages)
{
    const size_t bytes = job->what->bytes, step = job->piece_bytes;
    if (bytes == 0)
        return;
    stages->collect(job, job_piece_at(job, 0));
    for (size_t position = 0; position < bytes && !job->team->failed; position += step) {
        if (job->leads)
            stages->cross(job, job_piece_at(job, position));
        if (position > 0)
            stages->spread(job, job_piece_at(job, position - step));
        if (bytes - position > step)
            stages->collect(job, job_piece_at(job, position + step));
        internode_finish(&job->step);
    }
    if (!job->team->failed)
        stages->spread(job, job_piece_at(job, round_down(bytes - 1, step)));
}

void job_bcast_on_node(struct job *job, const struct buffer *buffer, size_t bytes, int root)
{
    for (size_t done = 0; done < bytes; done += job->part_bytes) {
        const struct buffer part = buffer ? buffer_from(*buffer, done) : buffer_packed(NULL);
        note_step_on_node(job, team_bcast(job->team, buffer ? &part : NULL,
                                          smaller(bytes - done, job->part_bytes), root));
        internode_poll(&job->step);
    }
}

void job_reduce_on_node(struct job *job, struct buffer in, size_t total, struct buffer out)
{
    for (size_t done = 0; done < total; done += job->part_bytes) {
        const size_t bytes = smaller(total - done, job->part_bytes);
        struct reduction on_node = {.collective = COLLECTIVE_REDUCE,
                                    .combiner = job->what->combiner,
                                    .in = buffer_from(in, done),
                                    .bytes = bytes,
                                    .out = buffer_from(out, done),
                                    .keep_to = job->leads ? bytes : 0,
                                    .root = 0};
        on_node.in_place =
            job->leads && !in.layout && !out.layout && on_node.in.base == on_node.out.base;
        note_step_on_node(job, team_reduce(job->team, &on_node));
        internode_poll(&job->step);
    }
}

void job_scatter_on_node(struct job *job, const struct reduction *what, struct piece piece,
                         const struct buffer *total)
{
    struct team *team = job->team;
    for (size_t done = 0; done < piece.bytes && !team->failed;) {
        const struct piece part = {piece.position + done, smaller(piece.bytes - done, team->chunk)};
        void *place = result_place(what, part, team_scratch(team, 0));
        const struct buffer buffer = job->leads ? buffer_from(*total, done) : buffer_packed(place);
        const bool keeps = kept_of(what, part).bytes > 0;
        note_step_on_node(job,
                          team_bcast(team, job->leads || keeps ? &buffer : NULL, part.bytes, 0));
        if (job->leads && keeps)
            buffer_read(place, &buffer, 0, part.bytes);
        if (!team->failed)
            deliver(what, part, place);
        done += part.bytes;
        internode_poll(&job->step);
    }
}
