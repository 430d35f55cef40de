/* The collectives and their forms, for these tests and for the random programs. */
#ifndef TESTS_FORMS_H
#define TESTS_FORMS_H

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
enum form { BLOCKING, NONBLOCKING, PERSISTENT };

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

/* Call a collective as `call->form` and `call->large_counts` say, with `request` at hand. */
#define IN_FORM(blocking, nonblocking, persistent, ...)                                            \
    (call->form == BLOCKING      ? blocking(__VA_ARGS__)                                           \
     : call->form == NONBLOCKING ? nonblocking(__VA_ARGS__, request)                               \
                                 : persistent(__VA_ARGS__, MPI_INFO_NULL, request))
#define WITH_INT(Name, name, ...) IN_FORM(MPI_##Name, MPI_I##name, MPI_##Name##_init, __VA_ARGS__)
#define WITH_COUNT(Name, name, ...)                                                                \
    IN_FORM(MPI_##Name##_c, MPI_I##name##_c, MPI_##Name##_init_c, __VA_ARGS__)
#define WITH_EITHER(...) (call->large_counts ? WITH_COUNT(__VA_ARGS__) : WITH_INT(__VA_ARGS__))

#endif
