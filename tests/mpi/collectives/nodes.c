/* Jobs that span nodes. The launcher tells each rank's node in TEST_NODES. */
#include "collectives.h"
#include "support/workload.h"

#include <stdlib.h>

static int node_of(int rank)
{
    const char *nodes = getenv("TEST_NODES");
    CHECK_THAT(nodes, "these cases need launch --nodes");
    return nodes[2L * rank] - '0';
}

int most_ranks_on_a_node(void)
{
    int most = 0;
    for (int one = 0; one < world_size; one++) {
        int count = 0;
        for (int other = 0; other < world_size; other++)
            count += node_of(one) == node_of(other);
        most = count > most ? count : most;
    }
    return most;
}

static bool some_node_holds_several_ranks(void)
{
    return most_ranks_on_a_node() > 1;
}

/* Of a blocking collective up to the reduce-scatters, with an op that commutes. */
static enum route route_of(enum kind kind)
{
    return most_ranks_on_a_node() > (kind < REDUCE_SCATTER ? 1 : 2) ? SERVED : FORWARDED;
}

static void run_in_world(enum kind first, enum kind last, struct call call, int bytes)
{
    call.comm = MPI_COMM_WORLD;
    for (enum kind kind = first; kind <= last; kind++) {
        call.by_host = route_of(kind) == FORWARDED;
        run_collectives(kind, kind, call, bytes);
        CHECK_CALLS(call_name(kind, BLOCKING), route_of(kind));
    }
}

static void commutative_collectives_have_legs_between_nodes(void)
{
    struct operand operands[] = {predefined_operand(MPI_DOUBLE, MPI_SUM),
                                 predefined_operand(MPI_SHORT_INT, MPI_MINLOC),
                                 user_operand(HOLES_COMMUTATIVE)};
    enum route route = some_node_holds_several_ranks() ? SERVED : FORWARDED;
    for (int i = 0; i < LENGTH(operands); i++)
        for (int bytes = i == 0 ? 0 : 8; bytes < (i == 0 ? 3000000 : 5000); bytes = 500 * bytes + 8)
            run_in_world(BARRIER, REDUCE_SCATTER_BLOCK,
                         (struct call){.operand = &operands[i], .seed = i}, bytes);
    user_operand_free(&operands[2]);
    CHECK_COMM(MPI_COMM_WORLD, route);
}

/* Three pieces of 1 MiB and a bit use both sets of a leader's arrays, and the first set again. */
static void long_vectors_cross_in_pieces(void)
{
    const struct operand operands[] = {predefined_operand(MPI_LONG, MPI_SUM),
                                       predefined_operand(MPI_DOUBLE_INT, MPI_MAXLOC)};
    const enum route route = some_node_holds_several_ranks() ? SERVED : FORWARDED;
    for (int i = 0; i < LENGTH(operands); i++) {
        struct call call = {
            .comm = MPI_COMM_WORLD, .operand = &operands[i], .by_host = route == FORWARDED};
        run_in_world(REDUCE_SCATTER, REDUCE_SCATTER_BLOCK, call, 3200000);
        call.count = 3200000 / (int)operands[i].extent;
        for (call.root = 0; call.root < world_size; call.root++) {
            for (call.collective = BCAST; call.collective <= (call.root < 2 ? ALLREDUCE : REDUCE);
                 call.collective++) {
                call.in_place = call.collective != BCAST && (call.root + i) % 2;
                call_run(call);
            }
        }
    }
    for (enum kind kind = BCAST; kind <= ALLREDUCE; kind++)
        CHECK_CALLS(call_name(kind, BLOCKING), route);
}

static void a_root_need_not_lead_its_node(void)
{
    struct operand operand = predefined_operand(MPI_INT, MPI_SUM);
    for (int root = 0; root < world_size; root++) {
        struct call call = {BCAST,      BLOCKING,     MPI_COMM_WORLD, &operand,
                            .count = 9, .root = root, .seed = root};
        call_run(call);
        call.collective = REDUCE;
        call_run(call);
        call.in_place = true;
        call_run(call);
    }
}

