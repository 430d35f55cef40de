/* Maps the host's handles to our objects with two loads and no lock. MPICH numbers the objects of
 * one kind densely, in blocks, so the handle's own bits are the indices. */
#ifndef PMPI_HANDLES_H
#define PMPI_HANDLES_H

#include "shm/base.h"

enum { HANDLE_LEAF_BITS = 12, HANDLE_BLOCK_BITS = 14 };

struct handle_leaf {
    void *_Atomic objects[1 << HANDLE_LEAF_BITS];
};

struct handles { /* 512 KiB of zeros, of which a page or two is ever touched */
    struct handle_leaf *_Atomic leaves[4 << HANDLE_BLOCK_BITS];
};

/* Leaves out the four bits that give the kind of object: the caller compares the whole handle. */
static inline size_t handle_block(int handle)
{
    const unsigned bits = (unsigned)handle;
    return (bits >> HANDLE_LEAF_BITS & ((1u << HANDLE_BLOCK_BITS) - 1)) << 2 | bits >> 30;
}

static inline size_t handle_index(int handle)
{
    return (unsigned)handle % (1u << HANDLE_LEAF_BITS);
}

ALWAYS_INLINE void *handles_get(struct handles *handles, int handle)
{
    struct handle_leaf *leaf =
        atomic_load_explicit(&handles->leaves[handle_block(handle)], memory_order_acquire);
    return leaf ? atomic_load_explicit(&leaf->objects[handle_index(handle)], memory_order_acquire)
                : NULL;
}

/* Makes room for a handle, after which handles_set cannot fail. Returns false without memory. */
bool handles_reserve(struct handles *handles, int handle);
void handles_set(struct handles *handles, int handle, void *object);
/* Empties an entry if it still holds the object. */
void handles_remove(struct handles *handles, int handle, void *object);
/* Sets an empty entry. Returns what the entry then holds, or NULL without memory. */
void *handles_add(struct handles *handles, int handle, void *object);

#endif
