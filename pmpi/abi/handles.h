/* Maps the host's handles to our objects with two loads and no lock. Handles of different kinds can
 * share an entry, so the caller compares the whole handle. */
#ifndef PMPI_ABI_HANDLES_H
#define PMPI_ABI_HANDLES_H

#include "pmpi/abi/mpich.h"

struct handle_leaf {
    void *_Atomic objects[1 << HANDLE_LEAF_BITS];
};

struct handles { /* 512 KiB of zeros, of which a page or two is ever touched */
    struct handle_leaf *_Atomic leaves[1 << HANDLE_BLOCK_BITS];
};

ALWAYS_INLINE void *handles_get(struct handles *handles, any_handle handle)
{
    struct handle_leaf *leaf =
        atomic_load_explicit(&handles->leaves[handle_block(handle)], memory_order_acquire);
    return leaf ? atomic_load_explicit(&leaf->objects[handle_index(handle)], memory_order_acquire)
                : NULL;
}

/* Makes room for a handle, after which handles_set cannot fail. Returns false without memory. */
bool handles_reserve(struct handles *handles, any_handle handle);
void handles_set(struct handles *handles, any_handle handle, void *object);
/* Empties an entry if it still holds the object. */
void handles_remove(struct handles *handles, any_handle handle, void *object);
/* Sets an empty entry. Returns what the entry then holds, or NULL without memory. */
void *handles_add(struct handles *handles, any_handle handle, void *object);

#endif
