#include "pmpi/recycle.h"

#include "pmpi/holds.h"
#include "pmpi/types.h"
#include "pmpi/world.h"

#include <stdlib.h>

/* Few are kept: on MPICH 4.0.2, ScaLAPACK's pdsyevr gives wrong results while many vector types are
 * alive. See docs/outside-suites.md. */
enum { MOST_DIMENSIONS = 7, SHELF_BITS = 7 };

struct recipe {
    int length;
    int numbers[2 + 3 * MOST_DIMENSIONS]; /* the constructors differ in how many they have */
};

struct item {
    MPI_Datatype handle;
    _Atomic bool committed, marked, shelved;
    unsigned shelf;
    struct recipe recipe;
};

static struct handles items;
static struct item *_Atomic shelves[1 << SHELF_BITS]; /* each keeps the last one freed */

static struct item *item_of(MPI_Datatype handle)
{
    struct item *item = handles_get(&items, handle);
    return item && item->handle == handle ? item : NULL;
}

static unsigned shelf_of(const struct recipe *recipe)
{
    uint64_t hash = 0;
    for (int i = 0; i < recipe->length; i++)
        hash = (hash + (uint32_t)recipe->numbers[i]) * 0x9e3779b97f4a7c15u + (hash >> 32);
    return (unsigned)(hash >> (64 - SHELF_BITS));
}

static int discard(struct item *item)
{
    if (!item)
        return MPI_SUCCESS;
    MPI_Datatype handle = item->handle;
    handles_set(&items, handle, NULL);
    free(item);
    return hold_free(&handle, HANDLE_TYPE);
}

static bool reuse(const struct recipe *recipe, MPI_Datatype *handle)
{
    struct item *item = atomic_exchange(&shelves[shelf_of(recipe)], NULL);
    const size_t bytes = (size_t)(1 + recipe->length) * sizeof(int);
    if (item && !item->marked && memcmp(&item->recipe, recipe, bytes) == 0) {
        item->shelved = false;
        *handle = item->handle;
        return true;
    }
    discard(item);
    return false;
}

static int remember(const struct recipe *recipe, int made, const MPI_Datatype *handle)
{
    struct item *item = made == MPI_SUCCESS ? malloc(sizeof *item) : NULL;
    if (item) {
        *item = (struct item){.handle = *handle, .shelf = shelf_of(recipe), .recipe = *recipe};
        if (handles_add(&items, *handle, item) != item)
            free(item);
    }
    return made;
}

static bool recycles(MPI_Datatype old, const MPI_Datatype *handle)
{
    return !world_refuses(DISABLE_RMA) && !settings.check && type_builtin(old) && handle;
}

int MPI_Type_contiguous(int count, MPI_Datatype old, MPI_Datatype *handle)
{
    if (!recycles(old, handle))
        return host()->Type_contiguous(count, old, handle);
    const struct recipe recipe = {2, {old, count}};
    if (reuse(&recipe, handle))
        return MPI_SUCCESS;
    return remember(&recipe, host()->Type_contiguous(count, old, handle), handle);
}
ALSO_PMPI(Type_contiguous);

int MPI_Type_vector(int count, int length, int stride, MPI_Datatype old, MPI_Datatype *handle)
{
    if (!recycles(old, handle))
        return host()->Type_vector(count, length, stride, old, handle);
    const struct recipe recipe = {4, {old, count, length, stride}};
    if (reuse(&recipe, handle))
        return MPI_SUCCESS;
    return remember(&recipe, host()->Type_vector(count, length, stride, old, handle), handle);
}
ALSO_PMPI(Type_vector);

