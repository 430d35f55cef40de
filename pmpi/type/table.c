#include "pmpi/type/table.h"

#include "atomics/hardware.h"
#include "pmpi/abi/quirks.h"
#include "pmpi/core/world.h"

#include <stdlib.h>

#define BIT(op) (1u << OP_##op)
enum {
    MOVES = BIT(REPLACE) | BIT(NO_OP),
    BITS = MOVES | BIT(BAND) | BIT(BOR) | BIT(BXOR),
    TRUTHS = MOVES | BIT(LAND) | BIT(LOR) | BIT(LXOR),
    COMPLEXES = MOVES | BIT(SUM) | BIT(PROD),
    REALS = COMPLEXES | BIT(MIN) | BIT(MAX),
    INTEGERS = REALS | BITS | TRUTHS,
    PAIRS = MOVES | BIT(MINLOC) | BIT(MAXLOC),
};

struct type builtin_types[TYPE_SLOTS] = {[0].handle = TYPE_OF_ANOTHER_SLOT};
struct handles derived_types;
_Atomic bool types_have_attributes;
int type_key = MPI_KEYVAL_INVALID;

#define CHAR_ELEMENT ((char)-1 < 0 ? ELEMENT_INT8 : ELEMENT_UINT8)
#define ROW(type, element, ops)                                                                    \
    {                                                                                              \
        MPI_##type, ELEMENT_##element, ops                                                         \
    }
static struct row {
    MPI_Datatype handle;
    enum element element;
    uint16_t ops;
} rows[66];

