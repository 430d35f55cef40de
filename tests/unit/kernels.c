/* Every kernel of every instruction set, and the processor's atomics, against plain arithmetic. */
#include "atomics/hardware.h"
#include "unit.h"

enum kind { SIGNED, UNSIGNED, LOGICAL, REAL, EXTENDED, QUADRUPLE };

struct number {
    enum kind kind;
    size_t bytes;
};

/* An element is one number, or two: the parts of a complex number, or a value and its index. */
struct form {
    const char *name;
    struct number first, second;
};

/* clang-format off */
#define KIND(T) \
    (__builtin_types_compatible_p(T, quad) ? QUADRUPLE : sizeof(T) > 8 ? EXTENDED \
     : (T)0.5 > 0 ? REAL : (T)-1 > 0 ? UNSIGNED : SIGNED)
#define SCALAR(E, T) [ELEMENT_##E] = {#E, {KIND(T), sizeof(T)}, {0}},
#define TRUTH(E, T) [ELEMENT_##E] = {#E, {LOGICAL, sizeof(T)}, {0}},
#define PAIR(E, V, I) [ELEMENT_##E] = {#E, {KIND(V), sizeof(V)}, {KIND(I), sizeof(I)}},
#define COMPLEX(E, T) PAIR(E, T, T)
static const struct form forms[ELEMENT_COUNT] = {
    INTEGER_ELEMENTS(SCALAR) LOGICAL_ELEMENTS(TRUTH) REAL_ELEMENTS(SCALAR)
    COMPLEX_ELEMENTS(COMPLEX) PAIR_ELEMENTS(PAIR)};
/* clang-format on */

/* Wide enough for every integer element. Floating operands are small whole numbers, so that
 * integer arithmetic predicts their results exactly. */
typedef __int128 whole;

union scalar {
    uint64_t bits;
    float single;
    double twice;
    long double extended;
    quad quadruple;
};

static void store(struct number number, char *to, whole value)
{
    union scalar scalar;
    memset(&scalar, 0, sizeof scalar);
    if (number.kind < REAL)
        scalar.bits = (uint64_t)value;
    else if (number.kind == QUADRUPLE)
        scalar.quadruple = (int)value;
    else if (number.kind == EXTENDED)
        scalar.extended = (int)value;
    else if (number.bytes == 8)
        scalar.twice = (int)value;
    else
        scalar.single = (float)(int)value;
    memcpy(to, &scalar, number.bytes);
    if (number.kind == EXTENDED)
        memset(to + 10, 0, number.bytes - 10);
}

static whole load(struct number number, const char *from)
{
    union scalar scalar = {0};
    memcpy(&scalar, from, number.bytes);
    if (number.kind == QUADRUPLE)
        return (int)scalar.quadruple;
    if (number.kind == EXTENDED)
        return (int)scalar.extended;
    if (number.kind == REAL)
        return (int)(number.bytes == 8 ? scalar.twice : scalar.single);
    const whole range = (whole)1 << 8 * number.bytes;
    return number.kind == SIGNED && scalar.bits >= range / 2 ? scalar.bits - range : scalar.bits;
}

static size_t unit_of(enum element element)
{
    return forms[element].first.bytes + forms[element].second.bytes;
}

/* Small numbers give zeros and ties; others fill the whole width. */
static void draw_number(struct number number, char *to)
{
    if (number.kind == LOGICAL)
        store(number, to, -(whole)draw(2));
    else if (number.kind < REAL && draw(2))
        draw_bytes(to, number.bytes);
    else
        store(number, to, (whole)draw(7) - 3);
}

static void draw_elements(enum element element, char *to, size_t count)
{
    for (; count-- > 0; to += unit_of(element)) {
        draw_number(forms[element].first, to);
        draw_number(forms[element].second, to + forms[element].first.bytes);
    }
}

