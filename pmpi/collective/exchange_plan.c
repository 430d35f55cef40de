#include "pmpi/collective/exchange_plan.h"

#include "pmpi/comm/host_choice.h"
#include "pmpi/comm/neighbours.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/settings.h"
#include "pmpi/type/type.h"

/* One of the call's two buffers, while its blocks are being listed. */
struct side {
    struct exchange_plan *plan;
    const struct blocks *blocks;
    const char *name;
    MPI_Comm comm;
    const struct type *type; /* of the last block */
};

static bool refuse(struct exchange_plan *plan, int class, const char *argument, const char *problem)
{
    if (!plan->error_class) {
        plan->error_class = class;
        plan->argument = argument;
        plan->problem = problem;
    }
    return false;
}

int exchange_plan_refuse(const struct exchange_plan *plan, const struct exchange_call *call)
{
    return error_on_comm(call->comm, plan->error_class, "%s: %s %s", call_text(call->form.name),
                         plan->argument, plan->problem);
}

/* ---- Blocks ---- */

ALWAYS_INLINE bool find_type(struct side *side, MPI_Datatype handle)
{
    if (side->type && side->type->handle == handle)
        return true;
    if (!(side->type = type_known(handle)))
        side->type = type_in_collective(handle, side->comm);
    return side->type || refuse(side->plan, MPI_ERR_TYPE, side->name,
                                "has a datatype that is not valid, or not committed");
}

/* Call before block_at, unless there are no blocks. */
ALWAYS_INLINE bool side_open(struct side *side)
{
    const struct blocks *blocks = side->blocks;
    if (blocks->kind != UNIFORM && (!blocks->counts.values || !blocks->places.values ||
                                    (blocks->kind == TYPED && !blocks->types)))
        return refuse(side->plan, MPI_ERR_ARG, side->name,
                      "has a null array of counts, displacements or datatypes");
    return blocks->kind == TYPED || find_type(side, blocks->type);
}

/* With MPI_BOTTOM, the displacements of a v or w form may be addresses. None lies in the first
 * page. */
ALWAYS_INLINE bool lacks_buffer(const struct side *side, ptrdiff_t offset)
{
    const struct blocks *blocks = side->blocks;
    return unlikely(is_missing(blocks->buffer, side->type)) &&
           (blocks->buffer || blocks->kind == UNIFORM || (size_t)offset < 4 * KIB);
}

/* A block that is refused is empty. */
ALWAYS_INLINE struct block block_at(struct side *side, int index, int rank)
{
    const struct blocks *blocks = side->blocks;
    const MPI_Count count =
        blocks->kind == UNIFORM ? blocks->count : number_at(blocks->counts, index);
    const struct block empty = {.rank = rank};
    if (count == 0 || (blocks->kind == TYPED && !find_type(side, blocks->types[index])))
        return empty;
    const struct layout *layout = &side->type->layout;
    const MPI_Count place = blocks->kind == UNIFORM ? (MPI_Count)((size_t)index * (size_t)count)
                                                    : number_at(blocks->places, index);
    ptrdiff_t bytes, offset;
    if (unlikely(
            count < 0 || __builtin_mul_overflow(count, layout->size, &bytes) ||
            __builtin_mul_overflow(place, blocks->kind == TYPED ? 1 : layout->extent, &offset))) {
        refuse(side->plan, MPI_ERR_COUNT, side->name, "has a count that is negative or too large");
        return empty;
    }
    if (bytes > 0 && lacks_buffer(side, offset)) {
        refuse(side->plan, MPI_ERR_BUFFER, side->name,
               blocks->buffer ? "cannot be MPI_IN_PLACE here" : "is null");
        return empty;
    }
    return (struct block){buffer_of(address_plus(blocks->buffer, offset), (size_t)count, layout),
                          (size_t)bytes, .rank = rank};
}

/* Lists the blocks of the other ranks, and returns this rank's. It adds up their lengths. */
ALWAYS_INLINE struct block list_by_rank(struct side *side, struct block *list, int *count)
{
    struct exchange_plan *plan = side->plan;
    const struct exchange *exchange = &plan->exchange;
    struct block own = {0};
    plan->bytes = plan->longest = 0;
    for (int rank = 0; rank < exchange->size; rank++) {
        const struct block block = block_at(side, rank, rank);
        plan->bytes += block.bytes;
        plan->longest = larger(plan->longest, block.bytes);
        if (rank == exchange->rank)
            own = block;
        else
            *list++ = block;
    }
    *count = exchange->size - 1;
    return own;
}

