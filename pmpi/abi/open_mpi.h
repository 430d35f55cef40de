/* The ABI of Open MPI 4 and 5. A handle is the address of an object, and the predefined objects lie
 * in libmpi or, if the program has its own copies, in the program. We link no MPI, so they are
 * looked up at the first call. abi.h has the contract. */
#ifndef PMPI_ABI_OPEN_MPI_H
#define PMPI_ABI_OPEN_MPI_H

#include "pmpi/abi/addresses.h"

#define OWN_ABI ABI_OPEN_MPI

/* Each object's symbol, and the kind for which handle_is accepts it. The ops are as in enum op. */
// clang-format off
#define PREDEFINED_OBJECTS(X) \
    X(ompi_mpi_op_max, HANDLE_OP) X(ompi_mpi_op_min, HANDLE_OP) X(ompi_mpi_op_sum, HANDLE_OP) \
    X(ompi_mpi_op_prod, HANDLE_OP) X(ompi_mpi_op_land, HANDLE_OP) X(ompi_mpi_op_band, HANDLE_OP) \
    X(ompi_mpi_op_lor, HANDLE_OP) X(ompi_mpi_op_bor, HANDLE_OP) X(ompi_mpi_op_lxor, HANDLE_OP) \
    X(ompi_mpi_op_bxor, HANDLE_OP) X(ompi_mpi_op_minloc, HANDLE_OP) \
    X(ompi_mpi_op_maxloc, HANDLE_OP) X(ompi_mpi_op_replace, HANDLE_OP) \
    X(ompi_mpi_op_no_op, HANDLE_OP) X(ompi_mpi_byte, HANDLE_TYPE) X(ompi_mpi_packed, HANDLE_TYPE) \
    X(ompi_mpi_char, HANDLE_TYPE) X(ompi_mpi_signed_char, HANDLE_TYPE) \
    X(ompi_mpi_unsigned_char, HANDLE_TYPE) X(ompi_mpi_wchar, HANDLE_TYPE) \
    X(ompi_mpi_short, HANDLE_TYPE) X(ompi_mpi_unsigned_short, HANDLE_TYPE) \
    X(ompi_mpi_int, HANDLE_TYPE) X(ompi_mpi_unsigned, HANDLE_TYPE) X(ompi_mpi_long, HANDLE_TYPE) \
    X(ompi_mpi_unsigned_long, HANDLE_TYPE) X(ompi_mpi_long_long_int, HANDLE_TYPE) \
    X(ompi_mpi_unsigned_long_long, HANDLE_TYPE) X(ompi_mpi_int8_t, HANDLE_TYPE) \
    X(ompi_mpi_uint8_t, HANDLE_TYPE) X(ompi_mpi_int16_t, HANDLE_TYPE) \
    X(ompi_mpi_uint16_t, HANDLE_TYPE) X(ompi_mpi_int32_t, HANDLE_TYPE) \
    X(ompi_mpi_uint32_t, HANDLE_TYPE) X(ompi_mpi_int64_t, HANDLE_TYPE) \
    X(ompi_mpi_uint64_t, HANDLE_TYPE) X(ompi_mpi_aint, HANDLE_TYPE) \
    X(ompi_mpi_offset, HANDLE_TYPE) X(ompi_mpi_count, HANDLE_TYPE) X(ompi_mpi_float, HANDLE_TYPE) \
    X(ompi_mpi_double, HANDLE_TYPE) X(ompi_mpi_long_double, HANDLE_TYPE) \
    X(ompi_mpi_c_bool, HANDLE_TYPE) X(ompi_mpi_c_float_complex, HANDLE_TYPE) \
    X(ompi_mpi_c_double_complex, HANDLE_TYPE) X(ompi_mpi_c_long_double_complex, HANDLE_TYPE) \
    X(ompi_mpi_cxx_bool, HANDLE_TYPE) X(ompi_mpi_cxx_cplex, HANDLE_TYPE) \
    X(ompi_mpi_cxx_dblcplex, HANDLE_TYPE) X(ompi_mpi_cxx_ldblcplex, HANDLE_TYPE) \
    X(ompi_mpi_2int, HANDLE_TYPE) X(ompi_mpi_short_int, HANDLE_TYPE) \
    X(ompi_mpi_long_int, HANDLE_TYPE) X(ompi_mpi_float_int, HANDLE_TYPE) \
    X(ompi_mpi_double_int, HANDLE_TYPE) X(ompi_mpi_longdbl_int, HANDLE_TYPE) \
    X(ompi_mpi_character, HANDLE_TYPE) X(ompi_mpi_integer, HANDLE_TYPE) \
    X(ompi_mpi_integer1, HANDLE_TYPE) X(ompi_mpi_integer2, HANDLE_TYPE) \
    X(ompi_mpi_integer4, HANDLE_TYPE) X(ompi_mpi_integer8, HANDLE_TYPE) \
    X(ompi_mpi_logical, HANDLE_TYPE) X(ompi_mpi_logical1, HANDLE_TYPE) \
    X(ompi_mpi_logical2, HANDLE_TYPE) X(ompi_mpi_logical4, HANDLE_TYPE) \
    X(ompi_mpi_logical8, HANDLE_TYPE) X(ompi_mpi_real, HANDLE_TYPE) X(ompi_mpi_real4, HANDLE_TYPE) \
    X(ompi_mpi_real8, HANDLE_TYPE) X(ompi_mpi_real16, HANDLE_TYPE) \
    X(ompi_mpi_dblprec, HANDLE_TYPE) X(ompi_mpi_cplex, HANDLE_TYPE) \
    X(ompi_mpi_dblcplex, HANDLE_TYPE) X(ompi_mpi_complex8, HANDLE_TYPE) \
    X(ompi_mpi_complex16, HANDLE_TYPE) X(ompi_mpi_complex32, HANDLE_TYPE) \
    X(ompi_mpi_2integer, HANDLE_TYPE) X(ompi_mpi_2real, HANDLE_TYPE) \
    X(ompi_mpi_2dblprec, HANDLE_TYPE) X(ompi_mpi_comm_world, HANDLE_COMM) \
    X(ompi_mpi_comm_self, HANDLE_COMM) X(ompi_mpi_group_empty, HANDLE_GROUP) \
    X(ompi_mpi_info_env, HANDLE_INFO) X(ompi_mpi_comm_null, 0) X(ompi_mpi_group_null, 0) \
    X(ompi_mpi_datatype_null, 0) X(ompi_mpi_op_null, 0) X(ompi_mpi_info_null, 0) \
    X(ompi_mpi_win_null, 0) X(ompi_mpi_errhandler_null, 0) X(ompi_mpi_errors_are_fatal, 0) \
    X(ompi_mpi_errors_return, 0) X(ompi_mpi_errors_abort, 0) X(ompi_request_null, 0) \
    X(ompi_request_empty, 0) X(ompi_message_null, 0) X(ompi_message_no_proc, 0)
