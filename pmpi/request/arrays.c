/* Wrappers that test and wait for arrays in which our requests are mixed with the host's. */
#include "p2p/p2p.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/request/request.h"

#include <stdlib.h>

/* An array with requests of ours. If it also has some of the host's, ours are taken out of it, so
 * that the host can be given the rest. */
struct mix {
    int count;
    MPI_Request *handles;
    /* The program's array, if `handles` is a copy. Another thread may read it to cancel a request.
     */
    MPI_Request *original;
    struct request *first; /* in the array's order */
    bool has_hosts;        /* other than `request_sent` */
    bool has_sent, has_active;
    bool peeks; /* as MPI_Request_get_status does: nothing is completed */
};

/* Whether a call on an array can go straight to the host. */
ALWAYS_INLINE bool is_hosts_alone(int count, const MPI_Request *handles)
{
    if (atomic_load_explicit(&requests_exist, memory_order_relaxed) && handles)
        for (int i = 0; i < count; i++)
            if (request_of(&handles[i]))
                return false;
    return !world.yield_in_host_calls || count <= 0 || !handles;
}

static NEVER_INLINE void take_ours_out(struct mix *mix)
{
    const size_t bytes = (size_t)mix->count * sizeof *mix->handles;
    MPI_Request *copy = node.one_caller || mix->peeks ? NULL : malloc(bytes);
    if (copy) {
        mix->original = mix->handles;
        mix->handles = memcpy(copy, mix->original, bytes);
    }
    for (const struct request *request = mix->first; request; request = request->next)
        mix->handles[request->index] = MPI_REQUEST_NULL;
}

static struct mix mix_open(int count, MPI_Request *handles, bool peeks)
{
    struct mix mix = {.count = count, .handles = handles, .peeks = peeks};
    for (int i = count - 1; i >= 0; i--) {
        const bool is_sent = request_is_sent(&handles[i]);
        struct request *request = is_sent ? NULL : request_of(&handles[i]);
        if (request) {
            request->index = i;
            request->next = mix.first;
            mix.first = request;
            mix.has_active |= request->active;
        }
        mix.has_sent |= is_sent;
        mix.has_hosts |= !request && !is_sent && handles[i] != MPI_REQUEST_NULL;
    }
    if (mix.has_hosts && mix.first)
        take_ours_out(&mix);
    return mix;
}

static int mix_close(const struct mix *mix, int result)
{
    for (const struct request *request = mix->first; request && mix->has_hosts;
         request = request->next)
        mix->handles[request->index] = request->handle;
    if (unlikely(mix->original)) {
        for (int i = 0; i < mix->count; i++)
            if (mix->original[i] != mix->handles[i])
                mix->original[i] = mix->handles[i];
        free(mix->handles);
    }
    return result;
}

/* Completes the entry, and returns true, if it is `request_sent`. */
static bool complete_sent(const struct mix *mix, int index, MPI_Status *status)
{
    if (!request_is_sent(&mix->handles[index]))
        return false;
    if (!mix->peeks)
        mix->handles[index] = MPI_REQUEST_NULL;
    status_set_sent(status);
    return true;
}

/* Takes the request that `link` points to out of the mix. */
static int mix_complete(struct mix *mix, struct request **link, MPI_Status *status)
{
    struct request *request = *link;
    MPI_Request *handle = &mix->handles[request->index];
    *link = request->next;
    *handle = request->handle;
    if (mix->original && !request->persistent)
        mix->original[request->index] = MPI_REQUEST_NULL;
    if (!mix->peeks)
        return request_complete(request, handle, status);
    if (request->active)
        request->kind->outcome(request, status, false);
    else
        status_clear(status);
    return MPI_SUCCESS;
}

/* Records one request's failure, after which the first `count` statuses all need an error field. */
static int note_failure(int so_far, int failure, MPI_Status *statuses, int count, int index)
{
    if (failure == MPI_SUCCESS && so_far == MPI_SUCCESS)
        return so_far;
    for (int i = 0; statuses != MPI_STATUSES_IGNORE && i < count; i++)
        if (i == index || so_far == MPI_SUCCESS)
            statuses[i].MPI_ERROR = i == index ? failure : MPI_SUCCESS;
    return so_far == MPI_SUCCESS ? MPI_ERR_IN_STATUS : so_far;
}

static bool all_ours_ended(const struct mix *mix)
{
    bool all = true;
    for (struct request *request = mix->first; request && all; request = request->next)
        all = !request->active || request->kind->test(request);
    return all;
}

/* Does the host's part of completing a whole array, where that needs nothing of the host. */
static void complete_nulls(const struct mix *mix, MPI_Status *statuses)
{
    for (int i = 0; statuses != MPI_STATUSES_IGNORE && i < mix->count; i++) {
        status_clear(&statuses[i]);
        statuses[i].MPI_ERROR = MPI_SUCCESS; /* MPI does not ask for it, but hosts do it */
    }
    for (int i = 0; mix->has_sent && i < mix->count; i++)
        complete_sent(mix, i, status_at(statuses, i));
}

