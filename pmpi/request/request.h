/* Our requests, of every kind.
 *
 * The handle of such a request is a persistent send of the host's that is never started. It is only
 * a name, so it is used over and over; every call that takes requests sets ours aside first. */
#ifndef PMPI_REQUEST_REQUEST_H
#define PMPI_REQUEST_REQUEST_H

#include "pmpi/comm/comm.h"

struct request;

/* What MPI_Wait and its relatives need of one kind, and the unused requests of that kind. */
struct request_kind {
    size_t bytes; /* of the kind's struct, which starts with a struct request */
    int most_idle;
    /* Starts one that is not active; MPI_Start does so only for a persistent one. */
    int (*start)(struct request *request);
    /* Whether an active one has ended. It never blocks, and leaves p2p_progress to its caller. */
    bool (*test)(struct request *request);
    void (*wait)(struct request *request);
    /* Of one that has ended: fills in the status and, if `raises`, raises and returns its error. A
     * call that only looks at the request leaves the error to the one that completes it. */
    int (*outcome)(struct request *request, MPI_Status *status, bool raises);
    /* Gives back what the kind's own fields hold. */
    void (*release)(struct request *request);
    /* NULL for a collective, which may be neither cancelled nor freed while it is active. */
    void (*cancel)(struct request *request);
    /* NULL, or a quicker way to do `wait` and then request_complete on an active one. */
    int (*finish)(struct request *request, MPI_Request *handle, MPI_Status *status);

    struct request *idle; /* this and the rest are under `request_lock` */
    int idle_count;
    struct request_kind *next; /* among those that have been used */
    bool used;
};

struct request {
    struct request_kind *kind;
    MPI_Request handle;
    bool persistent, active;
    bool in_use; /* otherwise the program has freed it */
    enum call_name name;
    struct comm *comm;    /* may be NULL */
    struct request *next; /* among the idle, the abandoned, or those that a call has set aside */
    int index;            /* in that call's array */
    MPI_Message message_name; /* see message_names.c; NO_HANDLE until it needs one */
};

extern HIDDEN struct handles requests;
extern HIDDEN _Atomic bool requests_exist;
/* The host's one handle for all sends that end as they start. We return it for ours too, and save
 * the host the call that completes it. It is MPI_REQUEST_NULL if the host has none, or while we
 * serve no messages. */
extern HIDDEN MPI_Request request_sent;

static inline bool request_is_sent(const MPI_Request *handle)
{
    return handle && *handle == request_sent && request_sent != MPI_REQUEST_NULL;
}

/* Our request behind the program's handle, or NULL. */
ALWAYS_INLINE struct request *request_of(const MPI_Request *handle)
{
    if (!atomic_load_explicit(&requests_exist, memory_order_relaxed) || !handle)
        return NULL;
    struct request *request = handles_get(&requests, *handle);
    return request && request->handle == *handle ? request : NULL;
}

/* For the two functions below. */
struct request *request_create(struct request_kind *kind, struct comm *comm);
void request_destroy(struct request *request);

/* Returns one that is not active, or NULL without memory. The kind's own fields are zeros, or as
 * `release` has left them. */
ALWAYS_INLINE struct request *request_new(struct request_kind *kind, enum call_name name,
                                          struct comm *comm, bool persistent)
{
    const bool as_owner = requests_lock();
    struct request *request = kind->idle;
    if (likely(request)) {
        kind->idle = request->next;
        kind->idle_count--;
        if (comm)
            comm->requests++;
    }
    requests_unlock(as_owner);
    if (unlikely(!request) && !(request = request_create(kind, comm)))
        return NULL;
    request->persistent = persistent;
    request->in_use = true;
    request->name = name;
    request->comm = comm;
    return request;
}

/* Frees one whose kind's own fields have been released. */
ALWAYS_INLINE void request_recycle(struct request_kind *kind, struct request *request)
{
    struct comm *comm = request->comm;
    request->comm = NULL;
    request->in_use = request->active = false;
    const bool as_owner = requests_lock();
    const bool was_last = comm && comm_drop_request(comm),
               kept = kind->idle_count < kind->most_idle;
    if (likely(kept)) {
        request->next = kind->idle;
        kind->idle = request;
        kind->idle_count++;
    }
    requests_unlock(as_owner);
    if (unlikely(!kept))
        request_destroy(request);
    if (unlikely(was_last))
        comm_end_outlived(comm);
}

void request_free(struct request *request);
/* Frees an active one once it has ended. Nobody learns of its outcome. */
void request_abandon(struct request *request);
/* Frees the abandoned ones that have ended; every wait does some of that too. */
void requests_collect(void);

/* The first step of completing one, before an error handler can see it. Returns false if the caller
 * must then free it. */
ALWAYS_INLINE bool request_retire(struct request *request, MPI_Request *handle)
{
    request->active = false;
    if (request->persistent)
        return true;
    *handle = MPI_REQUEST_NULL;
    request->in_use = false;
    return false;
}

/* Completes one that has ended, or is not active, and returns its result. Sets the status, and the
 * handle unless the request is persistent. */
int request_complete(struct request *request, MPI_Request *handle, MPI_Status *status);

/* The same for any, after waiting for it. */
ALWAYS_INLINE int request_finish(struct request *request, MPI_Request *handle, MPI_Status *status)
{
    if (likely(request->active) && request->kind->finish)
        return request->kind->finish(request, handle, status);
    if (request->active)
        request->kind->wait(request);
    return request_complete(request, handle, status);
}

/* MPI_Start. */
int request_start(struct request *request);

/* Whose error handler takes the request's errors. */
static inline MPI_Comm request_comm(const struct request *request)
{
    return request->comm ? request->comm->handle : MPI_COMM_NULL;
}

/* These three are in message_names.c. The first returns MPI_MESSAGE_NULL without memory. */
MPI_Message message_name_of(struct request *request);
/* The request that has this name, or NULL. */
struct request *request_named(MPI_Message name);
/* Gives the name back to the host, if the request has one. */
void message_name_drop(struct request *request);

void requests_start(void);
void requests_shut_down(void);

#endif
