/* The accumulate family on predefined types. */
#include "support/elements.h"
#include "windows.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum call { ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP };
enum { GUARD = 64, TARGET_FILLER = 0xa5, ORIGIN_FILLER = 0x5a, RESULT_FILLER = 0xee };

struct update {
    enum call call;
    const struct element *element;
    const struct operation *operation;
    int count;
    size_t misalignment;
};

static void check_elements(const char *what, const struct update *update,
                           const unsigned char *found, const unsigned char *expected)
{
    size_t start = GUARD + update->misalignment, extent = update->element->extent;
    size_t end = start + update->count * extent;
    CHECK_THAT(memcmp(found, expected, start) == 0 &&
                   memcmp(found + end, expected + end, GUARD) == 0,
               "bytes around the %s changed", what);
    for (size_t offset = start; offset < end; offset += extent)
        CHECK_THAT(element_same(update->element, found + offset, expected + offset),
                   "element %zu of the %s, or its padding, is wrong", (offset - start) / extent,
                   what);
}

static void issue(const struct update *update, const void *origin, void *result, int target,
                  MPI_Aint where, MPI_Win win)
{
    MPI_Datatype type = update->element->type;
    MPI_Op op = update->operation->op;
    int count = update->count;
    if (update->call == ACCUMULATE)
        MPI_Accumulate(origin, count, type, target, where, count, type, op, win);
    else if (update->call == GET_ACCUMULATE)
        MPI_Get_accumulate(origin, count, type, result, count, type, target, where, count, type, op,
                           win);
    else
        MPI_Fetch_and_op(origin, result, type, target, where, op, win);
    MPI_Win_flush(target, win);
}

static void check_update(const struct window *window, int target, struct update update)
{
    static unsigned seed;
    const struct element *element = update.element;
    MPI_Op op = update.operation->op;
    if (op == MPI_NO_OP && update.call == ACCUMULATE)
        return;
    size_t start = GUARD + update.misalignment, end = start + update.count * element->extent;
    size_t bytes = end + GUARD, room = (bytes + 63) / 64 * 64;
    unsigned char *origin = allocate(4 * room), *result = origin + room;
    unsigned char *memory = result + room, *expected_result = memory + room;
    test_context("call %d to rank %d, %s on %d %s, misaligned by %zu", update.call, target,
                 update.operation->name, update.count, element->name, update.misalignment);
    memset(origin, ORIGIN_FILLER, bytes);
    memset(memory, TARGET_FILLER, bytes);
    memset(result, RESULT_FILLER, bytes);
    memset(expected_result, RESULT_FILLER, bytes);
    for (size_t offset = start; offset < end; offset += element->extent) {
        element_fill(element, op, origin + offset, ++seed, 0);
        element_fill(element, op, memory + offset, seed, 1);
        if (update.call != ACCUMULATE)
            element_fill(element, op, expected_result + offset, seed, 1);
    }
    write_bytes(window, target, 0, memory, bytes);
    issue(&update, origin + start, result + start, target, at(window, target, start), window->win);
    check_elements("result", &update, result, expected_result);

    for (size_t offset = start; offset < end; offset += element->extent)
        element_combine(element, op, origin + offset, memory + offset);
    read_bytes(window, target, 0, result, bytes);
    check_elements("target", &update, result, memory);
    free(origin);
}

static void every_op_works_on_every_type(const struct window *window, int target)
{
    for (const struct element *element = elements; element < elements + element_count; element++) {
        if (host_lacks(element))
            continue;
        for (int i = 0; i < OPERATION_COUNT; i++) {
            const struct operation *operation = &operations[i];
            if (!op_accepts(operation, element))
                continue;
            check_update(window, target, (struct update){FETCH_AND_OP, element, operation, 1, 0});
            check_update(window, target, (struct update){ACCUMULATE, element, operation, 2, 0});
            check_update(window, target, (struct update){GET_ACCUMULATE, element, operation, 3, 0});
            check_update(window, target,
                         (struct update){(i + target) % 2 ? ACCUMULATE : GET_ACCUMULATE, element,
                                         operation, 131, 0});
        }
    }
    CHECK_CALLS("MPI_Accumulate", SERVED);
    CHECK_CALLS("MPI_Get_accumulate", SERVED);
    CHECK_CALLS("MPI_Fetch_and_op", SERVED);
}

