#include "pmpi/type/deferred_free.h"

#include "pmpi/abi/handles.h"

#include <pthread.h>
#include <stdlib.h>

struct deferral {
    int users;
    int frees; /* MPI_Type_get_contents lets a program free one handle more than once */
    enum handle_kind kind;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct handles deferred_types, deferred_ops;

/* Where a handle does not show its kind, no two objects have the same, and one table serves. */
static struct handles *table_of(any_handle handle)
{
    return handle_is(handle, HANDLE_OP) ? &deferred_ops : &deferred_types;
}

static bool needs_deferral(any_handle handle)
{
    return !handle_is_builtin(handle) &&
           (handle_is(handle, HANDLE_TYPE) || handle_is(handle, HANDLE_OP));
}

static void host_free(any_handle handle, enum handle_kind kind)
{
    if (kind == HANDLE_OP)
        host.Op_free(&(MPI_Op){handle});
    else
        host.Type_free(&(MPI_Datatype){handle});
}

bool deferred_free_begin(any_handle handle)
{
    if (!needs_deferral(handle))
        return true;
    pthread_mutex_lock(&mutex);
    struct deferral *deferral = handles_get(table_of(handle), handle);
    if (!deferral && handles_reserve(table_of(handle), handle) &&
        (deferral = calloc(1, sizeof *deferral)))
        handles_set(table_of(handle), handle, deferral);
    if (deferral)
        deferral->users++;
    pthread_mutex_unlock(&mutex);
    return deferral != NULL;
}

void deferred_free_end(any_handle handle)
{
    struct deferral ended = {0};
    if (!needs_deferral(handle))
        return;
    pthread_mutex_lock(&mutex);
    struct deferral *deferral = handles_get(table_of(handle), handle);
    if (--deferral->users == 0) {
        ended = *deferral;
        handles_set(table_of(handle), handle, NULL);
        free(deferral);
    }
    pthread_mutex_unlock(&mutex);
    while (ended.frees-- > 0)
        host_free(handle, ended.kind);
}

bool deferred_free(any_handle handle, enum handle_kind kind)
{
    if (!handle_is(handle, kind) || !handles_get(table_of(handle), handle))
        return false;
    pthread_mutex_lock(&mutex);
    struct deferral *deferral = handles_get(table_of(handle), handle);
    if (deferral) {
        deferral->frees++;
        deferral->kind = kind;
    }
    pthread_mutex_unlock(&mutex);
    return deferral != NULL;
}
