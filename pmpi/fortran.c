/* Open MPI's Fortran bindings reach attributes through its internal functions, and not through the
 * calls of C. These do for them what the wrappers of MPI_Comm_set_attr and its relatives do. */
#include "pmpi/comm/comm.h"
#include "pmpi/type/table.h"
#include "pmpi/window/queries.h"

enum { ON_COMM = 1, ON_TYPE, ON_WINDOW, NOT_THE_PROGRAMS }; /* the first are Open MPI's numbers */

/* The last argument is a bool, whose register may hold anything beyond its low byte. */
static int before_setting(int kind, void *object, int key, int is_predefined)
{
    if ((uint8_t)is_predefined)
        return NOT_THE_PROGRAMS;
    if (kind == ON_COMM)
        comm_note_attribute((MPI_Comm)(uintptr_t)object, key);
    else if (kind == ON_TYPE)
        types_have_attributes = true;
    return kind;
}

static int after_setting(int result, int kind, void *object, int key)
{
    return kind == ON_WINDOW ? window_note_key(result, (MPI_Win)(uintptr_t)object, key) : result;
}

int wrap_ompi_attr_set_aint(int kind, void *object, void *table, int key, MPI_Aint value,
                            int is_predefined)
{
    const int owner = before_setting(kind, object, key, is_predefined);
    return after_setting(forward_ompi_attr_set_aint(kind, object, table, key, value, is_predefined),
                         owner, object, key);
}

int wrap_ompi_attr_set_fint(int kind, void *object, void *table, int key, MPI_Aint value,
                            int is_predefined)
{
    const int owner = before_setting(kind, object, key, is_predefined);
    return after_setting(forward_ompi_attr_set_fint(kind, object, table, key, value, is_predefined),
                         owner, object, key);
}

int wrap_ompi_attr_get_aint(void *table, int key, MPI_Aint *value, int *found)
{
    return window_answers(proxy_window_with(table), key, true, value, found)
               ? MPI_SUCCESS
               : forward_ompi_attr_get_aint(table, key, value, found);
}
