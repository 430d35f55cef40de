#include "pmpi/request/request.h"

#include "pmpi/core/errors.h"

#include <stdlib.h>

struct handles requests;
_Atomic bool requests_exist;

static struct request_kind *_Atomic used_kinds;

static void destroy(struct request *request)
{
    handles_set(&requests, request->handle, NULL);
    host.Request_free(&request->handle);
    free(request);
}

static NEVER_INLINE struct request *create(struct request_kind *kind)
{
    spin_lock(&kind->lock);
    if (!kind->used)
        kind->next = atomic_exchange(&used_kinds, kind);
    kind->used = true;
    spin_unlock(&kind->lock);

    struct request *request = calloc(1, kind->bytes);
    if (request && host.Send_init(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, world.self,
                                  &request->handle) == MPI_SUCCESS) {
        request->kind = kind;
        requests_exist = true;
        if (handles_add(&requests, request->handle, request))
            return request;
        host.Request_free(&request->handle);
    }
    free(request);
    return NULL;
}

struct request *request_new(struct request_kind *kind, enum call_name name, struct comm *comm,
                            bool persistent)
{
    callers_lock(&kind->lock);
    struct request *request = kind->idle;
    if (likely(request)) {
        kind->idle = request->next;
        kind->idle_count--;
    }
    spin_unlock(&kind->lock);
    if (unlikely(!request) && !(request = create(kind)))
        return NULL;
    request->persistent = persistent;
    request->active = false;
    request->in_use = true;
    request->name = name;
    request->comm = comm;
    if (comm)
        comm_share(comm);
    return request;
}

void request_free(struct request *request)
{
    struct request_kind *kind = request->kind;
    kind->release(request);
    comm_release(request->comm);
    request->comm = NULL;
    request->in_use = request->active = false;

    callers_lock(&kind->lock);
    const bool kept = kind->idle_count < kind->most_idle;
    if (likely(kept)) {
        request->next = kind->idle;
        kind->idle = request;
        kind->idle_count++;
    }
    spin_unlock(&kind->lock);
    if (!kept)
        destroy(request);
}

int request_complete(struct request *request, MPI_Request *handle, MPI_Status *status)
{
    int result = MPI_SUCCESS;
    if (likely(request->active))
        result = request->kind->outcome(request, status, true);
    else
        status_clear(status);
    request->active = false;
    if (!request->persistent) {
        *handle = MPI_REQUEST_NULL;
        if (likely(request->in_use))
            request_free(request);
    }
    return result;
}

int request_start(struct request *request)
{
    if (!request->persistent || request->active || !request->in_use)
        return error_on_comm(request_comm(request), MPI_ERR_REQUEST,
                             "MPI_Start: the request is active, or not persistent");
    const int result = request->kind->start(request);
    request->active = result == MPI_SUCCESS;
    return result;
}

void requests_shut_down(void)
{
    for (struct request_kind *kind = used_kinds; kind; kind = kind->next) {
        kind->most_idle = 0;
        while (kind->idle) {
            struct request *request = kind->idle;
            kind->idle = request->next;
            destroy(request);
        }
    }
}
