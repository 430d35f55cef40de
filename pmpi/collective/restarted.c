#include "pmpi/collective/restarted.h"

#include "pmpi/collective/private_comm.h"
#include "pmpi/core/errors.h"
#include "pmpi/request/request.h"
#include "pmpi/type/deferred_free.h"

#include <stdlib.h>

struct restarted {
    struct request request;
    int (*start)(const void *call, MPI_Request *request);
    void *call;
    any_handle *kept; /* in the same allocation */
    size_t kept_count;
    MPI_Comm private_comm;
    MPI_Request started;
    int result;
};

static struct restarted *restarted_of(struct request *request)
{
    return (struct restarted *)request;
}

static int start_restarted(struct request *request)
{
    struct restarted *self = restarted_of(request);
    return self->result = self->start(self->call, &self->started);
}

static bool test_restarted(struct request *request)
{
    struct restarted *self = restarted_of(request);
    int ended = true;
    if (self->result == MPI_SUCCESS)
        self->result = host.Test(&self->started, &ended, MPI_STATUS_IGNORE);
    return ended || self->result != MPI_SUCCESS;
}

static void wait_for_restarted(struct request *request)
{
    struct restarted *self = restarted_of(request);
    if (self->result == MPI_SUCCESS)
        self->result = host.Wait(&self->started, MPI_STATUS_IGNORE);
}

static int outcome_of_restarted(struct request *request, MPI_Status *status, bool raises)
{
    (void)raises; /* the host has done that */
    status_clear(status);
    return restarted_of(request)->result;
}

static void release_restarted(struct request *request)
{
    struct restarted *self = restarted_of(request);
    while (self->kept_count > 0)
        deferred_free_end(self->kept[--self->kept_count]);
    private_comm_close(&self->private_comm);
    free(self->call);
}

static struct request_kind restarted_kind = {.bytes = sizeof(struct restarted),
                                             .start = start_restarted,
                                             .test = test_restarted,
                                             .wait = wait_for_restarted,
                                             .outcome = outcome_of_restarted,
                                             .release = release_restarted};

int restarted_init(const struct restart *restart, enum call_name name, MPI_Comm comm,
                   MPI_Request *handle)
{
    MPI_Comm private_comm;
    const int result = private_comm_open(comm, name, &private_comm);
    if (result)
        return result;
    const size_t kept = 1 + (size_t)restart->kept[0].count + (size_t)restart->kept[1].count;
    struct request *request = request_new(&restarted_kind, name, NULL, true);
    char *call = malloc(restart->call_bytes + kept * sizeof(any_handle));
    if (!request || !call)
        die_without_memory(comm);
    struct restarted *self = restarted_of(request);
    self->start = restart->start;
    self->call = memcpy(call, restart->call, restart->call_bytes);
    self->kept = (any_handle *)(call + restart->call_bytes);
    *(MPI_Comm *)(call + restart->comm_at) = self->private_comm = private_comm;
    if (!deferred_free_begin(self->kept[self->kept_count++] = restart->op))
        die_without_memory(comm);
    for (size_t list = 0; list < LENGTH(restart->kept); list++)
        for (int i = 0; i < restart->kept[list].count; i++)
            if (!deferred_free_begin(self->kept[self->kept_count++] =
                                         restart->kept[list].handles[i]))
                die_without_memory(comm);
    *handle = request->handle;
    return MPI_SUCCESS;
}
