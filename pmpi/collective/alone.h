/* The shortcut (shortcut.h) of a barrier, broadcast or reduction on one rank: at most one copy. */
#ifndef PMPI_COLLECTIVE_ALONE_H
#define PMPI_COLLECTIVE_ALONE_H

#include "pmpi/collective/call.h"
#include "pmpi/collective/shortcut.h"
#include "pmpi/comm/host_choice.h"
#include "pmpi/core/settings.h"
#include "pmpi/request/request.h"
#include "pmpi/type/table.h"

/* Whether a collective of any kind is on one rank, and can be over when the call returns. */
ALWAYS_INLINE bool can_finish_alone(struct form form, enum collective collective, MPI_Comm comm)
{
    const struct comm *known = comm_known(comm);
    return unlikely(known && known->size == 1) && known->messages == SERVED &&
           library_is_active() && !(settings.disable & (DISABLE_COLL | DISABLE_NBC)) &&
           !host_choice_is_possible(known, collective) &&
           (form.mode == BLOCKING ||
            (form.mode == NONBLOCKING && form.request && request_sent != MPI_REQUEST_NULL));
}

ALWAYS_INLINE bool move_alone(const struct call *call)
{
    const struct type *type = type_builtin(call->type);
    if (!type || !type->layout.dense || !is_address(call->receive) ||
        (call_has_root(call) && call->root != 0) || (call->has_counts && !call->counts.values))
        return false;
    const MPI_Count count = call->has_counts ? number_at(call->counts, 0) : call->count;
    if ((uint64_t)count > INT32_MAX)
        return false;
    if (call->collective == COLLECTIVE_BCAST)
        return true;
    const enum op op = op_of(call->op);
    if (op >= OP_REPLACE || !(type->standard_ops >> op & 1) || !call->send ||
        call->send == call->receive)
        return false;
    if (call->send != MPI_IN_PLACE && call->family != CALL_Exscan)
        copy_bytes(call->receive, call->send, (size_t)count * type->layout.size);
    return true;
}

/* Returns false, and has done nothing, if the general path must take the call. */
ALWAYS_INLINE bool call_try_alone(struct form form, const struct call *call)
{
    if (!can_finish_alone(form, call->collective, call->comm) ||
        (call->collective != COLLECTIVE_BARRIER && !move_alone(call)))
        return false;
    if (form.mode == NONBLOCKING && form.request)
        *form.request = request_sent;
    return true;
}

#endif
