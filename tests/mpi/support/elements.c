#include "elements.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

#if defined(__x86_64__)
typedef __float128 quad;
#else
typedef long double quad;
#endif

#define PAIR_OF(value_type, index_type)                                                            \
    struct {                                                                                       \
        value_type value;                                                                          \
        index_type index;                                                                          \
    }
typedef PAIR_OF(float, int) float_int;
typedef PAIR_OF(double, int) double_int;
typedef PAIR_OF(long, int) long_int;
typedef PAIR_OF(short, int) short_int;
typedef PAIR_OF(long double, int) long_double_int;

/* clang-format off */
#define ONE(type, group, format, c_type) \
    {#type, type, group, sizeof(c_type), {format, 0, sizeof(c_type)}, {ABSENT, 0, 0}}
#define TWO(type, group, format, c_type) \
    {#type, type, group, 2 * sizeof(c_type), {format, 0, sizeof(c_type)}, \
     {format, sizeof(c_type), sizeof(c_type)}}
#define WITH_INT(type, format, pair) \
    {#type, type, PAIR, sizeof(pair), {format, 0, sizeof(((pair *)0)->value)}, \
     {SIGNED, offsetof(pair, index), sizeof(int)}}
/* clang-format on */

const struct element elements[] = {
    ONE(MPI_CHAR, C_INTEGER, CHAR_MIN < 0 ? SIGNED : UNSIGNED, char), /* beyond the standard */
    ONE(MPI_SIGNED_CHAR, C_INTEGER, SIGNED, char),
    ONE(MPI_UNSIGNED_CHAR, C_INTEGER, UNSIGNED, char),
    ONE(MPI_SHORT, C_INTEGER, SIGNED, short),
    ONE(MPI_UNSIGNED_SHORT, C_INTEGER, UNSIGNED, short),
    ONE(MPI_INT, C_INTEGER, SIGNED, int),
    ONE(MPI_UNSIGNED, C_INTEGER, UNSIGNED, int),
    ONE(MPI_LONG, C_INTEGER, SIGNED, long),
    ONE(MPI_UNSIGNED_LONG, C_INTEGER, UNSIGNED, long),
    ONE(MPI_LONG_LONG, C_INTEGER, SIGNED, long long),
    ONE(MPI_UNSIGNED_LONG_LONG, C_INTEGER, UNSIGNED, long long),
    ONE(MPI_INT8_T, C_INTEGER, SIGNED, int8_t),
    ONE(MPI_INT16_T, C_INTEGER, SIGNED, int16_t),
    ONE(MPI_INT32_T, C_INTEGER, SIGNED, int32_t),
    ONE(MPI_INT64_T, C_INTEGER, SIGNED, int64_t),
    ONE(MPI_UINT8_T, C_INTEGER, UNSIGNED, uint8_t),
    ONE(MPI_UINT16_T, C_INTEGER, UNSIGNED, uint16_t),
    ONE(MPI_UINT32_T, C_INTEGER, UNSIGNED, uint32_t),
    ONE(MPI_UINT64_T, C_INTEGER, UNSIGNED, uint64_t),
    ONE(MPI_INTEGER, OTHER_INTEGER, SIGNED, int),
    ONE(MPI_INTEGER1, OTHER_INTEGER, SIGNED, int8_t),
    ONE(MPI_INTEGER2, OTHER_INTEGER, SIGNED, int16_t),
    ONE(MPI_INTEGER4, OTHER_INTEGER, SIGNED, int32_t),
    ONE(MPI_INTEGER8, OTHER_INTEGER, SIGNED, int64_t),
    ONE(MPI_AINT, OTHER_INTEGER, SIGNED, MPI_Aint),
    ONE(MPI_OFFSET, OTHER_INTEGER, SIGNED, MPI_Offset),
    ONE(MPI_COUNT, OTHER_INTEGER, SIGNED, MPI_Count),
    ONE(MPI_FLOAT, FLOATING, IEEE, float),
    ONE(MPI_DOUBLE, FLOATING, IEEE, double),
    ONE(MPI_LONG_DOUBLE, FLOATING, LONG_DOUBLE, long double),
    ONE(MPI_REAL, FLOATING, IEEE, float),
    ONE(MPI_DOUBLE_PRECISION, FLOATING, IEEE, double),
    ONE(MPI_REAL4, FLOATING, IEEE, float),
    ONE(MPI_REAL8, FLOATING, IEEE, double),
    ONE(MPI_REAL16, FLOATING, IEEE, quad),
    ONE(MPI_C_BOOL, LOGICAL, UNSIGNED, bool),
    ONE(MPI_CXX_BOOL, LOGICAL, UNSIGNED, bool),
    ONE(MPI_LOGICAL, LOGICAL, UNSIGNED, int),
    TWO(MPI_C_FLOAT_COMPLEX, COMPLEX, IEEE, float),
    TWO(MPI_C_DOUBLE_COMPLEX, COMPLEX, IEEE, double),
    TWO(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, LONG_DOUBLE, long double),
    TWO(MPI_CXX_FLOAT_COMPLEX, COMPLEX, IEEE, float),
    TWO(MPI_CXX_DOUBLE_COMPLEX, COMPLEX, IEEE, double),
    TWO(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX, LONG_DOUBLE, long double),
    TWO(MPI_COMPLEX, COMPLEX, IEEE, float),
    TWO(MPI_DOUBLE_COMPLEX, COMPLEX, IEEE, double),
    TWO(MPI_COMPLEX8, COMPLEX, IEEE, float),
    TWO(MPI_COMPLEX16, COMPLEX, IEEE, double),
    TWO(MPI_COMPLEX32, COMPLEX, IEEE, quad),
    ONE(MPI_BYTE, BYTE, UNSIGNED, char),
    WITH_INT(MPI_FLOAT_INT, IEEE, float_int),
    WITH_INT(MPI_DOUBLE_INT, IEEE, double_int),
    WITH_INT(MPI_LONG_INT, SIGNED, long_int),
    WITH_INT(MPI_SHORT_INT, SIGNED, short_int),
    WITH_INT(MPI_LONG_DOUBLE_INT, LONG_DOUBLE, long_double_int),
    TWO(MPI_2INT, PAIR, SIGNED, int),
    TWO(MPI_2INTEGER, PAIR, SIGNED, int),
    TWO(MPI_2REAL, PAIR, IEEE, float),
    TWO(MPI_2DOUBLE_PRECISION, PAIR, IEEE, double),
    ONE(MPI_WCHAR, TEXT, UNSIGNED, wchar_t),
    ONE(MPI_CHARACTER, TEXT, UNSIGNED, char),
};
const int element_count = LENGTH(elements);

bool host_lacks(const struct element *element)
{
    int size;
    MPI_Type_size(element->type, &size);
    return size == 0;
}

enum { INTEGERS = C_INTEGER | OTHER_INTEGER };

const struct operation operations[OPERATION_COUNT] = {
    {"MPI_MAX", MPI_MAX, INTEGERS | FLOATING},
    {"MPI_MIN", MPI_MIN, INTEGERS | FLOATING},
    {"MPI_SUM", MPI_SUM, INTEGERS | FLOATING | COMPLEX},
    {"MPI_PROD", MPI_PROD, INTEGERS | FLOATING | COMPLEX},
    {"MPI_LAND", MPI_LAND, C_INTEGER | LOGICAL},
    {"MPI_LOR", MPI_LOR, C_INTEGER | LOGICAL},
    {"MPI_LXOR", MPI_LXOR, C_INTEGER | LOGICAL},
    {"MPI_BAND", MPI_BAND, INTEGERS | BYTE},
    {"MPI_BOR", MPI_BOR, INTEGERS | BYTE},
    {"MPI_BXOR", MPI_BXOR, INTEGERS | BYTE},
    {"MPI_MAXLOC", MPI_MAXLOC, PAIR},
    {"MPI_MINLOC", MPI_MINLOC, PAIR},
    {"MPI_REPLACE", MPI_REPLACE, ~0U},
    {"MPI_NO_OP", MPI_NO_OP, ~0U},
};

const struct element *element_of(MPI_Datatype type)
{
    for (int i = 0; i < element_count; i++)
        if (elements[i].type == type)
            return &elements[i];
    test_fail(__FILE__, __LINE__, "the type is not a predefined one");
}

bool op_accepts(const struct operation *operation, const struct element *element)
{
    bool compares = operation->op == MPI_MAX || operation->op == MPI_MIN;
    bool host_fault = (compares && element->first.format == UNSIGNED) ||
                      element->type == MPI_REAL16 || element->type == MPI_COMPLEX32;
    return (operation->groups & element->group) && !(host_only() && host_fault);
}

/* A long double holds every 64-bit integer, and every floating value that the tests use. */
typedef long double number;

union scalar {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float single;
    double twice;
    long double extended;
    quad quadruple;
};

static uint64_t load_bits(struct field field, const void *element)
{
    union scalar scalar = {.u64 = 0};
    memcpy(&scalar, (const char *)element + field.offset, field.size);
    return field.size == 1   ? scalar.u8
           : field.size == 2 ? scalar.u16
           : field.size == 4 ? scalar.u32
                             : scalar.u64;
}

static void store_bits(struct field field, void *element, uint64_t bits)
{
    union scalar scalar = {.u64 = bits};
    if (field.size == 1)
        scalar.u8 = (uint8_t)bits;
    else if (field.size == 2)
        scalar.u16 = (uint16_t)bits;
    else if (field.size == 4)
        scalar.u32 = (uint32_t)bits;
    memcpy((char *)element + field.offset, &scalar, field.size);
}

static number load(struct field field, const void *element)
{
    if (field.format == ABSENT)
        return 0;
    if (field.format == UNSIGNED)
        return (number)load_bits(field, element);
    if (field.format == SIGNED) {
        uint64_t sign = UINT64_C(1) << (8 * field.size - 1);
        return (number)(int64_t)((load_bits(field, element) ^ sign) - sign);
    }
    union scalar scalar = {.quadruple = 0};
    memcpy(&scalar, (const char *)element + field.offset, field.size);
    if (field.format == LONG_DOUBLE)
        return scalar.extended;
    return field.size == 4   ? scalar.single
           : field.size == 8 ? scalar.twice
                             : (number)scalar.quadruple;
}

static void store(struct field field, void *element, number value)
{
    if (field.format == ABSENT)
        return;
    if (field.format == SIGNED || field.format == UNSIGNED) {
        store_bits(field, element, value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value);
        return;
    }
    union scalar scalar = {.quadruple = 0};
    if (field.format == LONG_DOUBLE)
        scalar.extended = value;
    else if (field.size == 4)
        scalar.single = (float)value;
    else if (field.size == 8)
        scalar.twice = (double)value;
    else
        scalar.quadruple = value;
    memcpy((char *)element + field.offset, &scalar, field.size);
}

unsigned long long scramble(unsigned seed, int contributor)
{
    uint64_t bits = ((uint64_t)seed << 32 | (uint32_t)contributor) + 1;
    for (int round = 0; round < 3; round++) {
        bits *= UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 29;
    }
    return bits;
}

static void fill_field(const struct element *element, struct field field, MPI_Op op, void *at,
                       uint64_t bits, int contributor)
{
    bool is_integer = field.format == SIGNED || field.format == UNSIGNED;
    int lowest = field.format == UNSIGNED ? 0 : -3;
    if (element->group == LOGICAL)
        store(field, at, (bits % 4 == 0) == (op == MPI_LOR));
    else if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR) /* true is any one bit */
        store_bits(field, at,
                   (uint64_t)((bits % 4 == 0) == (op == MPI_LOR))
                       << (bits >> 8) % (8 * field.size));
    else if (op == MPI_PROD && contributor >= 4)
        store(field, at, field.offset > 0 ? 0 : lowest < 0 && bits % 2 ? -1 : 1);
    else if (op == MPI_PROD)
        store(field, at, lowest + (int)(bits % (4 - lowest)));
    else if (op == MPI_SUM && is_integer && field.size > 1) /* with carries between bytes */
        store(field, at,
              (lowest + (int)(bits % 7)) * (number)((UINT64_C(1) << (8 * field.size - 8)) - 1));
    else if (op == MPI_SUM || element->group == PAIR) /* pairs often tie */
        store(field, at, lowest + (int)(bits % 7));
    else if (is_integer)
        store_bits(field, at, bits);
    else
        store(field, at, ((int)(bits % 4001) - 2000) / 8.0L);
}

