/* Derived types on the origin, result and target side. */
#include "support/elements.h"
#include "support/layouts.h"
#include "windows.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum call { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_ONLY, CALL_COUNT };

/* A buffer whose address, as MPI gets it, is its middle. */
struct area {
    alignas(16) unsigned char bytes[2 * LAYOUT_REACH * 16];
};

struct transfer {
    const struct element *element;
    MPI_Op op;
    const struct layout *origin, *target, *result;
};

static void *slot(const struct transfer *transfer, struct area *area, int position)
{
    return area->bytes + (LAYOUT_REACH + position) * transfer->element->extent;
}

static void fill_area(const struct transfer *transfer, struct area *area, int contributor)
{
    static unsigned seed;
    memset(area, 0xa0 + contributor, sizeof *area);
    for (int position = -LAYOUT_REACH; position < LAYOUT_REACH; position++)
        element_fill(transfer->element, transfer->op, slot(transfer, area, position), seed++,
                     contributor);
}

static void issue(const struct transfer *transfer, enum call call, void *origin, void *result,
                  int rank, MPI_Aint where, MPI_Win win)
{
    const struct layout *from = transfer->origin, *to = transfer->target, *back = transfer->result;
    if (call == PUT)
        MPI_Put(origin, from->count, from->type, rank, where, to->count, to->type, win);
    else if (call == GET)
        MPI_Get(result, back->count, back->type, rank, where, to->count, to->type, win);
    else if (call == ACCUMULATE)
        MPI_Accumulate(origin, from->count, from->type, rank, where, to->count, to->type,
                       transfer->op, win);
    else
        MPI_Get_accumulate(origin, from->count, from->type, result, back->count, back->type, rank,
                           where, to->count, to->type,
                           call == FETCH_ONLY ? MPI_NO_OP : transfer->op, win);
    MPI_Win_flush(rank, win);
}

static void check_transfer(const struct window *window, int rank, const struct transfer *transfer)
{
    const struct element *element = transfer->element;
    struct area origin, first_memory, first_result;
    fill_area(transfer, &origin, 0);
    fill_area(transfer, &first_memory, 1);
    fill_area(transfer, &first_result, 2);
    for (enum call call = PUT; call < CALL_COUNT; call++) {
        struct area memory = first_memory, result = first_result, expected = first_result, found;
        test_context("call %d to rank %d on %s: origin %s, target %s, result %s", call, rank,
                     element->name, transfer->origin->name, transfer->target->name,
                     transfer->result->name);
        write_bytes(window, rank, 0, &memory, sizeof memory);
        issue(transfer, call, slot(transfer, &origin, 0), slot(transfer, &result, 0), rank,
              at(window, rank, LAYOUT_REACH * element->extent), window->win);
        read_bytes(window, rank, 0, &found, sizeof found);
        for (int i = 0; i < LAYOUT_ELEMENTS; i++) {
            void *cell = slot(transfer, &memory, transfer->target->positions[i]);
            if (call != PUT && call != ACCUMULATE)
                element_combine(element, MPI_REPLACE, cell,
                                slot(transfer, &expected, transfer->result->positions[i]));
            if (call != GET && call != FETCH_ONLY)
                element_combine(element, call == PUT ? MPI_REPLACE : transfer->op,
                                slot(transfer, &origin, transfer->origin->positions[i]), cell);
        }
        CHECK_BYTES(&found, &memory, sizeof found);
        CHECK_BYTES(&result, &expected, sizeof result);
    }
}

static void check_layouts(const struct window *window, int rank, MPI_Datatype base, MPI_Op op)
{
    static int shift;
    struct layout layouts[LAYOUT_COUNT];
    const struct element *element = element_of(base);
    layouts_create(base, layouts);
    shift += 7; /* other partners every time */
    for (int i = 0; i < LAYOUT_COUNT; i++) {
        const struct layout *plain = &layouts[0], *layout = &layouts[i];
        const struct layout *second = &layouts[(i + shift) % LAYOUT_COUNT];
        const struct layout *third = &layouts[(7 * i + shift + 1) % LAYOUT_COUNT];
        check_transfer(window, rank, &(struct transfer){element, op, plain, layout, plain});
        check_transfer(window, rank, &(struct transfer){element, op, layout, plain, layout});
        check_transfer(window, rank, &(struct transfer){element, op, second, layout, third});
    }
    layouts_free(layouts);
}