static whole scalar_result(enum op op, whole a, whole b, whole truth)
{
    const whole results[OP_COUNT] = {
        [OP_MAX] = a < b ? b : a,
        [OP_MIN] = a < b ? a : b,
        [OP_SUM] = a + b,
        [OP_PROD] = (whole)((unsigned __int128)a * (unsigned __int128)b),
        [OP_LAND] = a && b ? truth : 0,
        [OP_LOR] = a || b ? truth : 0,
        [OP_LXOR] = !a != !b ? truth : 0,
        [OP_BAND] = a & b,
        [OP_BOR] = a | b,
        [OP_BXOR] = a ^ b,
        [OP_REPLACE] = b,
        [OP_NO_OP] = a,
    };
    return results[op];
}

static void assert_result(enum element element, enum op op, const char *result, const char *left,
                          const char *right)
{
    const struct form *form = &forms[element];
    const size_t split = form->first.bytes;
    const whole a = load(form->first, left), i = load(form->second, left + split);
    const whole b = load(form->first, right), j = load(form->second, right + split);
    whole first = scalar_result(op, a, b, form->first.kind == LOGICAL ? -1 : 1);
    whole second = scalar_result(op, i, j, 1);
    if (op == OP_MINLOC || op == OP_MAXLOC) {
        first = scalar_result(op == OP_MINLOC ? OP_MIN : OP_MAX, a, b, 1);
        second = a == b ? scalar_result(OP_MIN, i, j, 1) : first == a ? i : j;
    } else if (op == OP_PROD && form->second.bytes > 0) {
        first = a * b - i * j;
        second = a * j + i * b;
    }
    char expected[32]; /* compared as numbers, since a product may be a negative zero */
    store(form->first, expected, first);
    store(form->second, expected + split, second);
    if (load(form->first, result) != load(form->first, expected) ||
        load(form->second, result + split) != load(form->second, expected + split))
        fail_msg("operation %d of %s on (%ld, %ld) and (%ld, %ld)", op, form->name, (long)a,
                 (long)i, (long)b, (long)j);
}

/* What MPI defines, and truth operations on reals, which MPICH allows. */
static bool is_defined(enum element element, enum op op)
{
    const bool is_truth = op == OP_LAND || op == OP_LOR || op == OP_LXOR;
    if (element_is_pair(element))
        return op == OP_MINLOC || op == OP_MAXLOC;
    if (forms[element].second.bytes > 0)
        return op == OP_SUM || op == OP_PROD;
    if (forms[element].first.kind == LOGICAL)
        return is_truth;
    return element_is_integer(element) ? op <= OP_BXOR : op <= OP_PROD || is_truth;
}

enum { MOST = 259, ROOM = 32 * MOST + 2 * CACHE_LINE, GUARD = 0x5a };

static void check_kernel(enum element element, enum op op, size_t count)
{
    static char memory[4][ROOM];
    const size_t unit = unit_of(element), bytes = count * unit;
    char *left = memory[0] + draw(CACHE_LINE), *right = memory[1] + draw(CACHE_LINE);
    char *result = memory[2] + 1 + draw(CACHE_LINE), *again = memory[3] + draw(CACHE_LINE);
    draw_elements(element, left, count);
    draw_elements(element, right, count);
    memset(result - 1, GUARD, bytes + 2);
    kernel *apply = kernels->of[element][op];
    assert_non_null(apply);
    if (!apply)
        return;
    apply(result, left, right, bytes);
    assert_true(result[-1] == GUARD && result[bytes] == GUARD);
    for (size_t at = 0; at < bytes; at += unit)
        assert_result(element, op, result + at, left + at, right + at);

    kernels->of[element][op](again, memcpy(again, left, bytes), right, bytes);
    assert_memory_equal(again, result, bytes);
    kernels->of[element][op](again, left, memcpy(again, right, bytes), bytes);
    assert_memory_equal(again, result, bytes);

    if (op == OP_SUM && kernels->fetch_and_sum[element]) {
        memset(again, GUARD, bytes + 1);
        kernels->fetch_and_sum[element](again, memcpy(result, left, bytes), right, bytes);
        assert_true(result[-1] == GUARD && result[bytes] == GUARD && again[bytes] == GUARD);
        assert_memory_equal(again, left, bytes);
        for (size_t at = 0; at < bytes; at += unit)
            assert_result(element, op, result + at, left + at, right + at);
    }
}

