#include "pmpi/collective/plan.h"

#include "pmpi/core/errors.h"
#include "pmpi/core/settings.h"

#include <stdlib.h>

static bool refuse(struct call *call, int class, const char *problem)
{
    call->result = error_on_comm(call->comm, class, "%s: %s", call_text(call->name), problem);
    return false;
}

static bool forward(struct call *call, enum reason reason)
{
    call->reason = reason;
    return false;
}

/* The start of a nonblocking call can be tried again. In a blocking one, the others are waiting. */
static bool lacks_memory(struct call *call)
{
    if (call->mode == BLOCKING)
        die_without_memory(call->comm);
    return refuse(call, MPI_ERR_NO_MEM, "out of memory");
}

static bool measure(struct plan *plan, struct call *call, const struct comm *comm)
{
    const size_t size = plan->type->layout.size;
    size_t *total = &plan->what.bytes, bytes;
    if (!call->has_counts) {
        const size_t blocks =
            call->collective == COLLECTIVE_REDUCE_SCATTER ? (size_t)comm->size : 1;
        if (call->count < 0 || __builtin_mul_overflow(call->count, size * blocks, total))
            return refuse(call, MPI_ERR_COUNT, "the count is negative or too large");
        return true;
    }
    if (!call->counts.values)
        return refuse(call, MPI_ERR_ARG, "recvcounts is null");
    if (!(plan->what.bounds = plan->bounds = calloc((size_t)comm->size + 1, sizeof(size_t))))
        return lacks_memory(call);
    for (int rank = 0; rank < comm->size; rank++) {
        const MPI_Count count = number_at(call->counts, rank);
        if (count < 0 || __builtin_mul_overflow(count, size, &bytes) ||
            __builtin_add_overflow(*total, bytes, total))
            return refuse(call, MPI_ERR_COUNT, "a count is negative or too large");
        plan->bounds[rank + 1] = *total;
    }
    return true;
}

static void choose_kept(struct reduction *what, const struct comm *comm)
{
    if (what->collective == COLLECTIVE_REDUCE_SCATTER) {
        const size_t rank = (size_t)comm->rank, block = what->bytes / (size_t)comm->size;
        what->keep_from = what->bounds ? what->bounds[rank] : rank * block;
        what->keep_to = what->bounds ? what->bounds[rank + 1] : what->keep_from + block;
    } else if (what->root == EVERYONE ? !what->exclusive || comm->rank > 0
                                      : what->root == comm->rank) {
        what->keep_to = what->bytes;
    }
}

static struct buffer whole(const void *base, const struct plan *plan)
{
    const struct layout *layout = &plan->type->layout;
    return buffer_of(base, plan->what.bytes > layout->size ? 2 : 1, layout);
}

static bool place_buffers(struct plan *plan, struct call *call, const struct comm *comm)
{
    struct reduction *what = &plan->what;
    const bool keeps = what->keep_to > what->keep_from;
    what->in_place = call->send == MPI_IN_PLACE;
    if (what->bytes == 0)
        return true;
    if (what->in_place && what->root != EVERYONE && what->root != comm->rank)
        return refuse(call, MPI_ERR_BUFFER, "only the root may pass MPI_IN_PLACE");
    if (!what->in_place && is_missing(call->send, plan->type))
        return refuse(call, MPI_ERR_BUFFER, "sendbuf is null");
    if ((keeps || what->in_place) && is_missing(call->receive, plan->type))
        return refuse(call, MPI_ERR_BUFFER, "recvbuf is null or MPI_IN_PLACE");
    if ((keeps || what->exclusive) && call->send == call->receive) {
        if (host_refuses_aliases())
            return refuse(call, MPI_ERR_BUFFER,
                          "sendbuf and recvbuf are the same; use MPI_IN_PLACE");
        what->in_place = true;
    }

    plan->front = whole(call->receive, plan);
    what->in = what->in_place ? plan->front : whole(call->send, plan);
    what->out = plan->front;
    if (!what->in_place || what->keep_from == 0 || !keeps)
        return true;
    /* The front holds input that is still needed, and programs expect the rest to stay as it is. */
    if (!(plan->block = malloc(what->keep_to - what->keep_from)))
        return lacks_memory(call);
    what->out = buffer_packed(plan->block);
    what->in_place = false;
    return true;
}

/* MPI lets an op be given any part of the vector, but MPICH never does that, and libraries such as
 * hypre rely on it. A communicator with extensions has promised that parts will do. */
