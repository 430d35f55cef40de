/* Derived datatypes, and the ways in which a program can say where its blocks are. */
#include "exchanges.h"

#include <stdlib.h>

static void every_layout_is_sent_and_received_by_every_call(void)
{
    static const size_t lengths[] = {TINY, SHORT, TINY, SHORT, MEDIUM};
    unsigned turn = 0;
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        for (int shape = INTS; shape < SHAPES; shape++, turn++) {
            struct exchange exchange =
                exchange_for(ring, kind, turn % FORMS, lengths[turn % LENGTH(lengths)], turn);
            exchange.shapes[SEND] = INTS + (shape + world_rank) % (SHAPES - INTS);
            exchange.shapes[RECEIVE] = INTS + (shape + kind + 5 * world_rank) % (SHAPES - INTS);
            exchange_run(exchange);
        }
    }
}

static void long_blocks_change_layout_on_the_way(void)
{
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++)
        for (enum form form = BLOCKING; form <= PERSISTENT; form++)
            exchange_run(typed_exchange_for(ring, kind, form, LONG, 0));
}

/* A block must have left before its place is overwritten, however long it is. */
static void very_long_blocks_are_exchanged_in_place(void)
{
    static const int shapes[] = {INTS, SPACED_INTS, FIRST_LAYOUT + 4, BACKWARD_INTS};
    for (enum exchange_kind kind = ALLTOALL; kind <= ALLGATHERV; kind++) {
        for (enum form form = BLOCKING; form <= PERSISTENT; form++) {
            if (!is_alltoall(kind) && form != kind % FORMS)
                continue;
            struct exchange exchange = exchange_for(ring, kind, form, VERY_LONG, 0);
            exchange.in_place = true;
            exchange.spread = form == kind % FORMS ? EVEN : LOPSIDED;
            exchange.shapes[SEND] = exchange.shapes[RECEIVE] =
                shapes[(kind + form + world_rank) % LENGTH(shapes)];
            exchange_run(exchange);
        }
    }
}

static void either_buffer_may_be_mpi_bottom(void)
{
    static const size_t lengths[] = {TINY, SHORT, MEDIUM, TINY, 3 * MEDIUM};
    unsigned turn = 0;
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        for (int variant = 0; variant < 4 * FORMS; variant++, turn++) {
            struct exchange exchange = typed_exchange_for(ring, kind, variant % FORMS,
                                                          lengths[turn % LENGTH(lengths)], turn);
            exchange.at_bottom[SEND] = variant / FORMS != 0;
            exchange.at_bottom[RECEIVE] = variant / FORMS != 1;
            exchange_run(exchange);
        }
    }
}

/* Passes `count` of `type` for every empty block. */
static void run_with_empty_blocks_as(struct exchange exchange, int count, MPI_Datatype type)
{
    exchange.spread = UNEVEN;
    exchange_prepare(&exchange);
    for (struct side *side = exchange.sides; side < exchange.sides + DIRECTIONS; side++)
        for (int i = 0; i < side->block_count; i++)
            if (side->blocks[i].count == 0)
                half_set(&side->half, i, count, 0, type);
    exchange_start(&exchange);
    exchange_finish(&exchange);
    exchange_release(&exchange);
}

/* MPICH accepts the null type there, and programs rely on it. */
static void an_empty_block_may_have_an_empty_type_or_none(void)
{
    MPI_Datatype empty;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    for (int turn = 0; turn < 8 * FORMS; turn++) {
        const enum form form = turn % FORMS;
        const struct exchange all = typed_exchange_for(ring, ALLTOALLW, form, SHORT, turn);
        run_with_empty_blocks_as(all, 0, MPI_DATATYPE_NULL);
        run_with_empty_blocks_as(all, world_rank % 2 ? 0 : 3, empty);
        run_with_empty_blocks_as(typed_exchange_for(ring, NEIGHBOR_ALLTOALLW, form, SHORT, turn), 3,
                                 empty);
    }
    MPI_Type_free(&empty);
}

