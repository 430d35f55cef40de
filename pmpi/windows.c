/* Wrappers that make and free windows. */
#include "pmpi/windows.h"

#include "pmpi/comms.h"
#include "pmpi/errors.h"
#include "pmpi/world.h"

#include <limits.h>
#include <stdlib.h>

struct handles windows;
struct quick_window quick_windows[1 << QUICK_WINDOW_BITS];
static struct handles host_windows; /* each entry points at its reason in `reasons` */
static char reasons[REASON_COUNT];

enum reason window_reason(MPI_Win handle)
{
    const char *entry = handles_get(&host_windows, handle);
    return entry ? (enum reason)(entry - reasons) : comm_unknown_reason();
}

struct creation {
    struct tally tally;
    struct window_plan plan;
    MPI_Info info;
    MPI_Comm comm;
    void *base_pointer;
    MPI_Win *handle;
    enum reason reason;
    int result;
};

static bool info_says(MPI_Info info, const char *key)
{
    char value[MPI_MAX_INFO_VAL + 1];
    return info_find(info, key, value) && truth_of(value) == 1;
}

size_t info_alignment(MPI_Info info)
{
    char value[MPI_MAX_INFO_VAL + 1];
    const size_t alignment =
        info_find(info, "mpi_minimum_memory_alignment", value) ? strtoul(value, NULL, 10) : 0;
    return (alignment & (alignment - 1)) == 0 ? alignment : 0;
}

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
    return NULL;
}

static void present(const struct creation *creation, struct window *window, struct facade *facade,
                    struct shell shell)
{
    const MPI_Win handle = shell.handle;
    const struct window_plan *plan = &creation->plan;
    static_assert((int)FLAVOR_CREATE == MPI_WIN_FLAVOR_CREATE &&
                      (int)FLAVOR_SHARED == MPI_WIN_FLAVOR_SHARED,
                  "flavors have MPI's numbers");
    *facade = (struct facade){
        .base = creation->base_pointer ? window->targets[window->rank].base : plan->base,
        .bytes = (MPI_Aint)plan->bytes,
        .disp_unit = plan->disp_unit <= INT_MAX ? (int)plan->disp_unit : MPI_UNDEFINED,
        .flavor = (int)plan->flavor,
        .model = MPI_WIN_UNIFIED,
        .shell = shell};
    host()->Comm_group(creation->comm, &facade->group);
    window->owner = facade;

    window->handle = *creation->handle = handle;
    handles_set(&windows, handle, window);
    struct window *none = NULL;
    if (!settings.report &&
        atomic_compare_exchange_strong(&quick_entry(handle)->window, &none, window)) {
        quick_entry(handle)->size = window->size;
        quick_entry(handle)->handle = handle;
    }
    if (creation->base_pointer)
        memcpy(creation->base_pointer, &facade->base, sizeof facade->base);
}

/* A rank that cannot go on still takes part, so that all fail together. */
static void open_on_node(struct creation *creation, struct team *team)
{
    struct window_plan *plan = &creation->plan;
    const char *call = call_text(creation->tally.name);
    int class;
    const char *problem = bad_argument(creation, &class);
    const struct shell shell =
        shell_take(team, creation->comm, problem ? MPI_INFO_NULL : creation->info);
    struct facade *facade = malloc(sizeof *facade);
    struct window *window;
    if (problem)
        plan->fault = FAULT_ARGUMENT;
    else if (shell.handle == MPI_WIN_NULL || !facade || !handles_reserve(&windows, shell.handle))
        plan->fault = FAULT_NO_ROOM;
    plan->alignment = info_alignment(creation->info);
    plan->apart = info_says(creation->info, "alloc_shared_noncontig");

    const enum fault fault = window_open(team, plan, &window);
    if (!fault && facade) {
        present(creation, window, facade, shell);
        return;
    }
    free(facade);
    shell_return(shell, team);
    if (problem)
        creation->result = error_on_comm(creation->comm, class, "%s: %s", call, problem);
    else if (fault == FAULT_NO_ROOM || fault == FAULT_UNREACHABLE)
        creation->reason = fault == FAULT_NO_ROOM ? REASON_NO_ROOM : REASON_NO_ACCESS;
    else
        creation->result = fault_on_comm(creation->comm, call, fault);
}

static bool serve(struct creation *creation)
{
    struct comm *comm = comm_of(creation->comm);
    creation->plan.extensions = info_says(creation->info, SHMLANE_EXTENSIONS_KEY);
    creation->reason = comm ? world_refuses(DISABLE_RMA) : comm_unknown_reason();
    if (comm && !creation->reason && comm->spans_nodes && !comm->is_inter && comm->in_world) {
        creation->reason = REASON_SPANS_NODES;
    } else if (comm && !creation->reason) {
        comm_set_up(comm);
        if ((creation->reason = comm->reason) == SERVED)
            open_on_node(creation, comm->team);
    }
    if (creation->reason && creation->plan.extensions) {
        creation->result =
            error_on_comm(creation->comm, MPI_ERR_UNSUPPORTED_OPERATION,
                          "%s: " SHMLANE_EXTENSIONS_KEY " needs a served window, but %s",
                          call_text(creation->tally.name), reason_text(creation->reason));
        return true;
    }
    if (creation->reason == SERVED)
        progress_tick();
    return creation->reason == SERVED;
}

