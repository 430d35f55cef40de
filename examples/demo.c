/* An ordinary MPI program that knows nothing of shmlane. It times five patterns of real codes,
 * checks their answers, and prints a name and seconds for each. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { SWEEPS = 100000, ROWS = 8, COLUMNS = 128 }; /* each rank's part of a grid */
enum { TRANSPOSES = 3000, TILE = 128 };            /* the square that one rank sends another */
enum { ITERATIONS = 200000, VECTOR = 512 };
enum { TASKS = 200000 };
enum { UPDATES = 30000, BLOCK = 512 };

static int rank, ranks;

static void expect(int correct, const char *what)
{
    if (!correct) {
        fprintf(stderr, "demo: %s is wrong\n", what);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        exit(EXIT_FAILURE);
    }
}

/* Jacobi sweeps, as in a fluid or heat solver: each rank swaps its edge rows with its neighbours
 * and updates its part. A field that is linear stays so, and each sweep adds a source term of 1. */
static void swap_halos(MPI_Win win)
{
    static double grids[2][ROWS + 2][COLUMNS];
    const int above = (rank + ranks - 1) % ranks, below = (rank + 1) % ranks;
    (void)win;
    for (int row = 1; row <= ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            grids[0][row][column] = column;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        double(*old)[COLUMNS] = grids[sweep % 2], (*next)[COLUMNS] = grids[1 - sweep % 2];
        MPI_Request requests[4];
        MPI_Status statuses[4];
        MPI_Irecv(old[0], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(old[ROWS + 1], COLUMNS, MPI_DOUBLE, below, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(old[ROWS], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(old[1], COLUMNS, MPI_DOUBLE, above, 1, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, statuses);
        for (int row = 1; row <= ROWS; row++) {
            for (int column = 1; column < COLUMNS - 1; column++)
                next[row][column] = 1 + 0.25 * (old[row - 1][column] + old[row + 1][column] +
                                                old[row][column - 1] + old[row][column + 1]);
            next[row][0] = old[row][0] + 1;
            next[row][COLUMNS - 1] = old[row][COLUMNS - 1] + 1;
        }
    }
    for (int row = 1; row <= ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            expect(grids[SWEEPS % 2][row][column] == column + SWEEPS, "the grid");
}

/* The step between the passes of a parallel FFT. Each rank holds TILE rows of a square matrix,
 * sends every rank a tile of them, and turns over the tiles that it gets. Each step also adds 1. */
static void transpose(MPI_Win win)
{
    const int order = TILE * ranks, first = TILE * rank;
    double *rows = calloc((size_t)TILE * order, sizeof *rows);
    double *columns = calloc((size_t)TILE * order, sizeof *columns);
    MPI_Datatype strided, tile;
    (void)win;
    expect(rows && columns, "the amount of memory");
    MPI_Type_vector(TILE, TILE, order, MPI_DOUBLE, &strided);
    MPI_Type_create_resized(strided, 0, TILE * sizeof *rows, &tile);
    MPI_Type_commit(&tile);
    for (int i = 0; i < TILE * order; i++)
        rows[i] = (double)first * order + i;
    for (int step = 1; step <= TRANSPOSES; step++) {
        MPI_Alltoall(rows, 1, tile, columns, TILE * TILE, MPI_DOUBLE, MPI_COMM_WORLD);
        for (int row = 0; row < TILE; row++)
            for (int column = 0; column < order; column++)
                rows[row * order + column] = columns[column * TILE + row] + 1;
        const double corner = step % 2 ? first + 1 : (first + 1.0) * order;
        expect(rows[order] == corner + step, "a transpose");
    }
    MPI_Type_free(&tile);
    MPI_Type_free(&strided);
    free(columns);
    free(rows);
}

/* Dynamic load balancing: each rank takes the next task from a counter on rank 0. */
static void share_out_tasks(MPI_Win win)
{
    long one = 1, task, mine = 0, all;
    for (;;) {
        MPI_Fetch_and_op(&one, &task, MPI_LONG, 0, BLOCK, MPI_SUM, win);
        MPI_Win_flush(0, win);
        if (task >= TASKS)
            break;
        mine += task;
    }
    MPI_Allreduce(&mine, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    expect(all == (long)TASKS * (TASKS - 1) / 2, "the sum of the tasks");
}

/* An iterative solver's dot products. */
static void reduce_scalars(MPI_Win win)
{
    static double vector[VECTOR];
    (void)win;
    for (int i = 1; i <= ITERATIONS; i++) {
        double part = 0, sum;
        for (int j = 0; j < VECTOR; j++) {
            vector[j] += 1;
            part += vector[j] * vector[j];
        }
        MPI_Allreduce(&part, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        expect(sum == (double)i * i * VECTOR * ranks, "a dot product");
    }
}

/* Assembly of a distributed matrix: each rank adds blocks to its neighbour's part. */
static void add_blocks(MPI_Win win)
{
    double block[BLOCK];
    int neighbour = (rank + 1) % ranks;
    for (int i = 0; i < BLOCK; i++)
        block[i] = i;
    for (int i = 0; i < UPDATES; i++) {
        MPI_Accumulate(block, BLOCK, MPI_DOUBLE, neighbour, 0, BLOCK, MPI_DOUBLE, MPI_SUM, win);
        MPI_Win_flush(neighbour, win);
    }
    MPI_Get(block, BLOCK, MPI_DOUBLE, neighbour, 0, BLOCK, MPI_DOUBLE, win);
    MPI_Win_flush(neighbour, win);
    for (int i = 0; i < BLOCK; i++)
        expect(block[i] == (double)i * UPDATES, "the matrix");
}

static void time_pattern(const char *name, void (*pattern)(MPI_Win), MPI_Win win)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    pattern(win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("%s\t%.6f\n", name, MPI_Wtime() - start);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    /* A block of the matrix, then the counter, rounded up to whole cache lines. */
    double *memory;
    MPI_Win win;
    MPI_Win_allocate((BLOCK + 8) * sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD,
                     (void *)&memory, &win);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < BLOCK + 8; i++)
        memory[i] = 0;
    MPI_Win_sync(win);

    time_pattern("stencil with halo swap (MPI_Isend)", swap_halos, win);
    time_pattern("transpose (MPI_Alltoall)", transpose, win);
    time_pattern("dot products (MPI_Allreduce)", reduce_scalars, win);
    time_pattern("task counter (MPI_Fetch_and_op)", share_out_tasks, win);
    time_pattern("4 KiB blocks (MPI_Accumulate)", add_blocks, win);

    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Finalize();
    return 0;
}