ALWAYS_INLINE bool is_same_place(const struct block *one, const struct block *other)
{
    return one->buffer.base == other->buffer.base && one->buffer.layout == other->buffer.layout;
}

ALWAYS_INLINE void add_own_copy(struct exchange *exchange, const struct block *to,
                                const struct block *from)
{
    const size_t bytes = smaller(to->bytes, from->bytes);
    exchange_compare(exchange, exchange->rank, from->bytes, to->bytes);
    if (bytes > 0 && !is_same_place(to, from))
        exchange->copies[exchange->copy_count++] =
            (struct own_copy){to->buffer, from->buffer, bytes};
}

/* ---- The patterns ---- */

/* MPI forbids it, but a host may have been told to let it pass, and always does if the types
 * differ. */
static NEVER_INLINE void check_alias(struct exchange_plan *plan)
{
    plan->is_aliased = host_refuses_aliases();
    if (plan->is_aliased)
        refuse(plan, MPI_ERR_BUFFER, "sendbuf", "lies in recvbuf; use MPI_IN_PLACE");
}

/* Of a gather or a scatter: `one` is the side that has one block, and `all` is the root's. */
ALWAYS_INLINE void plan_rooted(struct exchange_plan *plan, int root, bool gathers, struct side *one,
                               struct side *all)
{
    struct exchange *exchange = &plan->exchange;
    if ((unsigned)root >= (unsigned)exchange->size) {
        refuse(plan, MPI_ERR_ROOT, "the root", "is not a rank of the communicator");
        return;
    }
    const bool in_place = root == exchange->rank && one->blocks->buffer == MPI_IN_PLACE;
    if (!in_place && !side_open(one))
        return;
    const struct block single = in_place ? (struct block){0} : block_at(one, 0, root);
    if (root != exchange->rank) {
        *(gathers ? exchange->sends : exchange->receives) = single;
        *(gathers ? &exchange->send_count : &exchange->receive_count) = 1;
        plan->bytes = single.bytes * (size_t)exchange->size;
    } else if (side_open(all)) {
        const struct block own =
            gathers ? list_by_rank(all, exchange->receives, &exchange->receive_count)
                    : list_by_rank(all, exchange->sends, &exchange->send_count);
        if (!in_place)
            add_own_copy(exchange, gathers ? &own : &single, gathers ? &single : &own);
        if (unlikely(is_same_place(&own, &single)) && own.bytes > 0 && one->type == all->type)
            check_alias(plan);
    }
    plan->longest = 0;
}

/* Its arguments have been checked. */
static void plan_broadcast(struct exchange *exchange, int root, struct side *buffer)
{
    exchange->exact = true;
    if (!side_open(buffer))
        return;
    if (root == exchange->rank)
        exchange->sends[exchange->send_count++] = block_at(buffer, 0, EVERYONE);
    else
        exchange->receives[exchange->receive_count++] = block_at(buffer, 0, root);
}

ALWAYS_INLINE void plan_allgather(struct exchange_plan *plan, struct side *send,
                                  struct side *receive)
{
    struct exchange *exchange = &plan->exchange;
    const bool in_place = send->blocks->buffer == MPI_IN_PLACE;
    if (!side_open(receive) || (!in_place && !side_open(send)))
        return;
    const struct block own = list_by_rank(receive, exchange->receives, &exchange->receive_count);
    *exchange->sends = in_place ? own : block_at(send, 0, EVERYONE);
    exchange->sends->rank = EVERYONE;
    exchange->send_count = exchange->size > 1;
    add_own_copy(exchange, &own, exchange->sends);
    if (!in_place && unlikely(is_same_place(&own, exchange->sends)) && own.bytes > 0 &&
        send->type == receive->type)
        check_alias(plan);
}

/* With other arrays of counts, the blocks of one buffer may well lie apart. */
ALWAYS_INLINE bool are_aliased(const struct blocks *send, const struct blocks *receive)
{
    return send->buffer == receive->buffer && send->buffer && send->type == receive->type &&
           send->count == receive->count && send->counts.values == receive->counts.values &&
           send->places.values == receive->places.values && send->types == receive->types;
}

