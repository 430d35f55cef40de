/* A user-defined op gets whole vectors, as on the host, unless the communicator has extensions. */
#include "collectives.h"

#include <stdlib.h>

static bool spans_nodes(void)
{
    return getenv("TEST_NODES") != NULL;
}

static enum route route_of(const struct call *call, bool commutes)
{
    int size;
    MPI_Type_size(call->operand->type, &size);
    const bool scatters =
        call->collective == REDUCE_SCATTER || call->collective == REDUCE_SCATTER_BLOCK;
    const bool is_long = size * call->count * (scatters ? world_size : 1) > LONG_WHOLE_BYTES;
    if (getenv("SHMLANE_REPRODUCIBLE"))
        return SERVED;
    if (!spans_nodes())
        return is_long && world_size > FEW_RANKS ? FORWARDED : SERVED;
    if (scatters && most_ranks_on_a_node() <= 2)
        return FORWARDED;
    return !is_long && commutes && call->form == BLOCKING && call->collective < SCAN ? SERVED
                                                                                     : FORWARDED;
}

/* In a reduce-scatter `count` is the shortest block that is not empty. */
static void check_reductions(MPI_Comm comm, enum form form, enum user_operand kind, int count)
{
    struct operand operand = user_operand(kind);
    struct call call = {.form = form, .comm = comm, .operand = &operand, .count = count};
    for (call.collective = REDUCE; call.collective <= EXSCAN; call.collective++) {
        const enum route route =
            route_of(&call, kind == DENSE_COMMUTATIVE || kind == HOLES_COMMUTATIVE);
        call.by_host = route == FORWARDED;
        if ((call.by_host || host_only()) && kind > DENSE_ORDERED) /* MPICH mishandles holes */
            continue;
        call.seed += 3;
        call.in_place = !call.by_host && !host_only() && scramble(call.seed, count + (int)kind) & 1;
        call.root = (count + (int)kind) % world_size;
        forget_calls();
        take_shortest_vector();
        call_run(call);
        const MPI_Count shortest = take_shortest_vector();
        CHECK_THAT(shortest >= count, "the op got %lld elements", (long long)shortest);
        CHECK_CALLS(call_name(call.collective, form), route);
    }
    user_operand_free(&operand);
}

static void check_operands(MPI_Comm comm, enum form form, int count)
{
    for (enum user_operand kind = 0; kind < WIDE_ORDERED; kind++)
        check_reductions(comm, form, kind, count);
}

/* Adds the lists at the place that their first entry names, which is only in a whole one. */
static void add_where_the_head_says(void *in, void *inout, int *count, MPI_Datatype *type)
{
    const int *left = in;
    (void)type;
    CHECK_EQUAL(*count, left[0] + 1);
    ((int *)inout)[left[0]] += left[left[0]];
}

/* In slices of whole cache lines, the last would have one element. */
static void an_op_sees_all_of_65_ints(void)
{
    int list[65] = {[0] = 64, [64] = 1 + world_rank};
    MPI_Op op;
    MPI_Op_create(add_where_the_head_says, true, &op);
    MPI_Allreduce(MPI_IN_PLACE, list, LENGTH(list), MPI_INT, op, MPI_COMM_WORLD);
    CHECK_EQUAL(list[64], world_size * (world_size + 1) / 2);
    CHECK_CALLS("MPI_Allreduce", SERVED);
    MPI_Op_free(&op);
}

static void an_op_sees_all_of_a_short_vector_in_every_form(void)
{
    for (enum form form = BLOCKING; form <= PERSISTENT; form++)
        check_operands(MPI_COMM_WORLD, form, 65);
}

static void an_op_sees_all_of_a_vector_that_no_slot_holds(void)
{
    for (enum form form = BLOCKING; form <= PERSISTENT; form++) {
        check_operands(MPI_COMM_WORLD, form, LONG_WHOLE_BYTES / 8 + 1);
        if (world_size <= FEW_RANKS)
            check_operands(MPI_COMM_WORLD, form, 20011);
    }
}

static void no_algorithm_cuts_the_vector(void)
{
    static const char *const algorithms[] = {"flat", "tree", "slices", "ring", "chain"};
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < LENGTH(algorithms); i++) {
        test_subject(algorithms[i]);
        set_comm_info(comm, "shmlane_algorithm", algorithms[i]);
        for (enum user_operand kind = DENSE_COMMUTATIVE; kind <= DENSE_ORDERED; kind++)
            check_reductions(comm, BLOCKING, kind, 65);
        if (world_size <= FEW_RANKS)
            check_operands(comm, i % 2 ? NONBLOCKING : BLOCKING, LONG_WHOLE_BYTES / 8);
    }
    MPI_Comm_free(&comm);
}

static void with_extensions_a_long_vector_is_served_in_fragments(void)
{
    enum { COUNT = 300000 };
    struct operand operand = user_operand(DENSE_COMMUTATIVE);
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    set_comm_info(comm, "shmlane_extensions", "true");
    take_shortest_vector();
    call_run((struct call){ALLREDUCE, BLOCKING, comm, &operand, .count = COUNT});
    CHECK_CALLS("MPI_Allreduce", SERVED);
    MPI_Count shortest = take_shortest_vector();
    MPI_Allreduce(MPI_IN_PLACE, &shortest, 1, MPI_COUNT, MPI_MIN, MPI_COMM_WORLD);
    CHECK(shortest < COUNT);
    MPI_Comm_free(&comm);
    user_operand_free(&operand);
}

void whole_vector_cases(void)
{
    RUN(an_op_sees_all_of_65_ints);
    RUN(an_op_sees_all_of_a_short_vector_in_every_form);
    RUN(an_op_sees_all_of_a_vector_that_no_slot_holds);
    RUN(no_algorithm_cuts_the_vector);
    RUN_SERVED(with_extensions_a_long_vector_is_served_in_fragments);
}
