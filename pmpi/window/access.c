/* The one-sided operations. Each has stages, so that the shortest calls save no registers for the
 * others: wrap_ tries the shortcut for the commonest single elements, and general_ comes last. A
 * call that fetches may be polling, and ends with polling_tick.
 *
 * Tests of plain arguments stand between those that load. Side by side, GCC would merge them into
 * longer code without branches. */
#include "pmpi/window/shortcuts.h"
#include "pmpi/window/transfer.h"
#include "pmpi/window/words.h"

ALWAYS_INLINE bool has_member(MPI_Win win, int rank, struct window **window)
{
    return likely(quick_member(win, rank, window)) ||
           ((*window = window_of(win)) && is_member(*window, rank));
}

static NEVER_INLINE int general_put(const void *origin, MPI_Count count, MPI_Datatype type,
                                    int rank, MPI_Aint displacement, MPI_Count target_count,
                                    MPI_Datatype target_type, MPI_Win win)
{
    struct window *window;
    if (has_member(win, rank, &window) &&
        quick_put(window, origin, count, type, rank, displacement, target_count, target_type))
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
    char *address;
    if (likely(count == 1) && likely(type_is_word(type, WORD_ANY_64)) &&
        likely(target_count == 1) && likely(quick_member(win, rank, &window)) &&
        likely(type == target_type) &&
        likely(window_reaches(window, rank, displacement, 8, &address)) && likely(origin)) {
        stores_in_flight = true;
        memmove(address, origin, 8);
        return MPI_SUCCESS;
    }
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

/* A long fetch takes the time of many polls, and the host must be driven all the same. */
static int polls_for(MPI_Count elements)
{
    enum { ELEMENTS_PER_POLL = 128 };
    return 1 + (int)(elements / ELEMENTS_PER_POLL);
}

static NEVER_INLINE int general_get(void *result, MPI_Count count, MPI_Datatype type, int rank,
                                    MPI_Aint displacement, MPI_Count target_count,
                                    MPI_Datatype target_type, MPI_Win win)
{
    struct window *window;
    if (has_member(win, rank, &window) &&
        quick_get(window, result, count, type, rank, displacement, target_count, target_type))
        return polling_ticks(polls_for(count));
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
    char *address;
    if (likely(count == 1) && likely(type_is_word(type, WORD_ANY_64)) &&
        likely(target_count == 1) && likely(quick_member(win, rank, &window)) &&
        likely(type == target_type) &&
        likely(window_reaches(window, rank, displacement, 8, &address)) && likely(result)) {
        memmove(result, address, 8);
        return polling_tick();
    }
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
    return transfer_run(&(struct transfer){CALL_Accumulate, win, ACTION_UPDATE,
                                           .origin = {origin, count, type},
                                           .target = {NULL, target_count, target_type},
                                           .rank = rank, .displacement = displacement, .op = op});
}

/* Both sides have the same count and type. */
static NEVER_INLINE int accumulate_alike(const void *origin, MPI_Count count, MPI_Datatype type,
                                         int rank, MPI_Aint displacement, MPI_Op op, MPI_Win win)
{
    return general_accumulate(origin, count, type, rank, displacement, count, type, op, win);
}

static NEVER_INLINE int accumulate_stripes(const void *origin, size_t bytes,
                                           const struct type *type, int peer, char *address,
                                           enum op op, MPI_Win win)
{
    const enum fault fault =
        access_update_run(peer, type->element, op, type->layout.size, address, origin, NULL, bytes);
    return fault ? window_result(window_of(win), CALL_Accumulate, fault) : MPI_SUCCESS;
}

static NEVER_INLINE int accumulate_run(const void *origin, MPI_Count count, MPI_Datatype type,
                                       int rank, MPI_Aint displacement, MPI_Op op, MPI_Win win)
{
    struct window *window;
    struct run_update run;
    if (unlikely(!has_member(win, rank, &window)) || unlikely(op_of(op) >= OP_NO_OP) ||
        !find_run(window, origin, count, type, rank, displacement, op_of(op), &run))
        return accumulate_alike(origin, count, type, rank, displacement, op, win);
    if (likely(try_run(run, origin, NULL, op_of(op))))
        return MPI_SUCCESS;
    return accumulate_stripes(origin, run.bytes, run.type, run.target->peer, run.address, op_of(op),
                              win);
}

static NEVER_INLINE int accumulate_one(const void *origin, MPI_Op op, MPI_Datatype type, int rank,
                                       MPI_Aint displacement, MPI_Win win)
{
    const enum shortcut shortcut = shortcut_of(type, op);
    struct window *window;
    struct word word;
    if (likely(has_member(win, rank, &window) &&
               find_any_word(shortcut, window, origin, NULL, rank, displacement, &word)))
        return update_word(CALL_Accumulate, shortcut, word, origin, NULL, win);
    return accumulate_alike(origin, 1, type, rank, displacement, op, win);
}

ALWAYS_INLINE int add_word(enum shortcut shortcut, const void *origin, MPI_Datatype type, int rank,
                           MPI_Aint displacement, MPI_Win win)
{
    struct window *window;
    struct word word;
    if (likely(quick_member(win, rank, &window)) && likely(origin) &&
        find_word(window, rank, displacement, shortcut_width(shortcut), &word))
        return update_word(CALL_Accumulate, shortcut, word, origin, NULL, win);
    return accumulate_one(origin, MPI_SUM, type, rank, displacement, win);
}

INLINE_AT_LINK int wrap_MPI_Accumulate(const void *origin, MPI_Count count, MPI_Datatype type,
                                       int rank, MPI_Aint displacement, MPI_Count target_count,
                                       MPI_Datatype target_type, MPI_Op op, MPI_Win win)
{
    if (unlikely(count != target_count) || unlikely(type != target_type))
        return general_accumulate(origin, count, type, rank, displacement, target_count,
                                  target_type, op, win);
    if (unlikely(count != 1))
        return accumulate_run(origin, count, type, rank, displacement, op, win);
    if (likely(op == MPI_SUM)) {
        if (likely(type_is_word(type, WORD_DOUBLE)))
            return add_word(SHORTCUT_ADD_DOUBLE, origin, type, rank, displacement, win);
        if (likely(type_is_word(type, WORD_INTEGER_64)))
            return add_word(SHORTCUT_ADD_64, origin, type, rank, displacement, win);
        if (likely(type_is_word(type, WORD_INTEGER_32)))
            return add_word(SHORTCUT_ADD_32, origin, type, rank, displacement, win);
    }
    return accumulate_one(origin, op, type, rank, displacement, win);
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
    struct run_update run;
    /* After a death the general path meets the same closed stripe, and reports it. */
    if (has_member(win, rank, &window) && result && result_count == target_count &&
        result_type == target_type &&
        (op == MPI_NO_OP || (count == target_count && type == target_type)) &&
        find_run(window, op == MPI_NO_OP ? result : origin, target_count, target_type, rank,
                 displacement, op_of(op), &run) &&
        (try_run(run, origin, result, op_of(op)) ||
         access_update_run(run.target->peer, run.type->element, op_of(op), run.type->layout.size,
                           run.address, origin, result, run.bytes) == FAULT_NONE))
        return polling_ticks(polls_for(target_count));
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
    const enum shortcut shortcut = shortcut_of(target_type, op);
    struct window *window;
    struct word word;
    if (likely(target_count == 1 && result && result_count == 1 && result_type == target_type &&
               (op == MPI_NO_OP || (count == 1 && type == target_type)) &&
               has_member(win, rank, &window) &&
               find_any_word(shortcut, window, origin, result, rank, displacement, &word)))
        return update_word(CALL_Get_accumulate, shortcut, word, origin, result, win);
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
    return transfer_run(&(struct transfer){CALL_Fetch_and_op, win, ACTION_FETCH_UPDATE,
                                           .origin = {origin, 1, type}, .result = {result, 1, type},
                                           .target = {NULL, 1, type}, .rank = rank,
                                           .displacement = displacement, .single = true, .op = op});
}

static NEVER_INLINE int fetch_one(const void *origin, void *result, MPI_Datatype type, int rank,
                                  MPI_Aint displacement, MPI_Op op, MPI_Win win)
{
    const enum shortcut shortcut = shortcut_of(type, op);
    struct window *window;
    struct word word;
    if (likely(has_member(win, rank, &window)) && likely(result) &&
        find_any_word(shortcut, window, origin, result, rank, displacement, &word))
        return update_word(CALL_Fetch_and_op, shortcut, word, origin, result, win);
    return general_fetch_and_op(origin, result, type, rank, displacement, op, win);
}

ALWAYS_INLINE int fetch_and_add_word(enum shortcut shortcut, const void *origin, void *result,
                                     MPI_Datatype type, int rank, MPI_Aint displacement,
                                     MPI_Win win)
{
    struct window *window;
    struct word word;
    if (likely(result) && likely(quick_member(win, rank, &window)) && likely(origin) &&
        find_word(window, rank, displacement, shortcut_width(shortcut), &word))
        return update_word(CALL_Fetch_and_op, shortcut, word, origin, result, win);
    return fetch_one(origin, result, type, rank, displacement, MPI_SUM, win);
}

int wrap_MPI_Fetch_and_op(const void *origin, void *result, MPI_Datatype type, int rank,
                          MPI_Aint displacement, MPI_Op op, MPI_Win win)
{
    if (likely(op == MPI_SUM)) {
        if (likely(type_is_word(type, WORD_INTEGER_64)))
            return fetch_and_add_word(SHORTCUT_ADD_64, origin, result, type, rank, displacement,
                                      win);
        if (likely(type_is_word(type, WORD_INTEGER_32)))
            return fetch_and_add_word(SHORTCUT_ADD_32, origin, result, type, rank, displacement,
                                      win);
    }
    return fetch_one(origin, result, type, rank, displacement, op, win);
}

static NEVER_INLINE int general_compare_and_swap(const void *origin, const void *compare,
                                                 void *result, MPI_Datatype type, int rank,
                                                 MPI_Aint displacement, MPI_Win win)
{
    struct window *window;
    struct word word;
    const enum shortcut sum = shortcut_of(type, MPI_SUM);
    if (likely((sum == SHORTCUT_ADD_32 || sum == SHORTCUT_ADD_64) && origin && compare && result &&
               has_member(win, rank, &window) &&
               find_word(window, rank, displacement, shortcut_width(sum), &word)))
        return swap_word(shortcut_width(sum), word, origin, compare, result, win);
    return transfer_run(&(struct transfer){
        CALL_Compare_and_swap, win, ACTION_COMPARE_SWAP, .origin = {origin, 1, type},
        .result = {result, 1, type}, .target = {NULL, 1, type}, .rank = rank,
        .displacement = displacement, .single = true, .compare = compare, .op = MPI_REPLACE});
}

int wrap_MPI_Compare_and_swap(const void *origin, const void *compare, void *result,
                              MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Win win)
{
    struct window *window;
    struct word word;
    if (likely(origin) && likely(type_is_word(type, WORD_INTEGER_64)) && likely(compare) &&
        likely(quick_member(win, rank, &window)) && likely(result) &&
        find_word(window, rank, displacement, 8, &word))
        return swap_word(8, word, origin, compare, result, win);
    return general_compare_and_swap(origin, compare, result, type, rank, displacement, win);
}
