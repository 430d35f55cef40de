/* All-to-alls for which a crowded node must not turn to the host's nonblocking form. They are
 * the host's under SHMLANE_DISABLE=coll. */
#include "harness.h"

#include <stdlib.h>

enum { MOST_RANKS = 8, ROOM = 2 * MOST_RANKS, AXES = 2, EDGES = 2 * AXES };

static int value_of(int from, int to, int index)
{
    return 10000 * from + 100 * to + index;
}

/* The displacements are 0, and each type leads to a row of its own. */
static void alltoallw_in_place_swaps_blocks_of_different_types(void)
{
    int rows[MOST_RANKS][ROOM], counts[MOST_RANKS], displacements[MOST_RANKS] = {0};
    MPI_Datatype types[MOST_RANKS];
    CHECK(world_size <= MOST_RANKS);
    for (int peer = 0; peer < world_size; peer++) {
        counts[peer] = 1;
        MPI_Type_indexed(1, (int[]){1 + peer + world_rank}, (int[]){peer * ROOM}, MPI_INT,
                         &types[peer]);
        MPI_Type_commit(&types[peer]);
        for (int i = 0; i < ROOM; i++)
            rows[peer][i] = value_of(world_rank, peer, i);
    }
    MPI_Alltoallw(MPI_IN_PLACE, counts, displacements, types, rows, counts, displacements, types,
                  MPI_COMM_WORLD);
    for (int peer = 0; peer < world_size; peer++) {
        for (int i = 0; i < ROOM; i++)
            CHECK_EQUAL(rows[peer][i], i <= peer + world_rank ? value_of(peer, world_rank, i)
                                                              : value_of(world_rank, peer, i));
        MPI_Type_free(&types[peer]);
    }
}

/* What a rank sends down an axis arrives from above, even if both edges join the same ranks. */
static void check_torus(const int *sizes)
{
    MPI_Comm grid;
    int out[EDGES], in[EDGES], neighbours[AXES][2];
    MPI_Cart_create(MPI_COMM_WORLD, AXES, sizes, (int[]){true, true}, false, &grid);
    if (grid == MPI_COMM_NULL)
        return;
    test_context("%d x %d", sizes[0], sizes[1]);
    for (int axis = 0; axis < AXES; axis++)
        MPI_Cart_shift(grid, axis, 1, &neighbours[axis][0], &neighbours[axis][1]);
    for (int edge = 0; edge < EDGES; edge++)
        out[edge] = value_of(world_rank, 0, edge);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, grid);
    for (int edge = 0; edge < EDGES; edge++)
        CHECK_EQUAL(in[edge], value_of(neighbours[edge / 2][edge % 2], 0, edge ^ 1));
    MPI_Comm_free(&grid);
}

/* MPICH 4.0 itself mixes the blocks up on two axes of one rank, and in the forms with counts. */
static void neighbours_on_short_periodic_axes_get_their_own_blocks(void)
{
    check_torus((int[]){1, world_size});
    check_torus((int[]){1, 2});
    check_torus((int[]){2, 1});
}

enum mistake { NO_MISTAKE, SAME_BUFFERS, NULL_BUFFER, NEGATIVE_COUNT, NULL_TYPE, MISTAKES };
static const int classes[MISTAKES] = {MPI_SUCCESS, MPI_ERR_BUFFER, MPI_ERR_BUFFER, MPI_ERR_COUNT,
                                      MPI_ERR_TYPE};

/* Rank 0 gathers a number from each. */
static void gather_numbers(bool blocks, int first, enum mistake mistake)
{
    int own = first + world_rank, all[world_size];
    const int *send = mistake == SAME_BUFFERS ? all : mistake == NULL_BUFFER ? NULL : &own;
    const int count = mistake == NEGATIVE_COUNT ? -1 : 1;
    MPI_Datatype type = mistake == NULL_TYPE ? MPI_DATATYPE_NULL : MPI_INT;
    MPI_Request request;
    test_context("blocking %d, mistake %d", blocks, mistake);
    for (int rank = 0; rank < world_size; rank++)
        all[rank] = -1;
    int result = blocks
                     ? MPI_Gather(send, count, type, all, 1, MPI_INT, 0, MPI_COMM_WORLD)
                     : MPI_Igather(send, count, type, all, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
    if (!blocks && result == MPI_SUCCESS)
        result = MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_CLASS(result, classes[mistake]);
    for (int rank = 0; world_rank == 0 && rank < world_size; rank++)
        CHECK_EQUAL(all[rank], mistake ? -1 : first + rank);
}

/* Only one rank learns of the mistake, and the others' call meets its last try. */
static void a_rank_may_repeat_a_gather_that_was_refused(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int turn = 0; turn < 4; turn++) {
        const int culprit = turn / 2;
        for (enum mistake mistake = culprit ? NULL_BUFFER : SAME_BUFFERS; mistake < MISTAKES;
             mistake++) {
            for (int try = 0; try < 2 && world_rank == culprit; try++)
                gather_numbers(turn % 2, 0, mistake);
            gather_numbers(turn % 2, 10 * turn + (int)mistake, NO_MISTAKE);
        }
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    CHECK_CALLS("MPI_Gather", getenv("SHMLANE_DISABLE") ? FORWARDED : SERVED);
    CHECK_CALLS("MPI_Igather", getenv("SHMLANE_DISABLE") ? FORWARDED : SERVED);
}

static void a_root_may_try_out_aliased_buffers_alone(void)
{
    int sum = 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int blocks = 0; blocks <= 1 && world_rank == 0; blocks++)
        gather_numbers(blocks, 0, SAME_BUFFERS);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(sum, world_size);
    gather_numbers(false, 5, NO_MISTAKE);
    CHECK_CALLS("MPI_Igather", getenv("SHMLANE_DISABLE") ? FORWARDED : SERVED);
}

/* Nobody waits for the root of a short gather. Later turns have more than a team has cells. */
static void a_root_may_go_on_to_another_collective_after_a_refused_gather(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int turn = 0; turn < 40; turn++) {
        static int values[100000];
        const int count = turn % 3 == 1 ? LENGTH(values) : 1;
        for (int call = 0; call <= turn; call++)
            CHECK_CLASS(MPI_Gather(&turn, 1, MPI_INT, NULL, 1, MPI_INT, 0, comm),
                        world_rank == 0 ? MPI_ERR_BUFFER : MPI_SUCCESS);
        for (int i = 0; i < count; i++)
            values[i] = turn;
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, comm);
        CHECK_EQUAL(values[count - 1], turn * world_size);
    }
    MPI_Comm_free(&comm);
    CHECK_CALLS("MPI_Gather", SERVED);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(alltoallw_in_place_swaps_blocks_of_different_types);
    if (!host_is("Intel(R) MPI")) /* which swaps the two blocks of such an axis in every form */
        RUN(neighbours_on_short_periodic_axes_get_their_own_blocks);
    RUN(a_root_may_try_out_aliased_buffers_alone);
    RUN(a_rank_may_repeat_a_gather_that_was_refused);
    if (!getenv("SHMLANE_DISABLE")) /* the host would be left with messages that nobody takes */
        RUN(a_root_may_go_on_to_another_collective_after_a_refused_gather);
    return test_finalize();
}
