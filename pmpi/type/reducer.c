#include "pmpi/type/reducer.h"

#include "pmpi/abi/quirks.h"
#include "pmpi/core/settings.h"

#include <stdlib.h>

enum reason reducer_predefined(struct reducer *reducer, const struct type *type, enum op op,
                               bool extensions)
{
    const struct type *base = type->basic || extensions ? type->base : NULL;
    kernel *apply = base && op < OP_REPLACE ? kernels->of[base->element][op] : NULL;
    if (!apply || !type_allows(base, op))
        return REASON_OPERATION;
    *reducer = (struct reducer){
        .combiner = {.kernel = apply,
                     .unit = base->layout.size,
                     .ordered = settings.reproducible && element_is_inexact(base->element)},
        .unit = base,
        .op = op_handle(op),
        .commutes = true};
    return SERVED;
}

void *typed_array(const struct type *type, size_t count, char **base)
{
    ptrdiff_t low, high;
    if (!layout_span(&type->layout, count, &low, &high))
        return NULL;
    /* A function may assign whole structs, whose padding reaches up to the extent. */
    const size_t margin = smaller((size_t)labs(type->layout.extent), 4 * KIB);
    const size_t start = round_down((size_t)low - margin, CACHE_LINE); /* the base stays aligned */
    char *memory = aligned_alloc(CACHE_LINE, round_up((size_t)high + margin - start, CACHE_LINE));
    *base = address_plus(memory, (ptrdiff_t)-start);
    return memory;
}

static void combine_by_host(const struct combiner *combiner, void *result, const void *left,
                            const void *right, size_t bytes)
{
    const struct reducer *reducer = (const struct reducer *)combiner;
    const struct layout *layout = &reducer->unit->layout;
    const MPI_Datatype type = reducer->unit->handle;
    const size_t step = reducer->batch * layout->size;
    const struct buffer in = buffer_of(reducer->arrays[0], reducer->batch, layout);
    const struct buffer inout = buffer_of(reducer->arrays[1], reducer->batch, layout);
    for (size_t done = 0; done < bytes; done += step) {
        const size_t length = smaller(bytes - done, step);
        const MPI_Count count = (MPI_Count)(length / layout->size);
        const char *first = (const char *)left + done, *second = (const char *)right + done;
        char *to = (char *)result + done;
        /* The function gets a copy to read, since others read the same operand and nothing stops
         * it from writing to its input. */
        buffer_write(&in, 0, first, length);
        if (layout->dense) {
            if (to != second)
                copy_bytes(to, second, length);
            forward_MPI_Reduce_local(reducer->arrays[0], address_plus(to, -layout->low), count,
                                     type, reducer->op);
            continue;
        }
        buffer_write(&inout, 0, second, length);
        forward_MPI_Reduce_local(reducer->arrays[0], reducer->arrays[1], count, type, reducer->op);
        buffer_read(to, &inout, 0, length);
    }
}

/* Packed data of a dense type is laid out as the type says already. */
static void combine_in_place(const struct combiner *combiner, void *result, const void *left,
                             const void *right, size_t bytes)
{
    const struct reducer *reducer = (const struct reducer *)combiner;
    const struct layout *layout = &reducer->unit->layout;
    assert(result == right);
    forward_MPI_Reduce_local(address_plus(left, -layout->low), address_plus(result, -layout->low),
                             (MPI_Count)(bytes / layout->size), reducer->unit->handle, reducer->op);
}

bool reducer_by_host(struct reducer *reducer, const struct type *unit, MPI_Op op,
                     size_t whole_bytes, bool private_operands)
{
    int commutes = 1;
    const size_t spacing = larger((size_t)labs(unit->layout.extent), unit->layout.size);
    /* Instances that overlap or interleave are handled one at a time. */
    const bool apart = labs(unit->layout.extent) >= unit->layout.high - unit->layout.low;
    host.Op_commutative(op, &commutes);
    *reducer = (struct reducer){.combiner = {.custom = combine_by_host,
                                             .unit = unit->layout.size,
                                             .ordered = settings.reproducible,
                                             .noncommutative = !commutes,
                                             .whole = whole_bytes > 0},
                                .unit = unit,
                                .op = op,
                                .commutes = commutes,
                                .batch = apart ? larger(4 * KIB / spacing, 1) : 1};
    if (whole_bytes > 0)
        reducer->batch = whole_bytes / unit->layout.size;
    if (private_operands && unit->layout.dense) {
        reducer->combiner.custom = combine_in_place;
        return true;
    }
    reducer->memory[0] = typed_array(unit, reducer->batch, &reducer->arrays[0]);
    if (!unit->layout.dense)
        reducer->memory[1] = typed_array(unit, reducer->batch, &reducer->arrays[1]);
    if (reducer->memory[0] && (unit->layout.dense || reducer->memory[1]))
        return true;
    reducer_close(reducer);
    return false;
}

