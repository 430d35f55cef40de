/* Wrappers of the one-sided operations. Each first tries a shortcut for predefined types in memory
 * that it can reach by address. A shortcut that does not apply has done nothing, and leaves all
 * errors to the general path. */
#include "atomics/hardware.h"
#include "pmpi/errors.h"
#include "pmpi/transfer.h"

ALWAYS_INLINE bool enter(const struct window *window, int rank, MPI_Aint displacement, size_t width,
                         char **address, struct lane **lane)
{
    if (unlikely(!window_reaches(window, rank, displacement, width, address) ||
                 ((uintptr_t)*address & (width - 1)) != 0 || !(*lane = this_lane)))
        return false;
    return gate_try_enter(*lane, stripe_of(window->targets[(unsigned)rank].gate, *address));
}

ALWAYS_INLINE bool take(enum shortcut shortcut, size_t width, const struct window *window,
                        const void *origin, void *result, int rank, MPI_Aint displacement)
{
    char *address;
    struct lane *lane;
    if (unlikely(shortcut_reads_origin(shortcut) ? !origin : !result) ||
        !enter(window, rank, displacement, width, &address, &lane))
        return false;
    hardware_shortcut(shortcut, address, origin, result);
    gate_leave(lane);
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
    struct lane *lane;
    if (unlikely(!type ||
                 type->shortcuts[OP_SUM] != (width == 8 ? SHORTCUT_ADD_64 : SHORTCUT_ADD_32) ||
                 !origin || !compare || !result) ||
        !enter(window, rank, displacement, width, &address, &lane))
        return false;
    hardware_compare_swap(width, address, origin, compare, result);
    gate_leave(lane);
    return true;
}

/* Both sides are the same array of a predefined type. */
ALWAYS_INLINE const struct type *plain(const struct window *window, const void *local,
                                       MPI_Count count, MPI_Datatype handle, MPI_Count target_count,
                                       MPI_Datatype target_handle, int rank, MPI_Aint displacement,
                                       bool word, char **address, size_t *bytes)
{
    const struct type *type = type_builtin(handle);
    if (unlikely(!type || !local || handle != target_handle || count != target_count ||
                 (uint64_t)count > INT32_MAX))
        return NULL;
    *bytes = (size_t)count * type->layout.size;
    if (word && unlikely(*bytes != 8))
        return NULL;
    return window_reaches(window, rank, displacement, *bytes, address) ? type : NULL;
}

#define TARGET_PARAMETERS(Count)                                                                   \
    int rank, MPI_Aint displacement, Count target_count, MPI_Datatype target_type
#define TARGET_ARGUMENTS rank, displacement, target_count, target_type
#define TARGET_FIELDS                                                                              \
    .target = {NULL, target_count, target_type}, .rank = rank, .displacement = displacement

/* With `word`, only for 8 bytes. */
ALWAYS_INLINE bool quick_put(const struct window *window, const void *origin, MPI_Count count,
                             MPI_Datatype type, TARGET_PARAMETERS(MPI_Count), bool word)
{
    char *address;
    size_t bytes;
    if (!plain(window, origin, count, type, target_count, target_type, rank, displacement, word,
               &address, &bytes))
        return false;
    stores_in_flight = true;
    move_bytes(address, origin, bytes);
    return true;
}

