/* What the library knows about a datatype. A derived type is decoded at its first use, and an
 * attribute's callback drops the record just before the host can reuse the handle. */
#ifndef PMPI_TYPES_H
#define PMPI_TYPES_H

#include "ops/kernels.h"
#include "ops/layout.h"
#include "pmpi/handles.h"
#include "pmpi/host.h"

struct type {
    MPI_Datatype handle;
    bool basic;           /* predefined, or adopted: not made of other types */
    bool adopted;         /* one of shmlane's own, which the host takes for a derived type */
    _Atomic bool watched; /* its attribute has been set */
    uint8_t element;
    uint8_t shortcuts[OP_COUNT];
    uint16_t standard_ops;                      /* a bit for each that MPI defines on it */
    _Atomic uint16_t accepted_ops, refused_ops; /* what the host has said of the others */
    struct layout layout;
    const struct type *base; /* the one basic type that it is made of, or NULL */
};

/* The low byte of a predefined handle is an index. */
extern HIDDEN struct type builtin_types[256];
extern HIDDEN struct handles derived_types;

extern HIDDEN int type_key; /* of the attribute */

void types_start(void);
void types_shut_down(void);

ALWAYS_INLINE const struct type *type_builtin(MPI_Datatype handle)
{
    const struct type *type = &builtin_types[handle & 0xff];
    return likely(type->handle == handle) ? type : NULL;
}

/* The program's delete callbacks may run after ours, and one that uses the type leaves a record
 * that no callback will drop. So once it has set any attribute, records are checked before use. */
extern HIDDEN _Atomic bool types_have_attributes;
bool type_is_stale(const struct type *type);

/* Decodes nothing. */
ALWAYS_INLINE const struct type *type_known(MPI_Datatype handle)
{
    const struct type *type = type_builtin(handle);
    if (likely(type))
        return type;
    type = handles_get(&derived_types, handle);
    if (!type || type->handle != handle)
        return NULL;
    return unlikely(atomic_load_explicit(&types_have_attributes, memory_order_relaxed)) &&
                   type_is_stale(type)
               ? NULL
               : type;
}

const struct type *type_learn(MPI_Datatype handle);

/* NULL if the handle is not a committed type, or without memory. */
ALWAYS_INLINE const struct type *type_of(MPI_Datatype handle)
{
    const struct type *type = type_known(handle);
    return likely(type) ? type : type_learn(handle);
}

/* After NULL, this being true means that memory was lacking. */
bool type_is_usable(MPI_Datatype handle);
/* type_of for a step that peers wait for: without memory it ends the job. */
const struct type *type_in_collective(MPI_Datatype handle, MPI_Comm comm);

/* Makes a committed type that nothing has used yet a basic one, whose packed form is `element`. */
bool type_adopt(MPI_Datatype handle, enum element element);
extern HIDDEN _Atomic bool types_adopted;

/* Whether the host takes a predefined reduction on any type. */
bool type_host_allows(const struct type *type, enum op op);
/* Whether MPI or the host allows a predefined reduction on a basic type. */
bool type_allows(const struct type *type, enum op op);

/* A null buffer is MPI_BOTTOM only with a type of absolute addresses. */
static inline bool is_missing(const void *buffer, const struct type *type)
{
    return buffer == MPI_IN_PLACE || (!buffer && type->layout.low == 0);
}

/* A predefined operation, or OP_COUNT. */
static inline enum op op_of(MPI_Op handle)
{
    const unsigned index = (unsigned)handle - (unsigned)MPI_MAX;
    return index < OP_COUNT ? (enum op)index : OP_COUNT;
}

static inline bool op_is_users(MPI_Op handle)
{
    return handle_is(handle, HANDLE_OP) && !handle_is_builtin(handle);
}

/* ---- Between types.c and decode.c ---- */

struct decoded {
    struct shape *shape; /* NULL on failure */
    const struct type *base;
    bool mixed;
};
struct decoded decode_type(MPI_Datatype handle);
/* The record of a type that the host calls predefined, though it is not in our table. */
const struct type *type_learn_basic(MPI_Datatype handle, int combiner);

#endif
