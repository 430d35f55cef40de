/* The one-sided operations. Each has two stages, so that the shortest calls save no registers for
 * the others: wrap_ tries the shortcut for one element, and general_ all the rest. A call that
 * fetches may be polling, and ends with polling_tick. */
#include "pmpi/window/shortcuts.h"
#include "pmpi/window/transfer.h"

ALWAYS_INLINE bool has_member(MPI_Win win, int rank, struct window **window)
{
    return quick_member(win, rank, window) ||
           ((*window = window_of(win)) && is_member(*window, rank));
}

static NEVER_INLINE int general_put(const void *origin, MPI_Count count, MPI_Datatype type,
                                    int rank, MPI_Aint displacement, MPI_Count target_count,
                                    MPI_Datatype target_type, MPI_Win win)
{
    struct window *window;
    if (has_member(win, rank, &window) && quick_put(window, origin, count, type, rank, displacement,
                                                    target_count, target_type, false))
        return MPI_SUCCESS;
    return transfer_run(
        &(struct transfer){CALL_Put, win, ACTION_PUT, .origin = {origin, count, type},
                           .target = {NULL, target_count, target_type}, .rank = rank,
                           .displacement = displacement, .op = MPI_REPLACE});
}

INLINE_AT_LINK int wrap_MPI_Put(const void *origin, MPI_Count count, MPI_Datatype type, int rank,
                                MPI_Aint displacement, MPI_Count target_count,
                                MPI_Datatype target_type, MPI_Win win)
{
    struct window *window;
    if (likely(target_count == 1 && quick_member(win, rank, &window) &&
               quick_put(window, origin, count, type, rank, displacement, target_count, target_type,
                         true)))
        return MPI_SUCCESS;
    return general_put(origin, count, type, rank, displacement, target_count, target_type, win);
}

int wrap_MPI_Rput(const void *origin, MPI_Count count, MPI_Datatype type, int rank,
                  MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                  MPI_Win win, MPI_Request *request)
{
    return transfer_run(&(struct transfer){
        CALL_Rput, win, ACTION_PUT, .origin = {origin, count, type},
        .target = {NULL, target_count, target_type}, .rank = rank, .displacement = displacement,
        .op = MPI_REPLACE, .wants_request = true, .request = request});
}

static NEVER_INLINE int general_get(void *result, MPI_Count count, MPI_Datatype type, int rank,
                                    MPI_Aint displacement, MPI_Count target_count,
                                    MPI_Datatype target_type, MPI_Win win)
{
    struct window *window;
    if (has_member(win, rank, &window) && quick_get(window, result, count, type, rank, displacement,
                                                    target_count, target_type, false))
        return polling_tick();
    return transfer_run(
        &(struct transfer){CALL_Get, win, ACTION_GET, .result = {result, count, type},
                           .target = {NULL, target_count, target_type}, .rank = rank,
                           .displacement = displacement, .op = MPI_NO_OP});
}

INLINE_AT_LINK int wrap_MPI_Get(void *result, MPI_Count count, MPI_Datatype type, int rank,
                                MPI_Aint displacement, MPI_Count target_count,
                                MPI_Datatype target_type, MPI_Win win)
{
    struct window *window;
    if (likely(target_count == 1 && quick_member(win, rank, &window) &&
               quick_get(window, result, count, type, rank, displacement, target_count, target_type,
                         true)))
        return polling_tick();
    return general_get(result, count, type, rank, displacement, target_count, target_type, win);
}

int wrap_MPI_Rget(void *result, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
                  MPI_Count target_count, MPI_Datatype target_type, MPI_Win win,
                  MPI_Request *request)
{
    return transfer_run(&(struct transfer){
        CALL_Rget, win, ACTION_GET, .result = {result, count, type},
        .target = {NULL, target_count, target_type}, .rank = rank, .displacement = displacement,
        .op = MPI_NO_OP, .wants_request = true, .request = request});
}

static NEVER_INLINE int general_accumulate(const void *origin, MPI_Count count, MPI_Datatype type,
                                           int rank, MPI_Aint displacement, MPI_Count target_count,
                                           MPI_Datatype target_type, MPI_Op op, MPI_Win win)
{
    struct window *window;
    if (has_member(win, rank, &window) && quick_update(window, origin, count, type, NULL, rank,
                                                       displacement, target_count, target_type, op))
        return MPI_SUCCESS;
    return transfer_run(&(struct transfer){CALL_Accumulate, win, ACTION_UPDATE,
                                           .origin = {origin, count, type},
                                           .target = {NULL, target_count, target_type},
                                           .rank = rank, .displacement = displacement, .op = op});
}

INLINE_AT_LINK int wrap_MPI_Accumulate(const void *origin, MPI_Count count, MPI_Datatype type,
                                       int rank, MPI_Aint displacement, MPI_Count target_count,
                                       MPI_Datatype target_type, MPI_Op op, MPI_Win win)
{
    struct window *window;
    if (likely(target_count == 1 && quick_member(win, rank, &window) &&
               quick_update(window, origin, count, type, NULL, rank, displacement, target_count,
                            target_type, op)))
        return MPI_SUCCESS;
    return general_accumulate(origin, count, type, rank, displacement, target_count, target_type,
                              op, win);
}

