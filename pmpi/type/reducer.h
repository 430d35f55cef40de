/* Turns a datatype and an op into a way to combine packed data. */
#ifndef PMPI_TYPE_REDUCER_H
#define PMPI_TYPE_REDUCER_H

#include "pmpi/core/reason.h"
#include "pmpi/type/type.h"

struct reducer {
    struct combiner combiner; /* first, so that `custom` finds the rest */
    const struct type *unit;  /* one unit of the combiner, as the host knows it */
    MPI_Op op;
    bool commutes;
    /* Arrays of `batch` units laid out as the type says, for the host's Reduce_local. A dense type
     * needs only the first. */
    size_t batch;
    char *arrays[2];
    void *memory[2];
};

/* Whether a predefined op on a type has a kernel: SERVED, or why not. Only with `extensions` may
 * the type be a derived one. */
enum reason reducer_predefined(struct reducer *reducer, const struct type *type, enum op op,
                               bool extensions);
/* Runs any op through the host, which also knows the functions of Fortran and C++. The unit is
 * not empty. If `whole_bytes` is not 0, the op gets up to that much in one call. With
 * `private_operands` it may be given the operands themselves, and the result replaces the right
 * one. Returns false without memory. */
bool reducer_by_host(struct reducer *reducer, const struct type *unit, MPI_Op op,
                     size_t whole_bytes, bool private_operands);
void reducer_close(struct reducer *reducer);

/* Memory for `count` instances, at least one. Returns what to free, or NULL. */
void *typed_array(const struct type *type, size_t count, char **base);

/* to = from op to, element by element, whatever the layouts. */
void reduce_buffers(kernel *apply, size_t unit, const struct buffer *from, const struct buffer *to,
                    size_t bytes);

/* The op to give the host in place of one that it would refuse or get wrong on this type: a
 * user-defined one that runs our kernel. `same_bits` asks for one that the host does not reorder
 * where that could show, as in the maximum of two zeros. */
MPI_Op reducer_op_for_host(const struct type *type, MPI_Op op, bool extensions, bool same_bits);

void reducer_start(void);
void reducer_shut_down(void);

#endif
