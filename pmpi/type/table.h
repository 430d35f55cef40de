/* What the library knows about a datatype, and how it finds that from a handle. An attribute's
 * callback drops the record of a derived type just before the host can reuse the handle. */
#ifndef PMPI_TYPE_TABLE_H
#define PMPI_TYPE_TABLE_H

#include "ops/kernels.h"
#include "ops/layout.h"
#include "pmpi/abi/handles.h"
#include "pmpi/abi/host.h"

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

extern HIDDEN struct type builtin_types[TYPE_SLOTS];
extern HIDDEN struct handles derived_types;

extern HIDDEN int type_key; /* of the attribute */

void types_start(void);
void types_shut_down(void);

ALWAYS_INLINE const struct type *type_builtin(MPI_Datatype handle)
{
    const struct type *type = &builtin_types[type_slot(handle)];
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

/* Fills in a record, which takes over `shape`. */
void type_fill(struct type *type, MPI_Datatype handle, struct shape *shape);
/* The same for a new one. Returns NULL if `shape` is NULL, or without memory. */
struct type *type_new(MPI_Datatype handle, struct shape *shape);
void type_make_basic(struct type *type, enum element element);
/* Enters a new record. Returns it, or the one that another thread has entered first. */
const struct type *type_enter(struct type *type, bool can_be_freed);

/* Lists an adopted type until the shut-down. The caller holds the lock under which they are made.
 */
void type_note_adopted(const struct type *type);
/* The adopted type that the host has made this copy of, or NULL. */
const struct type *type_original_of(MPI_Datatype copy);

/* The record of a type that the host calls predefined, though it is not built in. */
const struct type *type_learn_basic(MPI_Datatype handle, int combiner);

#endif