static int complete_all(struct mix *mix, MPI_Status *statuses, int result)
{
    progress_tick();
    while (mix->first) {
        const int index = mix->first->index;
        if (mix->first->active)
            mix->first->kind->wait(mix->first);
        const int failure = mix_complete(mix, &mix->first, status_at(statuses, index));
        if (statuses != MPI_STATUSES_IGNORE)
            statuses[index].MPI_ERROR = MPI_SUCCESS;
        result = note_failure(result, failure, statuses, mix->count, index);
    }
    return mix_close(mix, result);
}

/* Some of the host's requests, like MPI-IO's, move only when they are asked about. */
static void poll_hosts(const struct mix *mix)
{
    int ended;
    for (int i = 0; i < mix->count; i++)
        if (mix->handles[i] != MPI_REQUEST_NULL)
            host.Request_get_status(mix->handles[i], &ended, MPI_STATUS_IGNORE);
}

/* The host waits for the entries from `first` on. */
static int leave_rest_to_host(const struct mix *mix, int first, MPI_Status *statuses, int so_far)
{
    for (int i = first; statuses != MPI_STATUSES_IGNORE && i < mix->count; i++)
        statuses[i].MPI_ERROR = MPI_SUCCESS;
    const int result =
        host.Waitall(mix->count - first, mix->handles + first, status_at(statuses, first));
    return so_far == MPI_SUCCESS ? result : so_far;
}

/* Completes one after the other, as the host does. Two collectives on one file move only while they
 * are tested, and mix their messages up unless all ranks test them in the same order. But a request
 * may also be waiting for a later one of that sort, which only the host can recognise. So after a
 * long wait the host takes over. */
static int wait_for_hosts(const struct mix *mix, MPI_Status *statuses)
{
    enum { PATIENCE = 50000000 };
    int result = MPI_SUCCESS, last = mix->count - 1;
    while (last > 0 &&
           (mix->handles[last] == MPI_REQUEST_NULL || request_is_sent(&mix->handles[last])))
        last--;
    for (int i = 0; i < mix->count; i++) {
        struct waiter waiter = waiter_for_host();
        MPI_Status *status = status_at(statuses, i);
        int ended = mix->handles[i] == MPI_REQUEST_NULL, failure = MPI_SUCCESS;
        if (ended)
            status_clear(status);
        while (!ended && !(failure = host.Test(&mix->handles[i], &ended, status)) && !ended)
            if (!waiter_pause(&waiter) || (i < last && waiter_age(&waiter) > PATIENCE))
                return leave_rest_to_host(mix, i, statuses, result);
        if (mix->original && !request_of(&mix->original[i]))
            mix->original[i] = mix->handles[i];
        if (status != MPI_STATUS_IGNORE)
            status->MPI_ERROR = failure;
        if (failure)
            result = MPI_ERR_IN_STATUS;
    }
    return result;
}

int wrap_MPI_Startall(int count, MPI_Request *handles)
{
    if (likely(is_hosts_alone(count, handles)))
        return forward_MPI_Startall(count, handles);
    int result = MPI_SUCCESS;
    for (int i = 0; i < count && result == MPI_SUCCESS; i++)
        result = wrap_MPI_Start(&handles[i]);
    return result;
}

ALWAYS_INLINE bool has_hosts(int count, const MPI_Request *handles)
{
    const MPI_Request sent = request_sent;
    for (int i = 0; i < count; i++)
        if (handles[i] != sent && handles[i] != MPI_REQUEST_NULL && !request_of(&handles[i]))
            return true;
    return false;
}

static int wait_for_ours(int count, MPI_Request *handles, MPI_Status *statuses)
{
    const MPI_Request sent = request_sent;
    int result = MPI_SUCCESS;
    for (int i = 0; i < count; i++) {
        MPI_Status *status = status_at(statuses, i);
        struct request *request = handles[i] == sent ? NULL : request_of(&handles[i]);
        int failure = MPI_SUCCESS;
        if (request) {
            failure = request_finish(request, &handles[i], status);
        } else {
            if (handles[i] == MPI_REQUEST_NULL)
                status_clear(status);
            else
                status_set_sent(status);
            handles[i] = MPI_REQUEST_NULL;
        }
        if (status != MPI_STATUS_IGNORE)
            status->MPI_ERROR = failure;
        if (unlikely(failure))
            result = MPI_ERR_IN_STATUS;
    }
    progress_tick();
    return result;
}

