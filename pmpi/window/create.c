/* The calls that make and free windows. */
#include "pmpi/comm/set_up.h"
#include "pmpi/core/info.h"
#include "pmpi/window/queries.h"
#include "shm/heap.h"

#include <limits.h>
#include <stdlib.h>

struct creation {
    enum call_name name;
    struct window_plan plan;
    MPI_Info info;
    MPI_Comm comm;
    void *base_pointer;
    MPI_Win *handle;
    enum reason reason;
    int result;
};

static const char *bad_argument(const struct creation *creation, int *class)
{
    const struct window_plan *plan = &creation->plan;
    const bool allocates = flavor_allocates(plan->flavor);
    char value[MPI_MAX_INFO_VAL + 1];
    if (*class = MPI_ERR_SIZE, (ptrdiff_t)plan->bytes < 0)
        return "the size is negative";
    if (*class = MPI_ERR_DISP, plan->disp_unit <= 0)
        return "disp_unit is not positive";
    if (*class = MPI_ERR_ARG, !creation->handle || (allocates && !creation->base_pointer))
        return "baseptr or win is null";
    if (plan->flavor == FLAVOR_CREATE && !plan->base && plan->bytes > 0)
        return "the base is null";
    if (*class = MPI_ERR_INFO,
        creation->info != MPI_INFO_NULL && !handle_is(creation->info, HANDLE_INFO))
        return "the info is not valid";
    if (*class = MPI_ERR_INFO_VALUE,
        info_find(creation->info, SHMLANE_EXTENSIONS_KEY, value) && truth_of(value) < 0)
        return SHMLANE_EXTENSIONS_KEY " is true or false";
    if (info_find(creation->info, EARLY_FENCE_KEY, value) && truth_of(value) < 0)
        return EARLY_FENCE_KEY " is true or false";
    return NULL;
}

static void present(const struct creation *creation, struct window *window,
                    struct window_record *record, struct proxy_window proxy)
{
    const struct window_plan *plan = &creation->plan;
    static const int flavors[] = {[FLAVOR_CREATE] = MPI_WIN_FLAVOR_CREATE,
                                  [FLAVOR_ALLOCATE] = MPI_WIN_FLAVOR_ALLOCATE,
                                  [FLAVOR_DYNAMIC] = MPI_WIN_FLAVOR_DYNAMIC,
                                  [FLAVOR_SHARED] = MPI_WIN_FLAVOR_SHARED};
    *record = (struct window_record){
        .base = creation->base_pointer ? window->targets[window->rank].base : plan->base,
        .bytes = (MPI_Aint)plan->bytes,
        .disp_unit = plan->disp_unit <= INT_MAX ? (int)plan->disp_unit : MPI_UNDEFINED,
        .flavor = flavors[plan->flavor],
        .model = MPI_WIN_UNIFIED,
        .proxy = proxy};
    host.Comm_group(creation->comm, &record->group);
    window->owner = record;
    window_enter(window);
    *creation->handle = proxy.handle;
    if (creation->base_pointer)
        memcpy(creation->base_pointer, &record->base, sizeof record->base);
}

static enum fault open_with(struct proxy_window proxy, struct window_plan plan, struct team *team,
                            struct window **window)
{
    if (!plan.fault && (proxy.handle == MPI_WIN_NULL || !handles_reserve(&windows, proxy.handle)))
        plan.fault = FAULT_NO_ROOM;
    return window_open(team, &plan, window);
}

/* A rank that cannot go on still takes part, so that all fail together. */
static void open_on_node(struct creation *creation, struct team *team)
{
    struct window_plan *plan = &creation->plan;
    const char *call = call_text(creation->name);
    int class;
    const char *problem = bad_argument(creation, &class);
    const MPI_Info hints = problem ? MPI_INFO_NULL : creation->info;
    struct proxy_window proxy = proxy_window_take(hints);
    struct window_record *record = malloc(sizeof *record);
    struct window *window;
    if (problem)
        plan->fault = FAULT_ARGUMENT;
    else if (!record)
        plan->fault = FAULT_NO_ROOM;
    plan->alignment = info_alignment(creation->info);
    plan->apart = info_says(creation->info, "alloc_shared_noncontig");
    plan->early_fences = info_says(creation->info, EARLY_FENCE_KEY);

    if (!plan->fault && plan->flavor == FLAVOR_CREATE)
        heap_expose(plan->base, plan->bytes);
    enum fault fault = open_with(proxy, *plan, team, &window);
    /* A rank without a proxy makes the first try fail, so the usual case needs no agreement. */
    if (fault == FAULT_NO_ROOM && proxy_window_join(&proxy, team, creation->comm, hints))
        fault = open_with(proxy, *plan, team, &window);
    else if (fault == FAULT_NO_ROOM && team->failed)
        fault = FAULT_PEER_DIED;
    if (!fault && record) {
        present(creation, window, record, proxy);
        return;
    }
    free(record);
    proxy_window_return(proxy, team);
    if (problem)
        creation->result = error_on_comm(creation->comm, class, "%s: %s", call, problem);
    else if (fault == FAULT_NO_ROOM || fault == FAULT_UNREACHABLE)
        creation->reason = fault == FAULT_NO_ROOM ? REASON_NO_ROOM : REASON_NO_ACCESS;
    else
        creation->result = fault_on_comm(creation->comm, call, fault);
}