static void any_alignment_works(const struct window *window, int target)
{
    static const size_t misalignments[] = {1, 2, 4, 8, 60, 63}; /* the last two straddle a line */
    int turn = 0;
    for (const struct element *element = elements; element < elements + element_count; element++) {
        if (host_lacks(element))
            continue;
        for (int i = 0; i < OPERATION_COUNT; i++) {
            if (!op_accepts(&operations[i], element))
                continue;
            turn++;
            enum call call = (enum call)(turn / 7 % 3);
            int count = call == FETCH_AND_OP ? 1 : turn % 5 ? turn % 5 : 77;
            check_update(window, target,
                         (struct update){call, element, &operations[i], count,
                                         misalignments[turn % LENGTH(misalignments)]});
        }
    }
}

static void any_length_works(const struct window *window, int target)
{
    static const int counts[] = {1, 4, 8, 9, 16, 17, 33, 64, 65, 511, 1025, 9001};
    const MPI_Datatype types[] = {MPI_UINT8_T, MPI_DOUBLE, MPI_DOUBLE_INT};
    for (int turn = 0; turn < LENGTH(counts); turn++) {
        const struct element *element = element_of(types[(turn + target) % LENGTH(types)]);
        for (int i = 0; i < OPERATION_COUNT; i++) {
            MPI_Op op = operations[i].op;
            bool chosen = op == MPI_SUM || op == MPI_MINLOC || i >= REDUCTION_COUNT;
            if (chosen && op_accepts(&operations[i], element))
                check_update(
                    window, target,
                    (struct update){op == MPI_REPLACE && turn % 2 ? ACCUMULATE : GET_ACCUMULATE,
                                    element, &operations[i], counts[turn], 0});
        }
    }
}

static void one_update_may_cover_the_whole_window(const struct window *window, int target)
{
    enum { COUNT = WINDOW_BYTES / sizeof(double) };
    double *values = allocate(WINDOW_BYTES), *found = allocate(WINDOW_BYTES);
    MPI_Aint where = at(window, target, 0);
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    MPI_Accumulate(values, COUNT, MPI_DOUBLE, target, where, COUNT, MPI_DOUBLE, MPI_REPLACE,
                   window->win);
    MPI_Accumulate(values, COUNT, MPI_DOUBLE, target, where, COUNT, MPI_DOUBLE, MPI_SUM,
                   window->win);
    MPI_Get_accumulate(values, COUNT, MPI_DOUBLE, found, COUNT, MPI_DOUBLE, target, where, COUNT,
                       MPI_DOUBLE, MPI_SUM, window->win);
    MPI_Win_flush(target, window->win);
    read_bytes(window, target, 0, values, WINDOW_BYTES);
    for (int i = 0; i < COUNT; i++)
        CHECK(found[i] == 2.0 * i && values[i] == 3.0 * i);
    free(values);
    free(found);
}

static void check_swap(const struct window *window, int target, const struct element *element,
                       size_t offset)
{
    unsigned char zero[16] = {0}, one[16] = {0}, memory[32], expected[32], result[16];
    size_t size = element->extent;
    one[element->group == LOGICAL ? 0 : size - 1] = 1;
    test_context("%s at %zu", element->name, offset);
    memset(expected, TARGET_FILLER, sizeof expected);
    memset(expected + offset, 0, size);
    write_bytes(window, target, 0, expected, sizeof expected);
    const struct {
        const void *compare, *origin, *before, *after;
    } steps[] = {
        {one, one, zero, zero},
        {zero, one, zero, one},
        {zero, zero, one, one},
        {one, zero, one, zero},
    };
    for (int i = 0; i < LENGTH(steps); i++) {
        memset(result, RESULT_FILLER, sizeof result);
        MPI_Compare_and_swap(steps[i].origin, steps[i].compare, result, element->type, target,
                             at(window, target, offset), window->win);
        MPI_Win_flush(target, window->win);
        CHECK_BYTES(result, steps[i].before, size);
        CHECK(all_bytes_are(result + size, sizeof result - size, RESULT_FILLER));
        memcpy(expected + offset, steps[i].after, size);
        read_bytes(window, target, 0, memory, sizeof memory);
        CHECK_BYTES(memory, expected, sizeof memory);
    }
}

static void compare_and_swap_stores_only_on_a_match(const struct window *window, int target)
{
    for (int i = 0; i < element_count; i++) {
        if (elements[i].group & (C_INTEGER | OTHER_INTEGER | LOGICAL | BYTE)) {
            check_swap(window, target, &elements[i], 8);
            if (!host_only())
                check_swap(window, target, &elements[i], 5);
        }
    }
    CHECK_CALLS("MPI_Compare_and_swap", SERVED);
}

