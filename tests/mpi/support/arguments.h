/* The arguments of a collective that moves blocks, and the MPI function that takes them. */
#ifndef TESTS_ARGUMENTS_H
#define TESTS_ARGUMENTS_H

#include "pattern.h"

/* The arguments of one direction, for every spacing and in both widths. */
struct half {
    void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int *counts, *displacements;
    MPI_Count *counts_c;
    MPI_Aint *displacements_c;
    MPI_Datatype *types;
};

struct arguments {
    enum exchange_kind kind;
    enum form form;
    bool large_counts;
    struct half halves[DIRECTIONS];
    int root;
    MPI_Comm comm;
};

/* The arrays have no room to spare, so that a sanitizer sees a read past them. */
struct half half_allocate(int blocks);
/* Describes a block. The first also gives the count and the type that stand for all. */
void half_set(struct half *half, int index, MPI_Count count, MPI_Aint displacement,
              MPI_Datatype type);
void half_free(struct half *half);
/* For a direction that MPI must ignore: wild pointers and invalid values, or else nulls. */
struct half half_of_garbage(bool wild);

/* Returns the error code of the MPI call itself. */
int arguments_issue(const struct arguments *call, MPI_Request *request);

#endif