ALWAYS_INLINE bool quick_get(const struct window *window, void *result, MPI_Count count,
                             MPI_Datatype type, TARGET_PARAMETERS(MPI_Count), bool word)
{
    char *address;
    size_t bytes;
    if (!plain(window, result, count, type, target_count, target_type, rank, displacement, word,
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
                                MPI_Datatype type, void *result, TARGET_PARAMETERS(MPI_Count),
                                MPI_Op op)
{
    if (unlikely(op != MPI_NO_OP && (count != target_count || type != target_type)))
        return false;
    if (likely(target_count == 1))
        return quick_element(window, origin, result, target_type, rank, displacement, op);
    return quick_run(window, origin, result, target_count, target_type, rank, displacement,
                     op_of(op));
}

static int conclude(struct tally tally, MPI_Win handle, const struct transfer *transfer, int result)
{
    return window_forwarded(tally, handle, result ? 0 : transfer_bytes(transfer), result);
}

/* `shortcut` is tried here too, for a window that is not among the quick ones. */
#define GENERAL(counted, function, arguments, fields, shortcut)                                    \
    const struct tally tally = tally_begin(CALL_##counted);                                        \
    struct window *window = window_of(handle);                                                     \
    const struct transfer transfer = {LIST fields};                                                \
    if (window && quick_entry(handle)->window != window && is_member(window, rank) && (shortcut))  \
        return tally_end(tally, SERVED, transfer_bytes(&transfer), polling_tick());                \
    if (window)                                                                                    \
        return transfer_serve(tally, window, &transfer);                                           \
    const int refused = transfer_vet(tally, handle, &transfer);                                    \
    return conclude(tally, handle, &transfer, refused ? refused : host()->function arguments)

/* An operation has three stages, so that the short ones save no registers for the long ones. The
 * first is for calls with `one` element, and tries `shortcut` with `word` set; the second tries it
 * in full. `ending` is polling_tick() for a call that fetches. */
#define OPERATION(name, c, parameters, arguments, fields, one, shortcut, ending)                   \
    static NEVER_INLINE int general_##name##c(LIST parameters, MPI_Win handle)                     \
    {                                                                                              \
        const bool word __attribute__((unused)) = false;                                           \
        GENERAL(name, name##c, (LIST arguments, handle), fields, shortcut);                        \
    }                                                                                              \
    static NEVER_INLINE int plain_##name##c(LIST parameters, MPI_Win handle)                       \
    {                                                                                              \
        const bool word __attribute__((unused)) = false;                                           \
        struct window *window;                                                                     \
        if (quick_member(handle, rank, &window) && (shortcut))                                     \
            return ending;                                                                         \
        return general_##name##c(LIST arguments, handle);                                          \
    }                                                                                              \
    int MPI_##name##c(LIST parameters, MPI_Win handle)                                             \
    {                                                                                              \
        const bool word __attribute__((unused)) = true;                                            \
        struct window *window;                                                                     \
        if (likely((one) && quick_member(handle, rank, &window) && (shortcut)))                    \
            return ending;                                                                         \
        return plain_##name##c(LIST arguments, handle);                                            \
    }                                                                                              \
    ALSO_PMPI(name##c)

#define WITH_REQUEST(name, requested, c, parameters, arguments, fields, shortcut, ending)          \
    int MPI_##requested##c(LIST parameters, MPI_Win handle, MPI_Request *request)                  \
    {                                                                                              \
        GENERAL(requested, requested##c, (LIST arguments, handle, request),                        \
                (LIST fields, .wants_request = true, .request = request), false);                  \
    }                                                                                              \
    ALSO_PMPI(requested##c);                                                                       \
    OPERATION(name, c, parameters, arguments, fields, target_count == 1, shortcut, ending)

// clang-format off
#define WIDTH(c, Count)                                                                            \
    WITH_REQUEST(Put, Rput, c,                                                                     \
        (const void *origin, Count count, MPI_Datatype type, TARGET_PARAMETERS(Count)),            \
        (origin, count, type, TARGET_ARGUMENTS),                                                   \
        (ACTION_PUT, .origin = {origin, count, type}, TARGET_FIELDS, .op = MPI_REPLACE),           \
        quick_put(window, origin, count, type, TARGET_ARGUMENTS, word), MPI_SUCCESS);              \
    WITH_REQUEST(Get, Rget, c,                                                                     \
        (void *result, Count count, MPI_Datatype type, TARGET_PARAMETERS(Count)),                  \
        (result, count, type, TARGET_ARGUMENTS),                                                   \
        (ACTION_GET, .result = {result, count, type}, TARGET_FIELDS, .op = MPI_NO_OP),             \
        quick_get(window, result, count, type, TARGET_ARGUMENTS, word), polling_tick());           \
    WITH_REQUEST(Accumulate, Raccumulate, c,                                                       \
        (const void *origin, Count count, MPI_Datatype type, TARGET_PARAMETERS(Count), MPI_Op op), \
        (origin, count, type, TARGET_ARGUMENTS, op),                                               \
        (ACTION_UPDATE, .origin = {origin, count, type}, TARGET_FIELDS, .op = op),                 \
        quick_update(window, origin, count, type, NULL, TARGET_ARGUMENTS, op), MPI_SUCCESS);       \
    WITH_REQUEST(Get_accumulate, Rget_accumulate, c,                                               \
        (const void *origin, Count count, MPI_Datatype type, void *result, Count result_count,     \
         MPI_Datatype result_type, TARGET_PARAMETERS(Count), MPI_Op op),                           \
        (origin, count, type, result, result_count, result_type, TARGET_ARGUMENTS, op),            \
        (ACTION_FETCH_UPDATE, .origin = {origin, count, type},                                     \
         .result = {result, result_count, result_type}, TARGET_FIELDS, .op = op),                  \
        result && result_count == target_count && result_type == target_type &&                    \
            quick_update(window, origin, count, type, result, TARGET_ARGUMENTS, op),               \
        polling_tick())

WIDTH(, int);
WIDTH(_c, MPI_Count);

#define SINGLE_FIELDS .origin = {origin, 1, type}, .result = {result, 1, type},                    \
    .target = {NULL, 1, type}, .rank = rank, .displacement = displacement, .single = true

OPERATION(Fetch_and_op, ,
    (const void *origin, void *result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op),
    (origin, result, type, rank, displacement, op),
    (ACTION_FETCH_UPDATE, SINGLE_FIELDS, .op = op), true,
    result && quick_element(window, origin, result, type, rank, displacement, op),
    polling_tick());

OPERATION(Compare_and_swap, ,
    (const void *origin, const void *compare, void *result, MPI_Datatype type, int rank,
     MPI_Aint displacement),
    (origin, compare, result, type, rank, displacement),
    (ACTION_COMPARE_SWAP, SINGLE_FIELDS, .compare = compare, .op = MPI_REPLACE), true,
    quick_compare_swap(window, origin, compare, result, type, rank, displacement, 8) ||
        (!word && quick_compare_swap(window, origin, compare, result, type, rank, displacement, 4)),
    polling_tick());
// clang-format on
