/* The object behind a shmlane_threads handle. */
#ifndef PMPI_LINKED_THREAD_ALLREDUCE_H
#define PMPI_LINKED_THREAD_ALLREDUCE_H

#include "coll/threads.h"
#include "pmpi/type/checks.h"

#include <pthread.h>

struct threads {
    struct thread_team *team;
    bool each;        /* the second form */
    const void *send; /* these two are the first form's */
    void *receive;
    size_t count, bytes;
    const struct type *type;
    MPI_Op op;
    kernel *kernel; /* NULL for a user's op */
    int level;      /* MPI's thread level */
    pthread_t maker;

    /* Ranks reduce a vector of units: the base type, or with a user's op the datatype itself. It
     * lies at `middle`, unless the first form's own buffers already are such vectors. */
    const struct type *unit;
    size_t units;
    bool staged;
    bool in_slots; /* so short that operands and result travel with the thread team's flags */
    char *middle;
    void *memory;

    /* The leader's plan for the current long reduction. */
    int channel_count;
    const MPI_Comm *channels;
};

/* One participant's call. The slot holds its arguments. */
int threads_allreduce(struct threads *threads, int index, const char *call);

#endif