/* Short and long updates may take different paths, and must not overtake one another. */
static void updates_from_one_origin_keep_their_order(const struct window *window, int target)
{
    enum { ROUNDS = 40, LONG = 600, SPOT = 300 };
    static long fills[ROUNDS][LONG];
    long two = 2, one = 1, products[ROUNDS], swapped[ROUNDS], sums[ROUNDS], guesses[ROUNDS];
    MPI_Win win = window->win;
    MPI_Aint start = at(window, target, 0), spot = at(window, target, SPOT * sizeof(long));
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < LONG; i++)
            fills[round][i] = round;
        guesses[round] = 2L * round + 1;
        MPI_Accumulate(fills[round], LONG, MPI_LONG, target, start, LONG, MPI_LONG, MPI_REPLACE,
                       win);
        MPI_Accumulate(&two, 1, MPI_LONG, target, spot, 1, MPI_LONG, MPI_PROD, win);
        MPI_Fetch_and_op(&one, &products[round], MPI_LONG, target, spot, MPI_SUM, win);
        MPI_Compare_and_swap(&two, &guesses[round], &swapped[round], MPI_LONG, target, spot, win);
        MPI_Accumulate(fills[round], LONG, MPI_LONG, target, start, LONG, MPI_LONG, MPI_SUM, win);
        MPI_Fetch_and_op(NULL, &sums[round], MPI_LONG, target, spot, MPI_NO_OP, win);
    }
    MPI_Win_flush(target, win);
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_EQUAL(products[round], 2 * round);
        CHECK_EQUAL(swapped[round], 2 * round + 1);
        CHECK_EQUAL(sums[round], 2 + round);
    }
}

static void no_op_ignores_the_origin_arguments(const struct window *window, int target)
{
    const void *nowhere = (const void *)(uintptr_t)8; /* NOLINT(performance-no-int-to-ptr) */
    MPI_Aint where = at(window, target, 0);
    MPI_Request request;
    int values[2] = {3, 4}, found[7] = {0};
    write_bytes(window, target, 0, values, sizeof values);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, found, 2, MPI_INT, target, where, 2, MPI_INT,
                       MPI_NO_OP, window->win);
    MPI_Get_accumulate(nowhere, -5, (MPI_Datatype)12345, found + 2, 2, MPI_INT, target, where, 2,
                       MPI_INT, MPI_NO_OP, window->win);
    MPI_Rget_accumulate(nowhere, 1000, MPI_DOUBLE, found + 4, 2, MPI_INT, target, where, 2, MPI_INT,
                        MPI_NO_OP, window->win, &request);
    MPI_Fetch_and_op(nowhere, found + 6, MPI_INT, target, where, MPI_NO_OP, window->win);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush(target, window->win);
    CHECK_BYTES(found, ((int[]){3, 4, 3, 4, 3, 4, 3}), sizeof found);
}

static void fortran_kind_types_are_predefined_types(const struct window *window, int target)
{
    struct element kinds[] = {*element_of(MPI_INT16_T), *element_of(MPI_INT64_T),
                              *element_of(MPI_FLOAT), *element_of(MPI_DOUBLE),
                              *element_of(MPI_DOUBLE_COMPLEX)};
    const struct operation sum = {"MPI_SUM", MPI_SUM, 0};
    MPI_Type_create_f90_integer(4, &kinds[0].type);
    MPI_Type_create_f90_integer(15, &kinds[1].type);
    MPI_Type_create_f90_real(6, MPI_UNDEFINED, &kinds[2].type);
    MPI_Type_create_f90_real(12, 100, &kinds[3].type);
    MPI_Type_create_f90_complex(12, MPI_UNDEFINED, &kinds[4].type);
    for (int i = 0; i < LENGTH(kinds); i++) {
        check_update(window, target, (struct update){ACCUMULATE, &kinds[i], &sum, 70, 0});
        check_update(window, target, (struct update){GET_ACCUMULATE, &kinds[i], &sum, 2, 0});
    }
}

void accumulate_cases(void)
{
    RUN_AS_ORIGIN(ALLOCATED | OVER_HEAP, every_op_works_on_every_type);
    RUN_AS_ORIGIN(ALLOCATED | DYNAMIC_HEAP, any_alignment_works);
    RUN_AS_ORIGIN(EVERY_FLAVOUR, any_length_works);
    RUN_AS_ORIGIN(MAIN_FLAVOURS, one_update_may_cover_the_whole_window);
    RUN_AS_ORIGIN(MAIN_FLAVOURS, compare_and_swap_stores_only_on_a_match);
    RUN_AS_ORIGIN(EVERY_FLAVOUR, updates_from_one_origin_keep_their_order);
    RUN_AS_ORIGIN(MAIN_FLAVOURS, no_op_ignores_the_origin_arguments);
    RUN_AS_ORIGIN(MAIN_FLAVOURS, fortran_kind_types_are_predefined_types);
}