/* The handles may be known only at run time. */
static void fill_rows(void)
{
    // clang-format off
    const struct row all[] = {
    /* MPI leaves sums of characters out, but every MPICH has them. */
    {MPI_CHAR, CHAR_ELEMENT, INTEGERS}, {MPI_CHARACTER, CHAR_ELEMENT, MOVES},
    ROW(BYTE, UINT8, BITS), ROW(WCHAR, INT32, MOVES), ROW(PACKED, UINT8, MOVES),
    ROW(SIGNED_CHAR, INT8, INTEGERS), ROW(UNSIGNED_CHAR, UINT8, INTEGERS),
    ROW(SHORT, INT16, INTEGERS), ROW(UNSIGNED_SHORT, UINT16, INTEGERS),
    ROW(INT, INT32, INTEGERS), ROW(UNSIGNED, UINT32, INTEGERS),
    ROW(LONG, INT64, INTEGERS), ROW(UNSIGNED_LONG, UINT64, INTEGERS),
    ROW(LONG_LONG, INT64, INTEGERS), ROW(UNSIGNED_LONG_LONG, UINT64, INTEGERS),
    ROW(INT8_T, INT8, INTEGERS), ROW(UINT8_T, UINT8, INTEGERS),
    ROW(INT16_T, INT16, INTEGERS), ROW(UINT16_T, UINT16, INTEGERS),
    ROW(INT32_T, INT32, INTEGERS), ROW(UINT32_T, UINT32, INTEGERS),
    ROW(INT64_T, INT64, INTEGERS), ROW(UINT64_T, UINT64, INTEGERS),
    ROW(AINT, INT64, INTEGERS), ROW(OFFSET, INT64, INTEGERS), ROW(COUNT, INT64, INTEGERS),
    ROW(INTEGER, INT32, INTEGERS), ROW(INTEGER1, INT8, INTEGERS), ROW(INTEGER2, INT16, INTEGERS),
    ROW(INTEGER4, INT32, INTEGERS), ROW(INTEGER8, INT64, INTEGERS),
    ROW(C_BOOL, UINT8, TRUTHS), ROW(CXX_BOOL, UINT8, TRUTHS), ROW(LOGICAL, LOGICAL32, TRUTHS),
    {TYPE_LOGICAL1, ELEMENT_LOGICAL8, TRUTHS}, {TYPE_LOGICAL2, ELEMENT_LOGICAL16, TRUTHS},
    {TYPE_LOGICAL4, ELEMENT_LOGICAL32, TRUTHS}, {TYPE_LOGICAL8, ELEMENT_LOGICAL64, TRUTHS},
    ROW(FLOAT, FLOAT, REALS), ROW(DOUBLE, DOUBLE, REALS), ROW(LONG_DOUBLE, LONG_DOUBLE, REALS),
    ROW(REAL, FLOAT, REALS), ROW(DOUBLE_PRECISION, DOUBLE, REALS),
    ROW(REAL4, FLOAT, REALS), ROW(REAL8, DOUBLE, REALS), ROW(REAL16, QUAD, REALS),
    ROW(C_FLOAT_COMPLEX, FLOAT_COMPLEX, COMPLEXES), ROW(CXX_FLOAT_COMPLEX, FLOAT_COMPLEX, COMPLEXES),
    ROW(C_DOUBLE_COMPLEX, DOUBLE_COMPLEX, COMPLEXES),
    ROW(CXX_DOUBLE_COMPLEX, DOUBLE_COMPLEX, COMPLEXES),
    ROW(C_LONG_DOUBLE_COMPLEX, LONG_DOUBLE_COMPLEX, COMPLEXES),
    ROW(CXX_LONG_DOUBLE_COMPLEX, LONG_DOUBLE_COMPLEX, COMPLEXES),
    ROW(COMPLEX, FLOAT_COMPLEX, COMPLEXES), ROW(DOUBLE_COMPLEX, DOUBLE_COMPLEX, COMPLEXES),
    ROW(COMPLEX8, FLOAT_COMPLEX, COMPLEXES), ROW(COMPLEX16, DOUBLE_COMPLEX, COMPLEXES),
    ROW(COMPLEX32, QUAD_COMPLEX, COMPLEXES),
    ROW(2INT, INT_INT, PAIRS), ROW(2INTEGER, INT_INT, PAIRS), ROW(2REAL, FLOAT_FLOAT, PAIRS),
    ROW(2DOUBLE_PRECISION, DOUBLE_DOUBLE, PAIRS),
    /* Those that have gaps, or are not built in, are learnt at their first use. */
    ROW(FLOAT_INT, FLOAT_INT, PAIRS), ROW(DOUBLE_INT, DOUBLE_INT, PAIRS),
    ROW(LONG_INT, LONG_INT, PAIRS), ROW(SHORT_INT, SHORT_INT, PAIRS),
    ROW(LONG_DOUBLE_INT, LONG_DOUBLE_INT, PAIRS),
    };
    // clang-format on
    static_assert(sizeof all == sizeof rows, "there is a row for each");
    memcpy(rows, all, sizeof rows);
}

static void make_basic(struct type *type, enum element element, uint16_t ops)
{
    type->basic = true;
    type->base = type;
    type->element = (uint8_t)element;
    type->standard_ops = ops;
    for (int op = 0; op < OP_COUNT && type->layout.dense; op++)
        if (ops >> op & 1)
            type->shortcuts[op] = (uint8_t)shortcut_for(element, (enum op)op, type->layout.size);
}

void type_make_basic(struct type *type, enum element element)
{
    make_basic(type, element,
               element_is_pair(element)           ? PAIRS
               : element >= ELEMENT_FLOAT_COMPLEX ? COMPLEXES
                                                  : REALS);
}

static void type_delete(struct type *type)
{
    if (type)
        shape_release(type->layout.shape);
    free(type);
}

static int forget(MPI_Datatype handle, int key, void *type, void *extra)
{
    (void)key, (void)extra;
    handles_set(&derived_types, handle, NULL);
    type_delete(type);
    return MPI_SUCCESS;
}

