/* All that the library knows about the inside of handles, statuses, keys and error codes. The rest
 * of pmpi/ compares handles for equality and passes them on, and nothing more.
 *
 * pmpi/ is compiled once for each ABI. This file states the contract, and the header of the ABI
 * fulfils it. Predefined handles are not constants everywhere, so none may initialize a static. */
#ifndef PMPI_ABI_ABI_H
#define PMPI_ABI_ABI_H

#include "ops/element.h"
#include "pmpi/abi/back_ends.h"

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

/* MPI_User_function_c of MPI 4. */
typedef void large_user_function(void *in, void *inout, MPI_Count *count, MPI_Datatype *type);

/* The numbers are MPICH's. */
enum handle_kind {
    HANDLE_COMM = 1,
    HANDLE_GROUP,
    HANDLE_TYPE,
    HANDLE_OP = 6,
    HANDLE_INFO,
    HANDLE_WIN
};

enum { TYPE_SLOTS = 256, WINDOW_SLOT_BITS = 11, ERROR_CLASSES = 128 };

/* Each of these headers also defines the following.
 *   OWN_ABI                 its enum abi
 *   any_handle, NO_HANDLE   a type that holds a handle of any kind, and a value that no object has
 *   TYPE_OF_ANOTHER_SLOT    a handle that does not lead to slot 0, where NO_HANDLE leads
 *   TYPE_LOGICAL1 to 8      which MPI 5 added; the header may be older than the host
 *   ERRORS_ABORT and ERR_PROC_ABORTED, likewise from MPI 4
 *   SOURCE_OF_SENT          in the status of the host's shared handle for completed requests
 *   MESSAGES_ARE_REQUESTS   whether the handle of a request can also name a matched message */
#if defined(FOR_OPEN_MPI)
#include "pmpi/abi/open_mpi.h"
#elif defined(FOR_STANDARD_ABI)
#include "pmpi/abi/standard.h"
#else
#include "pmpi/abi/mpich.h"
#endif

/* Learns the predefined handles, before MPI starts. Returns false if the host lacks some. */
bool abi_open(void);
/* Learns what needs a running MPI. */
void abi_start(void);

/* False for a null handle. It cannot tell whether the object has been freed, and where handles are
 * addresses, it takes any that is not predefined to be of the kind. */
static inline bool handle_is(any_handle handle, enum handle_kind kind);
static inline bool handle_is_builtin(any_handle handle);
/* A slot that few other live windows have. */
static inline unsigned window_slot(MPI_Win handle);
/* A slot that no other built-in type has, and that is the same on all ranks. */
static inline unsigned type_slot(MPI_Datatype handle);
/* A predefined operation, or OP_COUNT. */
static inline enum op op_of(MPI_Op handle);
static inline MPI_Op op_handle(enum op op);
/* Turns the combiners of MPI 1's Fortran into those of C. */
static inline int combiner_in_c(int combiner);
/* MPI_BUFFER_AUTOMATIC of MPI 4.1. */
static inline bool buffer_is_automatic(const void *buffer);
/* Whether a predefined attribute's key is one that only Fortran uses, and its counterpart. */
static inline bool key_is_fortrans(int key);
static inline int key_in_c(int key);
static inline void status_set_length(MPI_Status *status, size_t bytes, bool cancelled);

/* A number of so many bits, at most 32, that few other live handles have. */
static inline unsigned handle_hash(any_handle handle, int bits)
{
    return (uint32_t)(uintptr_t)handle * 0x9e3779b1u >> (32 - bits);
}

static inline bool op_is_users(MPI_Op handle)
{
    return handle_is(handle, HANDLE_OP) && !handle_is_builtin(handle);
}

/* Constructors newer than MPI 4.0, such as MPI_Type_get_value_index, make predefined types. */
static inline bool combiner_is_predefined(int combiner)
{
    switch (combiner_in_c(combiner)) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_CONTIGUOUS:
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
    case MPI_COMBINER_RESIZED:
        return false;
    default:
        return true;
    }
}

/* A null pointer is an error only where it is not MPI_STATUS_IGNORE. */
static inline bool status_is_missing(const MPI_Status *status)
{
    return status != MPI_STATUS_IGNORE && !status;
}

static inline MPI_Status *status_at(MPI_Status *statuses, int index)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + index;
}

/* Leaves the error field alone, as MPI does unless a call on an array fails. */
static inline void status_set(MPI_Status *status, int source, int tag, size_t bytes, bool cancelled)
{
    if (status_is_missing(status) || status == MPI_STATUS_IGNORE)
        return;
    status_set_length(status, bytes, cancelled);
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
}

static inline void status_clear(MPI_Status *status)
{
    status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
}

static inline void status_set_sent(MPI_Status *status)
{
    status_set(status, SOURCE_OF_SENT, MPI_ANY_TAG, 0, false);
}

#endif