static MPI_Datatype part_of_matrix(int rows, int columns, int top, int height, int left, int width)
{
    MPI_Datatype type;
    MPI_Type_create_subarray(2, (int[]){rows, columns}, (int[]){height, width}, (int[]){top, left},
                             MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

static int share_start(int total, int rank)
{
    return total * rank / world_size;
}

static int share(int total, int rank)
{
    return share_start(total, rank + 1) - share_start(total, rank);
}

/* As in a spectral code: all displacements are 0, and the blocks interleave. */
static void check_redistribution(int rows, int columns)
{
    const int height = share(rows, world_rank), width = share(columns, world_rank);
    double *slab = allocate(sizeof(double) * height * columns);
    double *pencil = allocate(sizeof(double) * rows * width);
    struct half out = half_allocate(world_size), in = half_allocate(world_size);
    for (int peer = 0; peer < world_size; peer++) {
        half_set(&out, peer, 1, 0,
                 part_of_matrix(height, columns, 0, height, share_start(columns, peer),
                                share(columns, peer)));
        half_set(&in, peer, 1, 0,
                 part_of_matrix(rows, width, share_start(rows, peer), share(rows, peer), 0, width));
    }
    for (int i = 0; i < height * columns; i++)
        slab[i] = share_start(rows, world_rank) * columns + i;
    MPI_Alltoallw(slab, out.counts, out.displacements, out.types, pencil, in.counts,
                  in.displacements, in.types, ring->comm);
    for (int i = 0; i < rows * width; i++)
        CHECK_EQUAL(pencil[i], i / width * columns + share_start(columns, world_rank) + i % width);
    for (int peer = 0; peer < world_size; peer++) {
        MPI_Type_free(&out.types[peer]);
        MPI_Type_free(&in.types[peer]);
    }
    half_free(&out);
    half_free(&in);
    free(slab);
    free(pencil);
}

static void subarrays_turn_rows_of_a_matrix_into_columns(void)
{
    check_redistribution(world_size + 1, world_size);
    check_redistribution(37, 53);
    check_redistribution(701, 1003);
    CHECK_CALLS("MPI_Alltoallw", route_of(BLOCKING));
}

/* A halo exchange passes one array as both buffers, and only the displacements keep them apart. */
static void one_array_may_hold_the_blocks_of_both_directions(void)
{
    const struct neighbours *sources = &ring->sources[world_rank];
    const int degree = sources->count, ones[] = {1, 1};
    const MPI_Datatype ints[] = {MPI_INT, MPI_INT};
    const MPI_Aint inner[] = {0, 0}, outer[] = {sizeof(int), 2 * sizeof(int)};
    int cells[3] = {world_rank, -1, -1};
    CHECK_SUCCESS(
        MPI_Neighbor_alltoallw(cells, ones, inner, ints, cells, ones, outer, ints, ring->comm));
    for (int i = 0; i < degree; i++)
        CHECK_EQUAL(cells[1 + i], sources->ranks[i]);
    cells[1] = cells[2] = -1;
    CHECK_SUCCESS(MPI_Neighbor_alltoallv(cells, ones, (int[]){0, 0}, MPI_INT, cells, ones,
                                         (int[]){1, 2}, MPI_INT, ring->comm));
    for (int i = 0; i < degree; i++)
        CHECK_EQUAL(cells[1 + i], sources->ranks[i]);
    CHECK_CALLS("MPI_Neighbor_alltoallw", route_of(BLOCKING));
    CHECK_CALLS("MPI_Neighbor_alltoallv", route_of(BLOCKING));
}

void layout_cases(void)
{
    RUN(every_layout_is_sent_and_received_by_every_call);
    RUN(long_blocks_change_layout_on_the_way);
    RUN(very_long_blocks_are_exchanged_in_place);
    RUN(either_buffer_may_be_mpi_bottom);
    RUN(an_empty_block_may_have_an_empty_type_or_none);
    RUN(subarrays_turn_rows_of_a_matrix_into_columns);
    RUN(one_array_may_hold_the_blocks_of_both_directions);
}