/* Three runs with gaps, from the last to the first if `backwards`. */
static void check_strided_sum(enum element element, size_t count, bool backwards)
{
    enum { RUNS = 3, GAP = 24 };
    static char memory[3][RUNS * ROOM];
    const size_t unit = unit_of(element), bytes = count * unit, step = bytes + GAP;
    char *sums = memory[0] + 1 + draw(CACHE_LINE), *before = memory[1];
    char *terms = memory[2] + draw(CACHE_LINE);
    memset(sums - 1, GUARD, RUNS * step + 1);
    for (size_t run = 0; run < RUNS; run++)
        draw_elements(element, sums + run * step, count);
    draw_elements(element, terms, RUNS * count);
    memcpy(before, sums, RUNS * step);
    kernels->strided_sum[element](sums + (backwards ? (RUNS - 1) * step : 0),
                                  backwards ? -(ptrdiff_t)step : (ptrdiff_t)step, terms, bytes,
                                  RUNS);
    assert_true(sums[-1] == GUARD);
    for (size_t run = 0; run < RUNS; run++) {
        const size_t start = (backwards ? RUNS - 1 - run : run) * step;
        for (size_t at = 0; at < bytes; at += unit)
            assert_result(element, OP_SUM, sums + start + at, before + start + at,
                          terms + run * bytes + at);
        assert_memory_equal(sums + start + bytes, before + start + bytes, GAP);
    }
}

static void check_padded_kernel(enum element element, enum op op, size_t count)
{
    static char memory[3][ROOM];
    const size_t value = forms[element].first.bytes, index_at = larger(value, sizeof(int));
    const size_t extent = 2 * index_at, offset = draw(CACHE_LINE);
    char *in = memory[0] + draw(CACHE_LINE), *inout = memory[1] + offset,
         *before = memory[2] + offset;
    draw_bytes(memory, sizeof memory);
    for (size_t at = 0; at < count * extent; at += extent) {
        for (int side = 0; side < 2; side++) {
            draw_number(forms[element].first, (side ? in : inout) + at);
            draw_number(forms[element].second, (side ? in : inout) + at + index_at);
        }
    }
    memcpy(memory[2], memory[1], ROOM);
    kernels->padded[element][op == OP_MAXLOC](inout, in, count);
    for (size_t at = 0; at < count * extent; at += extent) {
        char packed[3][32];
        const char *const pairs[] = {inout + at, in + at, before + at};
        for (size_t i = 0; i < LENGTH(pairs); i++) {
            memcpy(packed[i], pairs[i], value);
            memcpy(packed[i] + value, pairs[i] + index_at, sizeof(int));
        }
        assert_result(element, op, packed[0], packed[1], packed[2]);
        memcpy(before + at, inout + at, value);
        memcpy(before + at + index_at, inout + at + index_at, sizeof(int));
    }
    assert_memory_equal(memory[1], memory[2], ROOM); /* the padding, and what lies around */
}

static void check_instruction_set(enum isa isa)
{
    static const size_t counts[] = {0, 1, 2, 3, 7, 16, 33, MOST};
    if (kernels_choose(isa) != isa)
        skip();
    for (enum element element = ELEMENT_INT8; element < ELEMENT_COUNT; element++) {
        for (enum op op = 0; op < OP_COUNT; op++) {
            assert_int_equal(kernels->of[element][op] != NULL, is_defined(element, op));
            for (size_t i = 0; i < LENGTH(counts) && is_defined(element, op); i++)
                check_kernel(element, op, counts[i]);
            for (size_t i = 0; i < LENGTH(counts) && is_defined(element, op); i++)
                if (kernels->padded[element][0])
                    check_padded_kernel(element, op, counts[i]);
        }
        for (size_t count = 0; count <= 130 && kernels->strided_sum[element]; count++)
            check_strided_sum(element, count, count % 3 == 0);
    }
}

