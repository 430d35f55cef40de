/* What the ABIs whose handles are pointers have in common. abi.h has the contract. */
#ifndef PMPI_ABI_ADDRESSES_H
#define PMPI_ABI_ADDRESSES_H

typedef void *any_handle;
#define NO_HANDLE NULL

/* Open MPI returns its shared handle for a receive from MPI_PROC_NULL too. */
enum { SOURCE_OF_SENT = MPI_PROC_NULL, MESSAGES_ARE_REQUESTS = false };

static inline unsigned window_slot(MPI_Win handle)
{
    return (uint32_t)(uintptr_t)handle * 0x9e3779b1u >> (32 - WINDOW_SLOT_BITS);
}

static inline int combiner_in_c(int combiner)
{
    return combiner;
}

static inline bool key_is_fortrans(int key)
{
    (void)key;
    return false;
}

static inline int key_in_c(int key)
{
    return key;
}

#endif
