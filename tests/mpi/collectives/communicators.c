/* Communicators from every constructor, and intercommunicators. */
#include "collectives.h"
#include "support/system.h"
#include "support/workload.h"

#include <stdlib.h>

static void use(const char *name, MPI_Comm comm)
{
    struct operand operand = user_operand(DENSE_ORDERED);
    test_subject(name);
    forget_calls();
    struct call call = {.form = NONBLOCKING, .comm = comm, .operand = &operand};
    run_collectives(BARRIER, ALLREDUCE, call, 24);
    call.form = BLOCKING;
    run_collectives(BARRIER, ALLREDUCE, call, 24);
    CHECK_COMM(comm, SERVED);
    check_collectives(ALLREDUCE, NONBLOCKING, SERVED);
    check_collectives(ALLREDUCE, BLOCKING, SERVED);
    user_operand_free(&operand);
}

static void use_and_free(const char *name, MPI_Comm *comm)
{
    if (*comm == MPI_COMM_NULL)
        return;
    use(name, *comm);
    MPI_Comm_free(comm); /* the next one gets the same handle */
}

static void every_constructor_gives_a_served_communicator(void)
{
    MPI_Comm world = MPI_COMM_WORLD, comm;
    MPI_Group everybody, all_but_first;
    MPI_Comm_group(world, &everybody);
    MPI_Group_excl(everybody, 1, (int[]){0}, &all_but_first);
    use("MPI_COMM_SELF", MPI_COMM_SELF);
    MPI_Comm_dup_with_info(world, MPI_INFO_NULL, &comm);
    use_and_free("MPI_Comm_dup_with_info", &comm);
    MPI_Comm_split(world, world_rank == 1 ? MPI_UNDEFINED : world_rank % 2, -world_rank, &comm);
    use_and_free("MPI_Comm_split", &comm);
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    use_and_free("MPI_Comm_split_type", &comm);
    MPI_Comm_create(world, all_but_first, &comm);
    use_and_free("MPI_Comm_create", &comm);
    if (world_rank > 0)
        MPI_Comm_create_group(world, all_but_first, 3, &comm);
    use_and_free("MPI_Comm_create_group", &comm);
    MPI_Group_free(&everybody);
    MPI_Group_free(&all_but_first);
}

static void every_topology_gives_a_served_communicator(void)
{
    MPI_Comm world = MPI_COMM_WORLD, grid, comm;
    int next = next_rank(), previous = previous_rank(), one = 1, no_edges[64] = {0};
    MPI_Cart_create(world, 2, (int[]){world_size, 1}, (int[]){1, 0}, 1, &grid);
    MPI_Cart_sub(grid, (int[]){1, 0}, &comm);
    use_and_free("MPI_Cart_create", &grid);
    use_and_free("MPI_Cart_sub", &comm);
    MPI_Graph_create(world, world_size, no_edges, no_edges, 0, &comm);
    use_and_free("MPI_Graph_create", &comm);
    MPI_Dist_graph_create_adjacent(world, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL, 0,
                                   &comm);
    use_and_free("MPI_Dist_graph_create_adjacent", &comm);
    MPI_Dist_graph_create(world, 1, &world_rank, &one, &next, &one, MPI_INFO_NULL, 0, &comm);
    use_and_free("MPI_Dist_graph_create", &comm);
}

/* The ranks of such a result are worked out from the parent's, without asking the host. */
static void parts_of_a_reversed_parent_keep_their_order(void)
{
    MPI_Comm parent, comm;
    MPI_Group whole, reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &parent);
    MPI_Comm_group(parent, &whole);
    MPI_Group_range_incl(whole, 1, (int[][3]){{world_size - 1, world_size > 2, -1}}, &reversed);
    MPI_Cart_create(parent, 1, (int[]){world_size - (world_size > 2)}, (int[]){0}, 0, &comm);
    use_and_free("a shorter grid", &comm);
    MPI_Comm_create(parent, reversed, &comm);
    use_and_free("a reversed part", &comm);
    for (int round = 0; round < 2; round++) { /* a rank outside the group gets MPI_COMM_NULL */
        MPI_Comm_create_group(parent, round ? whole : reversed, 3, &comm);
        use_and_free("a group, with the same tag again", &comm);
    }
    MPI_Comm_split(MPI_COMM_SELF, 0, 0, &comm);
    use_and_free("a part of one rank", &comm);
    MPI_Group_free(&whole);
    MPI_Group_free(&reversed);
    MPI_Comm_free(&parent);
}

