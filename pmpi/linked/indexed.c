/* Local reductions, plain and indexed; gather, scatter and the copy of units. */
#include "ops/indexed.h"
#include "pmpi/collective/reduce_local.h"
#include "pmpi/type/checks.h"

#include <inttypes.h>

struct arguments {
    struct call_site site;
    struct indexed job;
    MPI_Count count, target_count;
    MPI_Datatype index_type, unit;
    MPI_Op op;
};

struct array {
    const char *name;
    const void *base;
    const struct type *type;
    MPI_Count count;
    bool written;
};

/* Arrays with gaps may interleave, so for them only the same start is known to be an overlap. */
static bool overlap(const struct array *one, const struct array *other)
{
    const struct layout *a = &one->type->layout, *b = &other->type->layout;
    const uintptr_t first = (uintptr_t)address_plus(one->base, a->low);
    const uintptr_t second = (uintptr_t)address_plus(other->base, b->low);
    if (!a->dense || !b->dense)
        return first == second;
    return first < second + (size_t)other->count * b->size &&
           second < first + (size_t)one->count * a->size;
}

static int check_arrays(struct call_site site, const struct array *arrays, size_t count)
{
    for (const struct array *one = arrays; one < arrays + count; one++) {
        if (one->count == 0 || one->type->layout.size == 0)
            continue;
        if (is_missing(one->base, one->type))
            return check_buffer(site, one->name, one->base, one->type, 1);
        for (const struct array *other = arrays; other < one; other++)
            if (other->count > 0 && (one->written || other->written) && overlap(one, other))
                return site_refuses(site, MPI_ERR_BUFFER, "%s and %s overlap", other->name,
                                    one->name);
    }
    return MPI_SUCCESS;
}

static int check_indices(const struct arguments *arguments, bool is_unsigned)
{
    const struct indexed *job = &arguments->job;
    uint64_t limit = (uint64_t)arguments->target_count;
    if (!job->wide && !is_unsigned) /* a negative index reads as one above this */
        limit = smaller(limit, (size_t)INT32_MAX + 1);
    const size_t position = indexed_first_stray(job, limit);
    if (likely(position == job->count))
        return MPI_SUCCESS;
    const uint64_t bits = index_at(job->indices, job->wide, position);
    const uint64_t mask = job->wide ? UINT64_MAX : UINT32_MAX;
    const bool negative = !is_unsigned && bits > mask / 2;
    return site_refuses(arguments->site, MPI_ERR_ARG,
                        "indices[%zu] is %s%" PRIu64 ", but target_count is %lld", position,
                        negative ? "-" : "", negative ? -bits & mask : bits,
                        (long long)arguments->target_count);
}

static void apply_users_op(void *context, const void *value, void *target)
{
    const struct arguments *arguments = context;
    host.Reduce_local(value, target, 1, arguments->unit, arguments->op);
}

