#include "pmpi/request/request.h"

#include "pmpi/abi/quirks.h"
#include "pmpi/core/errors.h"
#include "shm/progress.h"

#include <stdlib.h>

struct handles requests;
_Atomic bool requests_exist;
MPI_Request request_sent;

static struct request_kind *used_kinds;

void request_destroy(struct request *request)
{
    message_name_drop(request);
    handles_set(&requests, request->handle, NULL);
    host.Request_free(&request->handle);
    free(request);
}

struct request *request_create(struct request_kind *kind, struct comm *comm)
{
    const bool is_late = world.self == MPI_COMM_NULL && comm; /* after our shut-down */
    struct request *request = calloc(1, kind->bytes);
    if (!request ||
        host.Send_init(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, is_late ? comm->handle : world.self,
                       &request->handle) != MPI_SUCCESS) {
        free(request);
        return NULL;
    }
    request->kind = kind;
    requests_exist = true;
    if ((quirks.writes_past_requests && !quirks_pad_request(&request->handle)) ||
        !handles_add(&requests, request->handle, request)) {
        host.Request_free(&request->handle);
        free(request);
        return NULL;
    }
    const bool as_owner = requests_lock();
    if (!kind->used) {
        kind->next = used_kinds;
        used_kinds = kind;
    }
    kind->used = true;
    if (is_late)
        kind->most_idle = 0;
    if (comm)
        comm->requests++;
    requests_unlock(as_owner);
    return request;
}

void request_free(struct request *request)
{
    request->kind->release(request);
    request_recycle(request->kind, request);
}

static void leave_comm(struct request *request)
{
    struct comm *comm = request->comm;
    request->comm = NULL;
    const bool as_owner = requests_lock();
    const bool was_last = comm_drop_request(comm);
    requests_unlock(as_owner);
    if (was_last)
        comm_end_outlived(comm);
}

static struct {
    struct spin_lock lock;
    struct request *first, *last;
    _Atomic size_t count;
} abandoned;

static void append_abandoned(struct request *request)
{
    request->next = NULL;
    *(abandoned.first ? &abandoned.last->next : &abandoned.first) = request;
    abandoned.last = request;
}

/* Looks at them in rotation, until `patience` of them have turned out not to have ended. */
static void collect(size_t patience)
{
    struct request *ended = NULL;
    callers_lock(&abandoned.lock);
    for (size_t left = abandoned.count; left > 0 && patience > 0; left--) {
        struct request *request = abandoned.first;
        abandoned.first = request->next;
        if (request->kind->test(request)) {
            request->next = ended;
            ended = request;
            abandoned.count--;
        } else {
            append_abandoned(request);
            patience--;
        }
    }
    spin_unlock(&abandoned.lock);
    for (struct request *next; ended; ended = next) {
        next = ended->next;
        request_free(ended);
    }
}

static bool collect_a_few(void)
{
    if (atomic_load_explicit(&abandoned.count, memory_order_relaxed) > 0)
        collect(4);
    return false;
}

void requests_collect(void)
{
    collect(SIZE_MAX);
}

void request_abandon(struct request *request)
{
    static struct progress_hook hook = {.run = collect_a_few};
    if (request->kind->test(request)) {
        request_free(request);
        return;
    }
    progress_register(PROGRESS_OWN, &hook);
    collect_a_few();
    request->in_use = false;
    leave_comm(request);
    callers_lock(&abandoned.lock);
    append_abandoned(request);
    abandoned.count++;
    spin_unlock(&abandoned.lock);
}

int request_complete(struct request *request, MPI_Request *handle, MPI_Status *status)
{
    if (unlikely(!request->active)) {
        status_clear(status);
        if (!request->persistent) /* the program has kept a copy of a completed request's handle */
            *handle = MPI_REQUEST_NULL;
        return MPI_SUCCESS;
    }
    const bool lives_on = request_retire(request, handle);
    const int result = request->kind->outcome(request, status, true);
    if (!lives_on)
        request_free(request);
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

void requests_start(void)
{
    MPI_Request handles[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (size_t i = 0; i < LENGTH(handles); i++)
        host.Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, world.self, &handles[i]);
    if (handles[0] == handles[1])
        request_sent = handles[0];
    for (size_t i = 0; i < LENGTH(handles); i++)
        host.Wait(&handles[i], MPI_STATUS_IGNORE);
}

void requests_shut_down(void)
{
    requests_collect();
    for (struct request_kind *kind = used_kinds; kind; kind = kind->next) {
        kind->most_idle = 0;
        while (kind->idle) {
            struct request *request = kind->idle;
            kind->idle = request->next;
            request_destroy(request);
        }
    }
}
