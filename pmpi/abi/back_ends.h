/* The ABIs that shmlane has a back end for, and how to tell which one an MPI library needs. A back
 * end is pmpi/ compiled against that ABI's mpi.h. MPICH's lies in libshmlane.so itself; each other
 * one is a file beside it, which is opened only in a process that needs it.
 *
 * This file knows no MPI, so the launcher uses it too. */
#ifndef PMPI_ABI_BACK_ENDS_H
#define PMPI_ABI_BACK_ENDS_H

#include "shm/base.h"

#include <limits.h>

enum abi { ABI_UNKNOWN, ABI_MPICH, ABI_OPEN_MPI, ABI_STANDARD, ABI_COUNT };

struct abi_facts {
    const char *title;  /* such as "Open MPI" */
    const char *file;   /* of the back end; NULL for MPICH's and for ABI_UNKNOWN */
    const char *remedy; /* how to get that file */
};
extern HIDDEN const struct abi_facts abi_facts[ABI_COUNT];

/* The ABI of an MPI library that dlopen has returned. MPI need not have started. */
enum abi abi_of(void *library);

/* Whether the libshmlane.so at the path `shmlane` has the back end. Sets `path` to the file that
 * holds it, or would. */
bool back_end_find(enum abi abi, const char *shmlane, char path[PATH_MAX]);

/* Whether a host's environment variable is on. */
bool is_switched_on(const char *variable);
/* The variable that lets the host take GPU pointers, or NULL if none is on. */
const char *gpu_switch(void);

#endif
