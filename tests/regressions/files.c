/* The requests of MPI-IO move only while they are tested. */
#include "harness.h"
#include "support/system.h"

#include <stdlib.h>

enum { COUNT = 20000, ROUNDS = 4 };

static MPI_File open_interleaved(void)
{
    MPI_File file = open_scratch_file(MPI_COMM_WORLD);
    MPI_Datatype interleaved;
    MPI_Type_create_resized(MPI_INT, 0, (MPI_Aint)sizeof(int) * world_size, &interleaved);
    MPI_Type_commit(&interleaved);
    CHECK_SUCCESS(MPI_File_set_view(file, (MPI_Offset)sizeof(int) * world_rank, MPI_INT,
                                    interleaved, "native", MPI_INFO_NULL));
    MPI_Type_free(&interleaved);
    return file;
}

static void collectives_on_one_file_complete_in_their_order(void)
{
    MPI_File file = open_interleaved();
    MPI_Request requests[ROUNDS];
    int *data = allocate(sizeof(int) * ROUNDS * COUNT);
    for (int i = 0; i < ROUNDS * COUNT; i++)
        data[i] = i * world_size + world_rank;
    CHECK_SUCCESS(MPI_File_write_at_all(file, 0, data, ROUNDS * COUNT, MPI_INT, MPI_STATUS_IGNORE));
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
    for (int i = 0; i < ROUNDS * COUNT; i++)
        data[i] = -1;
    for (ptrdiff_t round = 0; round < ROUNDS; round++)
        MPI_File_iread_at_all(file, round * COUNT, data + round * COUNT, COUNT, MPI_INT,
                              &requests[round]);
    MPI_Status statuses[ROUNDS];
    CHECK_SUCCESS(MPI_Waitall(ROUNDS, requests, statuses));
    for (int i = 0; i < ROUNDS * COUNT; i++)
        CHECK_EQUAL(data[i], i * world_size + world_rank);
    MPI_File_close(&file);
    free(data);
}

/* The others enter the gather only after the write, which needs rank 0. Under
 * SHMLANE_DISABLE=nbc both requests are the host's. */
static void a_request_may_wait_for_a_later_one_on_a_file(void)
{
    MPI_File file = open_interleaved();
    MPI_Request requests[2];
    MPI_Status statuses[2];
    const int data[2] = {world_rank, world_rank};
    int ranks[world_size];
    MPI_File_iwrite_at_all(file, 0, data, 2, MPI_INT, &requests[1]);
    if (world_rank > 0)
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    MPI_Igather(&world_rank, 1, MPI_INT, ranks, 1, MPI_INT, 0, MPI_COMM_WORLD, &requests[0]);
    CHECK_SUCCESS(MPI_Waitall(2, requests, statuses));
    for (int rank = 0; world_rank == 0 && rank < world_size; rank++)
        CHECK_EQUAL(ranks[rank], rank);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(collectives_on_one_file_complete_in_their_order);
    RUN(a_request_may_wait_for_a_later_one_on_a_file);
    return test_finalize();
}