/* Returns false if the window is the host's to make. */
static bool serve(struct creation *creation)
{
    struct comm *comm = comm_of(creation->comm);
    creation->plan.extensions = info_says(creation->info, SHMLANE_EXTENSIONS_KEY);
    if ((creation->reason = comm_route(comm, SERVICE_WINDOW)) == SERVED) {
        open_on_node(creation, comm->team);
        progress_tick();
    }
    report_forwarded(creation->reason);
    if (creation->reason && creation->plan.extensions) {
        creation->result =
            error_on_comm(creation->comm, MPI_ERR_UNSUPPORTED_OPERATION,
                          "%s: " SHMLANE_EXTENSIONS_KEY " needs a served window, but %s",
                          call_text(creation->name), reason_text(creation->reason));
        return true;
    }
    return creation->reason == SERVED;
}

static int made_by_host(const struct creation *creation, int result)
{
    if (result == MPI_SUCCESS)
        window_set_reason(*creation->handle, creation->reason);
    return result;
}

int wrap_MPI_Win_create(void *base, MPI_Aint bytes, MPI_Aint unit, MPI_Info info, MPI_Comm comm,
                        MPI_Win *made)
{
    struct creation creation = {
        CALL_Win_create,
        {.flavor = FLAVOR_CREATE, .base = base, .bytes = (size_t)bytes, .disp_unit = unit},
        info,
        comm,
        NULL,
        .handle = made};
    if (serve(&creation))
        return creation.result;
    return made_by_host(&creation, forward_MPI_Win_create(base, bytes, unit, info, comm, made));
}

int wrap_MPI_Win_allocate(MPI_Aint bytes, MPI_Aint unit, MPI_Info info, MPI_Comm comm,
                          void *base_pointer, MPI_Win *made)
{
    struct creation creation = {
        CALL_Win_allocate,
        {.flavor = FLAVOR_ALLOCATE, .bytes = (size_t)bytes, .disp_unit = unit},
        info,
        comm,
        base_pointer,
        .handle = made};
    if (serve(&creation))
        return creation.result;
    return made_by_host(&creation,
                        forward_MPI_Win_allocate(bytes, unit, info, comm, base_pointer, made));
}

int wrap_MPI_Win_allocate_shared(MPI_Aint bytes, MPI_Aint unit, MPI_Info info, MPI_Comm comm,
                                 void *base_pointer, MPI_Win *made)
{
    struct creation creation = {
        CALL_Win_allocate_shared,
        {.flavor = FLAVOR_SHARED, .bytes = (size_t)bytes, .disp_unit = unit},
        info,
        comm,
        base_pointer,
        .handle = made};
    if (serve(&creation))
        return creation.result;
    return made_by_host(
        &creation, forward_MPI_Win_allocate_shared(bytes, unit, info, comm, base_pointer, made));
}

int wrap_MPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win *made)
{
    struct creation creation = {
        CALL_Win_create_dynamic, {.flavor = FLAVOR_DYNAMIC, .disp_unit = 1}, info, comm, NULL,
        .handle = made};
    if (serve(&creation))
        return creation.result;
    return made_by_host(&creation, forward_MPI_Win_create_dynamic(info, comm, made));
}

static int free_by_host(MPI_Win *handle)
{
    const MPI_Win was = handle ? *handle : MPI_WIN_NULL;
    const enum reason reason = window_reason(was);
    report_forwarded(reason);
    /* First, since another thread may get the handle as soon as it is free. */
    window_set_reason(was, SERVED);
    const int result = forward_MPI_Win_free(handle);
    if (result != MPI_SUCCESS && reason != REASON_ARGUMENT)
        window_set_reason(was, reason);
    return result;
}

int wrap_MPI_Win_free(MPI_Win *handle)
{
    struct window *window = handle ? window_of(*handle) : NULL;
    if (!window)
        return free_by_host(handle);
    struct window_record *record = record_of(window);
    /* Attribute callbacks may use the window, so they run before peers learn that they can free it.
     */
    int result = MPI_SUCCESS;
    while (record->key_count > 0 && result == MPI_SUCCESS)
        result = window_delete_attribute(window, record->keys[record->key_count - 1]);
    if (result != MPI_SUCCESS)
        return result;
    const enum fault fault = epoch_leave(window);
    result = window_result(window, CALL_Win_free, fault);
    if (fault == FAULT_IN_EPOCH)
        return result;

    window_remove(window);
    proxy_window_return(record->proxy, window->team);
    *handle = MPI_WIN_NULL;
    window_close(window);
    host.Group_free(&record->group);
    free(record->keys);
    free(record);
    return result;
}