// clang-format on

#define OBJECT_NUMBER(symbol, kind) NUMBER_##symbol,
enum { NOT_PREDEFINED, PREDEFINED_OBJECTS(OBJECT_NUMBER) PREDEFINED_COUNT };
#undef OBJECT_NUMBER

/* A perfect hash from an address to its number: abi_open tries multipliers until none collide. */
enum { PREDEFINED_HASH_BITS = 11 };
extern HIDDEN struct predefined {
    uint32_t multiplier;
    any_handle objects[PREDEFINED_COUNT]; /* NULL for one that this host lacks */
    uint8_t numbers[1 << PREDEFINED_HASH_BITS];
} predefined;
extern HIDDEN const uint8_t predefined_kinds[PREDEFINED_COUNT];

/* mpi.h spells every predefined handle with this macro. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, symbol) ((type)predefined.objects[NUMBER_##symbol])

#define TYPE_OF_ANOTHER_SLOT ((MPI_Datatype)1) /* which is no object's address */
#define TYPE_LOGICAL1 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_logical1)
#define TYPE_LOGICAL2 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_logical2)
#define TYPE_LOGICAL4 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_logical4)
#define TYPE_LOGICAL8 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_logical8)
#define ERRORS_ABORT OMPI_PREDEFINED_GLOBAL(MPI_Errhandler, ompi_mpi_errors_abort)
#define ERR_PROC_ABORTED 74

/* mpi.h has these only if its own build had such Fortran types, and the host may be another. */
#ifndef MPI_INTEGER1
#define MPI_INTEGER1 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_integer1)
#endif
#ifndef MPI_INTEGER2
#define MPI_INTEGER2 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_integer2)
#endif
#ifndef MPI_INTEGER4
#define MPI_INTEGER4 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_integer4)
#endif
#ifndef MPI_INTEGER8
#define MPI_INTEGER8 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_integer8)
#endif
#ifndef MPI_REAL4
#define MPI_REAL4 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_real4)
#endif
#ifndef MPI_REAL8
#define MPI_REAL8 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_real8)
#endif
#ifndef MPI_REAL16
#define MPI_REAL16 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_real16)
#endif
#ifndef MPI_COMPLEX8
#define MPI_COMPLEX8 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_complex8)
#endif
#ifndef MPI_COMPLEX16
#define MPI_COMPLEX16 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_complex16)
#endif
#ifndef MPI_COMPLEX32
#define MPI_COMPLEX32 OMPI_PREDEFINED_GLOBAL(MPI_Datatype, ompi_mpi_complex32)
#endif

static inline unsigned predefined_hash(any_handle handle)
{
    return (uint32_t)(uintptr_t)handle * predefined.multiplier >> (32 - PREDEFINED_HASH_BITS);
}

static inline unsigned predefined_number(any_handle handle)
{
    const unsigned number = predefined.numbers[predefined_hash(handle)];
    return predefined.objects[number] == handle ? number : NOT_PREDEFINED;
}

static inline bool handle_is_builtin(any_handle handle)
{
    return predefined_number(handle) != NOT_PREDEFINED;
}

static inline bool handle_is(any_handle handle, enum handle_kind kind)
{
    const unsigned number = predefined_number(handle);
    return number == NOT_PREDEFINED ? handle != NULL : predefined_kinds[number] == kind;
}

static inline unsigned type_slot(MPI_Datatype handle)
{
    return predefined.numbers[predefined_hash(handle)];
}

static inline enum op op_of(MPI_Op handle)
{
    static_assert(NUMBER_ompi_mpi_op_no_op - NUMBER_ompi_mpi_op_max == OP_NO_OP &&
                      NUMBER_ompi_mpi_op_bxor - NUMBER_ompi_mpi_op_max == OP_BXOR,
                  "the ops are numbered in the order of enum op");
    const unsigned index = predefined_number(handle) - NUMBER_ompi_mpi_op_max;
    return index < OP_COUNT ? (enum op)index : OP_COUNT;
}

static inline MPI_Op op_handle(enum op op)
{
    return predefined.objects[NUMBER_ompi_mpi_op_max + (int)op];
}

static inline bool buffer_is_automatic(const void *buffer)
{
    (void)buffer;
    return false;
}

static inline void status_set_length(MPI_Status *status, size_t bytes, bool cancelled)
{
    status->_ucount = bytes;
    status->_cancelled = cancelled;
}

#endif
