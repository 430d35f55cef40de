/* Wrappers that ask about a window or annotate it, which its proxy window would answer wrongly. */
#include "pmpi/window/queries.h"

#include "pmpi/core/info.h"
#include "pmpi/core/world.h"

#include <limits.h>
#include <stdlib.h>

/* C gets the address of a number. Fortran gets the number. */
static bool answer(struct window_record *record, int key, bool by_value, void *value)
{
    int *const number = key == MPI_WIN_DISP_UNIT       ? &record->disp_unit
                        : key == MPI_WIN_CREATE_FLAVOR ? &record->flavor
                        : key == MPI_WIN_MODEL         ? &record->model
                                                       : NULL;
    intptr_t result;
    if (number)
        result = by_value ? *number : (intptr_t)number;
    else if (key == MPI_WIN_SIZE)
        result = by_value ? record->bytes : (intptr_t)&record->bytes;
    else if (key == MPI_WIN_BASE)
        result = (intptr_t)record->base;
    else
        return false;
    memcpy(value, &result, sizeof result);
    return true;
}

bool window_answers(MPI_Win handle, int key, bool by_value, void *value, int *found)
{
    const struct window *window = window_of(handle);
    if (!window || !value || !found || !answer(record_of(window), key_in_c(key), by_value, value))
        return false;
    *found = true;
    return true;
}

int wrap_MPI_Win_get_attr(MPI_Win handle, int key, void *value, int *found)
{
    return window_answers(handle, key, key_is_fortrans(key), value, found)
               ? MPI_SUCCESS
               : forward_MPI_Win_get_attr(handle, key, value, found);
}

int wrap_MPII_Win_get_attr(MPI_Win handle, int key, void *value, int *found, int form)
{
    return window_answers(handle, key, key_is_fortrans(key), value, found)
               ? MPI_SUCCESS
               : forward_MPII_Win_get_attr(handle, key, value, found, form);
}

static MPI_Win marked(MPI_Win handle)
{
    const struct window *window = window_of(handle);
    if (window)
        record_of(window)->proxy.marked = true;
    return handle;
}

static void forget_key(struct window_record *record, int key)
{
    self_lock();
    size_t kept = 0;
    for (size_t i = 0; i < record->key_count; i++)
        if (record->keys[i] != key)
            record->keys[kept++] = record->keys[i];
    record->key_count = kept;
    self_unlock();
}

/* Without memory the key is not noted, and the host deletes the attribute with the handle. */
int window_note_key(int result, MPI_Win handle, int key)
{
    const struct window *window = result == MPI_SUCCESS ? window_of(marked(handle)) : NULL;
    if (!window)
        return result;
    struct window_record *record = record_of(window);
    forget_key(record, key);
    self_lock();
    int *keys = realloc(record->keys, (record->key_count + 1) * sizeof *keys);
    if (keys)
        (record->keys = keys)[record->key_count++] = key;
    self_unlock();
    return result;
}

int wrap_MPI_Win_set_attr(MPI_Win handle, int key, void *value)
{
    return window_note_key(forward_MPI_Win_set_attr(handle, key, value), handle, key);
}

int wrap_MPII_Win_set_attr(MPI_Win handle, int key, void *value, int form)
{
    return window_note_key(forward_MPII_Win_set_attr(handle, key, value, form), handle, key);
}

int window_delete_attribute(struct window *window, int key)
{
    const int result = host.Win_delete_attr(window_handle(window), key);
    if (result == MPI_SUCCESS)
        forget_key(record_of(window), key);
    return result;
}

int wrap_MPI_Win_delete_attr(MPI_Win handle, int key)
{
    struct window *window = window_of(handle);
    return window ? window_delete_attribute(window, key) : forward_MPI_Win_delete_attr(handle, key);
}

int wrap_MPI_Win_set_name(MPI_Win handle, const char *name)
{
    return forward_MPI_Win_set_name(marked(handle), name);
}

