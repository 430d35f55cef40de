#include "pmpi/type/checks.h"

#include "pmpi/core/world.h"

#include <stdarg.h>
#include <stdio.h>

int site_refuses(struct call_site site, int class, const char *format, ...)
{
    char problem[MPI_MAX_ERROR_STRING];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    return error_on_comm(site.comm, class, "%s: %s", site.call, problem);
}

int check_started(struct call_site site)
{
    if (world.everyone == MPI_COMM_NULL)
        return site_refuses(site, MPI_ERR_OTHER, "it needs MPI_Init, with shmlane before MPI");
    return MPI_SUCCESS;
}

int check_datatype(struct call_site site, const char *name, MPI_Datatype handle,
                   const struct type **type)
{
    if (likely(*type = type_of(handle)))
        return MPI_SUCCESS;
    const int result = check_started(site);
    if (!result && type_is_usable(handle))
        return site_refuses(site, MPI_ERR_NO_MEM, "out of memory");
    return result ? result
                  : site_refuses(site, MPI_ERR_TYPE, "%s is not a committed datatype", name);
}

int check_count(struct call_site site, const char *name, MPI_Count count, const struct type *type,
                size_t *bytes)
{
    ptrdiff_t span;
    if (likely(count >= 0 && !__builtin_mul_overflow(count, type->layout.size, bytes) &&
               !__builtin_mul_overflow(count, type->layout.extent, &span)))
        return MPI_SUCCESS;
    return site_refuses(site, MPI_ERR_COUNT, "%s is %s", name,
                        count < 0 ? "negative" : "too large");
}

int check_buffer(struct call_site site, const char *name, const void *buffer,
                 const struct type *type, size_t bytes)
{
    return likely(bytes == 0 || !is_missing(buffer, type))
               ? MPI_SUCCESS
               : site_refuses(site, MPI_ERR_BUFFER, "%s is %s", name,
                              buffer ? "MPI_IN_PLACE" : "null");
}

int check_reduction(struct call_site site, MPI_Op op, const struct type *type,
                    struct reducer *reducer)
{
    reducer->combiner = (struct combiner){.unit = 1};
    if (op_is_users(op))
        return MPI_SUCCESS;
    if (op_of(op) >= OP_REPLACE)
        return site_refuses(site, MPI_ERR_OP, "op is not a reduction");
    if (!type->base && type->layout.size > 0)
        return site_refuses(site, MPI_ERR_TYPE,
                            "a predefined op needs a datatype with a single base type");
    if (type->base && reducer_predefined(reducer, type, op_of(op), true) != SERVED)
        return site_refuses(site, MPI_ERR_OP, "op is not defined on the datatype's base type");
    return MPI_SUCCESS;
}
