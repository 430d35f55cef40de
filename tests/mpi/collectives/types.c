/* Types and ops in collectives and in MPI_Reduce_local. */
#include "collectives.h"
#include "support/layouts.h"

#include <stdlib.h>
#include <string.h>

static void every_op_works_on_every_type(void)
{
    for (const struct element *element = elements; element < elements + element_count; element++) {
        if (host_lacks(element))
            continue;
        for (int i = 0; i < REDUCTION_COUNT; i++) {
            if (!op_accepts(&operations[i], element))
                continue;
            struct operand operand = predefined_operand(element->type, operations[i].op);
            struct call call = {ALLREDUCE, BLOCKING, MPI_COMM_WORLD, &operand, .count = 1};
            call_run(call);
            call.count = 150;
            call_run(call);
            call.collective = (enum kind)(REDUCE + (element - elements + i) % 6);
            call.form = (enum form)(i % 3);
            call.in_place = i % 2;
            call_run(call);
        }
    }
    CHECK_CALLS("MPI_Allreduce", SERVED);
    CHECK_CALLS("MPI_Iallreduce", SERVED);
}

static void pairs_keep_their_padding_at_any_length(void)
{
    const MPI_Datatype types[] = {MPI_SHORT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT};
    for (int i = 0; i < LENGTH(types); i++) {
        struct operand operand = predefined_operand(types[i], MPI_MINLOC);
        for (int bytes = 30; bytes < 400000; bytes *= 100)
            run_collectives(BCAST, ALLGATHERV,
                            (struct call){.comm = MPI_COMM_WORLD, .operand = &operand}, bytes);
    }
}

static void user_ops_keep_rank_order_and_holes(void)
{
    for (enum user_operand kind = 0; kind < USER_OPERAND_COUNT; kind++) {
        struct operand operand = user_operand(kind);
        for (int bytes = kind == WIDE_ORDERED ? 300000 : 3; bytes < 400000; bytes *= 10)
            run_collectives(BCAST, ALLGATHERV,
                            (struct call){.comm = MPI_COMM_WORLD, .operand = &operand}, bytes);
        user_operand_free(&operand); /* the next op and type get the same handles */
    }
    for (enum kind collective = BCAST; collective < COLLECTIVE_COUNT; collective++)
        CHECK_CALLS(call_name(collective, BLOCKING), SERVED);
}

static bool is_in(struct field field, size_t offset)
{
    return field.format != ABSENT && offset - field.offset < field.size;
}

static void check_local(const struct operand *operand, int count, size_t misalignment)
{
    size_t extent = operand->extent, bytes = (count + 1) * extent;
    unsigned char *memory = allocate(3 * bytes + misalignment);
    unsigned char *in = memory + misalignment, *inout = in + bytes, *expected = inout + bytes;
    test_context("%d x %s, op %#x, misaligned by %zu", count, operand->name,
                 (unsigned)(size_t)operand->op, misalignment);
    memset(in, 0x55, bytes);
    memset(inout, 0xee, 2 * bytes);
    for (int i = 0; i < count; i++) {
        operand->fill(operand, in + i * extent, i, 0);
        operand->fill(operand, inout + i * extent, i, 1);
        operand->fill(operand, expected + i * extent, i, 1);
        operand->combine(operand, in + i * extent, expected + i * extent);
    }
    if (count % 2)
        MPI_Reduce_local(in + operand->shift, inout + operand->shift, count, operand->type,
                         operand->op);
    else
        MPI_Reduce_local_c(in + operand->shift, inout + operand->shift, count, operand->type,
                           operand->op);
    if (!operand->element)
        CHECK_BYTES(inout, expected, bytes);
    /* Of a pair, only the value and the index may change. */
    for (size_t at = 0; operand->element && !host_only() && at < bytes; at++)
        CHECK(inout[at] == 0xee || is_in(operand->element->first, at % extent) ||
              is_in(operand->element->second, at % extent));
    for (size_t at = 0; operand->element && at < bytes - extent; at += extent)
        CHECK_THAT(element_same(operand->element, inout + at, expected + at),
                   "element %zu is wrong", at / extent);
    CHECK(all_bytes_are(inout + bytes - extent, extent, 0xee));
    free(memory);
}

static void local_reductions_work_on_every_type(void)
{
    for (const struct element *element = elements; element < elements + element_count; element++) {
        if (host_lacks(element))
            continue;
        for (int i = 0; i < REDUCTION_COUNT; i++) {
            if (!op_accepts(&operations[i], element))
                continue;
            struct operand operand = predefined_operand(element->type, operations[i].op);
            check_local(&operand, 0, 0);
            check_local(&operand, 1, 0);
            check_local(&operand, 270, 0);
            if (!host_only())
                check_local(&operand, 67, 1);
        }
    }
    CHECK_CALLS("MPI_Reduce_local", SERVED);
    for (enum user_operand kind = 0; kind < USER_OPERAND_COUNT; kind++) {
        struct operand operand = user_operand(kind);
        check_local(&operand, 3, 0);
        user_operand_free(&operand);
    }
}

enum { AREA = 2 * LAYOUT_REACH };