/* Some hosts compare unsigned integers as signed. */
static void unsigned_maxima_are_right_between_nodes(void)
{
    const MPI_Datatype types[] = {MPI_UNSIGNED_CHAR, MPI_UINT16_T, MPI_UNSIGNED, MPI_UNSIGNED_LONG};
    for (int i = 0; i < LENGTH(types); i++) {
        struct operand operand = predefined_operand(types[i], i % 2 ? MPI_MIN : MPI_MAX);
        run_collectives(REDUCE, REDUCE_SCATTER_BLOCK,
                        (struct call){.comm = MPI_COMM_WORLD, .operand = &operand}, 300);
    }
}

static void everything_else_keeps_rank_order(void)
{
    struct operand operand = user_operand(DENSE_ORDERED);
    struct call call = {.comm = MPI_COMM_WORLD, .operand = &operand, .by_host = true};
    run_collectives(REDUCE, ALLGATHERV, call, 500);
    for (call.form = NONBLOCKING; call.form <= PERSISTENT; call.form++)
        run_collectives(BARRIER, ALLREDUCE, call, 500);
    user_operand_free(&operand);
    CHECK_CALLS("MPI_Iallreduce", FORWARDED);
}

static void count_on_window(MPI_Comm comm, enum route route)
{
    MPI_Win win;
    long *counter, one = 1;
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    forget_calls();
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, comm, &counter, &win);
    CHECK_WINDOW(win, route);
    *counter = 0;
    MPI_Win_fence(0, win);
    MPI_Accumulate(&one, 1, MPI_LONG, size - 1, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(*counter, rank == size - 1 ? size : 0);
    CHECK_CALLS("MPI_Accumulate", route);
    MPI_Win_free(&win);
}

static void only_windows_within_a_node_are_served(void)
{
    struct operand operand = user_operand(DENSE_ORDERED);
    MPI_Comm node;
    count_on_window(MPI_COMM_WORLD, FORWARDED);
    MPI_Comm_split(MPI_COMM_WORLD, node_of(world_rank), 0, &node);
    count_on_window(node, SERVED);
    run_collectives(BARRIER, EXSCAN,
                    (struct call){.form = NONBLOCKING, .comm = node, .operand = &operand}, 100);
    check_collectives(EXSCAN, NONBLOCKING, SERVED);
    MPI_Comm_free(&node);
    user_operand_free(&operand);
}

static void a_communicator_in_another_order_finds_its_own_leaders(void)
{
    struct operand operand = predefined_operand(MPI_LONG, MPI_BXOR);
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, (world_size + 1 - world_rank) % world_size, &comm);
    run_collectives(BARRIER, REDUCE_SCATTER_BLOCK, (struct call){.comm = comm, .operand = &operand},
                    200);
    CHECK_COMM(comm, some_node_holds_several_ranks() ? SERVED : FORWARDED);
    MPI_Comm_free(&comm);
}

static void a_communicator_of_one_rank_from_each_node_is_the_hosts(void)
{
    MPI_Comm comm;
    int earlier = 0;
    for (int rank = 0; rank < world_rank; rank++)
        earlier += node_of(rank) == node_of(world_rank);
    MPI_Comm_split(MPI_COMM_WORLD, earlier > 0 ? MPI_UNDEFINED : 0, 0, &comm);
    if (comm == MPI_COMM_NULL)
        return;
    sum_ranks(comm, 5);
    CHECK_COMM(comm, FORWARDED);
    CHECK_CALLS("MPI_Allreduce", FORWARDED);
    MPI_Comm_free(&comm);
}

/* The first collective on a communicator makes another one, of the nodes' leaders. */
static void a_host_without_spare_communicators_carries_the_calls(void)
{
    static MPI_Comm hoard[70000];
    for (int hoarders = 1; hoarders <= world_size; hoarders += world_size - 1) {
        MPI_Comm comm;
        MPI_Errhandler handler;
        int held = 0;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
        while (world_rank < hoarders && MPI_Comm_dup(MPI_COMM_SELF, &hoard[held]) == MPI_SUCCESS)
            CHECK(++held < LENGTH(hoard));
        MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
        sum_ranks(comm, 5);
        CHECK_COMM(comm, FORWARDED);
        MPI_Comm_get_errhandler(comm, &handler);
        CHECK(handler == MPI_ERRORS_ARE_FATAL);
        MPI_Errhandler_free(&handler);
        while (held > 0)
            MPI_Comm_free(&hoard[--held]);
        sum_ranks(comm, 5);
        MPI_Comm_free(&comm);
    }
    CHECK_CALLS("MPI_Allreduce", FORWARDED);
}

