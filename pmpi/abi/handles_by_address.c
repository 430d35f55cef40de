#include "pmpi/abi/handles.h"

#include <stdlib.h>

/* Returns NULL without memory. */
static struct handle_entry *entry_for(struct handles *handles, any_handle handle)
{
    struct handle_entry *_Atomic *chain = handle_chain(handles, handle);
    struct handle_entry *first = atomic_load(chain), *fresh = NULL;
    do {
        struct handle_entry *present = handle_search(first, handle);
        if (present || (!fresh && !(fresh = malloc(sizeof *fresh)))) {
            free(fresh);
            return present;
        }
        *fresh = (struct handle_entry){.handle = handle, .next = first};
    } while (!atomic_compare_exchange_strong(chain, &first, fresh)); /* pairs with handles_get */
    return fresh;
}

bool handles_reserve(struct handles *handles, any_handle handle)
{
    return entry_for(handles, handle) != NULL;
}

void handles_set(struct handles *handles, any_handle handle, void *object)
{
    atomic_store_explicit(&entry_for(handles, handle)->object, object,
                          memory_order_release); /* pairs with handles_get */
}

void *handles_add(struct handles *handles, any_handle handle, void *object)
{
    struct handle_entry *entry = entry_for(handles, handle);
    void *present = NULL;
    if (!entry)
        return NULL;
    return atomic_compare_exchange_strong(&entry->object, &present, object) ? object : present;
}

void handles_remove(struct handles *handles, any_handle handle, void *object)
{
    atomic_compare_exchange_strong(&entry_for(handles, handle)->object, &object, NULL);
}
