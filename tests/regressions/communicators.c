/* Faults around communicators that the suites of docs/outside-suites.md, or a review, once found.
 */
#include "harness.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static void collective_on_a_freed_communicator_is_an_error(void)
{
    MPI_Comm comm, stale;
    int sum = -1;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    CHECK_COMM(comm, SERVED);
    stale = comm;
    MPI_Comm_free(&comm);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Barrier(stale), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, stale), MPI_ERR_COMM);
    CHECK_EQUAL(sum, -1);
}

enum { SPLITTERS = 3, SPLITS = 4 };
static atomic_int splitting;

static void *split_repeatedly(void *comm)
{
    for (int i = 0; i < SPLITS; i++) {
        MPI_Comm reversed;
        int rank;
        CHECK_SUCCESS(MPI_Comm_split(*(MPI_Comm *)comm, 0, -world_rank, &reversed));
        MPI_Comm_rank(reversed, &rank);
        CHECK_EQUAL(rank, world_size - 1 - world_rank);
        MPI_Comm_free(&reversed);
    }
    splitting--;
    return NULL;
}

/* On a crowded node MPI_Comm_dup goes through the host's MPI_Comm_idup, but must not on one rank:
 * MPICH then spins for a context id, holding the lock that the other threads need to yield one. */
static void self_is_duplicated_while_other_threads_make_communicators(void)
{
    pthread_t threads[SPLITTERS];
    MPI_Comm comms[SPLITTERS];
    splitting = SPLITTERS;
    for (int i = 0; i < SPLITTERS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < SPLITTERS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, split_repeatedly, &comms[i]), 0);
    do {
        MPI_Comm copy;
        CHECK_SUCCESS(MPI_Comm_dup(MPI_COMM_SELF, &copy));
        CHECK_COMM(copy, SERVED);
        CHECK_SUCCESS(MPI_Comm_free(&copy));
        sleep_seconds(0.001);
    } while (splitting > 0);
    for (int i = 0; i < SPLITTERS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

static int sum_while_deleting(MPI_Comm comm, int key, void *sum, void *extra)
{
    (void)key, (void)extra;
    int ranks[world_size];
    /* First, since in Intel MPI a message that comes before a rank's callback puts that off. */
    const int result = MPI_Allreduce(&(int){1}, sum, 1, MPI_INT, MPI_SUM, comm);
    MPI_Allgather(&world_rank, 1, MPI_INT, ranks, 1, MPI_INT, comm);
    for (int rank = 0; rank < world_size; rank++)
        CHECK_EQUAL(ranks[rank], rank);
    return result;
}

/* A request puts a communicator's callbacks off, here on the first `holders` ranks. */
static void free_while_held(MPI_Comm comm, int *sum, int holders, enum route route)
{
    MPI_Request request;
    MPI_Comm alone;
    int one = 1;
    *sum = 0;
    forget_calls();
    if (world_rank < holders)
        MPI_Send_init(&one, 1, MPI_INT, next_rank(), 0, comm, &request);
    MPI_Comm_free(&comm);
    if (world_rank < holders)
        MPI_Request_free(&request);
    CHECK_EQUAL(*sum, world_size);
    CHECK_CALLS("MPI_Allreduce", route);
    CHECK_CALLS("MPI_Allgather", route);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank, 0, &alone); /* it gets the same handle */
    MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, alone);
    CHECK_EQUAL(one, 1);
    MPI_Comm_free(&alone);
}

static void a_late_delete_callback_may_use_its_communicator(void)
{
    MPI_Comm parent, comm;
    MPI_Group everybody;
    int key, sum;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, sum_while_deleting, &key, NULL);
    MPI_Comm_group(MPI_COMM_WORLD, &everybody);
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    MPI_Comm_set_attr(parent, key, &sum);
    for (int holders = 1; holders <= world_size; holders += world_size - 1) {
        MPI_Comm_dup(parent, &comm);
        free_while_held(comm, &sum, holders, SERVED);
        MPI_Request request;
        MPI_Comm_idup(parent, &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        /* Intel MPI may put a callback off on some ranks only, so nothing is set up in one. */
        free_while_held(comm, &sum, holders, host_is("Intel") ? FORWARDED : SERVED);
        MPI_Comm_create_from_group(everybody, "late", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Comm_set_attr(comm, key, &sum);
        MPI_Barrier(comm);
        free_while_held(comm, &sum, holders, SERVED);
    }
    MPI_Comm_free(&parent);
    MPI_Group_free(&everybody);
    MPI_Comm_free_keyval(&key);
}

static void a_message_at_an_absolute_address_is_replaced(void)
{
    MPI_Aint address;
    MPI_Datatype type;
    int value = world_rank;
    MPI_Get_address(&value, &address);
    MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, next_rank(), 0, previous_rank(), 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, previous_rank());
    MPI_Type_free(&type);
}

