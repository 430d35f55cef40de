#include "data.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bench/team.h"

/* Longer than any spinning, and shorter than any sleep. */
static const double LATE_SECONDS = 30e-6;

/* ---- Types and ops ---- */

static void add_doubles(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int size = 0;
    MPI_Type_size(*type, &size);
    for (size_t i = 0; i < (size_t)*count * (size_t)size / sizeof(double); i++)
        ((double *)inout)[i] += ((const double *)in)[i];
}

/* Either way, the doubles fill half of the extent. */
static MPI_Datatype make_sparse(const struct calls *mpi, int doubles, bool regular)
{
    MPI_Datatype sparse, resized;
    if (regular) {
        mpi->Type_vector(doubles, 1, 2, MPI_DOUBLE, &sparse);
    } else {
        int *places = allocate(doubles, sizeof(int));
        for (int i = 0; i < doubles; i++)
            places[i] = 2 * i + (i % 3 == 1 || i % 7 == 2);
        mpi->Type_create_indexed_block(doubles, 1, places, MPI_DOUBLE, &sparse);
        free(places);
    }
    mpi->Type_create_resized(sparse, 0, 2 * (MPI_Aint)sizeof(double) * doubles, &resized);
    mpi->Type_free(&sparse);
    return resized;
}

static int elements_in(size_t bytes, size_t extent)
{
    return bytes < extent ? 1 : (int)(bytes / extent);
}

struct payload payload_open(const struct trial *trial, size_t bytes)
{
    const struct calls *mpi = trial->mpi;
    const int doubles = elements_in(bytes, sizeof(double));
    struct payload payload = {.type = MPI_DOUBLE, .count = doubles, .op = MPI_SUM};
    if (uses(trial, STRIDED | INDEXED)) {
        payload.type = make_sparse(mpi, doubles, uses(trial, STRIDED));
        payload.count = 1;
    } else if (uses(trial, STRUCTS)) {
        mpi->Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, sizeof(double)},
                                (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &payload.type);
        payload.count = elements_in(bytes, 2 * sizeof(double));
    } else if (uses(trial, PAIRS)) {
        payload.type = uses(trial, DOUBLE_INT) ? MPI_DOUBLE_INT : MPI_SHORT_INT;
        payload.count = elements_in(bytes, uses(trial, DOUBLE_INT) ? 16 : 8);
        payload.op = MPI_MINLOC;
    } else if (uses(trial, RECORD)) {
        mpi->Type_contiguous(doubles, MPI_DOUBLE, &payload.type);
        payload.count = 1;
    } else if (uses(trial, ODD) || (!uses(trial, USER_OP) && trial->vector.width == 1)) {
        payload.type = MPI_UNSIGNED_CHAR;
        payload.count = elements_in(bytes, 1);
    }
    if (uses(trial, DERIVED | RECORD))
        mpi->Type_commit(&payload.type);
    if (uses(trial, USER_OP | RECORD))
        mpi->Op_create(add_doubles, 1, &payload.op);

    MPI_Aint lower = 0, extent = 0;
    MPI_Type_get_extent(payload.type, &lower, &extent);
    payload.span = (size_t)extent * (size_t)payload.count;
    payload.base = uses(trial, STRIDED | INDEXED) ? MPI_DOUBLE : payload.type;
    payload.base_count = uses(trial, STRIDED | INDEXED) ? doubles : payload.count;
    return payload;
}

void payload_close(const struct trial *trial, struct payload *payload)
{
    if (uses(trial, DERIVED | RECORD))
        trial->mpi->Type_free(&payload->type);
    if (uses(trial, USER_OP | RECORD))
        trial->mpi->Op_free(&payload->op);
}

/* ---- Buffers ---- */

static struct {
    char *memory;
    size_t touched;
} buffers[BUFFERS];
static size_t reserved;

/* Only addresses are reserved. The widest case has outstanding calls on data with gaps, and no less
 * than an element for each rank. */
void buffers_open(size_t largest_size)
{
    reserved = 2 * OUTSTANDING * (largest_size + 64 * (size_t)team.size) + (1 << 20);
    for (int i = 0; i < BUFFERS; i++) {
        void *memory = mmap(NULL, reserved, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        buffers[i].memory = or_exit(memory == MAP_FAILED ? NULL : memory);
    }
}

void buffers_close(void)
{
    for (int i = 0; i < BUFFERS; i++)
        munmap(buffers[i].memory, reserved);
}

char *buffer_for(const struct trial *trial, enum buffer buffer, size_t bytes)
{
    /* Otherwise they lie as malloc's do, and not at the same place in their pages. */
    const size_t offset = uses(trial, ODD) ? 1 + 2 * (size_t)buffer : 16 + 1040 * (size_t)buffer;
    const size_t touched = buffers[buffer].touched;
    if (offset + bytes > touched) {
        memset(buffers[buffer].memory + touched, 0, offset + bytes - touched);
        buffers[buffer].touched = offset + bytes;
    }
    return buffers[buffer].memory + offset;
}

void prepare_call(const struct trial *trial, long call, void *sent, size_t bytes)
{
    if (uses(trial, REWRITTEN))
        memset(sent, 0, bytes);
    if (uses(trial, LATE) && call % team.size == team.rank)
        compute_for(LATE_SECONDS);
}