/* The host's come first, since some move only when asked. Ours move in every wait of our own. */
static NEVER_INLINE int wait_for_mix(int count, MPI_Request *handles, MPI_Status *statuses)
{
    if (is_hosts_alone(count, handles))
        return forward_MPI_Waitall(count, handles, statuses);
    struct mix mix = mix_open(count, handles, false);
    return complete_all(&mix, statuses,
                        world.yield_in_host_calls || (mix.has_active && world.has_channels)
                            ? wait_for_hosts(&mix, statuses)
                            : host.Waitall(count, mix.handles, statuses));
}

int wrap_MPI_Waitall(int count, MPI_Request *handles, MPI_Status *statuses)
{
    if (unlikely(count <= 0 || !handles || status_is_missing(statuses) ||
                 world.inactive == REASON_OTHER_ABI))
        return forward_MPI_Waitall(count, handles, statuses);
    return has_hosts(count, handles) ? wait_for_mix(count, handles, statuses)
                                     : wait_for_ours(count, handles, statuses);
}

static int test_all(struct mix *mix, int *ended, MPI_Status *statuses)
{
    int result = MPI_SUCCESS;
    p2p_progress();
    if (!(*ended = all_ours_ended(mix))) {
        if (mix->has_hosts)
            poll_hosts(mix);
        polling_tick();
    } else if (!mix->has_hosts) {
        complete_nulls(mix, statuses);
    } else {
        result = mix->peeks ? host.Request_get_status_all(mix->count, mix->handles, ended, statuses)
                            : host.Testall(mix->count, mix->handles, ended, statuses);
    }
    return *ended ? complete_all(mix, statuses, result) : tested(mix_close(mix, result), ended);
}

int wrap_MPI_Testall(int count, MPI_Request *handles, int *ended, MPI_Status *statuses)
{
    if (likely(is_hosts_alone(count, handles)) || !ended || status_is_missing(statuses))
        return forward_MPI_Testall(count, handles, ended, statuses);
    struct mix mix = mix_open(count, handles, false);
    return test_all(&mix, ended, statuses);
}

/* The host's part of test_any, where it has no request that is pending. */
static int find_any_sent(const struct mix *mix, int *index, int *ended, MPI_Status *status)
{
    *ended = true;
    for (*index = 0; mix->has_sent && *index < mix->count; ++*index)
        if (complete_sent(mix, *index, status))
            return MPI_SUCCESS;
    *index = MPI_UNDEFINED;
    if ((*ended = !mix->has_active))
        status_clear(status);
    return MPI_SUCCESS;
}

/* The same for test_some. */
static void find_all_sent(const struct mix *mix, int *ended, int *indices, MPI_Status *statuses)
{
    *ended = mix->has_sent ? 0 : MPI_UNDEFINED;
    for (int i = 0; mix->has_sent && i < mix->count; i++)
        if (complete_sent(mix, i, status_at(statuses, *ended)))
            indices[(*ended)++] = i;
}

static int test_any(struct mix *mix, int *index, int *ended, MPI_Status *status)
{
    p2p_progress();
    polling_tick();
    for (struct request **link = &mix->first; *link; link = &(*link)->next) {
        if ((*link)->active && (*link)->kind->test(*link)) {
            *index = (*link)->index;
            *ended = true;
            return mix_complete(mix, link, status);
        }
    }
    if (!mix->has_hosts)
        return find_any_sent(mix, index, ended, status);
    const int result =
        mix->peeks ? host.Request_get_status_any(mix->count, mix->handles, index, ended, status)
                   : host.Testany(mix->count, mix->handles, index, ended, status);
    if (result == MPI_SUCCESS && *ended && *index == MPI_UNDEFINED && mix->has_active)
        *ended = false;
    return result;
}

static int test_some(struct mix *mix, int *ended, int *indices, MPI_Status *statuses)
{
    int result = MPI_SUCCESS;
    if (!mix->has_hosts)
        find_all_sent(mix, ended, indices, statuses);
    else
        result = mix->peeks ? host.Request_get_status_some(mix->count, mix->handles, ended, indices,
                                                           statuses)
                            : host.Testsome(mix->count, mix->handles, ended, indices, statuses);
    if (!mix->has_active || (result != MPI_SUCCESS && error_class_of(result) != MPI_ERR_IN_STATUS))
        return result;
    if (*ended == MPI_UNDEFINED)
        *ended = 0;
    p2p_progress();
    polling_tick();
    for (struct request **link = &mix->first; *link;) {
        if (!(*link)->active || !(*link)->kind->test(*link)) {
            link = &(*link)->next;
            continue;
        }
        const int place = (*ended)++;
        indices[place] = (*link)->index;
        const int failure = mix_complete(mix, link, status_at(statuses, place));
        result = note_failure(result, failure, statuses, *ended, place);
    }
    return result;
}