static int broadcast_while_deleting(MPI_Datatype type, int key, void *values, void *extra)
{
    (void)key, (void)extra;
    return MPI_Bcast(values, 1, type, 0, MPI_COMM_WORLD);
}

static void a_types_delete_callback_may_use_it(void)
{
    MPI_Datatype type;
    int key, values[4] = {0};
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, broadcast_while_deleting, &key, NULL);
    MPI_Type_create_hvector(2, 1, 2 * sizeof(int), MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(values, 1, type, 0, MPI_COMM_WORLD);
    MPI_Type_set_attr(type, key, values);
    MPI_Type_free(&type);
    MPI_Type_create_hvector(4, 1, sizeof(int), MPI_INT, &type); /* it gets the same handle */
    MPI_Type_commit(&type);
    for (int i = 0; i < LENGTH(values); i++)
        values[i] = world_rank == 0 ? i : -1;
    MPI_Bcast(values, 1, type, 0, MPI_COMM_WORLD);
    CHECK_BYTES(values, ((int[]){0, 1, 2, 3}), sizeof values);
    CHECK_CALLS("MPI_Bcast", SERVED);
    MPI_Type_free(&type);
    MPI_Type_free_keyval(&key);
}

static void bystanders_of_a_broadcast_between_groups_may_pass_nothing(void)
{
    MPI_Comm half, inter;
    const int side = world_rank % 2, root = side ? 0 : world_rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    int value = world_rank == 0 ? 7 : 0, others = 0;
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - side, 5, &inter);
    MPI_Bcast(&value, root != MPI_PROC_NULL, MPI_INT, root, inter);
    MPI_Allreduce(&(int){1}, &others, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQUAL(value, root == MPI_PROC_NULL ? 0 : 7);
    CHECK_EQUAL(others, (world_size + side) / 2);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

static void a_wait_leaves_the_error_field_alone(void)
{
    MPI_Request request;
    MPI_Status status = {.MPI_ERROR = 77};
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK_EQUAL(status.MPI_ERROR, 77);
    CHECK_CALLS("MPI_Ibarrier", SERVED);
}

/* Open MPI 5's Fortran bindings store up to this far into the request of a persistent collective.
 */
static void a_persistent_request_has_room_for_what_fortran_stores(void)
{
    if (!host_is("Open MPI v5"))
        return;
    int in = 0, out = 0, *none = calloc((size_t)world_size, sizeof *none);
    MPI_Request request;
    void *object = NULL;
    MPI_Alltoallv_init(&in, none, none, MPI_INT, &out, none, none, MPI_INT, MPI_COMM_WORLD,
                       MPI_INFO_NULL, &request);
    memcpy(&object, &request, sizeof(MPI_Request));
    CHECK(malloc_usable_size(object) >= 280);
    MPI_Request_free(&request);
    CHECK_CALLS("MPI_Alltoallv_init", SERVED);
    free(none);
}

/* MPICH falls back on the world's handler only while that of MPI_COMM_SELF has never been set. */
static void the_worlds_handler_takes_errors_that_have_no_object(void)
{
    MPI_Datatype type;
    if (!host_is("MPICH Version"))
        return;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_MULTIPLE);
    RUN(the_worlds_handler_takes_errors_that_have_no_object);
    RUN_SERVED(a_persistent_request_has_room_for_what_fortran_stores);
    RUN(self_is_duplicated_while_other_threads_make_communicators);
    RUN(a_late_delete_callback_may_use_its_communicator);
    RUN(a_message_at_an_absolute_address_is_replaced);
    RUN(a_types_delete_callback_may_use_it);
    RUN(bystanders_of_a_broadcast_between_groups_may_pass_nothing);
    RUN(a_wait_leaves_the_error_field_alone);
    if (sizeof(MPI_Comm) == sizeof(int)) /* a stale address cannot be recognised */
        RUN(collective_on_a_freed_communicator_is_an_error);
    return test_finalize();
}
