/* The calls on datatypes and ops that the library must know of. */
#include "pmpi/type/deferred_free.h"
#include "pmpi/type/type.h"

int wrap_MPI_Type_free(MPI_Datatype *handle)
{
    if (handle)
        type_note_free(*handle);
    if (!handle || !deferred_free(*handle, HANDLE_TYPE))
        return forward_MPI_Type_free(handle);
    *handle = MPI_DATATYPE_NULL;
    return MPI_SUCCESS;
}

int wrap_MPI_Op_free(MPI_Op *op)
{
    if (!op || !deferred_free(*op, HANDLE_OP))
        return forward_MPI_Op_free(op);
    *op = MPI_OP_NULL;
    return MPI_SUCCESS;
}

int wrap_MPI_Type_set_attr(MPI_Datatype type, int key, void *value)
{
    types_have_attributes = true;
    return forward_MPI_Type_set_attr(type, key, value);
}

int wrap_MPII_Type_set_attr(MPI_Datatype type, int key, void *value, int form)
{
    /* MPICH's own MPI_Type_set_attr comes through here too, with our attribute as with others. */
    if (key != type_key)
        types_have_attributes = true;
    return forward_MPII_Type_set_attr(type, key, value, form);
}
