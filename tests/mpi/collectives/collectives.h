/* One description of a collective call, in any of its forms, that can fill its own buffers and
 * check its own result against a left fold in rank order. */
#ifndef TESTS_COLLECTIVES_H
#define TESTS_COLLECTIVES_H

#include "kinds.h"
#include "support/elements.h"

/* ---- What is combined ---- */

struct operand {
    const char *name;
    MPI_Datatype type;
    MPI_Op op;
    size_t extent;
    size_t shift; /* from an element's first byte to the address that MPI is given */
    const struct element *element; /* null for a type of the tests' own */
    /* Neither writes to holes. combine is right = left op right. */
    void (*fill)(const struct operand *operand, void *at, unsigned seed, int contributor);
    void (*combine)(const struct operand *operand, const void *left, void *right);
};

struct operand predefined_operand(MPI_Datatype type, MPI_Op op);
/* Sums of floats or doubles whose bits depend on the order of addition. */
struct operand rounding_operand(MPI_Datatype type);

enum user_operand {
    DENSE_COMMUTATIVE, /* on a predefined type */
    DENSE_ORDERED,     /* not commutative */
    HOLES_COMMUTATIVE, /* on a struct with holes, made with MPI_Op_create_c */
    HOLES_ORDERED,     /* the same struct with a negative lower bound, not commutative */
    WIDE_ORDERED,      /* one element is longer than a chunk is likely to be */
    USER_OPERAND_COUNT,
};
struct operand user_operand(enum user_operand kind);
void user_operand_free(struct operand *operand);
/* The fewest elements that such an op was given in this thread since the last call; INT_MAX if it
 * was not called. */
MPI_Count take_shortest_vector(void);

/* ---- The call ---- */

struct call {
    enum kind collective;
    enum form form;
    MPI_Comm comm;
    const struct operand *operand;
    int count; /* a rank's share in the scatters and gathers; the irregular ones vary it by rank */
    int root;
    bool in_place, large_counts;
    bool by_host;  /* expected to be forwarded: call_run leaves out what the host gets wrong */
    unsigned seed; /* equal on all ranks; advanced by every call_start */

    /* Set by call_prepare. */
    MPI_Request request;
    int rank, size, *counts, *offsets;
    MPI_Count *counts_c;
    MPI_Aint *offsets_c;
    size_t send_count, receive_count; /* the elements that each buffer holds */
    unsigned char *send, *receive;
};

/* Makes the buffers and, for a persistent call, the request. */
void call_prepare(struct call *call);
/* Gives the buffers new contents; call_start also makes the call, or starts the request. */
void call_fill(struct call *call);
void call_start(struct call *call);
/* After completion: the result is right, and holes, margins and the input are untouched. */
void call_check(const struct call *call);
void call_release(struct call *call);
/* All of the above, with a wait in between. */
void call_run(struct call call);
/* Runs a range of collectives, in place and not, on a whole vector of about `bytes`. The roots and
 * the widths of counts vary. `call` gives the form, the communicator and the operand. */
void run_collectives(enum kind first, enum kind last, struct call call, int bytes);

/* Returns the error code of the MPI call itself. */
int call_issue(struct call *call, const void *send, void *receive);
/* Of a job that the launcher has spread over nodes. */
int most_ranks_on_a_node(void);
/* CHECK_CALLS for every collective up to `last`. */
void check_collectives(enum kind last, enum form form, enum route route);

void blocking_cases(void);
void type_cases(void);
void algorithm_cases(void);
void reproducible_cases(void);
void whole_vector_cases(void);
void nonblocking_cases(void);
void overlap_cases(void);
void persistent_cases(void);
void spilling_cases(void);
void communicator_cases(void);
void error_cases(void);
void disagreement_cases(void);
void node_cases(void);
void pair_cases(void);
void huge_cases(void);

#endif
