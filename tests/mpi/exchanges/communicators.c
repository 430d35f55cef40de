/* Communicators other than the ring, and those that the library must leave to the host. */
#include "exchanges.h"

#include <stdlib.h>

static void check_and_free(struct topology *topology, enum exchange_kind last)
{
    run_kinds(topology, ALLTOALL, last, TINY);
    run_kinds(topology, ALLTOALL, last, MEDIUM);
    topology_free(topology);
}

static void the_predefined_communicators_are_served(void)
{
    check_and_free(topology_none(MPI_COMM_WORLD), ALLGATHERV);
    check_and_free(topology_none(MPI_COMM_SELF), ALLGATHERV);
}

static void blocks_follow_the_ranks_of_a_split(void)
{
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == 1, -world_rank, &part);
    check_and_free(ring_create(part), NEIGHBOR_ALLTOALLW);
    MPI_Comm_free(&part);
}

/* Nonblocking calls may go to the host until the first blocking one, so only results are checked.
 */
static void a_nonblocking_call_may_be_the_first_after_comm_idup(void)
{
    struct topology *copy = allocate(sizeof *copy);
    MPI_Request request;
    *copy = *ring;
    MPI_Comm_idup(ring->comm, &copy->comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    struct exchange first = exchange_for(copy, NEIGHBOR_ALLTOALLV, NONBLOCKING, MEDIUM, 0);
    exchange_prepare(&first);
    exchange_fill(&first);
    CHECK_SUCCESS(arguments_issue(&first.arguments, &first.request));
    forget_calls();
    check_and_free(copy, NEIGHBOR_ALLTOALLW);
    first.pattern.topology = ring;
    exchange_finish(&first);
    exchange_release(&first);
}

/* Rank 0 of the world is one group, and is the root. Every block is one int, which is 100 times the
 * sender's world rank, plus its index. */
static void check_between_groups(MPI_Comm inter, enum exchange_kind kind, enum form form)
{
    const bool alone = world_rank == 0,
               sends_one = exchange_traits[kind].spacing[SEND] == ONE_BLOCK;
    const int peers = alone ? world_size - 1 : 1, own_index = alone ? 0 : world_rank - 1;
    int values[DIRECTIONS][TOPOLOGY_RANKS];
    struct arguments call = {kind, form, (kind + form) % 2, .root = alone ? MPI_ROOT : 0,
                             .comm = inter};
    MPI_Request request = MPI_REQUEST_NULL;
    test_context("%s", exchange_traits[kind].names[form]);
    for (enum direction direction = SEND; direction <= RECEIVE; direction++) {
        call.halves[direction] = half_allocate(peers);
        call.halves[direction].buffer = values[direction];
        for (int i = 0; i < peers; i++) {
            half_set(&call.halves[direction], i, 1, kind == ALLTOALLW ? i * (int)sizeof(int) : i,
                     MPI_INT);
            values[direction][i] = direction == SEND ? 100 * world_rank + i : -1;
        }
    }
    CHECK_SUCCESS(arguments_issue(&call, &request));
    if (form == PERSISTENT)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT)
        MPI_Request_free(&request);
    const bool receives = alone ? !is_scatter(kind) : !is_gather(kind);
    for (int i = 0; i < peers; i++)
        CHECK_EQUAL(values[RECEIVE][i],
                    receives ? 100 * (alone ? i + 1 : 0) + (sends_one ? 0 : own_index) : -1);
    CHECK_CALLS(exchange_traits[kind].names[form], FORWARDED);
    half_free(&call.halves[SEND]);
    half_free(&call.halves[RECEIVE]);
}

static void intercommunicators_are_forwarded(void)
{
    MPI_Comm group, inter;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank > 0, 0, &group);
    MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, world_rank > 0 ? 0 : 1, 0, &inter);
    for (enum exchange_kind kind = ALLTOALL; kind <= ALLGATHERV; kind++)
        for (enum form form = BLOCKING; form <= PERSISTENT; form++)
            check_between_groups(inter, kind, form);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&group);
}

void communicator_cases(void)
{
    RUN(the_predefined_communicators_are_served);
    RUN(blocks_follow_the_ranks_of_a_split);
    RUN(a_nonblocking_call_may_be_the_first_after_comm_idup);
    if (world_size > 1)
        RUN(intercommunicators_are_forwarded);
}

static void a_communicator_that_spans_nodes_is_forwarded(void)
{
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        for (int turn = 0; turn < 2 * FORMS; turn++) {
            struct exchange exchange = exchange_for(ring, kind, turn % FORMS, SHORT, turn);
            exchange.by_host = true;
            exchange.large_counts = turn / FORMS;
            exchange_run(exchange);
        }
    }
}

static void the_ranks_of_one_node_are_served(void)
{
    const char *nodes = getenv("TEST_NODES");
    MPI_Comm node;
    CHECK_THAT(nodes, "these cases need launch --nodes");
    MPI_Comm_split(MPI_COMM_WORLD, nodes[2L * world_rank] - '0', 0, &node);
    check_and_free(ring_create(node), NEIGHBOR_ALLTOALLW);
    MPI_Comm_free(&node);
}

void node_cases(void)
{
    RUN(a_communicator_that_spans_nodes_is_forwarded);
    RUN(the_ranks_of_one_node_are_served);
}
