/* The MPICH ABI, in which a handle is an int whose bits give its kind. abi.h has the contract. */
#ifndef PMPI_ABI_MPICH_H
#define PMPI_ABI_MPICH_H

#define OWN_ABI ABI_MPICH

typedef int any_handle;
enum { NO_HANDLE = 0, SOURCE_OF_SENT = MPI_ANY_SOURCE, MESSAGES_ARE_REQUESTS = true };

#define TYPE_OF_ANOTHER_SLOT ((MPI_Datatype)-1)
#define TYPE_LOGICAL1 ((MPI_Datatype)0x4c000147)
#define TYPE_LOGICAL2 ((MPI_Datatype)0x4c000248)
#define TYPE_LOGICAL4 ((MPI_Datatype)0x4c000449)
#define TYPE_LOGICAL8 ((MPI_Datatype)0x4c00084a)
#define ERRORS_ABORT ((MPI_Errhandler)0x54000003)
#define ERR_PROC_ABORTED 76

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
#define HANDLES_ARE_INDICES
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

static inline unsigned window_slot(MPI_Win handle)
{
    /* Adds the high bits to the low ones, as MPICH numbers its first few windows apart. 41 does
     * that as 1 would, but is compiled to one multiplication. */
    enum { SHIFT = 32 - WINDOW_SLOT_BITS };
    return (unsigned)handle * ((1u << SHIFT) + 41) >> SHIFT;
}

static inline unsigned type_slot(MPI_Datatype handle)
{
    return (unsigned)handle % TYPE_SLOTS;
}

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

static inline int combiner_in_c(int combiner)
{
    return combiner == MPI_COMBINER_HVECTOR_INTEGER    ? MPI_COMBINER_HVECTOR
           : combiner == MPI_COMBINER_HINDEXED_INTEGER ? MPI_COMBINER_HINDEXED
           : combiner == MPI_COMBINER_STRUCT_INTEGER   ? MPI_COMBINER_STRUCT
                                                       : combiner;
}

static inline bool buffer_is_automatic(const void *buffer)
{
    return (intptr_t)buffer == -2;
}

/* Fortran's keys are one higher than C's. */
static inline bool key_is_fortrans(int key)
{
    return handle_is_builtin(key) && key % 2 == 0;
}

static inline int key_in_c(int key)
{
    return key - key_is_fortrans(key);
}

static inline void status_set_length(MPI_Status *status, size_t bytes, bool cancelled)
{
    status->count_lo = (int)(uint32_t)bytes;
    status->count_hi_and_cancelled = (int)(bytes >> 32 << 1 | cancelled);
}

#endif
