/* Checks of the arguments of shmlane.h and of the extensions. Each returns MPI_SUCCESS, or raises
 * an error that names the argument and returns its code. */
#ifndef PMPI_TYPE_CHECKS_H
#define PMPI_TYPE_CHECKS_H

#include "pmpi/core/errors.h"
#include "pmpi/type/reducer.h"

struct call_site {
    const char *call;
    MPI_Comm comm; /* whose handler takes the errors; MPI_COMM_NULL for a local call */
};

__attribute__((format(printf, 3, 4), cold)) int site_refuses(struct call_site site, int class,
                                                             const char *format, ...);

int check_started(struct call_site site);
int check_datatype(struct call_site site, const char *name, MPI_Datatype handle,
                   const struct type **type);
/* Sets *bytes to the packed length of `count` instances. */
int check_count(struct call_site site, const char *name, MPI_Count count, const struct type *type,
                size_t *bytes);
int check_buffer(struct call_site site, const char *name, const void *buffer,
                 const struct type *type, size_t bytes);

/* Accepts a user's op, and a predefined reduction that fits the type's single base type. For the
 * latter it fills in `reducer`; otherwise, or if the type is empty, it leaves no kernel there. */
int check_reduction(struct call_site site, MPI_Op op, const struct type *type,
                    struct reducer *reducer);

#endif