int wrap_MPI_Win_set_info(MPI_Win handle, MPI_Info info)
{
    return forward_MPI_Win_set_info(marked(handle), info);
}

int wrap_MPI_Win_get_info(MPI_Win handle, MPI_Info *info)
{
    const struct window *window = window_of(handle);
    const int result = info_add_extensions(forward_MPI_Win_get_info(handle, info),
                                           window && window->extensions, info);
    return result == MPI_SUCCESS && window && window->early_fences
               ? host.Info_set(*info, EARLY_FENCE_KEY, "true")
               : result;
}

int wrap_MPI_Win_get_group(MPI_Win handle, MPI_Group *group)
{
    const struct window *window = window_of(handle);
    if (!window || !group)
        return forward_MPI_Win_get_group(handle, group);
    return host.Group_union(record_of(window)->group, MPI_GROUP_EMPTY, group);
}

/* A peer that leaves a fence early could not know that it must wait for this rank's stores. */
static size_t addressable_bytes(const struct window *window, int rank)
{
    return window->early_fences && rank != window->rank ? 0 : window->targets[rank].direct_bytes;
}

/* As MPI 4.1 has it: memory that cannot be reached by address has a size of 0. */
static int shared_query(struct window *window, int rank, MPI_Aint *bytes, MPI_Aint *unit,
                        void *base_pointer)
{
    if (window->flavor == FLAVOR_DYNAMIC)
        return error_on_window(window_handle(window), MPI_ERR_RMA_FLAVOR,
                               "MPI_Win_shared_query: the window is dynamic");
    if (!bytes || !unit || !base_pointer)
        return error_on_window(window_handle(window), MPI_ERR_ARG,
                               "MPI_Win_shared_query: a result is null");
    if (rank == MPI_PROC_NULL) { /* the first that has memory */
        for (rank = 0; rank < window->size && addressable_bytes(window, rank) == 0;)
            rank++;
        rank %= window->size;
    }
    if (!is_member(window, rank))
        return error_on_window(window_handle(window), MPI_ERR_RANK,
                               "MPI_Win_shared_query: rank %d is not in the window", rank);
    const struct target *target = &window->targets[rank];
    *bytes = (MPI_Aint)addressable_bytes(window, rank);
    const void *base = *bytes > 0 || window->contiguous ? target->base : NULL;
    *unit = target->disp_unit;
    memcpy(base_pointer, &base, sizeof base);
    window->exposed = true;
    return MPI_SUCCESS;
}

int wrap_MPI_Win_shared_query_c(MPI_Win win, int rank, MPI_Aint *bytes, MPI_Aint *unit, void *base)
{
    struct window *window = window_for_call(win);
    return window ? shared_query(window, rank, bytes, unit, base)
                  : forward_MPI_Win_shared_query_c(win, rank, bytes, unit, base);
}

int wrap_MPI_Win_shared_query(MPI_Win win, int rank, MPI_Aint *bytes, int *unit, void *base)
{
    struct window *window = window_for_call(win);
    MPI_Aint wide_unit = 0;
    if (!window)
        return forward_MPI_Win_shared_query(win, rank, bytes, unit, base);
    const int result = shared_query(window, rank, bytes, unit ? &wide_unit : NULL, base);
    if (result == MPI_SUCCESS && unit)
        *unit = wide_unit <= INT_MAX ? (int)wide_unit : MPI_UNDEFINED;
    return result;
}

/* The host would count notifications on the proxy, which no operation reaches. */
int wrap_MPIX_Win_create_notify(MPI_Win win, int count)
{
    if (host.Win_create_notify && !window_of(win))
        return forward_MPIX_Win_create_notify(win, count);
    return error_on_window(win, MPI_ERR_UNSUPPORTED_OPERATION, "MPIX_Win_create_notify: %s",
                           host.Win_create_notify
                               ? "notified access needs the host's windows; set SHMLANE_DISABLE=rma"
                               : "the program's MPI does not have this call");
}
