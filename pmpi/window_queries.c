/* Wrappers that ask about a window or annotate it, which its empty handle would answer wrongly. */
#include "pmpi/windows.h"

#include "pmpi/comms.h"
#include "pmpi/errors.h"
#include "pmpi/world.h"

#include <limits.h>
#include <stdlib.h>

/* C gets the address of a number. Fortran, whose keys are one higher, gets the number. */
static bool answer(struct facade *facade, int key, void *value)
{
    const bool by_value = key % 2 == 0;
    int *const number = key - by_value == MPI_WIN_DISP_UNIT       ? &facade->disp_unit
                        : key - by_value == MPI_WIN_CREATE_FLAVOR ? &facade->flavor
                        : key - by_value == MPI_WIN_MODEL         ? &facade->model
                                                                  : NULL;
    intptr_t result;
    if (number)
        result = by_value ? *number : (intptr_t)number;
    else if (key - by_value == MPI_WIN_SIZE)
        result = by_value ? facade->bytes : (intptr_t)&facade->bytes;
    else if (key - by_value == MPI_WIN_BASE)
        result = (intptr_t)facade->base;
    else
        return false;
    memcpy(value, &result, sizeof result);
    return true;
}

static bool is_answered(MPI_Win handle, int key, void *value, int *found)
{
    const struct window *window = window_of(handle);
    if (!window || !value || !found || !handle_is_builtin(key) ||
        !answer(window->owner, key, value))
        return false;
    *found = true;
    return true;
}

int MPI_Win_get_attr(MPI_Win handle, int key, void *value, int *found)
{
    return is_answered(handle, key, value, found) ? MPI_SUCCESS
                                                  : host()->Win_get_attr(handle, key, value, found);
}
ALSO_PMPI(Win_get_attr);

int MPII_Win_get_attr(MPI_Win handle, int key, void *value, int *found, int form)
{
    return is_answered(handle, key, value, found)
               ? MPI_SUCCESS
               : host()->fortran_Win_get_attr(handle, key, value, found, form);
}

static MPI_Win marked(MPI_Win handle)
{
    const struct window *window = window_of(handle);
    if (window)
        ((struct facade *)window->owner)->shell.marked = true;
    return handle;
}

static void forget_key(struct facade *facade, int key)
{
    self_lock();
    size_t kept = 0;
    for (size_t i = 0; i < facade->key_count; i++)
        if (facade->keys[i] != key)
            facade->keys[kept++] = facade->keys[i];
    facade->key_count = kept;
    self_unlock();
}

/* Without memory the key is not noted, and the host deletes the attribute with the handle. */
static int note_key(int result, MPI_Win handle, int key)
{
    const struct window *window = result == MPI_SUCCESS ? window_of(marked(handle)) : NULL;
    if (!window)
        return result;
    struct facade *facade = window->owner;
    forget_key(facade, key);
    self_lock();
    int *keys = realloc(facade->keys, (facade->key_count + 1) * sizeof *keys);
    if (keys)
        (facade->keys = keys)[facade->key_count++] = key;
    self_unlock();
    return result;
}

int MPI_Win_set_attr(MPI_Win handle, int key, void *value)
{
    return note_key(host()->Win_set_attr(handle, key, value), handle, key);
}
ALSO_PMPI(Win_set_attr);

int MPII_Win_set_attr(MPI_Win handle, int key, void *value, int form)
{
    return note_key(host()->fortran_Win_set_attr(handle, key, value, form), handle, key);
}

int window_delete_attribute(struct window *window, int key)
{
    const int result = host()->Win_delete_attr(window->handle, key);
    if (result == MPI_SUCCESS)
        forget_key(window->owner, key);
    return result;
}

int MPI_Win_delete_attr(MPI_Win handle, int key)
{
    struct window *window = window_of(handle);
    return window ? window_delete_attribute(window, key) : host()->Win_delete_attr(handle, key);
}
ALSO_PMPI(Win_delete_attr);

int MPI_Win_set_name(MPI_Win handle, const char *name)
{
    return host()->Win_set_name(marked(handle), name);
}
ALSO_PMPI(Win_set_name);

