/* Shortcuts of the one-sided operations on a single element. Their time follows their number of
 * instructions, so they come in two steps. A find_ function checks arguments, and may decline. The
 * update never does, so the call's arguments need no registers while it runs. */
#ifndef PMPI_WINDOW_WORDS_H
#define PMPI_WINDOW_WORDS_H

#include "atomics/hardware.h"
#include "pmpi/type/table.h"
#include "pmpi/window/window.h"
#include "pmpi/window/word_types.h"

/* SHORTCUT_NONE unless both are predefined. */
ALWAYS_INLINE enum shortcut shortcut_of(MPI_Datatype handle, MPI_Op op)
{
    const struct type *type = type_builtin(handle);
    return likely(type && op_of(op) < OP_COUNT) ? type->shortcuts[op_of(op)] : SHORTCUT_NONE;
}

/* An element that this thread can update with the processor's atomics. */
struct word {
    char *address;
    struct gate *gate;
    struct hazard_slot *hazard_slot;
};

ALWAYS_INLINE bool find_word(const struct window *window, int rank, MPI_Aint displacement,
                             size_t width, struct word *word)
{
    if (unlikely(!window_reaches(window, rank, displacement, width, &word->address)) ||
        unlikely((uintptr_t)word->address & (width - 1)))
        return false;
    word->gate = window->targets[(unsigned)rank].gate;
    word->hazard_slot = this_hazard_slot;
    return likely(word->hazard_slot);
}

/* The same for a shortcut that is not a constant. Each branch has a constant width, which halves
 * its instructions. */
ALWAYS_INLINE bool find_any_word(enum shortcut shortcut, const struct window *window,
                                 const void *origin, const void *result, int rank,
                                 MPI_Aint displacement, struct word *word)
{
    if (unlikely(!result && !shortcut_reads_origin(shortcut)) ||
        unlikely(!origin && shortcut_reads_origin(shortcut)))
        return false;
    return shortcut_width(shortcut) == 8
               ? find_word(window, rank, displacement, 8, word)
               : likely(shortcut) && find_word(window, rank, displacement, 4, word);
}

/* What the two functions below do if the gate does not let them in at once. */
struct word_update {
    uint16_t name; /* of the call */
    uint16_t shortcut;
};
int update_word_patiently(const void *origin, void *result, char *address, struct gate *gate,
                          struct word_update update, MPI_Win win);
int swap_word_patiently(const void *origin, const void *compare, void *result, char *address,
                        struct gate *gate, size_t width, MPI_Win win);

/* These two return the call's code. `result` may be NULL here. */
ALWAYS_INLINE int update_word(enum call_name name, enum shortcut shortcut, struct word word,
                              const void *origin, void *result, MPI_Win win)
{
    struct stripe *stripe = stripe_of(word.gate, word.address);
    if (unlikely(shortcut_reads_origin(shortcut)
                     ? !gate_try_enter_lightly(word.hazard_slot, word.gate, stripe)
                     : !gate_try_enter(word.hazard_slot, stripe)))
        return update_word_patiently(origin, result, word.address, word.gate,
                                     (struct word_update){name, shortcut}, win);
    hardware_shortcut(shortcut, word.address, origin, result);
    gate_leave(word.hazard_slot);
    return result ? polling_tick() : MPI_SUCCESS;
}

ALWAYS_INLINE int swap_word(size_t width, struct word word, const void *origin, const void *compare,
                            void *result, MPI_Win win)
{
    if (unlikely(!gate_try_enter_lightly(word.hazard_slot, word.gate,
                                         stripe_of(word.gate, word.address))))
        return swap_word_patiently(origin, compare, result, word.address, word.gate, width, win);
    hardware_compare_swap(width, word.address, origin, compare, result);
    gate_leave(word.hazard_slot);
    return polling_tick();
}

#endif
