/* Wrappers that test and wait for arrays in which our requests are mixed with the host's. */
#include "pmpi/errors.h"
#include "pmpi/pending.h"

#include <stdlib.h>

/* An array from which our requests have been taken, so that the host can be given the rest. */
struct mix {
    int count;
    MPI_Request *requests;
    struct pending *first; /* in the array's order */
    bool has_hosts, has_active;
    bool peeks; /* as MPI_Request_get_status does: nothing is completed */
};

static struct mix mix_open(int count, MPI_Request *requests, bool peeks)
{
    struct mix mix = {.count = count, .requests = requests, .peeks = peeks};
    for (int i = count - 1; i >= 0; i--) {
        struct pending *pending = ours(&requests[i]);
        if (pending) {
            pending->index = i;
            pending->next = mix.first;
            mix.first = pending;
            mix.has_active |= pending->active;
            requests[i] = MPI_REQUEST_NULL;
        }
        mix.has_hosts |= requests[i] != MPI_REQUEST_NULL;
    }
    return mix;
}

static int mix_close(const struct mix *mix, int result)
{
    for (const struct pending *pending = mix->first; pending; pending = pending->next)
        mix->requests[pending->index] = pending->handle;
    return result;
}

/* Takes the request that `link` points to out of the mix. */
static int mix_complete(struct mix *mix, struct pending **link, MPI_Status *status)
{
    struct pending *pending = *link;
    MPI_Request *handle = &mix->requests[pending->index];
    *link = pending->next;
    *handle = pending->handle;
    status_clear(status);
    return mix->peeks ? MPI_SUCCESS : pending_complete(pending, handle, status);
}

static MPI_Status *status_at(MPI_Status *statuses, int index)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + index;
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
    for (struct pending *pending = mix->first; pending && all; pending = pending->next)
        all = !pending->active || pending_test(pending);
    return all;
}

static int complete_all(struct mix *mix, MPI_Status *statuses, int result)
{
    while (mix->first) {
        const int index = mix->first->index;
        if (mix->first->active)
            pending_wait(mix->first);
        const int failure = mix_complete(mix, &mix->first, status_at(statuses, index));
        result = note_failure(result, failure, statuses, mix->count, index);
    }
    return result;
}

/* Some of the host's requests, like MPI-IO's, move only when they are asked about. */
static void poll_hosts(const struct mix *mix)
{
    int ended;
    for (int i = 0; i < mix->count; i++)
        if (mix->requests[i] != MPI_REQUEST_NULL)
            host()->Request_get_status(mix->requests[i], &ended, MPI_STATUS_IGNORE);
}

/* Tests each in turn, since MPICH's MPI_Testall fails on its own persistent collectives. A request
 * that has ended is then null or inactive, and is not asked again. */
static int wait_for_hosts(const struct mix *mix, MPI_Status *statuses)
{
    enum { AT_ONCE = 256, ASK_ALL_EVERY = 4 };
    int result = MPI_SUCCESS;
    for (int first = 0; first < mix->count; first += AT_ONCE) {
        const int count = mix->count - first < AT_ONCE ? mix->count - first : AT_ONCE;
        struct waiter waiter = waiter_for_host();
        int ended[AT_ONCE];
        memset(ended, 0, (size_t)count * sizeof *ended);
        for (int left = count, alive = true; left > 0; alive = !left || waiter_pause(&waiter)) {
            for (int i = first; i < first + count; i++) {
                int *flag = &ended[i - first], failure = MPI_SUCCESS;
                if (*flag)
                    continue;
                *flag = true;
                if (mix->requests[i] == MPI_REQUEST_NULL)
                    status_clear(status_at(statuses, i));
                else if (alive)
                    failure = host()->Test(&mix->requests[i], flag, status_at(statuses, i));
                else
                    failure = host()->Wait(&mix->requests[i], status_at(statuses, i));
                left -= *flag = *flag || failure != MPI_SUCCESS;
                result = note_failure(result, failure, statuses, mix->count, i);
                /* One failed test has driven progress for all but those that move only when asked.
                 */
                if (!*flag && waiter.rests % ASK_ALL_EVERY != ASK_ALL_EVERY - 1)
                    break;
            }
        }
    }
    return result;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[])
{
    if (likely(is_hosts_alone(count, requests)) || !statuses)
        return host()->Waitall(count, requests, statuses);
    /* The host's first: a peer may need them to move, and never needs ours to. */
    struct mix mix = mix_open(count, requests, false);
    return complete_all(&mix, statuses,
                        world.polite || !mix.has_hosts
                            ? wait_for_hosts(&mix, statuses)
                            : host()->Waitall(count, requests, statuses));
}
ALSO_PMPI(Waitall);

static int test_all(struct mix *mix, int *ended, MPI_Status *statuses)
{
    int result = MPI_SUCCESS;
    if ((*ended = all_ours_ended(mix))) {
        result = mix->peeks
                     ? host()->Request_get_status_all(mix->count, mix->requests, ended, statuses)
                     : host()->Testall(mix->count, mix->requests, ended, statuses);
    } else {
        poll_hosts(mix);
        world_poke();
    }
    return *ended ? complete_all(mix, statuses, result) : tested(mix_close(mix, result), ended);
}

int MPI_Testall(int count, MPI_Request requests[], int *ended, MPI_Status statuses[])
{
    if (likely(is_hosts_alone(count, requests)) || !ended || !statuses)
        return host()->Testall(count, requests, ended, statuses);
    struct mix mix = mix_open(count, requests, false);
    return test_all(&mix, ended, statuses);
}
ALSO_PMPI(Testall);

