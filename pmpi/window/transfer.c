#include "pmpi/window/transfer.h"

#include "pmpi/core/errors.h"
#include "pmpi/core/world.h"
#include "pmpi/type/reducer.h"

struct side {
    const struct type *type;
    size_t bytes;
    struct type temporary;
};

struct work {
    const char *call;
    struct window *window;
    const struct transfer *transfer;
    struct side origin, result, target;
    struct access access;
    struct reducer reducer;
};

#define REFUSE(work, class, format, ...)                                                           \
    error_on_window((work)->transfer->win, class, "%s: " format, (work)->call, ##__VA_ARGS__)

ALWAYS_INLINE int measure(const struct work *work, const struct operand *operand, const char *name,
                          struct side *side, struct buffer *buffer)
{
    if (unlikely(!(side->type = type_borrow(operand->type, &side->temporary))))
        return type_is_usable(operand->type)
                   ? REFUSE(work, MPI_ERR_NO_MEM, "out of memory")
                   : REFUSE(work, MPI_ERR_TYPE, "the %s's datatype is not valid, or not committed",
                            name);
    if (unlikely(operand->count < 0 ||
                 __builtin_mul_overflow(operand->count, side->type->layout.size, &side->bytes)))
        return REFUSE(work, MPI_ERR_COUNT, "the %s's count is negative or too large", name);
    if (!buffer)
        return MPI_SUCCESS;
    if (unlikely(side->bytes > 0 && is_missing(operand->address, side->type) &&
                 work->transfer->rank != MPI_PROC_NULL))
        return REFUSE(work, MPI_ERR_BUFFER, "the %s's address is null", name);
    buffer_set(buffer, operand->address, (size_t)operand->count, &side->type->layout);
    return MPI_SUCCESS;
}

static const char *name_of(const struct type *type, char *name)
{
    int length = 0;
    if (type)
        host.Type_get_name(type->handle, name, &length);
    return length > 0 ? name : "no single predefined type";
}

static bool base_is_loose(const struct type *base)
{
    return !base || base->handle == MPI_PACKED || element_is_pair(base->element);
}

/* As in a send and a receive, less may be sent than there is room for. */
static int match(const struct work *work, const struct side *local, const char *name, bool receives)
{
    const struct side *target = &work->target;
    if (likely(local->bytes == target->bytes && !settings.check))
        return MPI_SUCCESS;
    const bool overruns = receives ? target->bytes > local->bytes : local->bytes > target->bytes;
    const struct type *a = local->type->base, *b = target->type->base;
    const bool copies = !action_is_atomic(work->transfer->action);
    char names[2][MPI_MAX_OBJECT_NAME];
    if (settings.check && a != b && local->bytes && target->bytes &&
        !(copies && (base_is_loose(a) || base_is_loose(b))))
        return REFUSE(work, MPI_ERR_TYPE, "the %s is made of %s, but the target of %s", name,
                      name_of(a, names[0]), name_of(b, names[1]));
    if (!overruns && (!settings.check || local->bytes == target->bytes))
        return MPI_SUCCESS;
    const size_t unit = a == b && b ? b->layout.size : 1;
    return REFUSE(work, overruns ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
                  "the %s has %zu %s, but the target has %zu", name, local->bytes / unit,
                  a == b && b ? "elements" : "bytes", target->bytes / unit);
}

/* The unit of a user's op is the shorter of the origin's and the target's types. */
static int choose_users_op(struct work *work)
{
    const struct type *origin = work->origin.type, *target = work->target.type;
    const struct type *unit = origin->layout.size < target->layout.size ? origin : target;
    if (!work->window->extensions)
        return REFUSE(work, MPI_ERR_OP,
                      "a user-defined op needs a window with shmlane_extensions=true");
    if (unit->layout.size == 0)
        return MPI_SUCCESS;
    if (origin->layout.size % unit->layout.size || target->layout.size % unit->layout.size)
        return REFUSE(work, MPI_ERR_TYPE,
                      "the longer datatype is not made of whole units of the shorter");
    if (!reducer_by_host(&work->reducer, unit, work->transfer->op, 0, false))
        return REFUSE(work, MPI_ERR_NO_MEM, "out of memory");
    work->access.custom = &work->reducer.combiner;
    work->access.unit = unit->layout.size;
    return MPI_SUCCESS;
}

static int choose_op(struct work *work)
{
    struct access *access = &work->access;
    const struct type *base = work->target.type->base;
    if (access->op == OP_COUNT)
        return op_is_users(work->transfer->op) ? choose_users_op(work)
                                               : REFUSE(work, MPI_ERR_OP, "the op is not valid");
    if (access->op == OP_NO_OP && access->action == ACTION_UPDATE)
        return REFUSE(work, MPI_ERR_OP, "MPI_NO_OP needs a call that fetches");
    if (!base)
        return access->op >= OP_REPLACE || work->target.bytes == 0
                   ? MPI_SUCCESS
                   : REFUSE(work, MPI_ERR_TYPE, "the target's datatype has no single base type");
    access->element = base->element;
    access->unit = base->layout.size;
    access->broken = !base->layout.solid;
    if (work->target.bytes == 0 || work->transfer->rank == MPI_PROC_NULL)
        return MPI_SUCCESS; /* the host, too, objects to an op only when it applies it */
    if (!type_allows(base, access->op))
        return REFUSE(work, MPI_ERR_OP, "the op is not defined on the datatype");
    if (access->op >= OP_REPLACE || kernels->of[base->element][access->op])
        return MPI_SUCCESS;
    access->custom = &work->reducer.combiner;
    return reducer_by_host(&work->reducer, base, work->transfer->op, 0, false)
               ? MPI_SUCCESS
               : REFUSE(work, MPI_ERR_NO_MEM, "out of memory");
}

static int prepare_compare_swap(struct work *work, char *operands)
{
    const struct type *type = work->target.type;
    const size_t width = type->layout.size;
    if (!type->basic || element_is_inexact(type->element) || element_is_pair(type->element) ||
        width > WIDEST_INTEGER || width == 0)
        return REFUSE(work, MPI_ERR_TYPE, "the datatype is not an integer, a logical or a byte");
    if (work->transfer->rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    if (!work->transfer->compare)
        return REFUSE(work, MPI_ERR_BUFFER, "the address to compare with is null");
    memcpy(operands, work->transfer->origin.address, width);
    memcpy(operands + width, work->transfer->compare, width);
    work->access.origin = buffer_packed(operands);
    work->access.unit = width;
    return MPI_SUCCESS;
}

static int check_arguments(struct work *work, char *operands)
{
    const struct transfer *transfer = work->transfer;
    struct access *access = &work->access;
    const bool fetches = action_fetches(transfer->action);
    int result = measure(work, &transfer->target, "target", &work->target, NULL);
    if (!result && access->op != OP_NO_OP)
        result = measure(work, &transfer->origin, "origin", &work->origin, &access->origin);
    if (!result && fetches)
        result =
            measure(work, &transfer->result, transfer->action == ACTION_GET ? "origin" : "result",
                    &work->result, &access->result);
    if (result)
        return result;
    if (transfer->wants_request && !transfer->request)
        return REFUSE(work, MPI_ERR_ARG, "the request is null");
    if (transfer->action == ACTION_COMPARE_SWAP)
        return prepare_compare_swap(work, operands);
    if (transfer->single && !work->target.type->basic && !work->window->extensions)
        return REFUSE(work, MPI_ERR_TYPE, "the datatype is not predefined");
    if (action_is_atomic(transfer->action) && (result = choose_op(work)))
        return result;
    if (transfer->rank != MPI_PROC_NULL && work->origin.type)
        result = match(work, &work->origin, "origin", false);
    if (transfer->rank != MPI_PROC_NULL && fetches && !result)
        result =
            match(work, &work->result, transfer->action == ACTION_GET ? "origin" : "result", true);
    if (!result && access->unit > 1 && work->origin.bytes != work->target.bytes &&
        work->origin.bytes % access->unit != 0)
        return REFUSE(work, MPI_ERR_TYPE, "the origin is not made of whole elements of the target");
    return result;
}

static enum fault perform(struct work *work)
{
    const struct transfer *transfer = work->transfer;
    struct window *window = work->window;
    struct access *access = &work->access;
    enum fault fault = epoch_admit(window, transfer->rank);
    if (fault || work->target.bytes == 0)
        return fault;
    fault = window_aim(window, transfer->rank, transfer->displacement,
                       (size_t)transfer->target.count, &work->target.type->layout, access);
    if (fault)
        return fault;
    access->bytes = work->origin.type ? work->origin.bytes : work->target.bytes;
    access->lockfree = settings.lockfree;
    /* A user's op may treat several elements as one, so on such a window none sees half a unit. */
    access->indivisible = window->extensions && !access->custom &&
                          access->action >= ACTION_UPDATE && access->bytes > access->unit;
    fault = access_perform(access);

    if (!fault && access->action == ACTION_FETCH_UPDATE && access->bytes < work->target.bytes) {
        access->target = buffer_from(access->target, access->bytes); /* the rest is only fetched */
        access->result = buffer_from(access->result, access->bytes);
        access->bytes = work->target.bytes - access->bytes;
        access->op = OP_NO_OP;
        access->custom = NULL;
        access->broken = true;
        fault = access_perform(access);
    }
    /* The request is handed out as complete, so the access cannot stay in a batch. */
    if (!fault && transfer->wants_request && access->remote)
        fault = epoch_settle(window, transfer->rank);
    return fault;
}

static int serve(struct window *window, const struct transfer *transfer)
{
    char operands[2 * WIDEST_INTEGER];
    struct work work;
    work.call = call_text(transfer->name);
    work.window = window;
    work.transfer = transfer;
    work.origin.type = work.result.type = work.target.type = NULL;
    work.origin.bytes = work.result.bytes = work.target.bytes = 0;
    work.access = (struct access){.action = transfer->action, .op = op_of(transfer->op), .unit = 1};
    work.reducer.combiner.custom = NULL;

    int result = check_arguments(&work, operands);
    if (!result && transfer->rank != MPI_PROC_NULL) {
        if (!is_member(window, transfer->rank)) {
            result = REFUSE(&work, MPI_ERR_RANK, "rank %d is not in the window", transfer->rank);
        } else {
            const enum fault fault = perform(&work);
            result = fault ? fault_on_window(transfer->win, work.call, fault) : MPI_SUCCESS;
        }
    }
    reducer_close(&work.reducer);
    type_return(work.target.type, &work.target.temporary);
    type_return(work.origin.type, &work.origin.temporary);
    type_return(work.result.type, &work.result.temporary);
    /* The operation is complete, and so is a send to nobody. */
    if (!result && transfer->wants_request)
        result = host.Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0,
                            library_is_active() ? world.self : MPI_COMM_SELF, transfer->request);
    if (work.result.type)
        polling_tick();
    return result;
}

static int forward(const struct transfer *t)
{
    void *result = (void *)t->result.address;
    switch (t->name) {
    case CALL_Put:
        return forward_MPI_Put(t->origin.address, t->origin.count, t->origin.type, t->rank,
                               t->displacement, t->target.count, t->target.type, t->win);
    case CALL_Rput:
        return forward_MPI_Rput(t->origin.address, t->origin.count, t->origin.type, t->rank,
                                t->displacement, t->target.count, t->target.type, t->win,
                                t->request);
    case CALL_Get:
        return forward_MPI_Get(result, t->result.count, t->result.type, t->rank, t->displacement,
                               t->target.count, t->target.type, t->win);
    case CALL_Rget:
        return forward_MPI_Rget(result, t->result.count, t->result.type, t->rank, t->displacement,
                                t->target.count, t->target.type, t->win, t->request);
    case CALL_Accumulate:
        return forward_MPI_Accumulate(t->origin.address, t->origin.count, t->origin.type, t->rank,
                                      t->displacement, t->target.count, t->target.type, t->op,
                                      t->win);
    case CALL_Raccumulate:
        return forward_MPI_Raccumulate(t->origin.address, t->origin.count, t->origin.type, t->rank,
                                       t->displacement, t->target.count, t->target.type, t->op,
                                       t->win, t->request);
    case CALL_Get_accumulate:
        return forward_MPI_Get_accumulate(t->origin.address, t->origin.count, t->origin.type,
                                          result, t->result.count, t->result.type, t->rank,
                                          t->displacement, t->target.count, t->target.type, t->op,
                                          t->win);
    case CALL_Rget_accumulate:
        return forward_MPI_Rget_accumulate(t->origin.address, t->origin.count, t->origin.type,
                                           result, t->result.count, t->result.type, t->rank,
                                           t->displacement, t->target.count, t->target.type, t->op,
                                           t->win, t->request);
    case CALL_Fetch_and_op:
        return forward_MPI_Fetch_and_op(t->origin.address, result, t->target.type, t->rank,
                                        t->displacement, t->op, t->win);
    default:
        return forward_MPI_Compare_and_swap(t->origin.address, t->compare, result, t->target.type,
                                            t->rank, t->displacement, t->win);
    }
}

int transfer_run(const struct transfer *transfer)
{
    struct window *window;
    if (likely(quick_member(transfer->win, 0, &window)) ||
        (window = window_for_call(transfer->win)))
        return serve(window, transfer);
    /* The host would reduce one of shmlane's own types as the integers that it is made of. */
    const struct type *type =
        types_adopted && op_of(transfer->op) < OP_REPLACE ? type_of(transfer->target.type) : NULL;
    if (!type || !type->base || !type->base->adopted)
        return forward(transfer);
    return error_on_window(transfer->win, MPI_ERR_TYPE,
                           "%s: shmlane's types need a served window, but %s",
                           call_text(transfer->name), reason_text(window_reason(transfer->win)));
}
