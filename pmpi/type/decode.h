/* Turns the constructor calls that made a datatype into a shape. */
#ifndef PMPI_TYPE_DECODE_H
#define PMPI_TYPE_DECODE_H

#include "pmpi/type/table.h"

struct decoded {
    struct shape *shape; /* NULL on failure */
    const struct type *base;
    bool mixed;
};
struct decoded decode_type(MPI_Datatype handle);

#endif
