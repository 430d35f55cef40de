/* The standard ABI of MPI 5. A predefined handle is a small number, whose range gives its kind, and
 * any other is opaque. abi.h has the contract. */
#ifndef PMPI_ABI_STANDARD_H
#define PMPI_ABI_STANDARD_H

#include "pmpi/abi/addresses.h"

static_assert(MPI_ABI_VERSION == 1, "mpi.h is that of the standard ABI");
#define OWN_ABI ABI_STANDARD

#define TYPE_OF_ANOTHER_SLOT MPI_BYTE
#define TYPE_LOGICAL1 MPI_LOGICAL1
#define TYPE_LOGICAL2 MPI_LOGICAL2
#define TYPE_LOGICAL4 MPI_LOGICAL4
#define TYPE_LOGICAL8 MPI_LOGICAL8
#define ERRORS_ABORT MPI_ERRORS_ABORT
#define ERR_PROC_ABORTED MPI_ERR_PROC_ABORTED

enum { PREDEFINED_HANDLES = 4096, OP_HANDLES = 32 };

static inline bool handle_is_builtin(any_handle handle)
{
    return (uintptr_t)handle - 1 < PREDEFINED_HANDLES - 1;
}

/* Each range starts with the null handle. */
static inline bool follows(any_handle handle, any_handle null, uintptr_t range)
{
    return (uintptr_t)handle - (uintptr_t)null - 1 < range - 1;
}

static inline bool handle_is(any_handle handle, enum handle_kind kind)
{
    if ((uintptr_t)handle >= PREDEFINED_HANDLES)
        return true;
    return kind == HANDLE_COMM    ? follows(handle, MPI_COMM_NULL, 8)
           : kind == HANDLE_GROUP ? follows(handle, MPI_GROUP_NULL, 8)
           : kind == HANDLE_TYPE  ? follows(handle, MPI_DATATYPE_NULL, 512)
           : kind == HANDLE_OP    ? follows(handle, MPI_OP_NULL, OP_HANDLES)
                                  : kind == HANDLE_INFO && follows(handle, MPI_INFO_NULL, 8);
}

static inline unsigned type_slot(MPI_Datatype handle)
{
    return (unsigned)((uintptr_t)handle % TYPE_SLOTS);
}

extern HIDDEN uint8_t ops_by_handle[OP_HANDLES];
extern HIDDEN const MPI_Op op_handles[OP_COUNT];

static inline enum op op_of(MPI_Op handle)
{
    const uintptr_t index = (uintptr_t)handle - (uintptr_t)MPI_OP_NULL;
    return index < OP_HANDLES ? (enum op)ops_by_handle[index] : OP_COUNT;
}

static inline MPI_Op op_handle(enum op op)
{
    return op_handles[op];
}

static inline bool buffer_is_automatic(const void *buffer)
{
    return buffer == MPI_BUFFER_AUTOMATIC;
}

/* The standard leaves the private fields of a status to each host. We write them ourselves if they
 * are laid out as in MPICH, and otherwise ask the host to. */
extern HIDDEN bool statuses_are_mpichs;
void status_set_by_host(MPI_Status *status, size_t bytes, bool cancelled);

static inline void status_set_length(MPI_Status *status, size_t bytes, bool cancelled)
{
    if (unlikely(!statuses_are_mpichs)) {
        status_set_by_host(status, bytes, cancelled);
        return;
    }
    status->MPI_internal[0] = (int)(uint32_t)bytes;
    status->MPI_internal[1] = (int)(bytes >> 32 << 1 | cancelled);
}

#endif