/* Fortran's default kinds are as wide as the compiler that the host was built with makes them. */
static enum element element_of_size(const struct row *row, size_t size)
{
    const struct {
        MPI_Datatype handle;
        enum element by_size[2]; /* with parts of 4 and of 8 bytes */
        size_t parts;
    } kinds[] = {
        {MPI_INTEGER, {ELEMENT_INT32, ELEMENT_INT64}, 1},
        {MPI_LOGICAL, {ELEMENT_LOGICAL32, ELEMENT_LOGICAL64}, 1},
        {MPI_REAL, {ELEMENT_FLOAT, ELEMENT_DOUBLE}, 1},
        {MPI_DOUBLE_PRECISION, {ELEMENT_FLOAT, ELEMENT_DOUBLE}, 1},
        {MPI_COMPLEX, {ELEMENT_FLOAT_COMPLEX, ELEMENT_DOUBLE_COMPLEX}, 2},
        {MPI_DOUBLE_COMPLEX, {ELEMENT_FLOAT_COMPLEX, ELEMENT_DOUBLE_COMPLEX}, 2},
        {MPI_2INTEGER, {ELEMENT_INT_INT, ELEMENT_LONG_LONG}, 2},
        {MPI_2REAL, {ELEMENT_FLOAT_FLOAT, ELEMENT_DOUBLE_DOUBLE}, 2},
        {MPI_2DOUBLE_PRECISION, {ELEMENT_FLOAT_FLOAT, ELEMENT_DOUBLE_DOUBLE}, 2},
    };
    for (size_t i = 0; i < LENGTH(kinds); i++)
        for (size_t width = 0; kinds[i].handle == row->handle && width < 2; width++)
            if (size == kinds[i].parts * 4 << width)
                return kinds[i].by_size[width];
    return size == element_bytes(row->element) ? row->element : ELEMENT_OPAQUE;
}

/* Gives 0 for a type with gaps, and for one that the host lacks. It says so through the handler of
 * a communicator. */
static size_t size_by_host(const struct row *row)
{
    int packed;
    MPI_Count size = 0, lower, extent;
    if (!handle_is_builtin(row->handle) ||
        host.Pack_size(0, row->handle, world.self, &packed) != MPI_SUCCESS)
        return 0;
    host.Type_size_x(row->handle, &size);
    extent = size;
    if (size > 0 && element_is_pair(row->element))
        host.Type_get_extent_x(row->handle, &lower, &extent);
    return size > 0 && size == extent ? (size_t)size : 0;
}

static _Atomic MPI_Datatype adopted[16];

void type_note_adopted(const struct type *type)
{
    size_t place = 0;
    while (place < LENGTH(adopted) - 1 && adopted[place] != NO_HANDLE)
        place++;
    adopted[place] = type->handle;
}

const struct type *type_original_of(MPI_Datatype copy)
{
    static const char prefix[] = "Dup ";
    char name[MPI_MAX_OBJECT_NAME] = "", original[MPI_MAX_OBJECT_NAME];
    MPI_Count size, lower, span;
    int length;
    if (!quirks.copies_type_contents || adopted[0] == NO_HANDLE ||
        host.Type_get_name(copy, name, &length) || strncmp(name, prefix, strlen(prefix)) != 0)
        return NULL;
    host.Type_size_x(copy, &size);
    host.Type_get_true_extent_x(copy, &lower, &span);
    for (size_t i = 0; i < LENGTH(adopted) && adopted[i] != NO_HANDLE; i++) {
        const struct type *type = type_known(adopted[i]);
        if (type && type->adopted && (size_t)size == type->layout.size &&
            lower == type->layout.low && lower + span == type->layout.high &&
            !host.Type_get_name(type->handle, original, &length) &&
            strcmp(name + strlen(prefix), original) == 0)
            return type;
    }
    return NULL;
}

void types_start(void)
{
    fill_rows();
    for (const struct row *row = rows; row < rows + LENGTH(rows); row++) {
        const size_t size = size_by_host(row);
        struct shape *shape = size > 0 ? shape_block(size) : NULL;
        if (!shape)
            continue;
        shape_make_permanent(shape);
        struct type *type = &builtin_types[type_slot(row->handle)];
        type->handle = row->handle;
        type->layout = layout_of(shape, (ptrdiff_t)size);
        const enum element element = element_of_size(row, size);
        make_basic(type, element, element == ELEMENT_OPAQUE ? MOVES : row->ops);
    }
    host.Type_create_keyval(copy_no_type_attribute, forget, &type_key, NULL);
}