int MPI_Win_set_info(MPI_Win handle, MPI_Info info)
{
    return host()->Win_set_info(marked(handle), info);
}
ALSO_PMPI(Win_set_info);

int MPI_Win_get_info(MPI_Win handle, MPI_Info *info)
{
    const struct window *window = window_of(handle);
    return info_add_extensions(host()->Win_get_info(handle, info), window && window->extensions,
                               info);
}
ALSO_PMPI(Win_get_info);

int MPI_Win_get_group(MPI_Win handle, MPI_Group *group)
{
    const struct window *window = window_of(handle);
    if (!window || !group)
        return host()->Win_get_group(handle, group);
    return host()->Group_union(((struct facade *)window->owner)->group, MPI_GROUP_EMPTY, group);
}
ALSO_PMPI(Win_get_group);

/* As MPI 4.1 has it: memory that cannot be reached by address has a size of 0. */
static int shared_query(struct window *window, int rank, MPI_Aint *bytes, MPI_Aint *unit,
                        void *base_pointer)
{
    if (window->flavor == FLAVOR_DYNAMIC)
        return error_on_window(window->handle, MPI_ERR_RMA_FLAVOR,
                               "MPI_Win_shared_query: the window is dynamic");
    if (!bytes || !unit || !base_pointer)
        return error_on_window(window->handle, MPI_ERR_ARG,
                               "MPI_Win_shared_query: a result is null");
    if (rank == MPI_PROC_NULL) { /* the first that has memory */
        for (rank = 0; rank < window->size && window->targets[rank].direct_bytes == 0;)
            rank++;
        rank %= window->size;
    }
    if (!is_member(window, rank))
        return error_on_window(window->handle, MPI_ERR_RANK,
                               "MPI_Win_shared_query: rank %d is not in the window", rank);
    const struct target *target = &window->targets[rank];
    const void *base = target->direct_bytes > 0 || window->contiguous ? target->base : NULL;
    *bytes = (MPI_Aint)target->direct_bytes;
    *unit = target->disp_unit;
    memcpy(base_pointer, &base, sizeof base);
    window->exposed = true;
    return MPI_SUCCESS;
}

int MPI_Win_shared_query_c(MPI_Win handle, int rank, MPI_Aint *bytes, MPI_Aint *unit, void *base)
{
    const struct tally tally = tally_begin(CALL_Win_shared_query);
    struct window *window = window_of(handle);
    if (!window)
        return window_forwarded(tally, handle, 0,
                                host()->Win_shared_query_c(handle, rank, bytes, unit, base));
    return tally_end(tally, SERVED, 0, shared_query(window, rank, bytes, unit, base));
}
ALSO_PMPI(Win_shared_query_c);

int MPI_Win_shared_query(MPI_Win handle, int rank, MPI_Aint *bytes, int *unit, void *base)
{
    const struct tally tally = tally_begin(CALL_Win_shared_query);
    struct window *window = window_of(handle);
    MPI_Aint wide_unit = 0;
    if (!window)
        return window_forwarded(tally, handle, 0,
                                host()->Win_shared_query(handle, rank, bytes, unit, base));
    const int result = shared_query(window, rank, bytes, unit ? &wide_unit : NULL, base);
    if (result == MPI_SUCCESS && unit)
        *unit = wide_unit <= INT_MAX ? (int)wide_unit : MPI_UNDEFINED;
    return tally_end(tally, SERVED, 0, result);
}
ALSO_PMPI(Win_shared_query);

int shmlane_win_served(MPI_Win handle, int *served, const char **reason)
{
    if (!handle_is(handle, HANDLE_WIN))
        return error_on_comm(MPI_COMM_SELF, MPI_ERR_WIN, "shmlane_win_served: win is not a window");
    if (!served)
        return error_on_window(handle, MPI_ERR_ARG, "shmlane_win_served: served is null");
    *served = window_of(handle) != NULL;
    if (reason)
        *reason = reason_text(*served ? SERVED : window_reason(handle));
    return MPI_SUCCESS;
}
