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

const struct type *type_learn(MPI_Datatype handle)
{
    if (!type_is_usable(handle))
        return NULL;
    const struct decoded decoded = decode_type(handle);
    const struct type *basic = type_known(handle);
    if (basic) {
        shape_release(decoded.shape);
        return basic;
    }
    struct type *type = type_new(handle, decoded.shape);
    if (!type)
        return NULL;
    type->base = decoded.mixed ? NULL : decoded.base;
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
