#include "collectives.h"

#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

static void fill_predefined(const struct operand *operand, void *at, unsigned seed, int contributor)
{
    element_fill(operand->element, operand->op, at, seed, contributor);
}

static void combine_predefined(const struct operand *operand, const void *left, void *right)
{
    element_combine(operand->element, operand->op, left, right);
}

struct operand predefined_operand(MPI_Datatype type, MPI_Op op)
{
    const struct element *element = element_of(type);
    return (struct operand){
        element->name, type, op, element->extent, 0, element, fill_predefined, combine_predefined};
}

static void fill_rounding(const struct operand *operand, void *at, unsigned seed, int contributor)
{
    unsigned long long bits = scramble(seed, contributor);
    double value = ldexp((double)(bits >> 11) - 0x1p52, (int)(bits % 16) - 52) / 3;
    if (operand->type == MPI_FLOAT)
        *(float *)at = (float)value;
    else
        *(double *)at = value;
}

static void add_rounding(const struct operand *operand, const void *left, void *right)
{
    if (operand->type == MPI_FLOAT)
        *(float *)right += *(const float *)left;
    else
        *(double *)right += *(const double *)left;
}

struct operand rounding_operand(MPI_Datatype type)
{
    size_t extent = type == MPI_FLOAT ? sizeof(float) : sizeof(double);
    return (struct operand){"a sum that rounds", type,        MPI_SUM, extent, 0, NULL,
                            fill_rounding,       add_rounding};
}

/* The user-defined ops work on maps x -> slope * x + offset, modulo 2 to the 32. Composing them is
 * associative and not commutative. An element is `maps` of them, `stride` words apart. */
struct shape {
    const char *name;
    bool commutes;
    int maps, stride, slope, offset, shift; /* in words */
};

static const struct shape shapes[USER_OPERAND_COUNT] = {
    [DENSE_COMMUTATIVE] = {"a commutative user op", true, 1, 2, 0, 1, 0},
    [DENSE_ORDERED] = {"an ordered user op", false, 1, 2, 0, 1, 0},
    [HOLES_COMMUTATIVE] = {"a commutative user op with holes", true, 1, 5, 1, 3, 0},
    [HOLES_ORDERED] = {"an ordered user op with holes", false, 1, 5, 3, 1, 2},
    [WIDE_ORDERED] = {"an ordered user op on wide elements", false, 12000, 3, 0, 2, 0},
};

static const struct shape *shape_of(const struct operand *operand)
{
    const struct shape *shape = shapes;
    while (shape->name != operand->name)
        shape++;
    return shape;
}

static void fill_maps(const struct operand *operand, void *at, unsigned seed, int contributor)
{
    const struct shape *shape = shape_of(operand);
    unsigned long long bits = scramble(seed, contributor);
    uint32_t *words = at;
    for (int i = 0; i < shape->maps; i++, words += shape->stride) {
        words[shape->slope] = (uint32_t)bits | 1;
        words[shape->offset] = (uint32_t)(bits >> 32) + i;
    }
}

static void combine_maps(const struct shape *shape, const uint32_t *left, uint32_t *right,
                         MPI_Count elements_given)
{
    for (MPI_Count i = 0; i < elements_given * shape->maps;
         i++, left += shape->stride, right += shape->stride) {
        right[shape->offset] += left[shape->offset] * (shape->commutes ? 1 : right[shape->slope]);
        right[shape->slope] *= left[shape->slope];
    }
}

static void combine_user(const struct operand *operand, const void *left, void *right)
{
    combine_maps(shape_of(operand), left, right, 1);
}

static _Thread_local MPI_Count shortest_vector = INT_MAX;

MPI_Count take_shortest_vector(void)
{
    const MPI_Count count = shortest_vector;
    shortest_vector = INT_MAX;
    return count;
}

static void apply(enum user_operand kind, void *in, void *inout, MPI_Count count)
{
    const struct shape *shape = &shapes[kind];
    if (count < shortest_vector)
        shortest_vector = count;
    combine_maps(shape, (uint32_t *)in - shape->shift, (uint32_t *)inout - shape->shift, count);
}

#define USER_FUNCTION(name, kind, count_type)                                                      \
    static void name(void *in, void *inout, count_type count, MPI_Datatype *type)                  \
    {                                                                                              \
        CHECK((kind) > DENSE_ORDERED || *type == MPI_UINT64_T);                                    \
        apply(kind, in, inout, *count);                                                            \
    }
USER_FUNCTION(dense_commutative, DENSE_COMMUTATIVE, int *)
USER_FUNCTION(dense_ordered, DENSE_ORDERED, int *)
USER_FUNCTION(holes_commutative, HOLES_COMMUTATIVE, MPI_Count *)
USER_FUNCTION(holes_ordered, HOLES_ORDERED, int *)
USER_FUNCTION(wide_ordered, WIDE_ORDERED, int *)

static MPI_Datatype type_of(const struct shape *shape)
{
    MPI_Datatype fields, map, type;
    int displacements[] = {shape->slope - shape->shift, shape->offset - shape->shift};
    MPI_Type_create_indexed_block(2, 1, displacements, MPI_UINT32_T, &fields);
    MPI_Type_create_resized(fields, -4L * shape->shift, 4L * shape->stride, &map);
    MPI_Type_contiguous(shape->maps, map, &type);
    MPI_Type_commit(&type);
    MPI_Type_free(&fields);
    MPI_Type_free(&map);
    return type;
}

struct operand user_operand(enum user_operand kind)
{
    static MPI_User_function *const functions[] = {dense_commutative, dense_ordered, NULL,
                                                   holes_ordered, wide_ordered};
    const struct shape *shape = &shapes[kind];
    struct operand operand = {
        .name = shape->name,
        .type = kind <= DENSE_ORDERED ? MPI_UINT64_T : type_of(shape),
        .extent = sizeof(uint32_t) * shape->maps * shape->stride,
        .shift = sizeof(uint32_t) * shape->shift,
        .fill = fill_maps,
        .combine = combine_user,
    };
    if (kind == HOLES_COMMUTATIVE)
        MPI_Op_create_c(holes_commutative, shape->commutes, &operand.op);
    else
        MPI_Op_create(functions[kind], shape->commutes, &operand.op);
    return operand;
}

void user_operand_free(struct operand *operand)
{
    MPI_Op_free(&operand->op);
    if (operand->type != MPI_UINT64_T)
        MPI_Type_free(&operand->type);
}