void element_fill(const struct element *element, MPI_Op op, void *at, unsigned seed,
                  int contributor)
{
    fill_field(element, element->first, op, at, scramble(seed, contributor), contributor);
    if (element->second.format != ABSENT)
        fill_field(element, element->second, op, at, scramble(~seed, contributor), contributor);
}

void element_combine(const struct element *element, MPI_Op op, const void *left, void *right)
{
    struct field first = element->first, second = element->second;
    if (op == MPI_BAND || op == MPI_BOR || op == MPI_BXOR) {
        uint64_t x = load_bits(first, left), y = load_bits(first, right);
        store_bits(first, right, op == MPI_BAND ? x & y : op == MPI_BOR ? x | y : x ^ y);
        return;
    }
    number a = load(first, left), a2 = load(second, left);
    number b = load(first, right), b2 = load(second, right);
    bool left_wins = op == MPI_REPLACE || ((op == MPI_MAX || op == MPI_MAXLOC) && a > b) ||
                     ((op == MPI_MIN || op == MPI_MINLOC) && a < b) ||
                     ((op == MPI_MAXLOC || op == MPI_MINLOC) && a == b && a2 < b2);
    if (left_wins) {
        store(first, right, a);
        store(second, right, a2);
    } else if (op == MPI_SUM) {
        store(first, right, a + b);
        store(second, right, a2 + b2);
    } else if (op == MPI_PROD) {
        store(first, right, a * b - a2 * b2);
        store(second, right, a * b2 + a2 * b);
    } else if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR) {
        int truths = (a != 0) + (b != 0);
        store(first, right,
              op == MPI_LAND  ? truths == 2
              : op == MPI_LOR ? truths > 0
                              : truths == 1);
    }
}

bool element_same(const struct element *element, const void *one, const void *other)
{
    struct field first = element->first, second = element->second;
    if (memcmp(one, other, element->extent) == 0)
        return true;
    for (size_t at = first.size; at < element->extent; at++) {
        bool is_padding = at < second.offset || at >= second.offset + second.size;
        if (is_padding && ((const char *)one)[at] != ((const char *)other)[at])
            return false;
    }
    return load(first, one) == load(first, other) && load(second, one) == load(second, other);
}
