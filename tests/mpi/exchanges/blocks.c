/* The length of every block on every rank, so that a receiver knows what it must get. */
#include "exchanges.h"
#include "support/elements.h"

static size_t whole_elements(const struct exchange *exchange, size_t bytes)
{
    const size_t granule = exchange->shapes[SEND] == BYTES ? 1 : SHAPE_GRANULE;
    return (bytes + granule - 1) / granule * granule;
}

static size_t agreed_bytes(const struct exchange *exchange, struct origin origin)
{
    const struct pattern *pattern = &exchange->pattern;
    if (!is_irregular(pattern->kind) || exchange->spread == EVEN || origin.rank == MPI_PROC_NULL)
        return whole_elements(exchange, exchange->bytes);
    /* In place, an all-to-all sends each peer as much as it gets from it. */
    if (exchange->in_place && is_alltoall(pattern->kind) && origin.rank > origin.index)
        origin = (struct origin){origin.index, origin.rank};
    const unsigned long long choice =
        scramble(exchange->seed, origin.rank * TOPOLOGY_DEGREE + origin.index) >> 8;
    if (exchange->spread == UNEVEN)
        return choice % 4 ? whole_elements(exchange, choice / 4 % (2 * exchange->bytes + 1)) : 0;
    const int next = (pattern->root + 1) % pattern->topology->size;
    bool is_long = origin.rank == next && origin.index == 0;
    if (is_alltoall(pattern->kind) || is_scatter(pattern->kind))
        is_long = (origin.rank == pattern->root && origin.index == next) ||
                  (origin.rank == next && origin.index == pattern->root);
    return whole_elements(exchange, is_long ? exchange->bytes : choice % 9);
}

size_t block_bytes(const struct exchange *exchange, int rank, enum direction direction, int index)
{
    const struct mismatch *mismatch = &exchange->mismatch;
    const bool one_count = exchange_traits[exchange->pattern.kind].spacing[direction] <= REGULAR;
    if (mismatch->present && mismatch->rank == rank && mismatch->direction == direction &&
        (one_count || mismatch->index == index))
        return whole_elements(exchange, mismatch->bytes);
    return agreed_bytes(exchange, direction == SEND
                                      ? (struct origin){rank, index}
                                      : pattern_origin(&exchange->pattern, rank, index));
}