void reducer_close(struct reducer *reducer)
{
    if (likely(!reducer->combiner.custom))
        return;
    free(reducer->memory[0]);
    free(reducer->memory[1]);
    reducer->combiner.custom = NULL;
}

void reduce_buffers(kernel *apply, size_t unit, const struct buffer *from, const struct buffer *to,
                    size_t bytes)
{
    if (!from->layout && !to->layout) {
        apply(to->base, from->base, to->base, bytes);
        return;
    }
    alignas(CACHE_LINE) char left[4 * KIB], right[4 * KIB];
    const size_t step = round_down(sizeof left, unit);
    for (size_t done = 0; done < bytes; done += step) {
        const size_t length = smaller(bytes - done, step);
        apply(right, buffer_view(from, done, length, left), buffer_view(to, done, length, right),
              length);
        buffer_write(to, done, right, length);
    }
}

/* Runs inside the host, so it calls nothing there: the type was decoded before the host got it. */
static void stand_in(enum op op, void *in, void *inout, size_t count, MPI_Datatype handle)
{
    const struct type *type = type_known(handle);
    const struct buffer from = buffer_of(in, count, &type->layout);
    const struct buffer to = buffer_of(inout, count, &type->layout);
    reduce_buffers(kernels->of[type->base->element][op], type->base->layout.size, &from, &to,
                   count * type->layout.size);
}

// clang-format off
#define REDUCING_OPS(X) \
    X(MAX) X(MIN) X(SUM) X(PROD) X(LAND) X(BAND) X(LOR) X(BOR) X(LXOR) X(BXOR) X(MINLOC) X(MAXLOC)
// clang-format on
#define STAND_IN(op)                                                                               \
    static void stand_in_##op(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)         \
    {                                                                                              \
        stand_in(OP_##op, in, inout, (size_t)*count, *type);                                       \
    }                                                                                              \
    static void narrow_stand_in_##op(void *in, void *inout, int *count, MPI_Datatype *type)        \
    {                                                                                              \
        stand_in(OP_##op, in, inout, (size_t)*count, *type);                                       \
    }
REDUCING_OPS(STAND_IN)

static MPI_Op stand_ins[2][OP_REPLACE]; /* those that commute are the second row */

void reducer_start(void)
{
#define STAND_IN_ENTRY(op) [OP_##op] = {stand_in_##op, narrow_stand_in_##op},
    static const struct {
        large_user_function *large;
        MPI_User_function *narrow;
    } functions[OP_REPLACE] = {REDUCING_OPS(STAND_IN_ENTRY)};
    for (int commutes = 0; commutes < 2; commutes++)
        for (int op = 0; op < OP_REPLACE; op++)
            if (host.Op_create_c)
                host.Op_create_c(functions[op].large, commutes, &stand_ins[commutes][op]);
            else
                host.Op_create(functions[op].narrow, commutes, &stand_ins[commutes][op]);
}

void reducer_shut_down(void)
{
    for (int commutes = 0; commutes < 2; commutes++) {
        for (int op = 0; op < OP_REPLACE && stand_ins[commutes][op]; op++) {
            host.Op_free(&stand_ins[commutes][op]);
            stand_ins[commutes][op] = NO_HANDLE;
        }
    }
}

MPI_Op reducer_op_for_host(const struct type *type, MPI_Op handle, bool extensions, bool same_bits)
{
    struct reducer reducer;
    const enum op op = op_of(handle);
    if (!stand_ins[0][0] || reducer_predefined(&reducer, type, op, extensions) != SERVED)
        return handle;
    const enum element element = reducer.unit->element;
    const bool selects = op == OP_MIN || op == OP_MAX || op == OP_MINLOC || op == OP_MAXLOC;
    if (same_bits && selects && !element_is_integer(element))
        return stand_ins[0][op];
    /* With extensions, a rank that passes a derived type may meet one that passes its base. */
    if (extensions || type->adopted || element == ELEMENT_QUAD || element == ELEMENT_QUAD_COMPLEX ||
        (quirks.misorders_unsigned && selects && element_is_unsigned(element)))
        return stand_ins[1][op];
    return handle;
}