static void a_nonblocking_duplicate_is_served_after_a_blocking_collective(void)
{
    struct operand operand = predefined_operand(MPI_INT, MPI_SUM);
    struct call early = {ALLREDUCE, NONBLOCKING, MPI_COMM_NULL, &operand, .count = 3};
    MPI_Request request;
    MPI_Comm_idup(MPI_COMM_WORLD, &early.comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    call_prepare(&early);
    call_start(&early);
    MPI_Barrier(early.comm);
    use("MPI_Comm_idup", early.comm);
    MPI_Wait(&early.request, MPI_STATUS_IGNORE);
    call_check(&early);
    call_release(&early);
    MPI_Comm_free(&early.comm);
}

static void check_across_groups(MPI_Comm inter, int side)
{
    MPI_Request request;
    int value = 1 << world_rank, others = 0, sum = 0, word = world_rank, done;
    for (int rank = 1 - side; rank < world_size; rank += 2)
        others += 1 << rank;
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQUAL(sum, others);
    int root = side == 0 ? 0 : world_rank == 1 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Bcast(&word, 1, MPI_INT, root, inter);
    CHECK_EQUAL(word, side == 0 ? 1 : world_rank);
    sum = 0;
    MPI_Ireduce(&value, &sum, 1, MPI_INT, MPI_SUM, root, inter, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, world_rank == 1 ? others : 0);
    MPI_Barrier(inter);
    CHECK_COMM(inter, FORWARDED);
    CHECK_CALLS("MPI_Allreduce", FORWARDED);
    CHECK_CALLS("MPI_Ireduce", FORWARDED);

    beacons_reset();
    if (world_rank == 1)
        beacon_await(0);
    MPI_Ibarrier(inter, &request);
    for (int i = 0; i < 50 && world_rank == 0; i++) {
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
    }
    beacon_raise();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void intercommunicators_give_the_other_groups_data(void)
{
    MPI_Comm half, inter, merged;
    int side = world_rank % 2;
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - side, 5, &inter);
    forget_calls();
    check_across_groups(inter, side);
    MPI_Intercomm_merge(inter, side == 0, &merged);
    use_and_free("MPI_Intercomm_merge", &merged);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

static int reduce_while_freeing(MPI_Comm comm, int key, void *value, void *state)
{
    (void)key, (void)state;
    return MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_SUM, comm);
}

static void a_delete_callback_may_use_its_communicator(void)
{
    MPI_Comm comm;
    int key, value = 1;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, reduce_while_freeing, &key, NULL);
    MPI_Comm_set_attr(comm, key, &value);
    use_and_free("with a callback", &comm);
    CHECK_EQUAL(value, world_size);
    MPI_Comm_free_keyval(&key);
}

/* A duplicate may take over from the last one freed, which need not be the same on all ranks. */
static void duplicates_may_be_freed_in_different_orders(void)
{
    MPI_Comm older, newer, next;
    for (int round = 0; round < 2; round++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &older);
        MPI_Comm_dup(MPI_COMM_WORLD, &newer);
        use("the older", older);
        use("the newer", newer);
        const bool reversed = round == 1 && world_rank == 0;
        MPI_Comm_free(reversed ? &newer : &older);
        MPI_Comm_free(reversed ? &older : &newer);
        MPI_Comm_dup(MPI_COMM_WORLD, &next);
        use_and_free("the next", &next);
    }
}

