#include "pmpi/window/words.h"

static bool enter(struct gate *gate, const char *address)
{
    gate_count_updates(this_hazard_slot, gate, 0);
    return gate_enter(this_hazard_slot, stripe_of(gate, address));
}

NEVER_INLINE int update_word_patiently(const void *origin, void *result, char *address,
                                       struct gate *gate, struct word_update update, MPI_Win win)
{
    if (!enter(gate, address))
        return window_result(window_of(win), update.name, FAULT_PEER_DIED);
    hardware_shortcut(update.shortcut, address, origin, result);
    gate_leave(this_hazard_slot);
    return result ? polling_tick() : MPI_SUCCESS;
}

NEVER_INLINE int swap_word_patiently(const void *origin, const void *compare, void *result,
                                     char *address, struct gate *gate, size_t width, MPI_Win win)
{
    if (!enter(gate, address))
        return window_result(window_of(win), CALL_Compare_and_swap, FAULT_PEER_DIED);
    hardware_compare_swap(width, address, origin, compare, result);
    gate_leave(this_hazard_slot);
    return polling_tick();
}