int MPI_Type_create_subarray(int count, const int sizes[], const int subsizes[], const int starts[],
                             int order, MPI_Datatype old, MPI_Datatype *handle)
{
    if (!recycles(old, handle) || count < 1 || count > MOST_DIMENSIONS || !sizes || !subsizes ||
        !starts)
        return host()->Type_create_subarray(count, sizes, subsizes, starts, order, old, handle);
    struct recipe recipe = {2, {old, order}};
    for (int d = 0; d < count; d++) {
        recipe.numbers[recipe.length++] = sizes[d];
        recipe.numbers[recipe.length++] = subsizes[d];
        recipe.numbers[recipe.length++] = starts[d];
    }
    if (reuse(&recipe, handle))
        return MPI_SUCCESS;
    return remember(
        &recipe, host()->Type_create_subarray(count, sizes, subsizes, starts, order, old, handle),
        handle);
}
ALSO_PMPI(Type_create_subarray);

int MPI_Type_commit(MPI_Datatype *handle)
{
    struct item *item = handle ? item_of(*handle) : NULL;
    if (item && item->committed)
        return MPI_SUCCESS;
    const int result = host()->Type_commit(handle);
    if (item)
        item->committed = result == MPI_SUCCESS;
    return result;
}
ALSO_PMPI(Type_commit);

int MPI_Type_free(MPI_Datatype *handle)
{
    struct item *item = handle ? item_of(*handle) : NULL;
    /* A shelved type can be reached only through MPI_Type_get_contents, as a further reference. */
    if (!item || item->shelved)
        return hold_free(handle, HANDLE_TYPE);
    /* Only what we have decoded is worth keeping. */
    if (!item->marked && !world.aside && type_known(*handle)) {
        item->shelved = true;
        item = atomic_exchange(&shelves[item->shelf], item);
    }
    const int result = discard(item);
    if (result == MPI_SUCCESS)
        *handle = MPI_DATATYPE_NULL;
    return result;
}
ALSO_PMPI(Type_free);

void recycle_shut_down(void)
{
    for (size_t i = 0; i < LENGTH(shelves); i++)
        discard(atomic_exchange(&shelves[i], NULL));
}

static MPI_Datatype marked(MPI_Datatype handle)
{
    struct item *item = item_of(handle);
    if (item)
        item->marked = true;
    return handle;
}

int MPI_Type_set_name(MPI_Datatype type, const char *name)
{
    return host()->Type_set_name(marked(type), name);
}
ALSO_PMPI(Type_set_name);

static MPI_Datatype attributed(MPI_Datatype handle)
{
    types_have_attributes = true;
    return marked(handle);
}

int MPI_Type_set_attr(MPI_Datatype type, int key, void *value)
{
    return host()->Type_set_attr(attributed(type), key, value);
}
ALSO_PMPI(Type_set_attr);

int MPII_Type_set_attr(MPI_Datatype type, int key, void *value, int form)
{
    /* MPICH's own MPI_Type_set_attr comes through here too, with our attribute as with others. */
    return host()->fortran_Type_set_attr(key == type_key ? type : attributed(type), key, value,
                                         form);
}

/* The types returned are further references to the very handles that went into the constructor. */
static int mark_contents(int result, MPI_Datatype type, const MPI_Datatype *types)
{
    MPI_Count unused, count = 0;
    int combiner;
    if (result == MPI_SUCCESS && host_is_recent())
        host()->Type_get_envelope_c(type, &unused, &unused, &unused, &count, &combiner);
    for (MPI_Count i = 0; i < count; i++)
        marked(types[i]);
    return result;
}

int MPI_Type_get_contents(MPI_Datatype type, int most_integers, int most_addresses, int most_types,
                          int integers[], MPI_Aint addresses[], MPI_Datatype types[])
{
    return mark_contents(host()->Type_get_contents(type, most_integers, most_addresses, most_types,
                                                   integers, addresses, types),
                         type, types);
}
ALSO_PMPI(Type_get_contents);

int MPI_Type_get_contents_c(MPI_Datatype type, MPI_Count most_integers, MPI_Count most_addresses,
                            MPI_Count most_counts, MPI_Count most_types, int integers[],
                            MPI_Aint addresses[], MPI_Count counts[], MPI_Datatype types[])
{
    return mark_contents(host()->Type_get_contents_c(type, most_integers, most_addresses,
                                                     most_counts, most_types, integers, addresses,
                                                     counts, types),
                         type, types);
}
ALSO_PMPI(Type_get_contents_c);