/* A message ends the sleep of this waiter at once. */
static struct waiter waiter_for_any(void)
{
    struct waiter waiter = waiter_for_host();
    waiter.event = p2p_doorbell();
    return waiter;
}

/* Pauses. After a death it makes one of ours end; with none, it returns false. */
static bool pause_in(const struct mix *mix, struct waiter *waiter)
{
    if (waiter_pause(waiter))
        return true;
    for (struct request *request = mix->first; request; request = request->next) {
        if (request->active) {
            request->kind->wait(request);
            return true;
        }
    }
    return false;
}

int wrap_MPI_Waitany(int count, MPI_Request *handles, int *index, MPI_Status *status)
{
    if (likely(is_hosts_alone(count, handles)) || !index || status_is_missing(status))
        return forward_MPI_Waitany(count, handles, index, status);
    struct mix mix = mix_open(count, handles, false);
    struct waiter waiter = waiter_for_any();
    do {
        int ended, result = test_any(&mix, index, &ended, status);
        if (result != MPI_SUCCESS || ended)
            return mix_close(&mix, result);
    } while (pause_in(&mix, &waiter));
    return mix_close(&mix, host.Waitany(count, mix.handles, index, status));
}

int wrap_MPI_Testany(int count, MPI_Request *handles, int *index, int *ended, MPI_Status *status)
{
    if (likely(is_hosts_alone(count, handles)) || !index || !ended || status_is_missing(status))
        return forward_MPI_Testany(count, handles, index, ended, status);
    struct mix mix = mix_open(count, handles, false);
    return tested(mix_close(&mix, test_any(&mix, index, ended, status)), ended);
}

int wrap_MPI_Waitsome(int count, MPI_Request *handles, int *ended, int *indices,
                      MPI_Status *statuses)
{
    if (likely(is_hosts_alone(count, handles)) || !ended || !indices || status_is_missing(statuses))
        return forward_MPI_Waitsome(count, handles, ended, indices, statuses);
    struct mix mix = mix_open(count, handles, false);
    struct waiter waiter = waiter_for_any();
    do {
        const int result = test_some(&mix, ended, indices, statuses);
        if (result != MPI_SUCCESS || *ended != 0)
            return mix_close(&mix, result);
    } while (pause_in(&mix, &waiter));
    return mix_close(&mix, host.Waitsome(count, mix.handles, ended, indices, statuses));
}

int wrap_MPI_Testsome(int count, MPI_Request *handles, int *ended, int *indices,
                      MPI_Status *statuses)
{
    if (likely(is_hosts_alone(count, handles)) || !ended || !indices || status_is_missing(statuses))
        return forward_MPI_Testsome(count, handles, ended, indices, statuses);
    struct mix mix = mix_open(count, handles, false);
    return tested(mix_close(&mix, test_some(&mix, ended, indices, statuses)), ended);
}

/* The calls of MPI 4.1 that look at an array without changing it work on a copy. */
static struct mix mix_copy(int count, const MPI_Request *handles)
{
    MPI_Request *copy = malloc((size_t)count * sizeof *copy);
    if (!copy)
        return (struct mix){0};
    return mix_open(count, memcpy(copy, handles, (size_t)count * sizeof *copy), true);
}

static int mix_free(const struct mix *mix, int result)
{
    free(mix->handles);
    return mix->handles ? result : fault_on_comm(MPI_COMM_NULL, "testing requests", FAULT_NO_ROOM);
}

int wrap_MPI_Request_get_status_all(int count, const MPI_Request *handles, int *ended,
                                    MPI_Status *statuses)
{
    if (is_hosts_alone(count, handles) || !ended || status_is_missing(statuses))
        return forward_MPI_Request_get_status_all(count, handles, ended, statuses);
    struct mix mix = mix_copy(count, handles);
    return mix_free(&mix, mix.handles ? test_all(&mix, ended, statuses) : 0);
}

int wrap_MPI_Request_get_status_any(int count, const MPI_Request *handles, int *index, int *ended,
                                    MPI_Status *status)
{
    if (is_hosts_alone(count, handles) || !index || !ended || status_is_missing(status))
        return forward_MPI_Request_get_status_any(count, handles, index, ended, status);
    struct mix mix = mix_copy(count, handles);
    return mix_free(&mix, mix.handles ? tested(test_any(&mix, index, ended, status), ended) : 0);
}

int wrap_MPI_Request_get_status_some(int count, const MPI_Request *handles, int *ended,
                                     int *indices, MPI_Status *statuses)
{
    if (is_hosts_alone(count, handles) || !ended || !indices || status_is_missing(statuses))
        return forward_MPI_Request_get_status_some(count, handles, ended, indices, statuses);
    struct mix mix = mix_copy(count, handles);
    return mix_free(&mix,
                    mix.handles ? tested(test_some(&mix, ended, indices, statuses), ended) : 0);
}
