/* Datatypes as calls meet them: decoded when they are used, and checked against ops. */
#ifndef PMPI_TYPE_TYPE_H
#define PMPI_TYPE_TYPE_H

#include "pmpi/type/table.h"

const struct type *type_learn(MPI_Datatype handle, struct type *temporary);

/* NULL if the handle is not a committed type, or without memory. */
ALWAYS_INLINE const struct type *type_of(MPI_Datatype handle)
{
    const struct type *type = type_known(handle);
    return likely(type) ? type : type_learn(handle, NULL);
}

/* Many programs make a type for one call and free it, and the attribute that guards a record would
 * cost them more than the call. So this type_of may fill in `temporary` instead, from what the host
 * says during this call. Nothing of that is kept under the handle, so nothing can go stale. */
ALWAYS_INLINE const struct type *type_borrow(MPI_Datatype handle, struct type *temporary)
{
    const struct type *type = type_known(handle);
    return likely(type) ? type : type_learn(handle, temporary);
}

/* Takes what type_borrow has returned. Whoever needs the layout for longer shares its shape. */
ALWAYS_INLINE void type_return(const struct type *type, struct type *temporary)
{
    if (unlikely(type == temporary))
        shape_release(temporary->layout.shape);
}

/* A hint that the handle's next type will be a new one. */
void type_note_free(MPI_Datatype handle);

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

#endif