static void every_constructor_works_on_every_side(const struct window *window, int target)
{
    check_layouts(window, target, MPI_INT, MPI_SUM);
    CHECK_CALLS("MPI_Put", SERVED);
    CHECK_CALLS("MPI_Get", SERVED);
    CHECK_CALLS("MPI_Accumulate", SERVED);
    CHECK_CALLS("MPI_Get_accumulate", SERVED);
}

static void derived_types_of_pairs_keep_their_padding(const struct window *window, int target)
{
    check_layouts(window, target, target % 2 ? MPI_SHORT_INT : MPI_DOUBLE_INT, MPI_MAXLOC);
}

/* More blocks than one system call or one mailbox message can hold. */
static void long_strided_types_work(const struct window *window, int target)
{
    enum { BLOCKS = 5000, BLOCK = 3, STRIDE = 5, SPAN = BLOCKS * STRIDE, COUNT = BLOCKS * BLOCK };
    double *values = allocate(2 * sizeof(double) * COUNT), *found = allocate(sizeof(double) * SPAN);
    MPI_Aint where = at(window, target, 0);
    MPI_Datatype strided, alternate;
    MPI_Type_vector(BLOCKS, BLOCK, STRIDE, MPI_DOUBLE, &strided);
    MPI_Type_vector(COUNT, 1, 2, MPI_DOUBLE, &alternate);
    MPI_Type_commit(&strided);
    MPI_Type_commit(&alternate);
    for (int i = 0; i < 2 * COUNT; i++)
        values[i] = i;
    write_bytes(window, target, 0, found, sizeof(double) * SPAN);
    MPI_Put(values, COUNT, MPI_DOUBLE, target, where, 1, strided, window->win);
    MPI_Win_flush(target, window->win);
    MPI_Get_accumulate(values, 1, alternate, found, COUNT, MPI_DOUBLE, target, where, 1, strided,
                       MPI_SUM, window->win);
    MPI_Win_flush(target, window->win);
    CHECK_BYTES(found, values, sizeof(double) * COUNT);
    MPI_Get(values, 1, alternate, target, where, 1, strided, window->win);
    MPI_Type_free(&strided); /* legal while the operation is pending */
    MPI_Type_free(&alternate);
    read_bytes(window, target, 0, found, sizeof(double) * SPAN);
    for (int i = 0; i < 2 * COUNT; i++)
        CHECK_EQUAL(values[i], i % 2 ? i : 3 * (i / 2));
    for (int i = 0; i < SPAN; i++)
        CHECK_EQUAL(found[i], i % STRIDE < BLOCK ? 3 * (i / STRIDE * BLOCK + i % STRIDE) : 0);
    free(values);
    free(found);
}

