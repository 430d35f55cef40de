#include "pmpi/type/decode.h"

#include <alloca.h>
#include <stdlib.h>

/* One call. Its numbers stand in the order of the constructor's parameters, whatever their type. */
struct constructor {
    int combiner;
    MPI_Count *numbers;
    MPI_Datatype *types;
    size_t type_count;
};

/* A type that goes into another. */
struct old {
    MPI_Datatype handle;
    struct decoded decoded;
    ptrdiff_t extent;
};

ALWAYS_INLINE struct decoded decoded_from(const struct type *type)
{
    const bool is_empty = type->layout.size == 0; /* as MPI_LB and MPI_UB are */
    return (struct decoded){.shape = shape_share(type->layout.shape),
                            .base = is_empty ? NULL : type->base,
                            .mixed = !is_empty && !type->base};
}

ALWAYS_INLINE struct old old_of(MPI_Datatype handle)
{
    const struct type *type = type_builtin(handle);
    if (likely(type))
        return (struct old){handle, decoded_from(type), type->layout.extent};
    MPI_Count lower, extent = 0;
    host.Type_get_extent_x(handle, &lower, &extent);
    return (struct old){handle, decode_type(handle), extent};
}

/* This and the other constructors from one type take over the reference to its shape. */
static struct shape *block_of(MPI_Count count, const struct old *old)
{
    return shape_repeat((size_t)count, old->extent, old->decoded.shape);
}

static struct shape *indexed(const struct constructor *call, const struct old *old)
{
    const bool one_length = call->combiner == MPI_COMBINER_INDEXED_BLOCK ||
                            call->combiner == MPI_COMBINER_HINDEXED_BLOCK;
    const bool in_elements =
        call->combiner == MPI_COMBINER_INDEXED || call->combiner == MPI_COMBINER_INDEXED_BLOCK;
    const MPI_Count count = call->numbers[0], *lengths = call->numbers + 1;
    const MPI_Count *offsets = lengths + (one_length ? 1 : count);
    struct shape *list = shape_list((size_t)count);
    for (MPI_Count i = 0; i < count; i++)
        list = shape_append(list, offsets[i] * (in_elements ? old->extent : 1),
                            (size_t)lengths[one_length ? 0 : i], old->extent, old->decoded.shape);
    shape_release(old->decoded.shape);
    return shape_close(list);
}

static struct shape *subarray(const MPI_Count *numbers, const struct old *old)
{
    const MPI_Count count = numbers[0], *sizes = numbers + 1, *subsizes = sizes + count;
    const MPI_Count *starts = subsizes + count, order = starts[count];
    struct shape *shape = old->decoded.shape;
    ptrdiff_t stride = old->extent, offset = 0;
    for (MPI_Count step = 0; step < count; step++) {
        const MPI_Count d = order == MPI_ORDER_C ? count - 1 - step : step;
        shape = shape_repeat((size_t)subsizes[d], stride, shape);
        offset += starts[d] * stride;
        stride *= sizes[d];
    }
    return shape_shift(offset, shape);
}

/* The blocks of one dimension that are dealt to one process: whole ones, then perhaps a short one.
 */
static struct shape *dealt(struct shape *each, ptrdiff_t stride, MPI_Count size, MPI_Count block,
                           MPI_Count processes, MPI_Count process)
{
    const MPI_Count first = process * block, period = processes * block;
    const MPI_Count whole = size >= first + block ? (size - first - block) / period + 1 : 0;
    const MPI_Count rest = first + whole * period;
    struct shape *one = shape_repeat((size_t)block, stride, shape_share(each));
    struct shape *list = one ? shape_list(2) : NULL;
    list = shape_append(list, first * stride, (size_t)whole, period * stride, one);
    list = shape_append(list, rest * stride, size > rest ? (size_t)(size - rest) : 0, stride, each);
    shape_release(one);
    shape_release(each);
    return shape_close(list);
}

static struct shape *darray(const MPI_Count *numbers, const struct old *old)
{
    const MPI_Count rank = numbers[1], count = numbers[2], *sizes = numbers + 3;
    const MPI_Count *ways = sizes + count, *blocks = ways + count, *grid = blocks + count;
    struct shape *shape = old->decoded.shape;
    ptrdiff_t stride = old->extent;
    for (MPI_Count step = 0; step < count; step++) {
        const MPI_Count d = grid[count] == MPI_ORDER_C ? count - 1 - step : step;
        MPI_Count process = rank, block = blocks[d];
        for (MPI_Count later = d + 1; later < count; later++) /* the grid is always row-major */
            process /= grid[later];
        if (ways[d] == MPI_DISTRIBUTE_NONE || block == MPI_DISTRIBUTE_DFLT_DARG)
            block = ways[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] + grid[d] - 1) / grid[d];
        shape = dealt(shape, stride, sizes[d], block > 0 ? block : 1, grid[d], process % grid[d]);
        stride *= sizes[d];
    }
    return shape;
}