TEST(baseline_kernels_match_arithmetic)
{
    check_instruction_set(ISA_BASELINE);
}

TEST(avx2_kernels_match_arithmetic)
{
    check_instruction_set(ISA_AVX2);
}

TEST(avx512_kernels_match_arithmetic)
{
    check_instruction_set(ISA_AVX512);
}

TEST(every_instruction_set_rounds_each_product_and_sum)
{
    double left[2 * MOST], right[2 * MOST], product[2 * MOST], sum[2 * MOST];
    for (size_t i = 0; i < LENGTH(left); i++) {
        left[i] = 1.0 / (double)(1 + draw(1000));
        right[i] = 1.0 / (double)(1 + draw(1000));
    }
    for (enum isa isa = ISA_BASELINE; isa <= ISA_AVX512; isa++) {
        kernels_choose(isa);
        kernels->of[ELEMENT_DOUBLE_COMPLEX][OP_PROD](product, left, right, sizeof left);
        kernels->of[ELEMENT_DOUBLE][OP_SUM](sum, left, right, sizeof left);
        for (size_t i = 0; i < LENGTH(left); i += 2) {
            const volatile double ac = left[i] * right[i], bd = left[i + 1] * right[i + 1];
            const volatile double ad = left[i] * right[i + 1], bc = left[i + 1] * right[i];
            if (product[i] != ac - bd || product[i + 1] != ad + bc || sum[i] != left[i] + right[i])
                fail_msg("%s rounds element %zu otherwise", isa_names[isa], i / 2);
        }
    }
}

static void check_hardware_update(enum element element, enum op op)
{
    const size_t unit = unit_of(element);
    alignas(8) char target[24];
    char before[sizeof target], origin[8], fetched[8];
    draw_bytes(target, sizeof target);
    draw_elements(element, target + 8, 1);
    draw_elements(element, origin, 1);
    memcpy(before, target, sizeof target);
    hardware_update(element, op, unit, target + 8, op == OP_NO_OP ? NULL : origin, fetched);
    assert_result(element, op, target + 8, before + 8, origin);
    assert_memory_equal(fetched, before + 8, unit);
    memcpy(target + 8, fetched, unit);
    assert_memory_equal(target, before, sizeof target);
}

TEST(hardware_updates_match_arithmetic_and_fetch_the_old_value)
{
    for (enum element element = ELEMENT_INT8; element < ELEMENT_COUNT; element++)
        for (enum op op = 0; op < OP_COUNT; op++)
            if (hardware_fits(NULL, unit_of(element)) &&
                (op >= OP_REPLACE || is_defined(element, op)))
                for (int round = 0; round < 30; round++)
                    check_hardware_update(element, op);
}

TEST(a_hardware_swap_compares_and_changes_its_width_alone)
{
    for (size_t width = 1; width <= 8; width *= 2) {
        alignas(8) char target[] = "abcdefghi";
        char fetched[8], wrong[] = "abcdefgh";
        wrong[width - 1] = '?';
        hardware_compare_swap(width, target, "ABCDEFGH", wrong, fetched);
        assert_string_equal(target, "abcdefghi");
        assert_memory_equal(fetched, target, width);
        hardware_compare_swap(width, target, "ABCDEFGH", fetched, fetched);
        assert_memory_equal(target, "ABCDEFGH", width);
        assert_string_equal(target + width, &"abcdefghi"[width]);
        assert_true(width == 1 || !hardware_fits(target + width / 2, width));
    }
    assert_false(hardware_fits(NULL, 6) || hardware_fits(NULL, 16));
}

RUN_TESTS(cmocka_unit_test(baseline_kernels_match_arithmetic),
          cmocka_unit_test(avx2_kernels_match_arithmetic),
          cmocka_unit_test(avx512_kernels_match_arithmetic),
          cmocka_unit_test(every_instruction_set_rounds_each_product_and_sum),
          cmocka_unit_test(hardware_updates_match_arithmetic_and_fetch_the_old_value),
          cmocka_unit_test(a_hardware_swap_compares_and_changes_its_width_alone))
