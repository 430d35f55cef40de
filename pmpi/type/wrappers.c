/* The calls on datatypes and ops that the library must know of. */
#include "pmpi/type/deferred_free.h"
#include "pmpi/type/table.h"

int wrap_MPI_Type_free(MPI_Datatype *handle)
{
    return deferred_free(handle, HANDLE_TYPE);
}

int wrap_MPI_Op_free(MPI_Op *op)
{
    return deferred_free(op, HANDLE_OP);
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
