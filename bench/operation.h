/* What can be measured. To add operations, write a `struct family` and name it in operation.c. */
#ifndef BENCH_OPERATION_H
#define BENCH_OPERATION_H

#include "options.h"
#include "results.h"
#include "side.h"
#include "vector.h"

/* One method at one size, on one side. */
struct trial {
    const struct method *method;
    struct side *side;
    const struct calls *mpi;
    struct vector vector; /* the size as elements, and the salt of their values */
    long calls;           /* made since the last fill */
    void *input, *output; /* for open to allocate; they are freed after close */
    void *state;          /* likewise */
    MPI_Win win;          /* for open to set, if the window decides who serves the calls */
    MPI_Request request;  /* of a collective; see forms.h */
    const struct arguments *arguments; /* of a collective; see issue.h */
    bool unverifiable;                 /* for check to set, on all ranks, if it could not look */
};

/* What surrounds the timed loop. Every rank calls every step, and any step may be null:
 *
 *     open, (fill, (before, RUN, after)..., check)..., close
 *
 * All ranks have finished filling before any runs, and running before any checks. */
struct fixture {
    const char *(*open)(struct trial *); /* null, or on all ranks why it cannot be measured */
    void (*fill)(struct trial *);        /* new inputs from vector.salt; outputs made wrong */
    void (*before)(struct trial *);
    void (*after)(struct trial *);
    bool (*check)(struct trial *); /* this rank's part of the answer after `calls` calls */
    void (*close)(struct trial *);
    bool once;           /* a sample is a single call */
    double busy_seconds; /* how long a peer computes meanwhile */
};

struct method {
    const char *name; /* of a baseline or floor, for the table */
    const struct fixture *fixture;
    void (*run)(struct trial *, long calls); /* a sample's time is that of the slowest rank */
    const void *detail;                      /* for fixtures that several methods share */
};

enum trait {
    SIZED = 1 << 0,
    DEFAULT = 1 << 1,      /* measured when there is no filter */
    ACROSS_NODES = 1 << 2, /* served on several nodes too */
    NONBLOCKING = 1 << 3,  /* served up to a limit of ranks x bytes */
    LOCAL = 1 << 4,        /* no communicator or window decides who serves it */
    FORWARDED = 1 << 5,    /* measures the cost of forwarding */
    IS_FLOOR = 1 << 6,     /* measures the machine */
    ON_SELF = 1 << 7,      /* the call is on MPI_COMM_SELF */
    CONSTRUCTOR = 1 << 8,  /* the host makes the communicator, so nobody asks who served it */
};

struct operation {
    const char *name; /* dotted parts of a-z, 0-9 and '_' */
    const char *summary;
    const char *call; /* the MPI call that is timed, if it is one */
    unsigned traits;
    const struct method *method;
    const struct method *floor;    /* timed beside it; may be null */
    const struct method *baseline; /* null for the same method on the host */
};

struct family {
    const struct operation *operations;
    size_t count;
};

extern const struct family floor_family, collective_family, exchange_family, message_family,
    type_family, rma_family, nonblocking_family, nonblocking_exchange_family, forwarded_family;
extern const struct fixture no_fixture;
extern const struct method flag_swap_floor, xadd_floor, memcpy_floor, sum_floor;

/* From now on, the functions below see the cases of the sweep in place of the operations. */
void operations_become_sweep(void);
/* Null past the last one. */
const struct operation *operation_at(size_t index);
const struct operation *operation_named(const char *name);
bool operation_is_selected(const struct operation *operation, const struct options *options);
/* Fails if a filter matches nothing, or if nothing is left. */
bool check_selection(const struct options *options, struct error *error);
void print_operations(FILE *out, const struct options *options);

/* Keeps the CPU busy and makes no MPI call. */
void compute_for(double seconds);

#endif
