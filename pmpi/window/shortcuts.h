/* Shortcuts of the one-sided operations, for arrays of predefined types in memory that is reached
 * by address. One that returns false has done nothing, and leaves all errors to the general path.
 */
#ifndef PMPI_WINDOW_SHORTCUTS_H
#define PMPI_WINDOW_SHORTCUTS_H

#include "pmpi/type/table.h"
#include "pmpi/window/window.h"

/* Both sides are the same array of a predefined type. */
ALWAYS_INLINE const struct type *plain(const struct window *window, const void *local,
                                       MPI_Count count, MPI_Datatype handle, MPI_Count target_count,
                                       MPI_Datatype target_handle, int rank, MPI_Aint displacement,
                                       char **address, size_t *bytes)
{
    const struct type *type = type_builtin(handle);
    if (unlikely(!type || !local || handle != target_handle || count != target_count ||
                 (uint64_t)count > INT32_MAX))
        return NULL;
    *bytes = (size_t)count * type->layout.size;
    return window_reaches(window, rank, displacement, *bytes, address) ? type : NULL;
}

ALWAYS_INLINE bool quick_put(const struct window *window, const void *origin, MPI_Count count,
                             MPI_Datatype type, int rank, MPI_Aint displacement,
                             MPI_Count target_count, MPI_Datatype target_type)
{
    char *address;
    size_t bytes;
    if (!plain(window, origin, count, type, target_count, target_type, rank, displacement, &address,
               &bytes))
        return false;
    stores_in_flight = true;
    move_bytes(address, origin, bytes);
    return true;
}

ALWAYS_INLINE bool quick_get(const struct window *window, void *result, MPI_Count count,
                             MPI_Datatype type, int rank, MPI_Aint displacement,
                             MPI_Count target_count, MPI_Datatype target_type)
{
    char *address;
    size_t bytes;
    if (!plain(window, result, count, type, target_count, target_type, rank, displacement, &address,
               &bytes))
        return false;
    move_bytes(result, address, bytes);
    return true;
}

/* An update that is done in plain code, behind the closed gate. */
struct run_update {
    const struct type *type;
    const struct target *target;
    char *address;
    size_t bytes;
};

ALWAYS_INLINE bool find_run(const struct window *window, const void *local, MPI_Count count,
                            MPI_Datatype handle, int rank, MPI_Aint displacement, enum op op,
                            struct run_update *run)
{
    run->target = &window->targets[(unsigned)rank];
    run->type = plain(window, local, count, handle, count, handle, rank, displacement,
                      &run->address, &run->bytes);
    return likely(run->type) && likely(count > FEW_ELEMENTS) &&
           likely(run->type->standard_ops >> op & 1) && likely(!settings.lockfree) &&
           likely(!window->extensions);
}

/* For a run that lies in one stripe, which nobody else is using. */
ALWAYS_INLINE bool try_run(struct run_update run, const void *origin, void *result, enum op op)
{
    struct stripe *stripe = stripe_of(run.target->gate, run.address);
    if (unlikely(result && run.bytes > FETCH_STEP) ||
        unlikely((uintptr_t)run.address % STRIPE_BYTES + run.bytes > STRIPE_BYTES) ||
        unlikely(!stripe_try_close(stripe)))
        return false;
    stores_in_flight = true;
    update_run(run.type->element, op, run.address, origin, result, run.bytes);
    stripe_release(stripe);
    return true;
}

#endif
