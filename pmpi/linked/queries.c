/* The functions of shmlane.h that ask what the library does. */
#include "pmpi/comm/across_nodes.h"
#include "pmpi/comm/host_choice.h"
#include "pmpi/window/window.h"

static int answer(enum reason why, int *served, const char **reason)
{
    *served = why == SERVED;
    if (reason)
        *reason = reason_text(why);
    return MPI_SUCCESS;
}

int wrap_shmlane_win_served(MPI_Win handle, int *served, const char **reason)
{
    if (!handle_is(handle, HANDLE_WIN))
        return error_on_comm(MPI_COMM_NULL, MPI_ERR_WIN, "shmlane_win_served: win is not a window");
    if (!served)
        return error_on_window(handle, MPI_ERR_ARG, "shmlane_win_served: served is null");
    return answer(window_of(handle) ? SERVED : window_reason(handle), served, reason);
}

int wrap_shmlane_comm_served(MPI_Comm handle, int *served, const char **reason)
{
    if (!handle_is(handle, HANDLE_COMM))
        return error_on_comm(handle, MPI_ERR_COMM,
                             "shmlane_comm_served: comm is not a communicator");
    if (!served)
        return error_on_comm(handle, MPI_ERR_ARG, "shmlane_comm_served: served is null");
    const struct comm *comm = comm_of(handle);
    const enum reason why = route(SERVICE_COLLECTIVE, facts_of(comm), 0);
    return answer(!why && host_choice_holds_for_all(comm) ? REASON_ALGORITHM : why, served, reason);
}

/* Returns CALL_COUNT if there is none. */
static enum call_name call_named(const char *name)
{
    for (int call = 0; call < CALL_COUNT; call++) {
        const size_t length = strlen(call_text(call));
        if (strncmp(name, call_text(call), length) == 0 &&
            (!name[length] || strcmp(name + length, "_c") == 0))
            return (enum call_name)call;
    }
    return CALL_COUNT;
}

int wrap_shmlane_call_served(const char *name, MPI_Comm handle, MPI_Count bytes, int *served,
                             const char **reason)
{
    if (!handle_is(handle, HANDLE_COMM))
        return error_on_comm(handle, MPI_ERR_COMM,
                             "shmlane_call_served: comm is not a communicator");
    if (!name || !served)
        return error_on_comm(handle, MPI_ERR_ARG, "shmlane_call_served: %s is null",
                             name ? "served" : "name");
    if (bytes < 0)
        return error_on_comm(handle, MPI_ERR_COUNT, "shmlane_call_served: bytes is negative");
    const enum call_name call = call_named(name);
    if (call == CALL_COUNT || call_facts[call].service == SERVICE_NONE)
        return error_on_comm(handle, MPI_ERR_ARG,
                             "shmlane_call_served: no communicator decides who carries '%s'", name);
    const struct comm *comm = comm_of(handle);
    size_t total;
    if (__builtin_mul_overflow(bytes, comm ? comm->size : 0, &total))
        total = SIZE_MAX;
    struct comm_facts facts = comm ? comm->facts : (struct comm_facts){0};
    if (comm && comm->size == 1 && facts.obstacle == REASON_NOT_SET_UP)
        facts.obstacle = SERVED; /* any call can set it up */
    enum reason why = route(call_facts[call].service, comm ? &facts : NULL, total);
    if (!why && comm && host_choice_holds_for_call(comm, call, (size_t)bytes))
        why = REASON_ALGORITHM;
    else if (!why && comm && (call == CALL_Reduce_scatter || call == CALL_Reduce_scatter_block) &&
             host_scatters_better(comm))
        why = REASON_TWO_PER_NODE;
    return answer(why, served, reason);
}

int wrap_shmlane_call_counts(const char *name, MPI_Count *accelerated, MPI_Count *forwarded)
{
    if (!name || !accelerated || !forwarded)
        return error_on_comm(MPI_COMM_NULL, MPI_ERR_ARG, "shmlane_call_counts: %s is null",
                             !name          ? "name"
                             : !accelerated ? "accelerated"
                                            : "forwarded");
    const enum call_name call = call_named(name);
    if (call == CALL_COUNT || !call_facts[call].counted)
        return error_on_comm(MPI_COMM_NULL, MPI_ERR_ARG,
                             "shmlane_call_counts: name '%s' is not a counted call", name);
    uint64_t counts[2];
    tally_counts(call, &counts[0], &counts[1]);
    *accelerated = (MPI_Count)counts[0];
    *forwarded = (MPI_Count)counts[1];
    return MPI_SUCCESS;
}
