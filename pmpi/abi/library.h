/* The MPI library that the program has loaded, whatever its ABI. shmlane links none. Nothing here
 * includes mpi.h: every argument of an MPI call fits a machine word, and is passed as one. */
#ifndef PMPI_ABI_LIBRARY_H
#define PMPI_ABI_LIBRARY_H

#include "pmpi/abi/back_ends.h"
#include "pmpi/abi/call_names.h"

typedef uintptr_t word;
typedef void function(void);

struct library {
    enum abi abi;
    const char *path; /* NULL if no loaded object looks like an MPI */
    void *handle;
    /* Its PMPI_ functions, or else our fallbacks; NULL where there is neither. */
    function *functions[HOST_FUNCTIONS];
};
extern HIDDEN struct library library;

struct host_row {
    const char *name;
    function *fallback;
};
extern HIDDEN const struct host_row host_rows[HOST_FUNCTIONS];

/* Fills in `library`. */
void library_find(void);
/* What a symbol would mean if we did not define it, or NULL. */
function *library_next(const char *symbol);
/* A variable of the host's, or NULL. The program may have its own copy, which is then the one. */
void *library_object(const char *symbol);

struct words {
    word at[13]; /* as many as any call takes */
};

/* Calls a function of the table, which ignores the arguments that it does not take. */
int library_call(enum host_function which, struct words arguments);

#endif
