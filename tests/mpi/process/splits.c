/* MPI_Comm_split and MPI_Comm_create on a crowded node of at least three ranks. The host makes
 * the communicators, and their collectives are served. */
#include "support/workload.h"

#include <limits.h>

#define WORLD MPI_COMM_WORLD

static MPI_Comm parent; /* with all that a result must, or must not, inherit */
static int key;

/* Checks a result and frees it. */
static void check_made(MPI_Comm comm, int size, int rank)
{
    int number, found, topology;
    char name[MPI_MAX_OBJECT_NAME];
    void *value;
    MPI_Errhandler handler;
    MPI_Comm_size(comm, &number);
    CHECK_EQUAL(number, size);
    MPI_Comm_rank(comm, &number);
    CHECK_EQUAL(number, rank);
    MPI_Comm_get_attr(comm, key, &value, &found);
    MPI_Topo_test(comm, &topology);
    MPI_Comm_get_name(comm, name, &number);
    CHECK(!found && topology == MPI_UNDEFINED && number == 0);
    MPI_Comm_get_errhandler(comm, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
    CHECK_COMM(comm, SERVED);
    sum_ranks(comm, 4);
    MPI_Comm_free(&comm);
}

static MPI_Comm split(int color, int order)
{
    MPI_Comm comm;
    forget_calls();
    CHECK_SUCCESS(MPI_Comm_split(parent, color, order, &comm));
    CHECK_CALLS("MPI_Comm_split", FORWARDED);
    return comm;
}

static MPI_Comm create(int first, int last)
{
    MPI_Comm comm;
    MPI_Group everybody, group = MPI_GROUP_EMPTY;
    MPI_Comm_group(WORLD, &everybody);
    if (first >= 0)
        MPI_Group_range_incl(everybody, 1, (int[][3]){{first, last, first > last ? -1 : 1}},
                             &group);
    forget_calls();
    CHECK_SUCCESS(MPI_Comm_create(parent, group, &comm));
    CHECK_CALLS("MPI_Comm_create", FORWARDED);
    if (comm != MPI_COMM_NULL) /* MPICH 4.0 does not pass the handler on here */
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (first >= 0)
        MPI_Group_free(&group);
    MPI_Group_free(&everybody);
    return comm;
}

static void the_whole_world_in_order_is_served(void)
{
    check_made(split(7, 0), world_size, world_rank);
    check_made(split(0, 10 * world_rank - 15), world_size, world_rank);
    check_made(create(0, world_size - 1), world_size, world_rank);
}

static void each_rank_alone_is_served(void)
{
    check_made(split(world_size - world_rank, 0), 1, 0);
    check_made(create(world_rank, world_rank), 1, 0);
    const MPI_Comm some = split(world_rank ? MPI_UNDEFINED : 0, 0);
    const MPI_Comm others = create(world_rank ? world_rank : -1, world_rank);
    CHECK((world_rank ? some : others) == MPI_COMM_NULL);
    check_made(world_rank ? others : some, 1, 0);
}

static void any_other_outcome_is_served(void)
{
    const int last = world_size - 1;
    check_made(split(0, -world_rank), world_size, last - world_rank);
    check_made(create(last, 0), world_size, last - world_rank);
    check_made(split(world_rank > 0, 0), world_rank ? last : 1, world_rank ? world_rank - 1 : 0);
    const MPI_Comm rest = split(world_rank ? 0 : MPI_UNDEFINED, 0);
    if (world_rank > 0)
        check_made(rest, last, world_rank - 1);
    else
        CHECK(rest == MPI_COMM_NULL);
}

static void keys_may_lie_at_both_ends_of_their_range(void)
{
    const int last = world_size - 1;
    const int order = world_rank == 0 ? INT_MAX : world_rank == last ? INT_MIN : 0;
    MPI_Comm comm = split(INT_MAX, order);
    int rank = world_rank == 0 ? last : world_rank == last ? 0 : world_rank, ranks[world_size];
    MPI_Allgather(&world_rank, 1, MPI_INT, ranks, 1, MPI_INT, comm);
    for (int i = 0; i < world_size; i++)
        CHECK_EQUAL(ranks[i], i == 0 ? last : i == last ? 0 : i);
    check_made(comm, world_size, rank);
}

static void equal_keys_keep_the_parents_order(void)
{
    const MPI_Comm ordered = parent;
    const int reversed_rank = world_size - 1 - world_rank;
    parent = split(0, reversed_rank);
    check_made(split(0, 0), world_size, reversed_rank);
    check_made(split(0, world_rank), world_size, world_rank);
    MPI_Comm_free(&parent);
    parent = ordered;
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    MPI_Cart_create(WORLD, 1, &world_size, (int[]){0}, 0, &parent);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(parent, key, &key);
    MPI_Comm_set_name(parent, "parent");
    MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
    RUN(the_whole_world_in_order_is_served);
    RUN(each_rank_alone_is_served);
    RUN(any_other_outcome_is_served);
    RUN(keys_may_lie_at_both_ends_of_their_range);
    RUN(equal_keys_keep_the_parents_order);
    MPI_Comm_free(&parent);
    MPI_Comm_free_keyval(&key);
    return test_finalize();
}