int wrap_MPI_Raccumulate(const void *origin, MPI_Count count, MPI_Datatype type, int rank,
                         MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                         MPI_Op op, MPI_Win win, MPI_Request *request)
{
    return transfer_run(&(struct transfer){
        CALL_Raccumulate, win, ACTION_UPDATE, .origin = {origin, count, type},
        .target = {NULL, target_count, target_type}, .rank = rank, .displacement = displacement,
        .op = op, .wants_request = true, .request = request});
}

static NEVER_INLINE int general_get_accumulate(const void *origin, MPI_Count count,
                                               MPI_Datatype type, void *result,
                                               MPI_Count result_count, MPI_Datatype result_type,
                                               int rank, MPI_Aint displacement,
                                               MPI_Count target_count, MPI_Datatype target_type,
                                               MPI_Op op, MPI_Win win)
{
    struct window *window;
    if (has_member(win, rank, &window) && result && result_count == target_count &&
        result_type == target_type &&
        quick_update(window, origin, count, type, result, rank, displacement, target_count,
                     target_type, op))
        return polling_tick();
    return transfer_run(&(struct transfer){
        CALL_Get_accumulate, win, ACTION_FETCH_UPDATE, .origin = {origin, count, type},
        .result = {result, result_count, result_type}, .target = {NULL, target_count, target_type},
        .rank = rank, .displacement = displacement, .op = op});
}

int wrap_MPI_Get_accumulate(const void *origin, MPI_Count count, MPI_Datatype type, void *result,
                            MPI_Count result_count, MPI_Datatype result_type, int rank,
                            MPI_Aint displacement, MPI_Count target_count, MPI_Datatype target_type,
                            MPI_Op op, MPI_Win win)
{
    struct window *window;
    if (likely(target_count == 1 && quick_member(win, rank, &window) && result &&
               result_count == target_count && result_type == target_type &&
               quick_update(window, origin, count, type, result, rank, displacement, target_count,
                            target_type, op)))
        return polling_tick();
    return general_get_accumulate(origin, count, type, result, result_count, result_type, rank,
                                  displacement, target_count, target_type, op, win);
}

int wrap_MPI_Rget_accumulate(const void *origin, MPI_Count count, MPI_Datatype type, void *result,
                             MPI_Count result_count, MPI_Datatype result_type, int rank,
                             MPI_Aint displacement, MPI_Count target_count,
                             MPI_Datatype target_type, MPI_Op op, MPI_Win win, MPI_Request *request)
{
    return transfer_run(&(struct transfer){
        CALL_Rget_accumulate, win, ACTION_FETCH_UPDATE, .origin = {origin, count, type},
        .result = {result, result_count, result_type}, .target = {NULL, target_count, target_type},
        .rank = rank, .displacement = displacement, .op = op, .wants_request = true,
        .request = request});
}

static NEVER_INLINE int general_fetch_and_op(const void *origin, void *result, MPI_Datatype type,
                                             int rank, MPI_Aint displacement, MPI_Op op,
                                             MPI_Win win)
{
    struct window *window;
    if (has_member(win, rank, &window) && result &&
        quick_element(window, origin, result, type, rank, displacement, op))
        return polling_tick();
    return transfer_run(&(struct transfer){CALL_Fetch_and_op, win, ACTION_FETCH_UPDATE,
                                           .origin = {origin, 1, type}, .result = {result, 1, type},
                                           .target = {NULL, 1, type}, .rank = rank,
                                           .displacement = displacement, .single = true, .op = op});
}

int wrap_MPI_Fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank,
                          MPI_Aint displacement, MPI_Op op, MPI_Win win)
{
    struct window *window;
    if (likely(quick_member(win, rank, &window) && result &&
               quick_element(window, origin, result, type, rank, displacement, op)))
        return polling_tick();
    return general_fetch_and_op(origin, result, type, rank, displacement, op, win);
}

static NEVER_INLINE int general_compare_and_swap(const void *origin, const void *compare,
                                                 void *result, MPI_Datatype type, int rank,
                                                 MPI_Aint displacement, MPI_Win win)
{
    struct window *window;
    if (has_member(win, rank, &window) &&
        (quick_compare_swap(window, origin, compare, result, type, rank, displacement, 8) ||
         quick_compare_swap(window, origin, compare, result, type, rank, displacement, 4)))
        return polling_tick();
    return transfer_run(&(struct transfer){
        CALL_Compare_and_swap, win, ACTION_COMPARE_SWAP, .origin = {origin, 1, type},
        .result = {result, 1, type}, .target = {NULL, 1, type}, .rank = rank,
        .displacement = displacement, .single = true, .compare = compare, .op = MPI_REPLACE});
}

int wrap_MPI_Compare_and_swap(const void *origin, const void *compare, void *result,
                              MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Win win)
{
    struct window *window;
    if (likely(quick_member(win, rank, &window) &&
               quick_compare_swap(window, origin, compare, result, type, rank, displacement, 8)))
        return polling_tick();
    return general_compare_and_swap(origin, compare, result, type, rank, displacement, win);
}
