/* A stream: a sequence of nonblocking collectives that all members start in the same order.
 *
 * Starting publishes a record with the member's whole contribution, and names the place of its next
 * record, so the stream grows as far as it is needed and starting never waits. A member retires an
 * operation once it has seen everybody's record, computing its own result from them: it needs no
 * further call from any peer. Records also tell how many operations their writer has retired, from
 * which the others learn when their old records are free.
 *
 * A member that has used up its budget of shared memory (payload.h) spills instead: it sends the
 * record and the contribution to the others as a message, and marks the promised record to say so.
 * That is its decision alone. The message moves only while the sender is inside MPI.
 *
 * A team has one stream. Each persistent request has another, since those may be started in any
 * order; the members tell each other where it begins in an operation on the team's stream.
 *
 * Any thread may call these functions at any time. */
#ifndef COLL_STREAM_H
#define COLL_STREAM_H

#include "coll/collectives.h"

enum { LABEL_BYTES = 32 };
typedef bool label_matcher(const void *label, const void *other);

enum job_state {
    JOB_DONE,
    JOB_PENDING,
    JOB_MISMATCHED,
    JOB_MISFIT /* the lengths differ */,
    JOB_PEER_DIED
};

/* The caller keeps a job, and all that it points to, until it is no longer pending. */
struct job {
    /* For a barrier only `collective` counts. A broadcast uses `out`, `bytes` and `root`, and an
     * allgather takes `bytes` from `in` and writes all members' to `out`. */
    struct reduction what;
    enum algorithm order;
    bool is_short; /* optional: it is a reduction that team_reduce_short could do, with no label */
    /* NULL on all members or on none. If another's does not match, the job ends as
     * JOB_MISMATCHED, with that one in `other_label`. */
    const void *label;
    label_matcher *match;
    int other_rank;
    alignas(8) unsigned char other_label[LABEL_BYTES];
    _Atomic enum job_state state;
};

/* How spilled records travel. Messages from one rank with one tag keep their order. */
struct spill_route {
    int tags; /* how many there are */
    /* Returns memory for a message, aligned to a line, that will go to `members` ranks; or NULL. */
    void *(*allocate)(size_t bytes, int members);
    /* Starts sending it to the other members. The caller may go on reading it. */
    void (*send)(void *message, const struct roster *roster, int tag);
    /* Returns the next message from a node rank once all of it has arrived, and otherwise NULL.
     * *arriving is NULL at first, and is the route's to use between such calls. */
    void *(*receive)(int peer, int tag, void **arriving);
    /* The caller is done with a message that it has sent or received. */
    void (*release)(void *message);
};
/* Without one, a start past the budget fails. */
extern HIDDEN const struct spill_route *spill_route;

/* These return NULL or false without memory. */
struct stream *team_stream(struct team *team);
struct stream *stream_branch(struct team *team);
bool stream_start(struct stream *stream, struct job *job);

/* Retires what can be retired, and returns whether the job has ended. */
bool stream_test(struct stream *stream, struct job *job);
void stream_wait(struct stream *stream, struct job *job);

/* Ends a branch with no pending job. It waits until the other members have made theirs. */
void stream_leave(struct stream *branch);
/* For the team, once no member reads its stream any more. */
void stream_free(struct stream *stream);

/* Computes a member's part of a reduction from all contributions, in the given algorithm's order.
 * `scratch` has replay_scratch bytes. */
size_t replay_scratch(const struct roster *roster, const struct job *job);
void replay(const struct roster *roster, const struct job *job,
            const unsigned char *const *contributions, unsigned char *scratch);

#endif
