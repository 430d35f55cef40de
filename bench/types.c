/* The datatype engine, on rank 0 alone. MPI_Pack is the host's, so the call is MPI_Gather on
 * MPI_COMM_SELF, which is one copy. The size is that of the data, without the gaps. */
#include <stdlib.h>
#include <string.h>

#include "layouts.h"
#include "operation.h"
#include "team.h"

enum direction { PACK, UNPACK, BETWEEN_SUBARRAYS };

struct copy {
    const struct layout_kind *kind;
    enum direction direction;
};

struct state {
    struct layout source, target;
};

/* No byte of the input has this value. */
enum { UNTOUCHED = 0xff };

static struct layout contiguous(size_t bytes)
{
    return (struct layout){.type = MPI_BYTE, .instances = (int)bytes, .size = bytes, .span = bytes};
}

static const char *open_copy(struct trial *trial)
{
    if (team.rank != ORIGIN)
        return NULL;
    const struct copy *copy = trial->method->detail;
    const size_t bytes = trial->vector.count * trial->vector.width;
    struct layout layout = copy->kind->make(trial->mpi, bytes);
    struct layout other = contiguous(layout.size);
    trial->mpi->Type_commit(&layout.type);
    if (copy->direction == BETWEEN_SUBARRAYS) {
        other = make_other_subarray(trial->mpi, bytes);
        trial->mpi->Type_commit(&other.type);
    }
    struct state *state = trial->state = allocate(1, sizeof *state);
    state->source = copy->direction == UNPACK ? other : layout;
    state->target = copy->direction == UNPACK ? layout : other;
    trial->input = or_exit(malloc(state->source.span));
    trial->output = or_exit(malloc(state->target.span));
    return NULL;
}

static void release(const struct calls *mpi, struct layout *layout)
{
    if (layout->type != MPI_BYTE)
        mpi->Type_free(&layout->type);
    free(layout->firsts);
    free(layout->lengths);
}

static void close_copy(struct trial *trial)
{
    struct state *state = trial->state;
    if (team.rank == ORIGIN) {
        release(trial->mpi, &state->source);
        release(trial->mpi, &state->target);
    }
}

static void fill_copy(struct trial *trial)
{
    enum { PERIOD = 251 /* a prime, so that a misplaced block shows */ };
    if (team.rank != ORIGIN)
        return;
    const struct state *state = trial->state;
    unsigned char *input = trial->input;
    for (size_t i = 0, span = state->source.span; i < span; i++)
        input[i] = (i + trial->vector.salt) % PERIOD;
    memset(trial->output, UNTOUCHED, state->target.span);
}

static void run_gather(struct trial *trial, long calls)
{
    if (team.rank != ORIGIN)
        return;
    const struct state *state = trial->state;
    for (long i = 0; i < calls; i++)
        trial->mpi->Gather(trial->input, state->source.instances, state->source.type, trial->output,
                           state->target.instances, state->target.type, 0, MPI_COMM_SELF);
}

static void copy_by_loop(const struct trial *trial, void *output)
{
    const struct copy *copy = trial->method->detail;
    const struct state *state = trial->state;
    if (copy->direction == PACK)
        copy->kind->pack(output, trial->input, &state->source);
    else if (copy->direction == UNPACK)
        copy->kind->unpack(output, trial->input, &state->target);
    else
        copy_subarray(output, &state->target, trial->input, &state->source);
}

static void run_loop(struct trial *trial, long calls)
{
    if (team.rank == ORIGIN)
        for (long i = 0; i < calls; i++)
            copy_by_loop(trial, trial->output);
}

/* The call must leave what the loop leaves, in the gaps too. */
static bool check_copy(struct trial *trial)
{
    if (team.rank != ORIGIN)
        return true;
    const size_t span = ((const struct state *)trial->state)->target.span;
    void *expected = memset(or_exit(malloc(span)), UNTOUCHED, span);
    copy_by_loop(trial, expected);
    const bool right = memcmp(trial->output, expected, span) == 0;
    free(expected);
    return right;
}

static const struct fixture call_fixture = {
    .open = open_copy, .fill = fill_copy, .check = check_copy, .close = close_copy};
static const struct fixture loop_fixture = {
    .open = open_copy, .fill = fill_copy, .close = close_copy};

/* clang-format off */
#define LAYOUTS(X)                                                                                 \
    X(face_1, "every fifth byte", 0)                                                               \
    X(face_2, "every fifth 2-byte integer", 0)                                                     \
    X(face_4, "every fifth float", 0)                                                              \
    X(face_8, "every fifth double", DEFAULT)                                                       \
    X(face_16, "every fifth pair of doubles", 0)                                                   \
    X(face_24, "every fifth triple of doubles", 0)                                                 \
    X(face_rows, "every fifth row of 64 doubles", 0)                                               \
    X(subarray, "a 3-D subarray with rows of 4 doubles", 0)                                        \
    X(index_list, "single doubles with irregular gaps", DEFAULT)                                   \
    X(indexed, "blocks of 1 to 4 doubles with irregular gaps", 0)                                  \
    X(struct_2, "structs of 3 doubles, a gap and an int", 0)                                       \
    X(struct_3, "structs of a double, a float and an int, with gaps between", 0)

#define ROW(name, summary, traits, kind, direction)                                                \
    {name, summary, "MPI_Gather", SIZED | ON_SELF | traits,                                        \
     &(const struct method){NULL, &call_fixture, run_gather,                                       \
                            &(const struct copy){&kind, direction}},                               \
     &(const struct method){LOOP_FLOOR, &loop_fixture, run_loop,                                   \
                            &(const struct copy){&kind, direction}}, NULL},
#define PACK_ROW(kind, what, traits) ROW("type.pack." #kind, "from " what, traits, kind, PACK)
#define UNPACK_ROW(kind, what, traits) ROW("type.unpack." #kind, "to " what, 0, kind, UNPACK)

static const struct operation operations[] = {
    LAYOUTS(PACK_ROW)
    LAYOUTS(UNPACK_ROW)
    ROW("type.copy.subarray", "from a 3-D subarray to one of another array", DEFAULT, subarray,
        BETWEEN_SUBARRAYS)
};
/* clang-format on */

const struct family type_family = {operations, LENGTH(operations)};
