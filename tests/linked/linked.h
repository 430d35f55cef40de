/* What the tests of shmlane.h share. */
#ifndef TESTS_LINKED_H
#define TESTS_LINKED_H

#include "harness.h"

#include <shmlane.h>
#include <stdlib.h>
#include <string.h>

#if __LDBL_MANT_DIG__ == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

/* The call fails with this class, and its message has the text. */
#define CHECK_REFUSED(call, class, text)                                                           \
    do {                                                                                           \
        const int refusal = (call);                                                                \
        CHECK_CLASS(refusal, class);                                                               \
        CHECK_MESSAGE(refusal, text);                                                              \
    } while (0)

/* The map x -> scale * x + shift. Composing two is exact and associative, but does not commute. */
struct map {
    uint64_t scale, shift;
};
extern MPI_Datatype map_type;
extern MPI_Op compose_op;
struct map map_numbered(int number);
struct map compose(struct map first, struct map second);

MPI_Datatype committed(MPI_Datatype type);
MPI_Datatype contiguous(int count, MPI_Datatype base);
/* Two elements with a gap between them, so three in extent. */
MPI_Datatype gapped(MPI_Datatype base);
/* An int and a double. */
MPI_Datatype mixed(void);
/* A copy of the world that has the extensions, and returns errors. */
MPI_Comm extended_world(void);

struct node_window {
    MPI_Comm comm;
    MPI_Win win;
    void *base;
    int rank, size;
};
/* Zeroed, with a displacement unit of 1, returning errors, and inside MPI_Win_lock_all. */
struct node_window node_window_open(size_t bytes);
void node_window_settle(const struct node_window *window);
void node_window_close(struct node_window *window);

/* Runs `body` on `count` threads; number 0 is the caller. */
void run_threads(int count, void (*body)(int thread, void *context), void *context);
/* The node of a world rank, as the launcher placed it. */
int node_of(int rank);

void run_windows(void);
void run_user_ops(void);
void run_race(void);
void run_reductions(void);
void run_types(void);
void run_queries(void);
void run_indexed(void);
void run_thread_teams(void);
void run_standing_aside(void);

#endif
