/* The cases of the sweep: each call, in each way of using it that it admits. They time only; the
 * data is all zeros, and no answer is checked. */
#ifndef BENCH_SWEEP_CASES_H
#define BENCH_SWEEP_CASES_H

#include "bench/operation.h"

enum feature {
    /* The data. Without any of these it is as vector.h says, and reductions sum. */
    ODD = 1 << 0,        /* bytes, at odd addresses */
    STRIDED = 1 << 1,    /* every second double */
    INDEXED = 1 << 2,    /* doubles with irregular gaps */
    STRUCTS = 1 << 3,    /* of a double and an int */
    DOUBLE_INT = 1 << 4, /* this and the next with MPI_MINLOC */
    SHORT_INT = 1 << 5,
    USER_OP = 1 << 6,
    RECORD = 1 << 7, /* a user's op on one element that holds all the doubles */

    /* The pattern of use. */
    IN_PLACE = 1 << 8,
    ALONE = 1 << 9, /* on MPI_COMM_SELF, or from a rank to itself */
    MANY = 1 << 10, /* OUTSTANDING at once, each with its own buffers */
    MOVING_ROOT = 1 << 11,
    REWRITTEN = 1 << 12, /* the buffer is written before each call */
    LATE = 1 << 13,      /* the ranks take turns to be late */
    USED = 1 << 14,      /* a new object is used once before it is freed */

    DERIVED = STRIDED | INDEXED | STRUCTS,
    PAIRS = DOUBLE_INT | SHORT_INT,
};

enum { OUTSTANDING = 16 };

struct sweep_case {
    struct operation operation; /* first, so that one leads to the other */
    struct method method;       /* whose detail is the case */
    const void *call;           /* a row of its family's table */
    int variant;                /* the family's to define */
    unsigned features;
    size_t usual_bytes; /* the longest length that it gets unless more are asked for */
    char name[64], summary[96], mpi_name[40];
};

/* What a family says of one of its calls. */
struct sweep_call {
    const char *name, *mpi_name;
    unsigned traits, admits;
    const struct fixture *fixture;
    void (*run)(struct trial *, long calls);
    const void *call;
    int variant;
    bool is_minor; /* it shares its long paths with another call */
};

/* Adds a case for each way of use whose features the call admits. */
void cases_add(const struct sweep_call *call);

void add_message_cases(void);
void add_window_cases(void);
void add_collective_cases(void);
void add_object_cases(void);

/* Makes the cases on the first call. Null past the last one. */
const struct operation *sweep_operation_at(size_t index);
bool case_has_length(const struct sweep_case *self, size_t bytes, bool every_length);

static inline const struct sweep_case *case_of(const struct trial *trial)
{
    return trial->method->detail;
}

static inline bool uses(const struct trial *trial, unsigned features)
{
    return case_of(trial)->features & features;
}

static inline int outstanding(const struct trial *trial)
{
    return uses(trial, MANY) ? OUTSTANDING : 1;
}

#endif
