/* A log of nonblocking collectives (nbc) that all members of a team start in the same order.
 *
 * Starting publishes a record with the member's whole contribution (nbc_records.h), and never
 * waits. Once everybody has started an operation, a member can retire it with no further call from
 * any peer. A few members each compute their own result from all records (nbc_alone.h), and many
 * share that work (nbc_tree.h). Records also tell how many operations their writer has retired,
 * from which the others learn when their old records are free.
 *
 * A member that has used up its budget of shared memory (payload.h) spills instead: it sends the
 * record and the contribution to the others as a message, and marks its ring to say so.
 * That is its decision alone. The message moves only while the sender is inside MPI.
 *
 * A team has one log. Each persistent request has another, a branch, since those may be started in
 * any order. The members tell each other where a branch begins in an allgather on the team's log.
 *
 * Any thread may call these functions at any time. */
#ifndef COLL_NBC_LOG_H
#define COLL_NBC_LOG_H

#include "coll/nbc_operation.h"

/* How spilled records travel. Messages from one rank with one tag keep their order. */
struct spill_route {
    int tags; /* how many there are */
    /* Returns memory for a message, aligned to a line, that will go to `members` ranks; or NULL. */
    void *(*allocate)(size_t bytes, int members);
    /* Starts sending it to the other members. The caller may go on reading it. */
    void (*send)(void *message, const struct team_topology *topology, int tag);
    /* Returns the next message from a node rank once all of it has arrived, and otherwise NULL.
     * *arriving is NULL at first, and is the route's to use between such calls. */
    void *(*receive)(int peer, int tag, void **arriving);
    /* The caller is done with a message that it has sent or received. */
    void (*release)(void *message);
};
/* While this is NULL, a start past the budget fails. */
extern HIDDEN const struct spill_route *spill_route;

/* These return NULL or false without memory. */
struct nbc_log *team_log(struct team *team);
struct nbc_log *nbc_log_branch(struct team *team);
bool nbc_log_start(struct nbc_log *log, struct nbc_operation *operation);

/* Retires what can be retired, and returns whether the operation has ended. */
bool nbc_log_test(struct nbc_log *log, struct nbc_operation *operation);
void nbc_log_wait(struct nbc_log *log, struct nbc_operation *operation);

/* Ends a branch with no pending operation. It waits until the other members have made theirs. */
void nbc_log_leave(struct nbc_log *branch);

#endif
