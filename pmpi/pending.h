/* Nonblocking and persistent collectives as the program sees them.
 *
 * The handle of such a request is a persistent send of the host's that is never started. It is only
 * a name, so it is used over and over; every call that takes requests sets ours aside first. */
#ifndef PMPI_PENDING_H
#define PMPI_PENDING_H

#include "pmpi/call.h"
#include "pmpi/world.h"

struct pending {
    MPI_Request handle;
    bool persistent, active;
    bool placed; /* plan_finish has run since it was started */
    enum call_name name;
    struct comm *comm;
    struct stream *stream;
    struct job job;
    struct plan plan;
    union label label;
    MPI_Op held_op;
    MPI_Datatype held_type;

    /* A reproducible reduction without a stream: the host gathers all operands. */
    unsigned char *operands;
    MPI_Request gathering;
    bool gathered;
    int gathering_result;

    struct pending *next; /* among the idle, or those that a call has set aside */
    int index;            /* in that call's array */
};

extern HIDDEN struct handles pendings;
extern HIDDEN _Atomic bool pendings_exist;

ALWAYS_INLINE struct pending *pending_of(MPI_Request handle)
{
    struct pending *pending = handles_get(&pendings, handle);
    return pending && pending->handle == handle ? pending : NULL;
}

ALWAYS_INLINE struct pending *ours(const MPI_Request *request)
{
    return atomic_load_explicit(&pendings_exist, memory_order_relaxed) && request
               ? pending_of(*request)
               : NULL;
}

/* Whether a call on an array can go straight to the host. */
ALWAYS_INLINE bool is_hosts_alone(int count, const MPI_Request *requests)
{
    if (atomic_load_explicit(&pendings_exist, memory_order_relaxed) && requests)
        for (int i = 0; i < count; i++)
            if (pending_of(requests[i]))
                return false;
    return !world.polite || count <= 0 || !requests;
}

/* Sets the call's request and result, or the reason for forwarding it. */
void pending_make(struct call *call, struct comm *comm);
int pending_start(struct pending *pending);
/* Makes and starts a nonblocking one. Returns false, having done nothing, without memory. */
bool pending_start_short(const struct short_call *call, MPI_Request *request);

/* Whether an active one has ended. */
bool pending_test(struct pending *pending);
void pending_wait(struct pending *pending);
/* Completes one that has ended, or is not active, and returns its result. Sets the status, and the
 * handle unless the request is persistent. */
int pending_complete(struct pending *pending, MPI_Request *handle, MPI_Status *status);
/* Of one that is not active. */
void pending_free(struct pending *pending);

/* Leaves the error field alone, as MPI does unless a call on an array fails. */
void status_clear(MPI_Status *status);
void pending_shut_down(void);

#endif