/* The host's operations wait for their target, so while it has a window nobody sleeps. */
static int hosted(const struct creation *creation, int result)
{
    if (result == MPI_SUCCESS && handles_reserve(&host_windows, *creation->handle)) {
        handles_set(&host_windows, *creation->handle, &reasons[creation->reason]);
        waiting.insomnia++;
    }
    return result;
}

#define CREATE(counted, kind, forwarding, ...)                                                     \
    struct creation creation = {tally_begin(CALL_##counted),                                       \
                                .plan.flavor = (kind),                                             \
                                .info = info,                                                      \
                                .comm = comm,                                                      \
                                .handle = handle,                                                  \
                                __VA_ARGS__};                                                      \
    if (!serve(&creation))                                                                         \
        creation.result = hosted(&creation, forwarding);                                           \
    return tally_end(creation.tally, creation.reason, creation.result ? 0 : creation.plan.bytes,   \
                     creation.result)

#define ALLOCATE(name, c, Unit, kind)                                                              \
    int MPI_##name##c(MPI_Aint bytes, Unit unit, MPI_Info info, MPI_Comm comm, void *base_pointer, \
                      MPI_Win *handle)                                                             \
    {                                                                                              \
        CREATE(name, kind, host()->name##c(bytes, unit, info, comm, base_pointer, handle),         \
               .plan.bytes = (size_t)bytes, .plan.disp_unit = unit, .base_pointer = base_pointer); \
    }                                                                                              \
    ALSO_PMPI(name##c)

#define WIDTH(c, Unit)                                                                             \
    int MPI_Win_create##c(void *base, MPI_Aint bytes, Unit unit, MPI_Info info, MPI_Comm comm,     \
                          MPI_Win *handle)                                                         \
    {                                                                                              \
        CREATE(Win_create, FLAVOR_CREATE,                                                          \
               host()->Win_create##c(base, bytes, unit, info, comm, handle), .plan.base = base,    \
               .plan.bytes = (size_t)bytes, .plan.disp_unit = unit);                               \
    }                                                                                              \
    ALSO_PMPI(Win_create##c);                                                                      \
    ALLOCATE(Win_allocate, c, Unit, FLAVOR_ALLOCATE);                                              \
    ALLOCATE(Win_allocate_shared, c, Unit, FLAVOR_SHARED)

WIDTH(, int);
WIDTH(_c, MPI_Aint);

int MPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win *handle)
{
    CREATE(Win_create_dynamic, FLAVOR_DYNAMIC, host()->Win_create_dynamic(info, comm, handle),
           .plan.disp_unit = 1);
}
ALSO_PMPI(Win_create_dynamic);

static int free_hosted(struct tally tally, MPI_Win *handle)
{
    const MPI_Win was = handle ? *handle : MPI_WIN_NULL;
    const enum reason reason = window_reason(was);
    void *entry = handles_get(&host_windows, was);
    if (entry) /* first, since another thread may get the handle as soon as it is free */
        handles_set(&host_windows, was, NULL);
    const int result = host()->Win_free(handle);
    if (entry && result == MPI_SUCCESS)
        waiting.insomnia--;
    else if (entry)
        handles_set(&host_windows, was, entry);
    return tally_end(tally, reason, 0, result);
}

int MPI_Win_free(MPI_Win *handle)
{
    const struct tally tally = tally_begin(CALL_Win_free);
    struct window *window = handle ? window_of(*handle) : NULL;
    if (!window)
        return free_hosted(tally, handle);
    struct facade *facade = window->owner;
    /* Attribute callbacks may use the window, so they run before peers learn that they can free it.
     */
    int result = MPI_SUCCESS;
    while (facade->key_count > 0 && result == MPI_SUCCESS)
        result = window_delete_attribute(window, facade->keys[facade->key_count - 1]);
    if (result != MPI_SUCCESS)
        return tally_end(tally, SERVED, 0, result);
    const enum fault fault = epoch_fence(window, FENCE_LAST);
    if (fault == FAULT_IN_EPOCH)
        return window_served(tally, *handle, fault);
    if (fault)
        result = fault_on_window(*handle, "MPI_Win_free", fault);

    handles_set(&windows, *handle, NULL);
    if (quick_entry(*handle)->window == window) {
        quick_entry(*handle)->handle = 0;
        quick_entry(*handle)->size = 0;
        quick_entry(*handle)->window = NULL;
    }
    shell_return(facade->shell, window->team);
    *handle = MPI_WIN_NULL;
    window_close(window);
    host()->Group_free(&facade->group);
    free(facade->keys);
    free(facade);
    return tally_end(tally, SERVED, 0, result);
}
ALSO_PMPI(Win_free);