static struct decoded decode_struct(const struct constructor *call)
{
    const MPI_Count count = call->numbers[0], *lengths = call->numbers + 1;
    struct decoded all = {.shape = shape_list((size_t)count)};
    struct old old = {.handle = MPI_DATATYPE_NULL};
    for (size_t i = 0; i < call->type_count && all.shape; i++) {
        if (lengths[i] == 0)
            continue;
        if (call->types[i] != old.handle) {
            shape_release(old.decoded.shape);
            old = old_of(call->types[i]);
            all.arguments += old.decoded.arguments;
        }
        if (!old.decoded.shape) {
            shape_release(all.shape);
            return (struct decoded){0};
        }
        all.shape = shape_append(all.shape, lengths[(size_t)count + i], (size_t)lengths[i],
                                 old.extent, old.decoded.shape);
        all.mixed |=
            old.decoded.mixed || (all.base && old.decoded.base && all.base != old.decoded.base);
        all.base = all.base ? all.base : old.decoded.base;
    }
    shape_release(old.decoded.shape);
    all.shape = shape_close(all.shape);
    return all;
}

static struct shape *shape_from(const struct constructor *call, const struct old *old)
{
    const MPI_Count *numbers = call->numbers;
    switch (call->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return old->decoded.shape;
    case MPI_COMBINER_CONTIGUOUS:
        return block_of(numbers[0], old);
    case MPI_COMBINER_VECTOR:
        return shape_repeat((size_t)numbers[0], numbers[2] * old->extent,
                            block_of(numbers[1], old));
    case MPI_COMBINER_HVECTOR:
        return shape_repeat((size_t)numbers[0], numbers[2], block_of(numbers[1], old));
    case MPI_COMBINER_SUBARRAY:
        return subarray(numbers, old);
    case MPI_COMBINER_DARRAY:
        return darray(numbers, old);
    default:
        return indexed(call, old);
    }
}

static struct decoded decode_call(const struct constructor *call)
{
    if (call->combiner == MPI_COMBINER_STRUCT)
        return decode_struct(call);
    const struct old old = old_of(call->types[0]);
    struct decoded decoded = old.decoded;
    decoded.shape = old.decoded.shape ? shape_from(call, &old) : NULL;
    return decoded;
}

struct envelope {
    MPI_Count integers, addresses, counts, types;
    int combiner;
};

/* Fills in the envelope, or at least its combiner. */
ALWAYS_INLINE bool is_derived(MPI_Datatype handle, struct envelope *envelope)
{
    envelope->combiner = MPI_COMBINER_NAMED;
    return !handle_is_builtin(handle) &&
           host.Type_get_envelope_c(handle, &envelope->integers, &envelope->addresses,
                                    &envelope->counts, &envelope->types,
                                    &envelope->combiner) == MPI_SUCCESS &&
           !combiner_is_predefined(envelope->combiner);
}

static struct decoded decode_derived(MPI_Datatype handle, const struct envelope *envelope)
{
    enum { MOST_ON_STACK = 512 }; /* enough for a subarray of nine dimensions */
    const size_t total = (size_t)(envelope->integers + envelope->addresses + envelope->counts);
    const size_t bytes = (2 * total + (size_t)envelope->types + 1) * sizeof(MPI_Count);
    const bool on_stack = bytes <= MOST_ON_STACK;
    MPI_Count *numbers = on_stack ? alloca(bytes) : malloc(bytes);
    if (!numbers)
        return (struct decoded){0};
    MPI_Count *counts = numbers + total;
    MPI_Aint *addresses = (MPI_Aint *)(counts + envelope->counts);
    MPI_Datatype *types = (MPI_Datatype *)(addresses + envelope->addresses);
    int *integers = (int *)(types + envelope->types);
    const struct constructor call = {combiner_in_c(envelope->combiner), numbers, types,
                                     (size_t)envelope->types};
    struct decoded decoded = {0};
    if (host.Type_get_contents_c(handle, envelope->integers, envelope->addresses, envelope->counts,
                                 envelope->types, integers, addresses, counts,
                                 call.types) == MPI_SUCCESS) {
        /* Large counts take the place of the integers and addresses that they replace. */
        const MPI_Count lead = call.combiner == MPI_COMBINER_SUBARRAY ? 1
                               : call.combiner == MPI_COMBINER_DARRAY ? 3
                                                                      : 0;
        for (MPI_Count i = 0; i < envelope->integers; i++)
            numbers[i < lead ? i : i + envelope->counts] = integers[i];
        for (MPI_Count i = 0; i < envelope->counts; i++)
            numbers[lead + i] = counts[i];
        for (MPI_Count i = 0; i < envelope->addresses; i++)
            numbers[envelope->integers + envelope->counts + i] = addresses[i];
        decoded = decode_call(&call);
        decoded.arguments += total + call.type_count;
        for (size_t i = 0; i < call.type_count; i++)
            if (is_derived(call.types[i], &(struct envelope){0}))
                host.Type_free(&call.types[i]);
    }
    if (!on_stack)
        free(numbers);
    return decoded;
}

struct decoded decode_unknown(MPI_Datatype handle)
{
    const struct type *type = type_original_of(handle);
    if (!type) {
        struct envelope envelope;
        if (is_derived(handle, &envelope))
            return decode_derived(handle, &envelope);
        if (!(type = type_learn_basic(handle, envelope.combiner)))
            return (struct decoded){0};
    }
    return decoded_from(type);
}

struct decoded decode_type(MPI_Datatype handle)
{
    const struct type *type = type_known(handle);
    return type ? decoded_from(type) : decode_unknown(handle);
}
