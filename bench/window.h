/* A window on all ranks, over each kind of memory that a program may expose. */
#ifndef BENCH_WINDOW_H
#define BENCH_WINDOW_H

#include "side.h"

enum flavour {
    ALLOCATED,    /* MPI_Win_allocate */
    ON_ALLOC_MEM, /* MPI_Win_create over MPI_Alloc_mem */
    ON_MALLOC,    /* MPI_Win_create over the heap */
    DYNAMIC,      /* heap memory attached to MPI_Win_create_dynamic */
};

struct window {
    MPI_Win handle;
    enum flavour flavour;
    void *memory;          /* this rank's */
    MPI_Aint displacement; /* of the target's memory */
};

/* All are collective. */
void window_create(struct window *window, struct side *side, enum flavour flavour, size_t bytes);
void window_free(struct window *window, struct side *side);

/* The side's lasting window, which replaces one of another flavour. The target exposes twice the
 * largest size of the run, for strided access. */
struct window *window_acquire(struct side *side, enum flavour flavour);
void window_release(struct side *side);
/* The bytes that it exposes. A few more follow, for an odd displacement. */
size_t window_room(void);

/* The group of one rank of the world, for the caller to free. */
MPI_Group group_of(int rank);

#endif