void types_shut_down(void)
{
    int key = type_key;
    type_key = MPI_KEYVAL_INVALID;
    host.Type_free_keyval(&key);
}

void type_fill(struct type *type, MPI_Datatype handle, struct shape *shape)
{
    MPI_Count lower, extent;
    host.Type_get_extent_x(handle, &lower, &extent);
    memset(type, 0, offsetof(struct type, layout));
    type->handle = handle;
    type->layout = layout_of(shape, extent);
    type->base = NULL;
}

struct type *type_new(MPI_Datatype handle, struct shape *shape)
{
    struct type *type = shape ? malloc(sizeof *type) : NULL;
    if (type)
        type_fill(type, handle, shape);
    else
        shape_release(shape);
    return type;
}

const struct type *type_enter(struct type *type, bool can_be_freed)
{
    const struct type *entered = handles_add(&derived_types, type->handle, type);
    if (entered != type) {
        type_delete(type);
    } else if (can_be_freed) {
        host.Type_set_attr(type->handle, type_key, type);
        type->watched = true;
    }
    return entered;
}

bool type_is_stale(const struct type *type)
{
    void *value = NULL;
    int found = false;
    if (!type->watched || type_key == MPI_KEYVAL_INVALID)
        return false;
    host.Type_get_attr(type->handle, type_key, &value, &found);
    if (found && value == type)
        return false;
    /* It is not freed, since another thread may be checking it too. */
    handles_remove(&derived_types, type->handle, (void *)type);
    return true;
}

/* Only a pair has a gap, which lies between its value and its index. The index of the pairs that
 * MPI_Type_get_value_index makes is the last of their two parts. */
static struct shape *basic_shape(MPI_Datatype handle, int combiner)
{
    MPI_Count size, lower, span, index = sizeof(int);
    MPI_Datatype parts[2];
    host.Type_size_x(handle, &size);
    host.Type_get_true_extent_x(handle, &lower, &span);
    if (span <= size)
        return shape_block((size_t)size);
    if (combiner != MPI_COMBINER_NAMED &&
        host.Type_get_contents_c(handle, 0, 0, 0, 2, NULL, NULL, NULL, parts) == MPI_SUCCESS)
        host.Type_size_x(parts[1], &index);
    struct shape *byte = shape_block(1), *list = byte ? shape_list(2) : NULL;
    list = shape_append(list, 0, (size_t)(size - index), 1, byte);
    list = shape_append(list, span - index, (size_t)index, 1, byte);
    shape_release(byte);
    return shape_close(list);
}

static struct row basic_row(MPI_Datatype handle, int combiner, size_t size)
{
    for (const struct row *row = rows; row < rows + LENGTH(rows); row++)
        if (row->handle == handle && size == element_bytes(row->element))
            return *row;
    if (combiner == MPI_COMBINER_F90_INTEGER && size > 0 && size <= 8)
        return (struct row){handle, ELEMENT_INT8 + __builtin_ctzl(size), REALS | BITS};
    if (combiner == MPI_COMBINER_F90_REAL && (size == 4 || size == 8))
        return (struct row){handle, size == 4 ? ELEMENT_FLOAT : ELEMENT_DOUBLE, REALS};
    if (combiner == MPI_COMBINER_F90_COMPLEX && (size == 8 || size == 16))
        return (struct row){handle, size == 8 ? ELEMENT_FLOAT_COMPLEX : ELEMENT_DOUBLE_COMPLEX,
                            COMPLEXES};
    return (struct row){handle, ELEMENT_OPAQUE, MOVES};
}

const struct type *type_learn_basic(MPI_Datatype handle, int combiner)
{
    struct type *type = type_new(handle, basic_shape(handle, combiner));
    if (!type)
        return NULL;
    const struct row row = basic_row(handle, combiner, type->layout.size);
    make_basic(type, row.element, row.ops);
    return type_enter(type, false);
}
