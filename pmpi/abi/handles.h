/* Maps the host's handles to our objects without a lock. Handles of different kinds can share an
 * entry, so the caller compares the whole handle. */
#ifndef PMPI_ABI_HANDLES_H
#define PMPI_ABI_HANDLES_H

#include "pmpi/abi/abi.h"

#ifdef HANDLES_ARE_INDICES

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

#else

/* A hash table with chains. An entry stays for good, since the host uses its addresses again. */
struct handle_entry {
    any_handle handle;
    void *_Atomic object;
    struct handle_entry *next;
};

struct handles { /* 512 KiB of zeros, of which a page is touched for 32 KiB of the host's objects */
    struct handle_entry *_Atomic chains[1 << 16];
};

/* The low bits are zeros in an address, and spread handles that are numbered densely instead. */
ALWAYS_INLINE struct handle_entry *_Atomic *handle_chain(struct handles *handles, any_handle handle)
{
    const uintptr_t bits = (uintptr_t)handle;
    return &handles->chains[((bits >> 6) + (bits << 12)) % LENGTH(handles->chains)];
}

ALWAYS_INLINE struct handle_entry *handle_search(struct handle_entry *entry, any_handle handle)
{
    while (entry && unlikely(entry->handle != handle))
        entry = entry->next;
    return entry;
}

ALWAYS_INLINE void *handles_get(struct handles *handles, any_handle handle)
{
    /* These pair with entry_for and handles_set. */
    struct handle_entry *entry = handle_search(
        atomic_load_explicit(handle_chain(handles, handle), memory_order_acquire), handle);
    return entry ? atomic_load_explicit(&entry->object, memory_order_acquire) : NULL;
}

#endif

/* Makes room for a handle, after which handles_set cannot fail. Returns false without memory. */
bool handles_reserve(struct handles *handles, any_handle handle);
void handles_set(struct handles *handles, any_handle handle, void *object);
/* Empties an entry if it still holds the object. */
void handles_remove(struct handles *handles, any_handle handle, void *object);
/* Sets an empty entry. Returns what the entry then holds, or NULL without memory. */
void *handles_add(struct handles *handles, any_handle handle, void *object);

#endif
