/* The MPICH ABI: all that the library knows about the inside of its handles, statuses, keys and
 * error codes. The rest of pmpi/ compares handles for equality and passes them on, and nothing
 * more. */
#ifndef PMPI_ABI_MPICH_H
#define PMPI_ABI_MPICH_H

#include "ops/element.h"

#pragma GCC visibility push(default)
#include "shmlane.h"
#pragma GCC visibility pop

/* An array of int, or of MPI_Count or MPI_Aint in the _c forms. */
struct numbers {
    const void *values;
    bool wide;
};

static inline MPI_Count number_at(struct numbers numbers, int index)
{
    return numbers.wide ? ((const MPI_Count *)numbers.values)[index]
                        : ((const int *)numbers.values)[index];
}

/* ---- Handles ---- */

/* Holds a handle of any kind. No object has the handle NO_HANDLE. */
typedef int any_handle;
enum { NO_HANDLE = 0 };

enum handle_kind {
    HANDLE_COMM = 1,
    HANDLE_GROUP,
    HANDLE_TYPE,
    HANDLE_OP = 6,
    HANDLE_INFO,
    HANDLE_WIN
};

/* False for a null handle. It cannot tell whether the object has been freed. */
static inline bool handle_is(any_handle handle, enum handle_kind kind)
{
    return ((unsigned)handle >> 26 & 15) == kind && (unsigned)handle >> 30 != 0;
}

static inline bool handle_is_builtin(any_handle handle)
{
    return (unsigned)handle >> 30 == 1;
}

/* MPICH numbers the objects of one kind densely, in blocks, so a handle's own bits are the two
 * indices of handles.h. They leave out the four bits that give the kind. */
enum { HANDLE_LEAF_BITS = 12, HANDLE_BLOCK_BITS = 16 };

static inline size_t handle_block(any_handle handle)
{
    const unsigned bits = (unsigned)handle;
    return (bits >> HANDLE_LEAF_BITS & ((1u << (HANDLE_BLOCK_BITS - 2)) - 1)) << 2 | bits >> 30;
}

static inline size_t handle_index(any_handle handle)
{
    return (unsigned)handle % (1u << HANDLE_LEAF_BITS);
}

/* A slot that few other live windows have. */
enum { WINDOW_SLOT_BITS = 11 };
static inline unsigned window_slot(MPI_Win handle)
{
    /* Adds the high bits to the low ones, as MPICH numbers its first few windows apart. 41 does
     * that as 1 would, but is compiled to one multiplication. */
    enum { SHIFT = 32 - WINDOW_SLOT_BITS };
    return (unsigned)handle * ((1u << SHIFT) + 41) >> SHIFT;
}

/* ---- Datatypes and ops ---- */

/* A slot that no other built-in type has, and that is the same on all ranks. */
enum { TYPE_SLOTS = 256 };
static inline unsigned type_slot(MPI_Datatype handle)
{
    return (unsigned)handle % TYPE_SLOTS;
}
/* A handle that does not lead to slot 0, where NO_HANDLE leads. */
#define TYPE_OF_ANOTHER_SLOT ((MPI_Datatype)-1)

/* MPI 5 added these, and the header may be older than the host. */
#define TYPE_LOGICAL1 ((MPI_Datatype)0x4c000147)
#define TYPE_LOGICAL2 ((MPI_Datatype)0x4c000248)
#define TYPE_LOGICAL4 ((MPI_Datatype)0x4c000449)
#define TYPE_LOGICAL8 ((MPI_Datatype)0x4c00084a)

/* Constructors newer than MPI 4.0, such as MPI_Type_get_value_index, make predefined types. */
static inline bool combiner_is_predefined(int combiner)
{
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX ||
           combiner > MPI_COMBINER_HINDEXED_BLOCK;
}

/* A predefined operation, or OP_COUNT. */
static inline enum op op_of(MPI_Op handle)
{
    static_assert(MPI_NO_OP - MPI_MAX == OP_NO_OP && MPI_BXOR - MPI_MAX == OP_BXOR,
                  "enum op is in the order of the handles");
    const unsigned index = (unsigned)handle - (unsigned)MPI_MAX;
    return index < OP_COUNT ? (enum op)index : OP_COUNT;
}

static inline MPI_Op op_handle(enum op op)
{
    return MPI_MAX + (int)op;
}

static inline bool op_is_users(MPI_Op handle)
{
    return handle_is(handle, HANDLE_OP) && !handle_is_builtin(handle);
}

/* ---- Messages ---- */

/* A matched message has the handle of a request, in the host as with us. */
static inline MPI_Message message_named_by(MPI_Request handle)
{
    return handle;
}

static inline MPI_Request request_naming(MPI_Message handle)
{
    return handle;
}

/* MPI_BUFFER_AUTOMATIC of MPI 4.1. */
static inline bool buffer_is_automatic(const void *buffer)
{
    return (intptr_t)buffer == -2;
}

/* ---- Attribute keys ---- */

/* Fortran's keys for the predefined attributes are one higher than C's. */
static inline bool key_is_fortrans(int key)
{
    return handle_is_builtin(key) && key % 2 == 0;
}

static inline int key_in_c(int key)
{
    return key - key_is_fortrans(key);
}

/* ---- Error codes ---- */

enum { ERROR_CLASSES = 128 };

/* Of a code that belongs to a predefined class. */
static inline int error_class_of(int code)
{
    return (int)((unsigned)code % ERROR_CLASSES);
}

/* ---- Statuses ---- */

/* A null pointer is an error here, where other ABIs use it for MPI_STATUS_IGNORE. */
static inline bool status_is_missing(const MPI_Status *status)
{
    return status == NULL;
}

static inline MPI_Status *status_at(MPI_Status *statuses, int index)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + index;
}

/* Leaves the error field alone, as MPI does unless a call on an array fails. */
static inline void status_set(MPI_Status *status, int source, int tag, size_t bytes, bool cancelled)
{
    if (!status || status == MPI_STATUS_IGNORE)
        return;
    status->count_lo = (int)(uint32_t)bytes;
    status->count_hi_and_cancelled = (int)(bytes >> 32 << 1 | cancelled);
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
}

static inline void status_clear(MPI_Status *status)
{
    status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
}

#endif
