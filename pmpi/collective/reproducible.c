#include "pmpi/collective/reproducible.h"

#include "coll/reduction.h"
#include "pmpi/comm/host_steps.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/settings.h"

#include <stdlib.h>

enum {
    ROUND_BYTES = 1 << 20, /* what a rank receives at once */
    FEW_BYTES = 32 << 10,  /* up to here, one allgather beats an alltoall and an allgather */
};

bool plan_is_reproducible(const struct plan *plan)
{
    return settings.reproducible && plan->what.combiner && plan->what.combiner->ordered;
}

/* Leaves the result in place of the first operand. */
static void fold(const struct combiner *combiner, unsigned char *operands, size_t spacing,
                 int count, size_t bytes)
{
    for (int rank = 1; rank < count; rank++)
        combine(combiner, operands, operands, operands + (size_t)rank * spacing, bytes);
}

/* `operands` holds a piece of every rank, and the first rank's is overwritten. */
static void fold_piece(const struct comm *comm, const struct reduction *what, struct piece piece,
                       unsigned char *operands)
{
    const struct piece kept = kept_of(what, piece);
    if (kept.bytes == 0)
        return;
    unsigned char *sum = operands + (kept.position - piece.position);
    fold(what->combiner, sum, piece.bytes, ranks_combined(what, comm->rank, comm->size),
         kept.bytes);
    deliver(what, kept, sum);
}

void reproducible_fold(const struct comm *comm, const struct reduction *what,
                       unsigned char *operands)
{
    fold_piece(comm, what, (struct piece){0, what->bytes}, operands);
}

/* Each rank combines one slice of the piece. */
static int by_slices(const struct comm *comm, const struct reduction *what, struct piece piece,
                     unsigned char *out, unsigned char *in)
{
    const size_t ranks = (size_t)comm->size;
    const size_t slice = round_up((piece.bytes + ranks - 1) / ranks, what->combiner->unit);
    const size_t start = smaller((size_t)comm->rank * slice, piece.bytes);
    buffer_read(out, &what->in, piece.position, piece.bytes);
    memset(out + piece.bytes, 0, ranks * slice - piece.bytes);
    int result = host_alltoall(comm, out, (int)slice, in);
    if (result != MPI_SUCCESS)
        return result;
    fold(what->combiner, in, slice, comm->size, smaller(slice, piece.bytes - start));
    if ((result = host_allgather(comm, in, slice, out)) == MPI_SUCCESS)
        deliver(what, piece, out);
    return result;
}

int reproducible_run(const struct comm *comm, const struct plan *plan)
{
    const struct reduction *what = &plan->what;
    const size_t ranks = (size_t)comm->size, unit = what->combiner->unit;
    const bool whole = what->combiner->whole;
    const bool sliced =
        !whole && what->collective != COLLECTIVE_SCAN && what->bytes * ranks > FEW_BYTES;
    const size_t most = whole ? what->bytes : smaller(ROUND_BYTES / ranks, what->bytes);
    const size_t share = round_up(larger(most, 1), unit);
    const size_t step = sliced ? share * ranks : share, room = round_up(share * ranks, CACHE_LINE);
    unsigned char *out = malloc(2 * room);
    if (!out)
        die_without_memory(comm->handle);
    unsigned char *in = out + room;
    int result = MPI_SUCCESS;
    for (size_t done = 0; done < what->bytes && result == MPI_SUCCESS; done += step) {
        const struct piece piece = {done, smaller(what->bytes - done, step)};
        if (sliced) {
            result = by_slices(comm, what, piece, out, in);
            continue;
        }
        result =
            host_allgather(comm, buffer_view(&what->in, done, piece.bytes, out), piece.bytes, in);
        if (result == MPI_SUCCESS)
            fold_piece(comm, what, piece, in);
    }
    free(out);
    return result;
}
