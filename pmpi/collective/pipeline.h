/* A collective across nodes, a piece at a time. Each piece is collected at its node's leader,
 * crosses between the leaders, and is spread from them. While one piece crosses, the node spreads
 * the one before it and collects the one after it.
 *
 * An error ends no step early, so that all ranks stay in step. Only a death does. */
#ifndef PMPI_COLLECTIVE_PIPELINE_H
#define PMPI_COLLECTIVE_PIPELINE_H

#include "coll/reduction.h"
#include "pmpi/collective/internode.h"
#include "pmpi/type/reducer.h"

/* Long enough for a network's full bandwidth; it bounds a leader's memory. */
enum { PIECE_BYTES = 1 << 20 };

/* One call on this rank. */
struct job {
    const struct comm *comm;
    struct team *team;
    const struct reduction *what;
    bool leads;
    struct node_and_rank root;
    struct internode step;
    int result; /* the first error that this rank has heard of */
    size_t piece_bytes;
    size_t part_bytes; /* of a piece, between two calls that drive the host */
    const struct type *unit;
    MPI_Op op;
    /* A leader's arrays of units, before and after the crossing. Pieces use the two sets in turn.
     */
    char *partials[2], *totals[2];
    bool in_output; /* its output is laid out as the host wants it, and stands in for `totals` */
    void *memory[8];
    size_t allocations;
};

struct stages {
    void (*collect)(struct job *job, struct piece piece);
    void (*cross)(struct job *job, struct piece piece); /* on leaders: starts `step` */
    void (*spread)(struct job *job, struct piece piece);
};

struct job job_of(const struct comm *comm, const struct reduction *what, const struct type *unit,
                  size_t piece_bytes);
void job_run(struct job *job, const struct stages *stages);
/* Frees its memory, and returns its result. */
int job_close(struct job *job);

struct piece job_piece_at(const struct job *job, size_t position);
size_t job_set_of(const struct job *job, struct piece piece);

static inline int job_sets(const struct job *job)
{
    return job->step.overlaps ? 2 : 1;
}

/* Memory that lasts as long as the job: plain, or an array for so many packed bytes of its units.
 * Without memory they end the program, since peers are waiting. */
void *job_allocate(struct job *job, size_t bytes);
char *job_new_array(struct job *job, size_t bytes);
struct buffer job_buffer(const struct job *job, const char *array);

/* ---- Steps within the node ---- */

/* Tells the node how its leader has fared, so that nobody takes a failed step for a result. Returns
 * whether there is a result. */
bool job_share_result(struct job *job);
/* `buffer` is NULL on a member that keeps nothing. */
void job_bcast_on_node(struct job *job, const struct buffer *buffer, size_t bytes, int root);
/* To the leader. */
void job_reduce_on_node(struct job *job, struct buffer in, size_t total, struct buffer out);
/* Hands a piece of a result from the leader to members that each keep their own range of it. */
void job_scatter_on_node(struct job *job, const struct reduction *what, struct piece piece,
                         const struct buffer *total);

#endif