/* As Global Arrays does it. The longest patch is more than is updated in one piece. */
static void patches_work_with_types_that_are_made_for_one_call(const struct window *window,
                                                               int target)
{
    enum { ROWS = 36, COLUMNS = 70, TOP = 2, LEFT = 3 };
    static const int sizes[][2] = {{2, 1}, {3, 1}, {5, 2}, {4, 3}, {7, 21}, {32, 32}, {33, 67}};
    static double matrix[ROWS][COLUMNS], after[ROWS][COLUMNS];
    static double values[ROWS * COLUMNS], found[ROWS * COLUMNS], expected[ROWS * COLUMNS];
    const MPI_Op ops[] = {MPI_SUM, MPI_REPLACE, MPI_MAX, MPI_NO_OP};
    memset(matrix, 0, sizeof matrix);
    write_bytes(window, target, 0, matrix, sizeof matrix);
    for (int step = 0; step < LENGTH(sizes) * LENGTH(ops) * 2; step++) {
        const int *size = sizes[step % LENGTH(sizes)], count = size[0] * size[1];
        MPI_Op op = ops[step % LENGTH(ops)];
        const bool fetches = op == MPI_NO_OP || step >= LENGTH(sizes) * LENGTH(ops);
        test_context("step %d to rank %d", step, target);
        for (int i = 0; i < count; i++) {
            double *cell = &matrix[TOP + i / size[1]][LEFT + i % size[1]];
            expected[i] = *cell;
            values[i] = (7 * i + 13 * step) % 101;
            if (op == MPI_SUM)
                *cell += values[i];
            else if (op == MPI_REPLACE || (op == MPI_MAX && values[i] > *cell))
                *cell = values[i];
        }
        MPI_Datatype packed, patch;
        MPI_Type_contiguous(count, MPI_DOUBLE, &packed);
        MPI_Type_create_subarray(2, (int[]){ROWS, COLUMNS}, size, (int[]){TOP, LEFT}, MPI_ORDER_C,
                                 MPI_DOUBLE, &patch);
        MPI_Type_commit(&packed);
        MPI_Type_commit(&patch);
        if (fetches)
            MPI_Get_accumulate(values, 1, packed, found, 1, packed, target, at(window, target, 0),
                               1, patch, op, window->win);
        else
            MPI_Accumulate(values, 1, packed, target, at(window, target, 0), 1, patch, op,
                           window->win);
        MPI_Type_free(&packed);
        MPI_Type_free(&patch);
        MPI_Win_flush(target, window->win);
        read_bytes(window, target, 0, after, sizeof after);
        CHECK_BYTES(after, matrix, sizeof matrix);
        CHECK_BYTES(found, expected, fetches ? count * sizeof(double) : 0);
    }
    CHECK_CALLS("MPI_Accumulate", SERVED);
    CHECK_CALLS("MPI_Get_accumulate", SERVED);
}

