/* Checks the arguments of a collective that moves data, and turns them into an exchange. */
#ifndef PMPI_COLLECTIVE_EXCHANGE_PLAN_H
#define PMPI_COLLECTIVE_EXCHANGE_PLAN_H

#include "coll/exchange.h"
#include "pmpi/collective/exchange_call.h"

struct exchange_plan {
    struct exchange exchange;
    /* What the algorithm is chosen by: the bytes of all a rank's blocks. `longest` is as in
     * team_run_exchange. */
    size_t bytes, longest;
    struct layout *layouts; /* the copies that exchange_plan_keep has made */
    size_t layout_count;
    int error_class; /* if the arguments are refused, with the problem */
    const char *problem, *argument;
    bool is_aliased; /* it is refused for its buffers being the same */
};

/* The bytes of all a rank's blocks together, where MPI makes that the same on all ranks. Otherwise,
 * and if an argument is wrong, UNEVEN_BYTES. Not for the neighbourhood collectives. */
size_t exchange_common_bytes(const struct exchange_call *call, const struct comm *comm);

/* The most blocks that the call can have, sent and received together. */
size_t exchange_blocks(const struct exchange_call *call, struct comm *comm);

static inline size_t exchange_memory(size_t blocks)
{
    return blocks * (sizeof(struct p2p_operation) + sizeof(struct block) + sizeof(struct own_copy) +
                     sizeof(struct layout));
}

/* `memory` is that much. The buffers point to the layouts of the types' records. It returns false,
 * and raises nothing yet, if it refuses the arguments. The caller then gives the exchange its
 * context, so a call that is refused uses none up. */
bool exchange_plan_make(struct exchange_plan *plan, const struct exchange_call *call,
                        struct comm *comm, void *memory, size_t blocks);
int exchange_plan_refuse(const struct exchange_plan *plan, const struct exchange_call *call);

/* Gives the plan layouts of its own until it is released, so that the program may free its types.
 */
void exchange_plan_keep(struct exchange_plan *plan);
void exchange_plan_release(struct exchange_plan *plan);

/* Raises the error of an outcome that is not sound. */
int exchange_error(MPI_Comm comm, enum call_name name, struct exchange_outcome outcome,
                   int receiver);

#endif
