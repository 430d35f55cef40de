/* Single calls that the generated exchanges never make, and that work on MPICH. */
#include "exchanges.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

static void a_block_may_be_sent_from_its_own_place_under_another_type(void)
{
    int all[TOPOLOGY_RANKS] = {0};
    all[world_rank] = 10 + world_rank;
    CHECK_SUCCESS(
        MPI_Allgather(&all[world_rank], sizeof(int), MPI_BYTE, all, 1, MPI_INT, MPI_COMM_WORLD));
    for (int rank = 0; rank < world_size; rank++)
        CHECK_EQUAL(all[rank], 10 + rank);
    CHECK_CALLS("MPI_Allgather", SERVED);
}

static void displacements_of_bytes_may_be_addresses(void)
{
    int all[TOPOLOGY_RANKS] = {0};
    const int own = 20 + world_rank;
    MPI_Count counts[TOPOLOGY_RANKS];
    MPI_Aint places[TOPOLOGY_RANKS];
    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = sizeof(int);
        MPI_Get_address(&all[rank], &places[rank]);
    }
    CHECK_SUCCESS(MPI_Allgatherv_c(&own, sizeof own, MPI_BYTE, MPI_BOTTOM, counts, places, MPI_BYTE,
                                   MPI_COMM_WORLD));
    for (int rank = 0; rank < world_size; rank++)
        CHECK_EQUAL(all[rank], 20 + rank);
    CHECK_CALLS("MPI_Allgatherv", SERVED);
}

static void aliased_buffers_work_if_the_host_lets_them_pass(void)
{
    int all[TOPOLOGY_RANKS];
    for (int rank = 0; rank < world_size; rank++)
        all[rank] = 100 * world_rank + rank;
    CHECK_SUCCESS(MPI_Alltoall(all, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD));
    for (int rank = 0; rank < world_size; rank++)
        CHECK_EQUAL(all[rank], 100 * rank + world_rank);
    CHECK_CALLS("MPI_Alltoall", SERVED);
}

/* The root makes a plan, and the others take the shortcut. */
static void messages_match_after_ranks_have_taken_different_paths(void)
{
    int all[TOPOLOGY_RANKS] = {0};
    MPI_Gather(world_rank == 0 ? MPI_IN_PLACE : &world_rank, 1, MPI_INT, all, 1, MPI_INT, 0,
               ring->comm);
    for (int rank = 0; rank < world_size && world_rank == 0; rank++)
        CHECK_EQUAL(all[rank], rank);
    CHECK_CALLS("MPI_Gather", SERVED);
    exchange_run(exchange_for(ring, ALLTOALL, NONBLOCKING, TINY, 0));
}

/* Rank 0 sends rank 1 more than a slot holds, and the others nothing. */
static void empty_blocks_leave_nothing_behind(void)
{
    enum { CALLS = 400, LEAST_PER_MESSAGE = 32 };
    int sent[TOPOLOGY_RANKS] = {0, LONG}, places[TOPOLOGY_RANKS] = {0};
    char *data = allocate(LONG);
    size_t before = 0;
    for (int call = 0; call < 2 * CALLS; call++) {
        if (call == CALLS)
            before = mallinfo2().uordblks;
        MPI_Scatterv(data, sent, places, MPI_BYTE, world_rank == 0 ? MPI_IN_PLACE : data,
                     sent[world_rank], MPI_BYTE, 0, MPI_COMM_WORLD);
    }
    CHECK(world_rank < 2 || mallinfo2().uordblks < before + (size_t)CALLS * LEAST_PER_MESSAGE);
    CHECK_CALLS("MPI_Scatterv", SERVED);
    free(data);
}

/* Once rank 1 has its block, the root is inside the call, and stays there until rank 2 comes. */
static void *free_type_between_ranks(void *type)
{
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(type);
    MPI_Type_vector(2, 1, 7, MPI_CHAR, type); /* which takes over the handle and the memory */
    MPI_Type_commit(type);
    MPI_Sendrecv_replace((char[8]){0}, 1, *(MPI_Datatype *)type, 0, 0, 0, 0, MPI_COMM_SELF,
                         MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
    return NULL;
}

static void another_thread_may_free_the_type_of_a_blocking_call(void)
{
    enum { INTS_EACH = 100000 };
    int *all = allocate(sizeof(int) * 2 * INTS_EACH * world_size),
        *own = allocate(sizeof(int) * INTS_EACH);
    MPI_Datatype every_other, type;
    pthread_t thread;
    for (int i = 0; i < 2 * INTS_EACH * world_size; i++)
        all[i] = i;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other);
    MPI_Type_commit(&every_other);
    type = every_other;
    if (world_rank == 0)
        CHECK(pthread_create(&thread, NULL, free_type_between_ranks, &type) == 0);
    if (world_rank == 2)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Scatter(all, INTS_EACH, every_other, own, INTS_EACH, MPI_INT, 0, ring->comm);
    if (world_rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (world_rank == 0)
        pthread_join(thread, NULL);
    for (int i = 0; i < INTS_EACH; i++)
        CHECK_EQUAL(own[i], 2 * (world_rank * INTS_EACH + i));
    CHECK_CALLS("MPI_Scatter", SERVED);
    MPI_Type_free(&type);
    free(all);
    free(own);
}

void habit_cases(void)
{
    int level;
    MPI_Query_thread(&level);
    RUN_SERVED(a_block_may_be_sent_from_its_own_place_under_another_type);
    RUN_SERVED(displacements_of_bytes_may_be_addresses);
    RUN(messages_match_after_ranks_have_taken_different_paths);
    RUN(empty_blocks_leave_nothing_behind);
    if (getenv("MPIR_CVAR_COLL_ALIAS_CHECK") || host_is("Open MPI"))
        RUN_SERVED(aliased_buffers_work_if_the_host_lets_them_pass);
    if (level == MPI_THREAD_MULTIPLE && world_size > 2)
        RUN_SERVED(another_thread_may_free_the_type_of_a_blocking_call);
}
