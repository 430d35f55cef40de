/* Turns the constructor calls that made a datatype into a shape. */
#ifndef PMPI_TYPE_DECODE_H
#define PMPI_TYPE_DECODE_H

#include "pmpi/type/table.h"

struct decoded {
    struct shape *shape; /* NULL on failure */
    const struct type *base;
    bool mixed;
    size_t arguments; /* how many had to be read from the host */
};
struct decoded decode_type(MPI_Datatype handle);
/* The same for a handle that has no record. A predefined type gets one. */
struct decoded decode_unknown(MPI_Datatype handle);

#endif
