#include "pmpi/abi/handles.h"

#include <stdlib.h>

bool handles_reserve(struct handles *handles, any_handle handle)
{
    struct handle_leaf *_Atomic *place = &handles->leaves[handle_block(handle)];
    if (atomic_load(place))
        return true;
    struct handle_leaf *leaf = calloc(1, sizeof *leaf), *none = NULL;
    if (leaf && !atomic_compare_exchange_strong(place, &none, leaf))
        free(leaf);
    return atomic_load(place) != NULL;
}

static void *_Atomic *entry_of(struct handles *handles, any_handle handle)
{
    return &atomic_load(&handles->leaves[handle_block(handle)])->objects[handle_index(handle)];
}

void handles_set(struct handles *handles, any_handle handle, void *object)
{
    atomic_store_explicit(entry_of(handles, handle), object, memory_order_release); /* see get */
}

void *handles_add(struct handles *handles, any_handle handle, void *object)
{
    void *present = NULL;
    if (!handles_reserve(handles, handle))
        return NULL;
    return atomic_compare_exchange_strong(entry_of(handles, handle), &present, object) ? object
                                                                                       : present;
}

void handles_remove(struct handles *handles, any_handle handle, void *object)
{
    atomic_compare_exchange_strong(entry_of(handles, handle), &object, NULL);
}