ALWAYS_INLINE void plan_alltoall(struct exchange_plan *plan, struct side *send,
                                 struct side *receive)
{
    struct exchange *exchange = &plan->exchange;
    const bool aliased = unlikely(are_aliased(send->blocks, receive->blocks));
    exchange->in_place = send->blocks->buffer == MPI_IN_PLACE || aliased;
    if (!side_open(receive) || (!exchange->in_place && !side_open(send)))
        return;
    const struct block from = exchange->in_place
                                  ? (struct block){0}
                                  : list_by_rank(send, exchange->sends, &exchange->send_count);
    const struct block to = list_by_rank(receive, exchange->receives, &exchange->receive_count);
    if (exchange->in_place) {
        exchange->sends = exchange->receives;
        exchange->send_count = exchange->receive_count;
    } else {
        add_own_copy(exchange, &to, &from);
    }
    if (aliased && plan->bytes > 0)
        check_alias(plan);
    if (receive->blocks->kind != UNIFORM)
        plan->longest = 0;
}

/* On a periodic axis of one or two ranks both neighbours are the same, and what that one sends down
 * the axis comes from above. So the receives of each axis are listed the other way round. */
static NEVER_INLINE void plan_neighbours(struct exchange_plan *plan, bool sends_one_block,
                                         const struct neighbours *neighbours, struct side *send,
                                         struct side *receive)
{
    struct exchange *exchange = &plan->exchange;
    exchange->by_rank = false;
    if (!neighbours) {
        refuse(plan, MPI_ERR_TOPOLOGY, "the communicator", "has no topology");
        return;
    }
    if ((neighbours->destination_count > 0 && !side_open(send)) ||
        (neighbours->source_count > 0 && !side_open(receive)))
        return;
    const int *destinations = neighbours->destinations, outward = neighbours->destination_count;
    for (int i = 0; i < outward; i++)
        if (destinations[i] != MPI_PROC_NULL && destinations[i] != exchange->rank)
            exchange->sends[exchange->send_count++] =
                block_at(send, sends_one_block ? 0 : i, destinations[i]);
    for (int i = 0, own = 0; i < neighbours->source_count; i++) {
        const int index = i ^ neighbours->cartesian, source = neighbours->sources[index];
        if (source == MPI_PROC_NULL)
            continue;
        const struct block block = block_at(receive, index, source);
        if (source != exchange->rank) {
            exchange->receives[exchange->receive_count++] = block;
            continue;
        }
        while (own < outward && destinations[own] != source)
            own++;
        if (own < outward) {
            const struct block from = block_at(send, sends_one_block ? 0 : own, source);
            add_own_copy(exchange, &block, &from);
            own++;
        }
    }
}

size_t exchange_common_bytes(const struct exchange_call *call, const struct comm *comm)
{
    const bool is_allgatherv = call->pattern == ALLGATHER && call->receive.kind == VARIED;
    /* Hosts let a receive be longer than its block. So the sending side counts where it exists, and
     * in a call with a root, the ranks may know different lengths. */
    if (call->pattern <= SCATTER ||
        (!is_allgatherv && (call->send.kind != UNIFORM || call->receive.kind != UNIFORM)))
        return UNEVEN_BYTES;
    const bool sends = call->send.buffer != MPI_IN_PLACE && !is_allgatherv;
    const struct blocks *blocks = sends ? &call->send : &call->receive;
    if (is_allgatherv && !blocks->counts.values)
        return UNEVEN_BYTES;
    size_t count = 0, bytes;
    bool wrong = !is_allgatherv && __builtin_mul_overflow(blocks->count, comm->size, &count);
    for (int rank = 0; is_allgatherv && rank < comm->size; rank++)
        wrong |= __builtin_add_overflow(count, number_at(blocks->counts, rank), &count);
    if (wrong || count == 0)
        return wrong ? UNEVEN_BYTES : 0;
    const struct type *type = type_known(blocks->type);
    if (!type)
        type = type_in_collective(blocks->type, call->comm);
    return !type || __builtin_mul_overflow(count, type->layout.size, &bytes) ? UNEVEN_BYTES : bytes;
}

