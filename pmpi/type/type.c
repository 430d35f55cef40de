#include "pmpi/type/type.h"

#include "pmpi/abi/quirks.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/world.h"
#include "pmpi/type/decode.h"

_Atomic bool types_adopted;

/* The host has no query for "committed", but checks it in these calls and returns the error. */
static bool is_committed(MPI_Datatype handle)
{
    int unused;
    return host.Pack_size(0, handle, world.self, &unused) == MPI_SUCCESS &&
           (!quirks.sizes_uncommitted_types ||
            host.Send(&unused, 0, handle, MPI_PROC_NULL, 0, world.self) == MPI_SUCCESS);
}

bool type_is_usable(MPI_Datatype handle)
{
    return type_key != MPI_KEYVAL_INVALID && handle_is(handle, HANDLE_TYPE) &&
           (world.self == MPI_COMM_NULL || is_committed(handle));
}

/* Counts the uses of types that have no record in the table. Several types may share a count,
 * threads may lose one, and a free may pass us by: that only changes when a type is entered. */
enum { USE_COUNT_BITS = 10 };
static _Atomic uint8_t use_counts[1 << USE_COUNT_BITS];

/* On Zen 3, decoding a subarray takes about 100 ns. Its attribute would add 50 to 160 ns in
 * MPICH 4.0, and 260 to 520 ns in Open MPI 5. */
enum { MOST_DECODINGS = 3, MOST_ARGUMENTS = 32 };

static bool is_worth_entering(MPI_Datatype handle, const struct decoded *decoded)
{
    _Atomic uint8_t *count = &use_counts[handle_hash(handle, USE_COUNT_BITS)];
    const uint8_t uses = atomic_load_explicit(count, memory_order_relaxed);
    if (uses >= MOST_DECODINGS || (uses > 0 && decoded->arguments > MOST_ARGUMENTS))
        return true;
    atomic_store_explicit(count, uses + 1, memory_order_relaxed);
    return false;
}

void type_note_free(MPI_Datatype handle)
{
    atomic_store_explicit(&use_counts[handle_hash(handle, USE_COUNT_BITS)], 0,
                          memory_order_relaxed);
}

const struct type *type_learn(MPI_Datatype handle, struct type *temporary)
{
    if (!type_is_usable(handle))
        return NULL;
    const struct decoded decoded = decode_unknown(handle);
    const struct type *basic = decoded.arguments == 0 ? type_known(handle) : NULL;
    if (basic) {
        shape_release(decoded.shape);
        return basic;
    }
    const struct type *base = decoded.mixed ? NULL : decoded.base;
    if (temporary && decoded.shape && !is_worth_entering(handle, &decoded)) {
        type_fill(temporary, handle, decoded.shape);
        temporary->base = base;
        return temporary;
    }
    struct type *type = type_new(handle, decoded.shape);
    if (!type)
        return NULL;
    type->base = base;
    return type_enter(type, true);
}

const struct type *type_in_collective(MPI_Datatype handle, MPI_Comm comm)
{
    const struct type *type = type_of(handle);
    if (unlikely(!type) && type_is_usable(handle))
        die_without_memory(comm);
    return type;
}

bool type_adopt(MPI_Datatype handle, enum element element)
{
    struct type *type = type_known(handle) ? NULL : type_new(handle, decode_type(handle).shape);
    if (!type)
        return false;
    type_make_basic(type, element);
    type->adopted = true;
    types_adopted = true;
    type_note_adopted(type);
    return type_enter(type, true) != NULL;
}

bool type_host_allows(const struct type *type, enum op op)
{
    struct type *answers = (struct type *)type;
    const uint16_t bit = (uint16_t)(1u << op);
    if ((type->accepted_ops | type->refused_ops) & bit || world.self == MPI_COMM_NULL)
        return type->accepted_ops & bit;
    char in = 0, out; /* the host checks the op even with nothing to reduce */
    self_lock();
    const int result = host.Allreduce(&in, &out, 0, type->handle, op_handle(op), world.self);
    self_unlock();
    atomic_fetch_or(result == MPI_SUCCESS ? &answers->accepted_ops : &answers->refused_ops, bit);
    return result == MPI_SUCCESS;
}

bool type_allows(const struct type *type, enum op op)
{
    return likely(type->standard_ops >> op & 1) || (!type->adopted && type_host_allows(type, op));
}
