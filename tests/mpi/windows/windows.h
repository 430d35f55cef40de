/* The window tests run on one window of every flavour, made once for the job over the world. */
#ifndef TESTS_WINDOWS_H
#define TESTS_WINDOWS_H

#include "harness.h"

enum { WINDOW_BYTES = 640 * 1024 };

enum flavour {
    ALLOCATED = 1 << 0,
    SHARED = 1 << 1,
    OVER_HEAP = 1 << 2,
    OVER_STACK = 1 << 3,
    OVER_STATIC = 1 << 4,
    OVER_ALLOC_MEM = 1 << 5, /* the middle of a block */
    OVER_WINDOW = 1 << 6,
    OVER_MIXED = 1 << 7, /* MPI_Alloc_mem on even ranks and the heap on odd ones */
    DYNAMIC_HEAP = 1 << 8,
    DYNAMIC_ALLOC_MEM = 1 << 9,
    EVERY_FLAVOUR = (1 << 10) - 1,
    /* One of each way to reach memory, for the costly cases. */
    MAIN_FLAVOURS = ALLOCATED | OVER_HEAP | DYNAMIC_HEAP,
};

/* The displacement unit is 1, and `base` is aligned for any type. */
struct window {
    const char *name;
    enum flavour flavour;
    MPI_Win win;
    unsigned char *base;
    MPI_Aint *starts; /* each rank's displacement of its `base` */
    void *heap, *alloc_mem;
    MPI_Win underlying;
};

/* `stack` is WINDOW_BYTES of the caller's frame, which lasts until windows_close. */
void windows_open(void *stack);
void windows_close(void);

/* Runs a case on each of these windows. It finds zeroed memory and no epoch, and leaves none. */
typedef void window_case(const struct window *window);
#define RUN_ON(flavours, function) run_on_windows(#function, flavours, function)
#define RUN_SERVED_ON(flavours, function)                                                          \
    (test_left_to_library(#function) ? (void)0 : RUN_ON(flavours, function))
void run_on_windows(const char *name, unsigned flavours, window_case *function);

/* Runs a case inside MPI_Win_lock_all in each situation that a target can be in: busy as an origin
 * itself, waiting in a barrier, outside MPI, and the origin's own rank. The case has the target's
 * memory to itself, and may find anything there. */
typedef void origin_case(const struct window *window, int target);
#define RUN_AS_ORIGIN(flavours, function) run_as_origin(#function, flavours, function)
void run_as_origin(const char *name, unsigned flavours, origin_case *function);

/* The displacement of a byte of a target's memory. */
MPI_Aint at(const struct window *window, int target, size_t offset);
/* These complete before they return, and need a passive epoch. */
void write_bytes(const struct window *window, int target, size_t offset, const void *from,
                 size_t bytes);
void read_bytes(const struct window *window, int target, size_t offset, void *to, size_t bytes);
long fetch_and_op(const struct window *window, int target, size_t offset, long value, MPI_Op op);
/* Collective, inside MPI_Win_lock_all: makes every earlier operation and store visible to all. */
void settle(const struct window *window);

void transfer_cases(void);
void accumulate_cases(void);
void derived_type_cases(void);
void synchronization_cases(void);
void progress_cases(void);
void error_cases(void);
void object_cases(void);
void own_memory_cases(void);
void load_cases(void);

#endif