static void a_reused_type_handle_has_its_new_layout(const struct window *window, int target)
{
    enum { STRIDES = 40 };
    int zeros[STRIDES + 1] = {0}, found[STRIDES + 1];
    write_bytes(window, target, 0, zeros, sizeof zeros);
    for (int stride = 1; stride <= STRIDES; stride++) {
        int values[2] = {1, stride};
        MPI_Datatype type;
        MPI_Type_vector(2, 1, stride, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Accumulate(values, 2, MPI_INT, target, at(window, target, 0), 1, type, MPI_SUM,
                       window->win);
        MPI_Type_free(&type);
        MPI_Win_flush(target, window->win);
    }
    read_bytes(window, target, 0, found, sizeof found);
    for (int i = 0; i <= STRIDES; i++)
        CHECK_EQUAL(found[i], i ? i : STRIDES);
}

static void a_duplicate_outlives_its_original(const struct window *window, int target)
{
    int values[3] = {1, 2, 3}, found[2];
    MPI_Datatype original, duplicate;
    MPI_Type_vector(2, 1, 2, MPI_INT, &original);
    MPI_Type_commit(&original);
    write_bytes(window, target, 0, values, sizeof values);
    MPI_Get(found, 2, MPI_INT, target, at(window, target, 0), 1, original, window->win);
    MPI_Win_flush(target, window->win);
    MPI_Type_dup(original, &duplicate); /* committed, like its original */
    MPI_Type_free(&original);
    found[0] = found[1] = 0;
    MPI_Get(found, 2, MPI_INT, target, at(window, target, 0), 1, duplicate, window->win);
    MPI_Win_flush(target, window->win);
    MPI_Type_free(&duplicate);
    CHECK(found[0] == 1 && found[1] == 3);
}

static void mixed_structs_move_from_absolute_addresses(const struct window *window, int target)
{
    struct record {
        char letter;
        double weight;
        short codes[3];
    } found[2], expected[2];
    char letter = 'x';
    double weight = 2.5;
    short codes[3] = {7, 8, 9};
    const int lengths[] = {1, 1, 3};
    const MPI_Datatype types[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Aint addresses[3],
        offsets[] = {0, offsetof(struct record, weight), offsetof(struct record, codes)};
    MPI_Datatype scattered, record;
    MPI_Get_address(&letter, &addresses[0]);
    MPI_Get_address(&weight, &addresses[1]);
    MPI_Get_address(codes, &addresses[2]);
    MPI_Type_create_struct(3, lengths, addresses, types, &scattered);
    MPI_Type_create_struct(3, lengths, offsets, types, &record);
    MPI_Type_commit(&scattered);
    MPI_Type_commit(&record);
    memset(expected, 0x11, sizeof expected);
    write_bytes(window, target, 0, expected, sizeof expected);
    MPI_Put(MPI_BOTTOM, 1, scattered, target, at(window, target, sizeof found[0]), 1, record,
            window->win);
    MPI_Win_flush(target, window->win);
    memcpy(&expected[1].letter, &letter, sizeof letter);
    memcpy(&expected[1].weight, &weight, sizeof weight);
    memcpy(expected[1].codes, codes, sizeof codes);
    read_bytes(window, target, 0, found, sizeof found);
    CHECK_BYTES(found, expected, sizeof found);
    memset(found, 0x11, sizeof found);
    MPI_Get(found, 2, record, target, at(window, target, 0), 2, record, window->win);
    MPI_Win_flush(target, window->win);
    CHECK_BYTES(found, expected, sizeof found);
    MPI_Type_free(&scattered);
    MPI_Type_free(&record);
}

static void deeply_nested_types_work(const struct window *window, int target)
{
    enum { DEPTH = 9, COUNT = 1 << DEPTH, SPAN = 19683 /* 3 to the DEPTH */ };
    short *memory = allocate(SPAN * sizeof(short)), found[COUNT];
    MPI_Datatype type, inner;
    MPI_Type_dup(MPI_SHORT, &type);
    for (int level = 0; level < DEPTH; level++) {
        inner = type;
        MPI_Type_vector(2, 1, 2, inner, &type);
        MPI_Type_free(&inner);
    }
    MPI_Type_commit(&type);
    for (int i = 0; i < SPAN; i++)
        memory[i] = (short)i;
    write_bytes(window, target, 0, memory, SPAN * sizeof(short));
    MPI_Get(found, COUNT, MPI_SHORT, target, at(window, target, 0), 1, type, window->win);
    MPI_Win_flush(target, window->win);
    for (int i = 0; i < COUNT; i++) {
        int position = 0;
        for (int level = DEPTH - 1; level >= 0; level--)
            position = 3 * position + 2 * (i >> level & 1);
        CHECK_EQUAL(found[i], position);
    }
    MPI_Type_free(&type);
    free(memory);
}

void derived_type_cases(void)
{
    RUN_AS_ORIGIN(MAIN_FLAVOURS | DYNAMIC_ALLOC_MEM, every_constructor_works_on_every_side);
    RUN_AS_ORIGIN(ALLOCATED | OVER_HEAP, derived_types_of_pairs_keep_their_padding);
    RUN_AS_ORIGIN(EVERY_FLAVOUR, long_strided_types_work);
    RUN_AS_ORIGIN(MAIN_FLAVOURS, patches_work_with_types_that_are_made_for_one_call);
    RUN_AS_ORIGIN(MAIN_FLAVOURS, a_reused_type_handle_has_its_new_layout);
    RUN_AS_ORIGIN(MAIN_FLAVOURS, a_duplicate_outlives_its_original);
    RUN_AS_ORIGIN(MAIN_FLAVOURS, mixed_structs_move_from_absolute_addresses);
    RUN_AS_ORIGIN(MAIN_FLAVOURS, deeply_nested_types_work);
}