size_t exchange_blocks(const struct exchange_call *call, struct comm *comm)
{
    if (!is_of_neighbours(call))
        return 2 * (size_t)comm->size;
    const struct neighbours *neighbours = comm_neighbours(comm);
    return neighbours
               ? 2 * larger((size_t)neighbours->source_count, (size_t)neighbours->destination_count)
               : 0;
}

INLINE_AT_LINK bool exchange_plan_make(struct exchange_plan *plan, const struct exchange_call *call,
                                       struct comm *comm, void *memory, size_t blocks)
{
    struct exchange *exchange = &plan->exchange;
    struct side send = {plan, &call->send, "sendbuf", call->comm, NULL};
    struct side receive = {plan, &call->receive, "recvbuf", call->comm, NULL};
    exchange->sends = memory;
    exchange->receives = exchange->sends + blocks / 2;
    exchange->copies = (struct own_copy *)(exchange->sends + blocks);
    exchange->operations = (struct p2p_operation *)(exchange->copies + blocks);
    plan->layouts = (struct layout *)(exchange->operations + blocks);
    plan->layout_count = 0;
    exchange->send_count = exchange->receive_count = exchange->copy_count = 0;
    exchange->size = comm->size;
    exchange->rank = comm->rank;
    exchange->peers = comm->peers;
    exchange->by_rank = true;
    exchange->in_place = false;
    exchange->exact = settings.check;
    exchange->outcome.state = EXCHANGE_SOUND;
    plan->error_class = MPI_SUCCESS;
    plan->is_aliased = false;
    if (call->pattern == ALLTOALL)
        plan_alltoall(plan, &send, &receive);
    else if (call->pattern == ALLGATHER)
        plan_allgather(plan, &send, &receive);
    else if (call->pattern == GATHER)
        plan_rooted(plan, call->root, true, &send, &receive);
    else if (call->pattern == SCATTER)
        plan_rooted(plan, call->root, false, &receive, &send);
    else if (call->pattern == BROADCAST)
        plan_broadcast(exchange, call->root, &receive);
    else
        plan_neighbours(plan, call->pattern == NEIGHBOUR_ALLGATHER, comm->neighbours, &send,
                        &receive);
    return plan->error_class == MPI_SUCCESS;
}

/* Consecutive buffers mostly have one type, and then share its copy. */
ALWAYS_INLINE void keep_layout(struct exchange_plan *plan, struct buffer *buffer)
{
    const struct layout *layout = buffer->layout;
    if (likely(!layout))
        return;
    const size_t count = plan->layout_count;
    if (count == 0 || plan->layouts[count - 1].shape != layout->shape ||
        plan->layouts[count - 1].extent != layout->extent) {
        plan->layouts[plan->layout_count++] = *layout;
        shape_share(layout->shape);
    }
    buffer->layout = &plan->layouts[plan->layout_count - 1];
}

void exchange_plan_keep(struct exchange_plan *plan)
{
    const struct exchange *exchange = &plan->exchange;
    for (int i = 0; i < exchange->send_count && !exchange->in_place; i++)
        keep_layout(plan, &exchange->sends[i].buffer);
    for (int i = 0; i < exchange->receive_count; i++)
        keep_layout(plan, &exchange->receives[i].buffer);
    for (int i = 0; i < exchange->copy_count; i++) {
        keep_layout(plan, &exchange->copies[i].to);
        keep_layout(plan, &exchange->copies[i].from);
    }
}

void exchange_plan_release(struct exchange_plan *plan)
{
    while (plan->layout_count > 0)
        shape_release(plan->layouts[--plan->layout_count].shape);
}

int exchange_error(MPI_Comm comm, enum call_name name, struct exchange_outcome outcome,
                   int receiver)
{
    if (outcome.state == EXCHANGE_NO_MEMORY)
        die_without_memory(comm);
    if (outcome.state == EXCHANGE_PEER_DIED)
        return fault_on_comm(comm, call_text(name), FAULT_PEER_DIED);
    return error_on_comm(comm, settings.check ? MPI_ERR_COUNT : MPI_ERR_TRUNCATE,
                         "%s: %s: rank %d sends %zu bytes to rank %d, which expects %zu",
                         call_text(name),
                         settings.check ? "ranks disagree on the count" : "message truncated",
                         outcome.sender, outcome.sent, receiver, outcome.expected);
}