static int test_any(struct mix *mix, int *index, int *ended, MPI_Status *status)
{
    for (struct pending **link = &mix->first; *link; link = &(*link)->next) {
        if ((*link)->active && pending_test(*link)) {
            *index = (*link)->index;
            *ended = true;
            return mix_complete(mix, link, status);
        }
    }
    const int result =
        mix->peeks ? host()->Request_get_status_any(mix->count, mix->requests, index, ended, status)
                   : host()->Testany(mix->count, mix->requests, index, ended, status);
    if (result == MPI_SUCCESS && *ended && *index == MPI_UNDEFINED && mix->has_active) {
        *ended = false;
        world_poke();
    }
    return result;
}

static int test_some(struct mix *mix, int *ended, int *indices, MPI_Status *statuses)
{
    int result = !mix->peeks ? host()->Testsome(mix->count, mix->requests, ended, indices, statuses)
                             : host()->Request_get_status_some(mix->count, mix->requests, ended,
                                                               indices, statuses);
    if (!mix->has_active || (result != MPI_SUCCESS && result % 128 != MPI_ERR_IN_STATUS))
        return result;
    if (*ended == MPI_UNDEFINED) {
        *ended = 0;
        world_poke();
    }
    for (struct pending **link = &mix->first; *link;) {
        if (!(*link)->active || !pending_test(*link)) {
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

/* Pauses. After a death it makes one of ours end; with none, it returns false. */
static bool pause_in(const struct mix *mix, struct waiter *waiter)
{
    if (waiter_pause(waiter))
        return true;
    for (struct pending *pending = mix->first; pending; pending = pending->next) {
        if (pending->active) {
            pending_wait(pending);
            return true;
        }
    }
    return false;
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    if (likely(is_hosts_alone(count, requests)) || !index)
        return host()->Waitany(count, requests, index, status);
    struct mix mix = mix_open(count, requests, false);
    struct waiter waiter = waiter_for_host();
    do {
        int ended, result = test_any(&mix, index, &ended, status);
        if (result != MPI_SUCCESS || ended)
            return mix_close(&mix, result);
    } while (pause_in(&mix, &waiter));
    return mix_close(&mix, host()->Waitany(count, requests, index, status));
}
ALSO_PMPI(Waitany);

int MPI_Testany(int count, MPI_Request requests[], int *index, int *ended, MPI_Status *status)
{
    if (likely(is_hosts_alone(count, requests)) || !index || !ended)
        return host()->Testany(count, requests, index, ended, status);
    struct mix mix = mix_open(count, requests, false);
    return tested(mix_close(&mix, test_any(&mix, index, ended, status)), ended);
}
ALSO_PMPI(Testany);

int MPI_Waitsome(int count, MPI_Request requests[], int *ended, int indices[],
                 MPI_Status statuses[])
{
    if (likely(is_hosts_alone(count, requests)) || !ended || !indices)
        return host()->Waitsome(count, requests, ended, indices, statuses);
    struct mix mix = mix_open(count, requests, false);
    struct waiter waiter = waiter_for_host();
    do {
        const int result = test_some(&mix, ended, indices, statuses);
        if (result != MPI_SUCCESS || *ended != 0)
            return mix_close(&mix, result);
    } while (pause_in(&mix, &waiter));
    return mix_close(&mix, host()->Waitsome(count, requests, ended, indices, statuses));
}
ALSO_PMPI(Waitsome);

int MPI_Testsome(int count, MPI_Request requests[], int *ended, int indices[],
                 MPI_Status statuses[])
{
    if (likely(is_hosts_alone(count, requests)) || !ended || !indices)
        return host()->Testsome(count, requests, ended, indices, statuses);
    struct mix mix = mix_open(count, requests, false);
    return tested(mix_close(&mix, test_some(&mix, ended, indices, statuses)), ended);
}
ALSO_PMPI(Testsome);

/* The calls of MPI 4.1 that look at an array without changing it work on a copy. */
static struct mix mix_copy(int count, const MPI_Request *requests)
{
    MPI_Request *copy = malloc((size_t)count * sizeof *copy);
    if (!copy)
        return (struct mix){0};
    return mix_open(count, memcpy(copy, requests, (size_t)count * sizeof *copy), true);
}

static int mix_free(const struct mix *mix, int result)
{
    free(mix->requests);
    return mix->requests ? result : fault_on_comm(MPI_COMM_NULL, "testing requests", FAULT_NO_ROOM);
}

int MPI_Request_get_status_all(int count, const MPI_Request requests[], int *ended,
                               MPI_Status *statuses)
{
    if (is_hosts_alone(count, requests) || !ended || !statuses)
        return host()->Request_get_status_all(count, requests, ended, statuses);
    struct mix mix = mix_copy(count, requests);
    return mix_free(&mix, mix.requests ? test_all(&mix, ended, statuses) : 0);
}
ALSO_PMPI(Request_get_status_all);

int MPI_Request_get_status_any(int count, const MPI_Request requests[], int *index, int *ended,
                               MPI_Status *status)
{
    if (is_hosts_alone(count, requests) || !index || !ended)
        return host()->Request_get_status_any(count, requests, index, ended, status);
    struct mix mix = mix_copy(count, requests);
    return mix_free(&mix, mix.requests ? tested(test_any(&mix, index, ended, status), ended) : 0);
}
ALSO_PMPI(Request_get_status_any);

int MPI_Request_get_status_some(int count, const MPI_Request requests[], int *ended, int indices[],
                                MPI_Status *statuses)
{
    if (is_hosts_alone(count, requests) || !ended || !indices)
        return host()->Request_get_status_some(count, requests, ended, indices, statuses);
    struct mix mix = mix_copy(count, requests);
    return mix_free(&mix,
                    mix.requests ? tested(test_some(&mix, ended, indices, statuses), ended) : 0);
}
ALSO_PMPI(Request_get_status_some);
