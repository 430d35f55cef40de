/* The datatypes that MPI lacks. Each is made at its first use, as a derived type of the host's. */
#include "pmpi/linked/linked.h"
#include "pmpi/type/checks.h"
#include "pmpi/type/deferred_free.h"

#include <pthread.h>

/* A value is `count` of `part`. Quads are integers to the host, which then keeps all their bits. */
struct recipe {
    const char *name;
    enum element element;
    int count;
    MPI_Datatype part;
    MPI_Aint index_at, extent; /* of a pair */
};

enum { RECIPES = 9 };

static struct recipe recipe_of(int number)
{
    const struct recipe recipes[RECIPES] = {
        /* in the order of their numbers in shmlane.h */
        {"SHMLANE_FLOAT128", ELEMENT_QUAD, 2, MPI_UINT64_T, 0, 0},
        {"SHMLANE_COMPLEX_FLOAT128", ELEMENT_QUAD_COMPLEX, 4, MPI_UINT64_T, 0, 0},
        {"SHMLANE_SHORT_LONG", ELEMENT_SHORT_LONG, 1, MPI_SHORT, 8, 16},
        {"SHMLANE_INT_LONG", ELEMENT_INT_LONG, 1, MPI_INT, 8, 16},
        {"SHMLANE_2LONG", ELEMENT_LONG_LONG, 1, MPI_LONG, 8, 16},
        {"SHMLANE_FLOAT_LONG", ELEMENT_FLOAT_LONG, 1, MPI_FLOAT, 8, 16},
        {"SHMLANE_DOUBLE_LONG", ELEMENT_DOUBLE_LONG, 1, MPI_DOUBLE, 8, 16},
        {"SHMLANE_LONG_DOUBLE_LONG", ELEMENT_LONG_DOUBLE_LONG, 1, MPI_LONG_DOUBLE, 16, 32},
        {"SHMLANE_FLOAT128_LONG", ELEMENT_QUAD_LONG, 2, MPI_UINT64_T, 16, 32},
    };
    return recipes[number];
}
static_assert(alignof(long) == 8 && sizeof(long double) == 16, "pairs are as long as in the table");
static_assert(alignof(long double) == 16, "and as aligned");
static_assert(alignof(quad) == 16, "and as aligned");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic MPI_Datatype made[RECIPES]; /* 0 until then */

static int construct(const struct recipe *recipe, MPI_Datatype *handle)
{
    if (!element_is_pair(recipe->element))
        return host.Type_contiguous(recipe->count, recipe->part, handle);
    MPI_Datatype pair;
    int result =
        host.Type_create_struct(2, (int[]){recipe->count, 1}, (MPI_Aint[]){0, recipe->index_at},
                                (MPI_Datatype[]){recipe->part, MPI_LONG}, &pair);
    if (result != MPI_SUCCESS)
        return result;
    result = host.Type_create_resized(pair, 0, recipe->extent, handle);
    host.Type_free(&pair);
    return result;
}

/* Deferring its free keeps the type alive for the other parts of a program if one part frees it. */
static MPI_Datatype make(const struct recipe *recipe)
{
    MPI_Datatype handle;
    if (construct(recipe, &handle) != MPI_SUCCESS)
        return 0;
    if (host.Type_commit(&handle) == MPI_SUCCESS &&
        host.Type_set_name(handle, recipe->name) == MPI_SUCCESS &&
        type_adopt(handle, recipe->element) && deferred_free_begin(handle))
        return handle;
    host.Type_free(&handle);
    return 0;
}

MPI_Datatype wrap_shmlane_datatype(int number)
{
    const struct call_site site = {"shmlane_datatype", MPI_COMM_NULL};
    if ((unsigned)number >= RECIPES) {
        site_refuses(site, MPI_ERR_ARG, "number %d is not that of a datatype", number);
        return MPI_DATATYPE_NULL;
    }
    if (likely(made[number]))
        return made[number];
    if (check_started(site) != MPI_SUCCESS)
        return MPI_DATATYPE_NULL;
    const struct recipe recipe = recipe_of(number);
    pthread_mutex_lock(&mutex);
    if (!made[number])
        made[number] = make(&recipe);
    pthread_mutex_unlock(&mutex);
    if (made[number])
        return made[number];
    site_refuses(site, MPI_ERR_NO_MEM, "out of memory for %s", recipe.name);
    return MPI_DATATYPE_NULL;
}

void linked_types_shut_down(void)
{
    for (size_t i = 0; i < LENGTH(made); i++) {
        MPI_Datatype handle = atomic_exchange(&made[i], 0);
        if (handle)
            deferred_free_end(handle);
        if (handle && type_known(handle)) /* unless the program's own free has just run */
            host.Type_free(&handle);
    }
}