static bool choose_users_op(struct plan *plan, struct call *call, const struct comm *comm)
{
    /* What no slot holds is copied from rank to rank, as the host does, which gains little. */
    enum { FEW_RANKS = 8 };
    const struct type *type = plan->type->layout.size ? plan->type : type_of(MPI_BYTE);
    const size_t whole_bytes = comm->extensions ? 0 : plan->what.bytes;
    const size_t at_once = larger(whole_bytes, type->layout.size);
    const bool is_large = at_once > LEAST_CHUNK;
    if (is_large && (comm->size > FEW_RANKS || comm->facts.spans_nodes) && !settings.reproducible)
        return forward(call,
                       type->layout.size > LEAST_CHUNK ? REASON_LARGE_UNIT : REASON_LONG_VECTOR);
    const bool needs_room = is_large && call->mode == BLOCKING && comm_is_served_on_node(comm);
    bool has_memory = reducer_by_host(&plan->reducer, type, call->op, whole_bytes, needs_room);
    if (!needs_room)
        return has_memory || lacks_memory(call);
    plan->what.room = aligned_alloc(CACHE_LINE, round_up(2 * at_once, CACHE_LINE));
    plan->needs_agreement = true;
    plan->has_memory = has_memory && plan->what.room;
    return true;
}

static bool choose_combiner(struct plan *plan, struct call *call, const struct comm *comm)
{
    const struct type *type = plan->type;
    const enum op op = op_of(call->op);
    plan->what.combiner = &plan->reducer.combiner;
    if (op < OP_COUNT) {
        if (reducer_predefined(&plan->reducer, type, op, comm->extensions) == SERVED)
            return true;
        if (comm->extensions && !type->base && type->layout.size > 0)
            return refuse(call, MPI_ERR_TYPE,
                          "a predefined op needs a type with a single base type");
        if (comm->extensions && !type->base) /* nothing to combine */
            return reducer_predefined(&plan->reducer, type_of(MPI_INT), OP_SUM, false) == SERVED;
        if (type->adopted || (comm->extensions && !type->basic))
            return refuse(call, MPI_ERR_OP, "the op is not defined on the base type");
        if (op >= OP_REPLACE || !type_host_allows(type, op))
            return refuse(call, MPI_ERR_OP, "the op is not defined on the datatype");
        return forward(call, REASON_OPERATION);
    }
    if (!op_is_users(call->op))
        return refuse(call, MPI_ERR_OP, "the op is not valid");
    return choose_users_op(plan, call, comm);
}

bool plan_make(struct plan *plan, struct call *call, const struct comm *comm)
{
    const bool has_root = call_has_root(call);
    plan->what = (struct reduction){.collective = call->collective,
                                    .root = has_root ? call->root : EVERYONE,
                                    .exclusive = call->family == CALL_Exscan};
    plan_clear(plan);
    if (call->mode != BLOCKING && !call->request)
        return refuse(call, MPI_ERR_ARG, "the request is null");
    if (call->collective == COLLECTIVE_BARRIER)
        return true;
    if (has_root && (unsigned)call->root >= (unsigned)comm->size)
        return refuse(call, MPI_ERR_ROOT, "the root is not a rank of the communicator");
    if (!(plan->type = type_in_collective(call->type, call->comm)))
        return refuse(call, MPI_ERR_TYPE, "the datatype is not valid, or not committed");
    if (!measure(plan, call, comm))
        return false;
    call->bytes = plan->what.bytes;
    if (call->collective == COLLECTIVE_BCAST) {
        plan->what.out = whole(call->receive, plan);
        return plan->what.bytes == 0 || !is_missing(call->receive, plan->type) ||
               refuse(call, MPI_ERR_BUFFER, "the buffer is null or MPI_IN_PLACE");
    }
    choose_kept(&plan->what, comm);
    return place_buffers(plan, call, comm) && choose_combiner(plan, call, comm);
}

void plan_finish(const struct plan *plan)
{
    if (plan->block)
        buffer_copy(&plan->front, &plan->what.out, plan->what.keep_to - plan->what.keep_from);
}

void plan_close(struct plan *plan)
{
    reducer_close(&plan->reducer);
    if (unlikely(plan->bounds || plan->what.room || plan->block)) {
        free(plan->block);
        free(plan->bounds);
        free(plan->what.room);
    }
}