static int update(struct arguments *arguments)
{
    const struct call_site site = arguments->site;
    struct indexed *job = &arguments->job;
    const enum op op = op_of(arguments->op);
    const struct type *unit, *index = type_builtin(arguments->index_type);
    struct reducer reducer;
    size_t bytes, other_bytes;
    int result;
    if (!index || !element_is_integer(index->element) || index->layout.size < sizeof(int32_t) ||
        !(index->standard_ops >> OP_SUM & 1))
        return site_refuses(site, MPI_ERR_TYPE,
                            "index_type is not a predefined integer type of 32 or 64 bits");
    if ((result = check_datatype(site, "unit", arguments->unit, &unit)) ||
        (result = check_count(site, "count", arguments->count, index, &other_bytes)) ||
        (result = check_count(site, "count", arguments->count, unit, &bytes)) ||
        (result = check_count(site, "target_count", arguments->target_count, unit, &other_bytes)) ||
        (op != OP_REPLACE && op != OP_NO_OP &&
         (result = check_reduction(site, arguments->op, unit, &reducer))) ||
        arguments->count == 0)
        return result;

    const struct array arrays[] = {
        {"indices", job->indices, index, arguments->count, false},
        {"values", job->values, unit, op == OP_NO_OP ? 0 : arguments->count, false},
        {"fetched", job->fetched, unit, job->fetches ? arguments->count : 0, true},
        {"target", job->target, unit, arguments->target_count, op != OP_NO_OP}};
    job->count = (size_t)arguments->count;
    job->wide = index->layout.size == sizeof(int64_t);
    if ((result = check_arrays(site, arrays, LENGTH(arrays))) ||
        (result = check_indices(arguments, element_is_unsigned(index->element))) || bytes == 0)
        return result;

    if (op == OP_COUNT)
        indexed_update_with(job, &unit->layout, apply_users_op, arguments);
    else if (op >= OP_REPLACE)
        indexed_update(job, &unit->layout, ELEMENT_OPAQUE, 1, op);
    else
        indexed_update(job, &unit->layout, unit->base->element, unit->base->layout.size, op);
    return MPI_SUCCESS;
}

#define UPDATE(operation, ...)                                                                     \
    update(&(struct arguments){.site = {__func__ + strlen("wrap_"), MPI_COMM_NULL},                \
                               .job = {.indices = indices, .target = (char *)target, __VA_ARGS__}, \
                               .count = count,                                                     \
                               .target_count = target_count,                                       \
                               .index_type = index_type,                                           \
                               .unit = unit,                                                       \
                               .op = (operation)})

int wrap_shmlane_reduce_indexed(const void *values, MPI_Count count, const void *indices,
                                MPI_Datatype index_type, void *target, MPI_Count target_count,
                                MPI_Datatype unit, MPI_Op op)
{
    return UPDATE(op, .values = values);
}

int wrap_shmlane_fetch_reduce_indexed(const void *values, void *fetched, MPI_Count count,
                                      const void *indices, MPI_Datatype index_type, void *target,
                                      MPI_Count target_count, MPI_Datatype unit, MPI_Op op)
{
    return UPDATE(op, .values = values, .fetched = fetched, .fetches = true);
}

int wrap_shmlane_gather_indexed(void *fetched, MPI_Count count, const void *indices,
                                MPI_Datatype index_type, const void *target, MPI_Count target_count,
                                MPI_Datatype unit)
{
    return UPDATE(MPI_NO_OP, .fetched = fetched, .fetches = true);
}

int wrap_shmlane_scatter_indexed(const void *values, MPI_Count count, const void *indices,
                                 MPI_Datatype index_type, void *target, MPI_Count target_count,
                                 MPI_Datatype unit)
{
    return UPDATE(MPI_REPLACE, .values = values);
}

int wrap_shmlane_copy_units(const void *values, void *target, MPI_Count count, MPI_Datatype unit)
{
    const struct call_site site = {"shmlane_copy_units", MPI_COMM_NULL};
    const struct type *type;
    size_t bytes;
    int result;
    if ((result = check_datatype(site, "unit", unit, &type)) ||
        (result = check_count(site, "count", count, type, &bytes)))
        return result;
    const struct array arrays[] = {{"values", values, type, count, false},
                                   {"target", target, type, count, true}};
    if ((result = check_arrays(site, arrays, LENGTH(arrays))) || bytes == 0)
        return result;
    const struct buffer from = buffer_of(values, (size_t)count, &type->layout);
    const struct buffer to = buffer_of(target, (size_t)count, &type->layout);
    buffer_copy(&to, &from, bytes);
    return MPI_SUCCESS;
}

int wrap_shmlane_reduce_local(const void *inbuf, void *inoutbuf, MPI_Count count,
                              MPI_Datatype datatype, MPI_Op op)
{
    return reduce_local_extended("shmlane_reduce_local",
                                 &(struct local_reduction){inbuf, inoutbuf, count, datatype, op});
}
