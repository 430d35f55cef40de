#include "pmpi/abi/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

struct library library;

struct search {
    size_t skip;
    char name[PATH_MAX];
};

static int copy_name(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    (void)size;
    if (search->skip-- > 0)
        return 0;
    snprintf(search->name, sizeof search->name, "%s", object->dlpi_name);
    return 1;
}

/* The global scope lacks a library that was opened with RTLD_LOCAL, as Python's modules are. */
static void *find_in_any_object(const char *symbol)
{
    void *found = dlsym(RTLD_DEFAULT, symbol);
    struct search search;
    for (size_t index = 1; !found; index++) {
        search.skip = index;
        if (!dl_iterate_phdr(copy_name, &search))
            break;
        void *object = dlopen(search.name, RTLD_LAZY | RTLD_NOLOAD);
        if (object) {
            found = dlsym(object, symbol);
            dlclose(object);
        }
    }
    return found;
}

static function *look_up(void *object, const char *prefix, const char *name)
{
    char symbol[64];
    function *found;
    snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
    *(void **)&found = dlsym(object, symbol);
    return found;
}

static function *host_function(const struct host_row *row)
{
    function *found = look_up(library.handle, "P", row->name);
    if (!found)
        found = look_up(library.handle, "", row->name);
    /* Open MPI had the persistent collectives before the standard did. */
    if (!found && strcmp(strrchr(row->name, '_'), "_init") == 0)
        found = look_up(library.handle, "PMPIX", strchr(row->name, '_'));
    return found ? found : row->fallback;
}

void library_find(void)
{
    /* We define neither. The second is for the stubs that serial builds of programs link. */
    void *landmark = find_in_any_object("PMPI_Get_library_version");
    if (!landmark)
        landmark = find_in_any_object("MPI_Comm_rank");
    Dl_info where;
    if (!landmark || !dladdr(landmark, &where) ||
        !(library.handle = dlopen(where.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
        return;
    library.path = where.dli_fname;
    library.abi = abi_of(library.handle);
    for (size_t i = 0; i < HOST_FUNCTIONS; i++)
        library.functions[i] = host_function(&host_rows[i]);
    dlerror(); /* the failed look-ups are none of the program's business */
}

void *library_object(const char *symbol)
{
    void *object = dlsym(RTLD_DEFAULT, symbol);
    if (!object)
        object = dlsym(library.handle, symbol);
    dlerror();
    return object;
}

function *library_next(const char *symbol)
{
    function *next = look_up(RTLD_NEXT, "", symbol);
    if (!next && library.handle)
        next = look_up(library.handle, "", symbol);
    dlerror();
    return next;
}

int library_call(enum host_function which, struct words arguments)
{
    const word *a = arguments.at;
    return ((int (*)(word, word, word, word, word, word, word, word, word, word, word, word,
                     word))library.functions[which])(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7],
                                                     a[8], a[9], a[10], a[11], a[12]);
}