static void lay_out(int area[AREA], const struct layout *layout, int first_value)
{
    memset(area, 0xee, AREA * sizeof(int));
    for (int i = 0; i < LAYOUT_ELEMENTS; i++)
        area[LAYOUT_REACH + layout->positions[i]] = first_value + i;
}

static void ranks_may_lay_one_signature_out_differently(void)
{
    struct layout layouts[LAYOUT_COUNT];
    int area[AREA], expected[AREA],
        *gathered = allocate(sizeof(int) * LAYOUT_ELEMENTS * world_size);
    layouts_create(MPI_INT, layouts);
    for (int turn = 0; turn < 2 * LAYOUT_COUNT; turn++) {
        const struct layout *own = &layouts[(turn / 2 + 7 * world_rank) % LAYOUT_COUNT];
        int root = turn / 2 % world_size;
        MPI_Request request = MPI_REQUEST_NULL;
        test_context("%s", own->name);
        lay_out(area, own, world_rank == root ? turn : -100);
        lay_out(expected, own, turn);
        if (turn % 2)
            MPI_Ibcast(area + LAYOUT_REACH, own->count, own->type, root, MPI_COMM_WORLD, &request);
        else
            MPI_Bcast(area + LAYOUT_REACH, own->count, own->type, root, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_BYTES(area, expected, sizeof area);

        lay_out(area, own, turn + LAYOUT_ELEMENTS * world_rank);
        MPI_Allgather(area + LAYOUT_REACH, own->count, own->type, gathered, LAYOUT_ELEMENTS,
                      MPI_INT, MPI_COMM_WORLD);
        for (int i = 0; i < LAYOUT_ELEMENTS * world_size; i++)
            CHECK_EQUAL(gathered[i], turn + i);
    }
    layouts_free(layouts);
    free(gathered);
    CHECK_CALLS("MPI_Bcast", SERVED);
    CHECK_CALLS("MPI_Ibcast", SERVED);
    CHECK_CALLS("MPI_Allgather", SERVED);
}

/* Blocks of 3, 5 and 7 shorts do not end where chunks do. Rank 0 is dense. */
static void long_broadcasts_cross_layouts(void)
{
    enum { COUNT = 3 * 5 * 7 * 2000 };
    int block = world_rank == 0 ? 1 : 3 + 2 * (world_rank % 3), stride = block + (world_rank > 0);
    int span = COUNT / block * stride;
    unsigned short *data = allocate(span * sizeof *data);
    MPI_Datatype type;
    MPI_Type_vector(COUNT / block, block, stride, MPI_UNSIGNED_SHORT, &type);
    MPI_Type_commit(&type);
    for (int root = 0; root < world_size && root < 2; root++) {
        memset(data, 0, span * sizeof *data);
        for (int i = 0; i < COUNT && world_rank == root; i++)
            data[i / block * stride + i % block] = (unsigned short)(i % 65521 + root);
        MPI_Bcast(data, 1, type, root, MPI_COMM_WORLD);
        for (int i = 0; i < span; i++)
            CHECK_EQUAL(data[i],
                        i % stride < block ? (i / stride * block + i % stride) % 65521 + root : 0);
    }
    MPI_Type_free(&type);
    free(data);
}

static void a_packed_broadcast_matches_absolute_addresses(void)
{
    char packed[64];
    int number = world_rank == 0 ? 5 : 0, position = 0;
    double weight = world_rank == 0 ? 2.5 : 0;
    MPI_Aint addresses[2];
    MPI_Datatype both;
    MPI_Get_address(&number, &addresses[0]);
    MPI_Get_address(&weight, &addresses[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE},
                           &both);
    MPI_Type_commit(&both);
    if (world_rank == 0) {
        MPI_Pack(&number, 1, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD);
        MPI_Pack(&weight, 1, MPI_DOUBLE, packed, sizeof packed, &position, MPI_COMM_WORLD);
        MPI_Bcast(packed, position, MPI_PACKED, 0, MPI_COMM_WORLD);
    } else {
        MPI_Bcast(MPI_BOTTOM, 1, both, 0, MPI_COMM_WORLD);
    }
    CHECK(number == 5 && weight == 2.5);
    MPI_Type_free(&both);
}

static void fortran_kind_types_take_predefined_ops(void)
{
    struct operand reals = predefined_operand(MPI_DOUBLE, MPI_SUM);
    struct operand integers = predefined_operand(MPI_INT32_T, MPI_MIN);
    MPI_Type_create_f90_real(12, MPI_UNDEFINED, &reals.type);
    MPI_Type_create_f90_integer(8, &integers.type);
    run_collectives(BCAST, EXSCAN, (struct call){.comm = MPI_COMM_WORLD, .operand = &reals}, 100);
    run_collectives(BCAST, EXSCAN, (struct call){.comm = MPI_COMM_WORLD, .operand = &integers},
                    100);
}

void type_cases(void)
{
    RUN(every_op_works_on_every_type);
    RUN(pairs_keep_their_padding_at_any_length);
    RUN(user_ops_keep_rank_order_and_holes);
    RUN(local_reductions_work_on_every_type);
    RUN(ranks_may_lay_one_signature_out_differently);
    RUN(long_broadcasts_cross_layouts);
    RUN(a_packed_broadcast_matches_absolute_addresses);
    RUN(fortran_kind_types_take_predefined_ops);
}
