/* The collectives and their names, for these tests and for the random programs. */
#ifndef TESTS_KINDS_H
#define TESTS_KINDS_H

#include "support/forms.h"

enum kind {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN,
    EXSCAN,
    ALLGATHER, /* from here on, blocking only */
    ALLGATHERV,
    COLLECTIVE_COUNT,
    REDUCE_LOCAL = COLLECTIVE_COUNT,
    KIND_COUNT
};

/* A longer vector that a user-defined op must see whole is served only on so few ranks of a node.
 */
enum { LONG_WHOLE_BYTES = 16 << 10, FEW_RANKS = 8 };

static inline const char *call_name(enum kind kind, enum form form)
{
    static const char *const names[KIND_COUNT][3] = {
        {"MPI_Barrier", "MPI_Ibarrier", "MPI_Barrier_init"},
        {"MPI_Bcast", "MPI_Ibcast", "MPI_Bcast_init"},
        {"MPI_Reduce", "MPI_Ireduce", "MPI_Reduce_init"},
        {"MPI_Allreduce", "MPI_Iallreduce", "MPI_Allreduce_init"},
        {"MPI_Reduce_scatter", "MPI_Ireduce_scatter", "MPI_Reduce_scatter_init"},
        {"MPI_Reduce_scatter_block", "MPI_Ireduce_scatter_block", "MPI_Reduce_scatter_block_init"},
        {"MPI_Scan", "MPI_Iscan", "MPI_Scan_init"},
        {"MPI_Exscan", "MPI_Iexscan", "MPI_Exscan_init"},
        {"MPI_Allgather"},
        {"MPI_Allgatherv"},
        {"MPI_Reduce_local"},
    };
    return names[kind][form];
}

#endif