/* Open MPI's MPI_Comm_idup starts nonblocking collectives on the parent as it goes, which must not
 * meet any of ours. The probes leave it at different steps on different ranks. */
static void blocking_calls_work_beside_an_unfinished_duplicate(void)
{
    enum { ROUNDS = 32, LONG_SUM = 6000 };
    double *terms = allocate(LONG_SUM * sizeof *terms);
    int ranks[world_size], found;
    for (int round = 0; round < ROUNDS; round++) {
        const bool is_set_up = round % 2;
        MPI_Comm parent, copy;
        MPI_Request request;
        test_context("round %d", round);
        MPI_Comm_dup(MPI_COMM_WORLD, &parent);
        if (is_set_up)
            MPI_Barrier(parent);
        MPI_Comm_idup(parent, &copy, &request);
        for (int i = 0; i <= round / 2 % 4; i++) {
            sleep_seconds(0.0001 * (1 + world_rank));
            MPI_Iprobe(0, 0, parent, &found, MPI_STATUS_IGNORE);
        }
        for (int i = 0; i < LONG_SUM; i++)
            terms[i] = i + world_rank;
        if (round / 8 % 2)
            MPI_Allgather(&world_rank, 1, MPI_INT, ranks, 1, MPI_INT, parent);
        MPI_Allreduce(MPI_IN_PLACE, terms, LONG_SUM, MPI_DOUBLE, MPI_SUM, parent);
        if (round / 8 % 2 == 0)
            MPI_Allgather(&world_rank, 1, MPI_INT, ranks, 1, MPI_INT, parent);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int rank = 0; rank < world_size; rank++)
            CHECK_EQUAL(ranks[rank], rank);
        for (int i = 0; i < LONG_SUM; i++)
            CHECK_EQUAL(terms[i], i * world_size + world_size * (world_size - 1) / 2);
        CHECK_COMM(parent, is_set_up || !host_is("Open MPI") ? SERVED : FORWARDED);
        MPI_Barrier(copy);
        CHECK_COMM(copy, SERVED);
        MPI_Comm_free(&copy);
        MPI_Comm_free(&parent);
    }
    free(terms);
}

/* Open MPI's constructors wait for a duplication that has begun on an older communicator. */
static void a_first_collective_does_not_wait_for_another_unfinished_duplicate(void)
{
    MPI_Comm comm, copy;
    MPI_Request request;
    int sum, found;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (world_rank == 0) {
        MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
        MPI_Iprobe(0, 0, comm, &found, MPI_STATUS_IGNORE);
    }
    MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    if (world_rank != 0)
        MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, world_size * (world_size - 1) / 2);
    CHECK_COMM(comm, host_is("Open MPI") ? FORWARDED : SERVED);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
}

static void groups_of_one_and_of_many_agree_after_a_once_unfinished_duplicate(void)
{
    MPI_Comm half, inter, copy;
    MPI_Request request;
    int sum;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank > 0, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, world_rank == 0, 7, &inter);
    MPI_Comm_idup(inter, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQUAL(sum, world_rank == 0 ? world_size - 1 : 1);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

void node_cases(void)
{
    RUN(commutative_collectives_have_legs_between_nodes);
    RUN(long_vectors_cross_in_pieces);
    RUN(a_root_need_not_lead_its_node);
    if (some_node_holds_several_ranks())
        RUN_SERVED(unsigned_maxima_are_right_between_nodes);
    RUN(everything_else_keeps_rank_order);
    RUN(only_windows_within_a_node_are_served);
    RUN(a_communicator_in_another_order_finds_its_own_leaders);
    RUN(a_communicator_of_one_rank_from_each_node_is_the_hosts);
    if (some_node_holds_several_ranks()) {
        RUN(blocking_calls_work_beside_an_unfinished_duplicate);
        RUN(a_first_collective_does_not_wait_for_another_unfinished_duplicate);
        RUN(groups_of_one_and_of_many_agree_after_a_once_unfinished_duplicate);
    }
    if (!host_is("Open MPI")) /* which ends the job once it has none */
        RUN(a_host_without_spare_communicators_carries_the_calls);
}
