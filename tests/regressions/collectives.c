/* Faults in collectives that the suites of docs/outside-suites.md once found. */
#include "harness.h"

#include <complex.h>
#include <stdlib.h>

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

/* Completes what a call of this form began, and returns the first error. */
static int complete(enum form form, int result, MPI_Request *request)
{
    if (form == BLOCKING || result != MPI_SUCCESS)
        return result;
    if (form == PERSISTENT)
        CHECK_SUCCESS(MPI_Start(request));
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): the caller began the request
    result = MPI_Wait(request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT)
        CHECK_SUCCESS(MPI_Request_free(request));
    return result;
}

static int sum_of_ranks(void)
{
    return world_size * (world_size - 1) / 2;
}

static void check_that_ranks_are_in_step(void)
{
    int sums[2] = {-1, -1};
    MPI_Request request;
    CHECK_SUCCESS(MPI_Allreduce(&world_rank, &sums[0], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_SUCCESS(
        MPI_Iallreduce(&world_rank, &sums[1], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
    CHECK_SUCCESS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQUAL(sums[0], sum_of_ranks());
    CHECK_EQUAL(sums[1], sum_of_ranks());
}

static int scatter_sums_in_place(enum form form, int *vector, int block)
{
    MPI_Request request;
    const int result =
        form == BLOCKING ? MPI_Reduce_scatter_block(MPI_IN_PLACE, vector, block, MPI_INT, MPI_SUM,
                                                    MPI_COMM_WORLD)
        : form == NONBLOCKING
            ? MPI_Ireduce_scatter_block(MPI_IN_PLACE, vector, block, MPI_INT, MPI_SUM,
                                        MPI_COMM_WORLD, &request)
            : MPI_Reduce_scatter_block_init(MPI_IN_PLACE, vector, block, MPI_INT, MPI_SUM,
                                            MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    return complete(form, result, &request);
}

/* MPI leaves the rest of the buffer undefined, but hosts keep it and mpi4py's suite expects that.
 */
static void reduce_scatter_in_place_writes_only_its_result(void)
{
    static const int blocks[] = {1, 700, 20000};
    for (enum form form = 0; form < FORMS; form++) {
        for (int b = 0; b < LENGTH(blocks); b++) {
            const int block = blocks[b], count = block * world_size;
            int *vector = allocate((size_t)count * sizeof *vector);
            test_context("form %d, blocks of %d", form, block);
            for (int i = 0; i < count; i++)
                vector[i] = i + world_rank;
            CHECK_SUCCESS(scatter_sums_in_place(form, vector, block));
            for (int i = 0; i < block; i++)
                CHECK_EQUAL(vector[i], (world_rank * block + i) * world_size + sum_of_ranks());
            for (int i = block; i < count; i++)
                CHECK_EQUAL(vector[i], i + world_rank);
            free(vector);
        }
    }
    CHECK_CALLS("MPI_Reduce_scatter_block", SERVED);
    CHECK_CALLS("MPI_Ireduce_scatter_block", SERVED);
    CHECK_CALLS("MPI_Reduce_scatter_block_init", SERVED);
}

/* Rank 0 receives nothing, but must not go on alone. */
static void exscan_refuses_aliased_buffers_on_every_rank(void)
{
    int value = 7;
    MPI_Request request;
    CHECK_CLASS(MPI_Exscan(&value, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): a refused call makes no request
    CHECK_CLASS(MPI_Iexscan(&value, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request),
                MPI_ERR_BUFFER);
    CHECK_EQUAL(value, 7);
    check_that_ranks_are_in_step();
    CHECK_CALLS("MPI_Exscan", SERVED);
    CHECK_CALLS("MPI_Iexscan", SERVED);
}

static void broadcast_unequally(enum form form, int sent, int expected)
{
    enum { GUARD = 64 };
    const int bytes = world_rank == 0 ? sent : expected;
    char *buffer = allocate((size_t)bytes + GUARD);
    MPI_Request request;
    test_context("form %d, %d bytes sent and %d expected", form, sent, expected);
    if (world_rank == 0)
        fill_pattern(buffer, (size_t)bytes, 1);
    const int begun = form == BLOCKING
                          ? MPI_Bcast(buffer, bytes, MPI_BYTE, 0, MPI_COMM_WORLD)
                          : MPI_Ibcast(buffer, bytes, MPI_BYTE, 0, MPI_COMM_WORLD, &request);
    const int result = complete(form, begun, &request);
    if (world_rank == 0) {
        CHECK(has_pattern(buffer, (size_t)bytes, 1));
    } else {
        CHECK(result != MPI_SUCCESS);
        CHECK(all_bytes_are(buffer, (size_t)bytes + GUARD, 0));
    }
    free(buffer);
    check_that_ranks_are_in_step();
}

static void bcast_tells_a_receiver_whose_length_is_not_the_roots(void)
{
    static const int lengths[] = {4, 40, 1000, 300000};
    for (enum form form = BLOCKING; form <= NONBLOCKING; form++)
        for (int sent = 0; sent < LENGTH(lengths); sent++)
            for (int expected = 0; expected < LENGTH(lengths); expected++)
                if (sent != expected)
                    broadcast_unequally(form, lengths[sent], lengths[expected]);
    CHECK_CALLS("MPI_Bcast", SERVED);
    CHECK_CALLS("MPI_Ibcast", SERVED);
}

/* The two terms of the imaginary part of z times its conjugate cancel only if both are rounded. */
static void complex_products_round_every_term_at_every_position(void)
{
    enum { MOST = 511 };
    static double complex doubles[MOST];
    static float complex floats[MOST];
    const double real = world_rank < 2 ? 0.7 : 1, imaginary = world_rank < 2 ? 1.0 / 3 : 0;
    for (int count = 1; count <= MOST; count = 2 * count + 1) {
        for (int i = 0; i < count; i++)
            floats[i] = doubles[i] = real + (world_rank == 1 ? -imaginary : imaginary) * I;
        MPI_Allreduce(MPI_IN_PLACE, doubles, count, MPI_C_DOUBLE_COMPLEX, MPI_PROD, MPI_COMM_WORLD);
        MPI_Allreduce(MPI_IN_PLACE, floats, count, MPI_C_FLOAT_COMPLEX, MPI_PROD, MPI_COMM_WORLD);
        for (int i = 0; i < count; i++) {
            test_context("element %d of %d", i, count);
            CHECK(cimag(doubles[i]) == 0 && doubles[i] == doubles[0]);
            CHECK(cimagf(floats[i]) == 0 && floats[i] == floats[0]);
        }
        CHECK(creal(doubles[0]) > 0.6011 && creal(doubles[0]) < 0.6012);
    }
    CHECK_CALLS("MPI_Allreduce", SERVED);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    RUN(reduce_scatter_in_place_writes_only_its_result);
    RUN(exscan_refuses_aliased_buffers_on_every_rank);
    RUN_SERVED(bcast_tells_a_receiver_whose_length_is_not_the_roots);
    RUN(complex_products_round_every_term_at_every_position);
    return test_finalize();
}
