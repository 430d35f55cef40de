#include "coll/algorithms.h"

const char *const collective_names[] = {"barrier",        "bcast",   "reduce",    "allreduce",
                                        "reduce_scatter", "scan",    "allgather", "gather",
                                        "scatter",        "alltoall"};

enum {
    ALL = (1 << COLLECTIVE_COUNT) - 1,
    SIGNALS = 1 << COLLECTIVE_BARRIER | 1 << COLLECTIVE_BCAST,
    REDUCTIONS =
        1 << COLLECTIVE_REDUCE | 1 << COLLECTIVE_ALLREDUCE | 1 << COLLECTIVE_REDUCE_SCATTER,
    SCANS = 1 << COLLECTIVE_SCAN,
    ALLTOALLS = 1 << COLLECTIVE_ALLTOALL,
    ALLGATHERS = 1 << COLLECTIVE_ALLGATHER,
    EXCHANGES = ALLGATHERS | 1 << COLLECTIVE_GATHER | 1 << COLLECTIVE_SCATTER | ALLTOALLS,
};
enum { ANY_ORDER, RANK_ORDER };
enum { IN_PARTS, WHOLE };

// clang-format off
const struct algorithm_row algorithms[] = {
    [ALGORITHM_AUTO] = {"auto", ALL, RANK_ORDER, WHOLE, "as the tuning file or the built-in table says"},
    [ALGORITHM_FLAT] = {"flat", ALL, RANK_ORDER, WHOLE, "every reader reads every writer"},
    [ALGORITHM_TREE] = {"tree", SIGNALS | REDUCTIONS | SCANS | ALLGATHERS, ANY_ORDER, WHOLE, "a tree over L3s and packages, whose members share the work"},
    [ALGORITHM_SLICES] = {"slices", REDUCTIONS, RANK_ORDER, IN_PARTS, "reduce-scatter, then allgather"},
    [ALGORITHM_RING] = {"ring", REDUCTIONS, ANY_ORDER, IN_PARTS, "each slice goes round the ranks, which add to it in place"},
    [ALGORITHM_CHAIN] = {"chain", SCANS, RANK_ORDER, WHOLE, "each rank extends its predecessor's prefix"},
    [ALGORITHM_PAIRWISE] = {"pairwise", EXCHANGES, RANK_ORDER, WHOLE, "each block travels as a message"},
    [ALGORITHM_BRUCK] = {"bruck", ALLTOALLS, RANK_ORDER, WHOLE, "blocks travel in groups, in two steps"},
    [ALGORITHM_HOST] = {"host", ALL, RANK_ORDER, WHOLE, "forward the call to the host MPI"},
};
// clang-format on