static int sum_on_the_parent(MPI_Comm parent, int key, void *extra, void *value, void *copy,
                             int *copied)
{
    (void)key, (void)extra, (void)value, (void)copy;
    sum_ranks(parent, 1);
    *copied = false;
    return MPI_SUCCESS;
}

static void a_copy_callback_may_use_the_parent(void)
{
    MPI_Comm parent, comm;
    int key;
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    MPI_Comm_create_keyval(sum_on_the_parent, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(parent, key, NULL);
    MPI_Comm_dup_with_info(parent, MPI_INFO_NULL, &comm);
    use_and_free("the duplicate", &comm);
    use_and_free("the parent", &parent);
    MPI_Comm_free_keyval(&key);
}

/* An unused one is freed without a word to the peers, and its memory goes to the next at once. */
static void unused_communicators_may_come_and_go_among_used_ones(void)
{
    enum { LIVE = 5 };
    MPI_Comm comms[LIVE];
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < LIVE; i++)
            MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        sum_ranks_nonblocking(comms[round]);
        sum_ranks(comms[round + 1], 1000);
        for (int i = 0; i < LIVE; i++)
            MPI_Comm_free(&comms[(i + world_rank) % LIVE]);
    }
    CHECK_CALLS("MPI_Iallreduce", SERVED);
    CHECK_CALLS("MPI_Allreduce", SERVED);
}

/* Its record is made at its first use, from that of a parent that may be gone by then. Only some
 * ranks' parents have an attribute, and on those it is made at once. */
static void a_duplicate_may_be_first_used_after_its_parent_is_freed(void)
{
    MPI_Comm parent, first, second, unused;
    int key;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &parent);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    if (world_rank == 1)
        MPI_Comm_set_attr(parent, key, NULL);
    MPI_Comm_dup(parent, &first);
    MPI_Comm_dup(parent, &unused);
    MPI_Comm_dup(parent, &second);
    MPI_Comm_free(&parent);
    MPI_Comm_free(&unused);
    use_and_free("the second", &second);
    use_and_free("the first", &first);
    MPI_Comm_free_keyval(&key);
}

/* Only the root takes no step in the reduction. The others have then used their teams, so its own
 * must not go to another communicator at once. In those, the root of a broadcast runs ahead. */
static void a_call_that_one_rank_refuses_leaves_later_communicators_alone(void)
{
    MPI_Comm comm;
    int value = 1;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_EQUAL(MPI_Reduce(&value, NULL, 1, MPI_INT, MPI_SUM, 0, comm) == MPI_SUCCESS,
                world_rank > 0);
    MPI_Comm_free(&comm);
    for (int round = 0; round < 40; round++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        value = world_rank == 0 ? round : -1;
        if (world_rank > 0)
            sleep_seconds(0.002);
        MPI_Bcast(&value, 1, MPI_INT, 0, comm);
        CHECK_EQUAL(value, round);
        MPI_Comm_free(&comm);
    }
    CHECK_CALLS("MPI_Bcast", SERVED);
}

void communicator_cases(void)
{
    RUN(every_constructor_gives_a_served_communicator);
    RUN(every_topology_gives_a_served_communicator);
    RUN(parts_of_a_reversed_parent_keep_their_order);
    RUN(a_nonblocking_duplicate_is_served_after_a_blocking_collective);
    if (world_size > 1)
        RUN(intercommunicators_give_the_other_groups_data);
    RUN(a_delete_callback_may_use_its_communicator);
    RUN(a_copy_callback_may_use_the_parent);
    RUN(a_duplicate_may_be_first_used_after_its_parent_is_freed);
    RUN(unused_communicators_may_come_and_go_among_used_ones);
    if (!getenv("TEST_NODES") && !getenv("SHMLANE_CHECK"))
        RUN_SERVED(a_call_that_one_rank_refuses_leaves_later_communicators_alone);
    RUN(duplicates_may_be_freed_in_different_orders);
}
