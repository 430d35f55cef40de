/* Shortcuts of the one-sided operations, for predefined types in memory that is reached by address.
 * One that returns false has done nothing, and leaves all errors to the general path. */
#ifndef PMPI_WINDOW_SHORTCUTS_H
#define PMPI_WINDOW_SHORTCUTS_H

#include "atomics/hardware.h"
#include "pmpi/type/table.h"
#include "pmpi/window/window.h"

ALWAYS_INLINE bool enter(const struct window *window, int rank, MPI_Aint displacement, size_t width,
                         char **address, struct hazard_slot **hazard_slot)
{
    if (unlikely(!window_reaches(window, rank, displacement, width, address) ||
                 ((uintptr_t)*address & (width - 1)) != 0 || !(*hazard_slot = this_hazard_slot)))
        return false;
    return gate_try_enter(*hazard_slot, stripe_of(window->targets[(unsigned)rank].gate, *address));
}

ALWAYS_INLINE bool take(enum shortcut shortcut, size_t width, const struct window *window,
                        const void *origin, void *result, int rank, MPI_Aint displacement)
{
    char *address;
    struct hazard_slot *hazard_slot;
    if (unlikely(shortcut_reads_origin(shortcut) ? !origin : !result) ||
        !enter(window, rank, displacement, width, &address, &hazard_slot))
        return false;
    hardware_shortcut(shortcut, address, origin, result);
    gate_leave(hazard_slot);
    return true;
}

/* Each branch has a constant width, which halves its instructions. */
ALWAYS_INLINE bool quick_element(const struct window *window, const void *origin, void *result,
                                 MPI_Datatype handle, int rank, MPI_Aint displacement, MPI_Op op)
{
    const struct type *type = type_builtin(handle);
    if (unlikely(!type))
        return false;
    if (likely(op == MPI_SUM && type->shortcuts[OP_SUM] == SHORTCUT_ADD_64))
        return take(SHORTCUT_ADD_64, 8, window, origin, result, rank, displacement);
    if (op == MPI_SUM && type->shortcuts[OP_SUM] == SHORTCUT_ADD_DOUBLE)
        return take(SHORTCUT_ADD_DOUBLE, 8, window, origin, result, rank, displacement);
    const enum shortcut shortcut =
        op_of(op) < OP_COUNT ? type->shortcuts[op_of(op)] : SHORTCUT_NONE;
    if (shortcut_is_wide(shortcut))
        return take(shortcut, 8, window, origin, result, rank, displacement);
    return shortcut && take(shortcut, 4, window, origin, result, rank, displacement);
}

ALWAYS_INLINE bool quick_compare_swap(const struct window *window, const void *origin,
                                      const void *compare, void *result, MPI_Datatype handle,
                                      int rank, MPI_Aint displacement, size_t width)
{
    const struct type *type = type_builtin(handle);
    char *address;
    struct hazard_slot *hazard_slot;
    if (unlikely(!type ||
                 type->shortcuts[OP_SUM] != (width == 8 ? SHORTCUT_ADD_64 : SHORTCUT_ADD_32) ||
                 !origin || !compare || !result) ||
        !enter(window, rank, displacement, width, &address, &hazard_slot))
        return false;
    hardware_compare_swap(width, address, origin, compare, result);
    gate_leave(hazard_slot);
    return true;
}

/* Both sides are the same array of a predefined type. */
ALWAYS_INLINE const struct type *plain(const struct window *window, const void *local,
                                       MPI_Count count, MPI_Datatype handle, MPI_Count target_count,
                                       MPI_Datatype target_handle, int rank, MPI_Aint displacement,
                                       bool one_word, char **address, size_t *bytes)
{
    const struct type *type = type_builtin(handle);
    if (unlikely(!type || !local || handle != target_handle || count != target_count ||
                 (uint64_t)count > INT32_MAX))
        return NULL;
    *bytes = (size_t)count * type->layout.size;
    if (one_word && unlikely(*bytes != 8))
        return NULL;
    return window_reaches(window, rank, displacement, *bytes, address) ? type : NULL;
}

/* With `one_word`, only for 8 bytes. */
ALWAYS_INLINE bool quick_put(const struct window *window, const void *origin, MPI_Count count,
                             MPI_Datatype type, int rank, MPI_Aint displacement,
                             MPI_Count target_count, MPI_Datatype target_type, bool one_word)
{
    char *address;
    size_t bytes;
    if (!plain(window, origin, count, type, target_count, target_type, rank, displacement, one_word,
               &address, &bytes))
        return false;
    stores_in_flight = true;
    move_bytes(address, origin, bytes);
    return true;
}

ALWAYS_INLINE bool quick_get(const struct window *window, void *result, MPI_Count count,
                             MPI_Datatype type, int rank, MPI_Aint displacement,
                             MPI_Count target_count, MPI_Datatype target_type, bool one_word)
{
    char *address;
    size_t bytes;
    if (!plain(window, result, count, type, target_count, target_type, rank, displacement, one_word,
               &address, &bytes))
        return false;
    move_bytes(result, address, bytes);
    return true;
}

/* After a death it declines, and the general path then meets the same closed stripe. */
ALWAYS_INLINE bool quick_run(const struct window *window, const void *origin, void *result,
                             MPI_Count count, MPI_Datatype handle, int rank, MPI_Aint displacement,
                             enum op op)
{
    char *address;
    size_t bytes;
    const struct type *type = plain(window, op == OP_NO_OP ? result : origin, count, handle, count,
                                    handle, rank, displacement, false, &address, &bytes);
    if (!type || count <= FEW_ELEMENTS || !(type->standard_ops >> op & 1) || settings.lockfree ||
        window->extensions)
        return false;
    const struct target *target = &window->targets[rank];
    struct stripe *stripe = stripe_of(target->gate, address);
    if (bytes > FETCH_STEP || (uintptr_t)address % STRIPE_BYTES + bytes > STRIPE_BYTES ||
        !stripe_try_close(stripe))
        return access_update_run(target->peer, type->element, op, type->layout.size, address,
                                 origin, result, bytes) == FAULT_NONE;
    stores_in_flight = true;
    update_run(type->element, op, address, origin, result, bytes);
    stripe_release(stripe);
    return true;
}

ALWAYS_INLINE bool quick_update(const struct window *window, const void *origin, MPI_Count count,
                                MPI_Datatype type, void *result, int rank, MPI_Aint displacement,
                                MPI_Count target_count, MPI_Datatype target_type, MPI_Op op)
{
    if (unlikely(op != MPI_NO_OP && (count != target_count || type != target_type)))
        return false;
    if (likely(target_count == 1))
        return quick_element(window, origin, result, target_type, rank, displacement, op);
    return quick_run(window, origin, result, target_count, target_type, rank, displacement,
                     op_of(op));
}

#endif
