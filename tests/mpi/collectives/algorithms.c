/* Every algorithm on every number of ranks up to the job's, and the bits of floating sums. */
#include "collectives.h"

#include <stdlib.h>
#include <string.h>

static const struct algorithm {
    const char *name;
    enum kind first, last; /* where it applies */
} algorithms[] = {
    {"flat", BARRIER, ALLGATHERV},
    {"tree", BARRIER, ALLGATHERV},
    {"slices", REDUCE, REDUCE_SCATTER_BLOCK},
    {"ring", REDUCE, REDUCE_SCATTER_BLOCK},
    {"chain", SCAN, EXSCAN},
};

typedef void algorithm_case(MPI_Comm comm, const struct algorithm *algorithm);

static void visit_algorithms(MPI_Comm comm, algorithm_case *function)
{
    for (int i = 0; i < LENGTH(algorithms); i++) {
        test_subject(algorithms[i].name);
        set_comm_info(comm, "shmlane_algorithm", algorithms[i].name);
        function(comm, &algorithms[i]);
    }
}

/* Each split gives two sizes at once. The smaller part is scattered over the cores, and odd splits
 * reverse the ranks, so that rank order and topology disagree. */
static void visit_sizes(algorithm_case *function)
{
    for (int part = 0; 2 * part <= world_size; part++) {
        MPI_Comm comm;
        bool in_part = world_rank % 2 && world_rank / 2 < part;
        MPI_Comm_split(MPI_COMM_WORLD, in_part, part % 2 ? -world_rank : world_rank, &comm);
        visit_algorithms(comm, function);
        MPI_Comm_free(&comm);
    }
}

/* Otherwise a user-defined op would keep the algorithms from cutting its vectors. */
static void allow_fragments(MPI_Comm comm, const struct operand *operand)
{
    set_comm_info(comm, "shmlane_extensions", operand->element ? "false" : "true");
}

static void check_results(MPI_Comm comm, const struct algorithm *algorithm)
{
    static const int lengths[] = {8, 200, 5000, 150000};
    struct operand operands[] = {user_operand(HOLES_ORDERED),
                                 predefined_operand(MPI_LONG, MPI_SUM)};
    for (int i = 0; i < LENGTH(operands); i++) {
        allow_fragments(comm, &operands[i]);
        for (int length = 0; length < LENGTH(lengths); length++)
            run_collectives(algorithm->first, algorithm->last,
                            (struct call){.comm = comm, .operand = &operands[i]}, lengths[length]);
    }
    user_operand_free(&operands[0]);
    CHECK_COMM(comm, SERVED);
}

static void check_same_bits(MPI_Comm comm, const struct algorithm *algorithm)
{
    struct operand operand = rounding_operand(MPI_DOUBLE);
    for (int count = 5; count < 100000 && algorithm->first <= ALLREDUCE; count *= 70) {
        struct call call = {ALLREDUCE, BLOCKING, comm, &operand, .count = count};
        call_prepare(&call);
        call_start(&call);
        memcpy(call.send, call.receive, count * sizeof(double));
        MPI_Bcast(call.send, count, MPI_DOUBLE, 0, comm);
        CHECK_BYTES(call.receive, call.send, count * sizeof(double));
        call_release(&call);
    }
}

static void check_both(MPI_Comm comm, const struct algorithm *algorithm)
{
    check_results(comm, algorithm);
    check_same_bits(comm, algorithm);
}

static void every_algorithm_gives_all_ranks_the_right_bits(void)
{
    visit_sizes(check_both);
    check_collectives(ALLGATHERV, BLOCKING, SERVED);
}

static void check_awkward_operands(MPI_Comm comm, const struct algorithm *algorithm)
{
    struct operand operands[] = {user_operand(DENSE_COMMUTATIVE), user_operand(DENSE_ORDERED),
                                 user_operand(HOLES_COMMUTATIVE), user_operand(WIDE_ORDERED),
                                 predefined_operand(MPI_SHORT_INT, MPI_MAXLOC)};
    for (int i = 0; i < LENGTH(operands); i++) {
        struct call call = {.comm = comm, .operand = &operands[i]};
        allow_fragments(comm, &operands[i]);
        run_collectives(algorithm->first, algorithm->last, call, 0);
        if (operands[i].extent > 1000 && world_size > 5)
            run_collectives(ALLREDUCE, ALLREDUCE, call, 1); /* the rest is slow to model */
        else
            run_collectives(algorithm->first, algorithm->last, call, i == 0 ? 1200000 : 70000);
        if (!operands[i].element)
            user_operand_free(&operands[i]);
    }
}

static void every_algorithm_takes_user_ops_pairs_and_empty_vectors(void)
{
    MPI_Comm comm;
    MPI_Info info = info_with("shmlane_algorithm", "allreduce=ring,bcast=tree");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    check_results(comm, &algorithms[0]);
    visit_algorithms(comm, check_awkward_operands);
    MPI_Comm_free(&comm);
}

void algorithm_cases(void)
{
    RUN(every_algorithm_gives_all_ranks_the_right_bits);
    RUN(every_algorithm_takes_user_ops_pairs_and_empty_vectors);
}

/* The model folds from the left in rank order, and these operands are compared bit for bit. */
static void check_left_fold(MPI_Comm comm, const struct algorithm *algorithm)
{
    struct operand operands[] = {rounding_operand(MPI_DOUBLE), rounding_operand(MPI_FLOAT)};
    enum kind first = algorithm->first > REDUCE ? algorithm->first : REDUCE;
    enum kind last = algorithm->last < EXSCAN ? algorithm->last : EXSCAN;
    for (int turn = 0, bytes = 8; bytes < 300000; turn++, bytes *= 31) {
        struct call call = {.comm = comm, .operand = &operands[turn % 2]};
        run_collectives(first, last, call, bytes);
        if (algorithm == algorithms && bytes < 100000 && !getenv("TEST_NODES"))
            for (call.form = NONBLOCKING; call.form <= PERSISTENT; call.form++)
                run_collectives(first, last, call, bytes);
    }
}

static void sums_are_a_left_fold_in_rank_order(void)
{
    MPI_Comm comm;
    CHECK(getenv("SHMLANE_REPRODUCIBLE"));
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    visit_algorithms(comm, check_left_fold);
    CHECK_COMM(comm, SERVED);
    CHECK_CALLS("MPI_Allreduce", SERVED);
    MPI_Comm_free(&comm);
    if (!getenv("TEST_NODES"))
        visit_sizes(check_left_fold);
}

/* Across nodes, and past a size, the host would otherwise add in an order of its own. */
static void nonblocking_sums_are_a_left_fold_wherever_they_run(void)
{
    struct operand operand = rounding_operand(MPI_DOUBLE);
    struct call call = {.comm = MPI_COMM_WORLD, .operand = &operand};
    for (call.form = NONBLOCKING; call.form <= PERSISTENT; call.form++)
        run_collectives(REDUCE, EXSCAN, call, 2000);
    call.form = NONBLOCKING;
    run_collectives(ALLREDUCE, ALLREDUCE, call, 5000000 / world_size);
}

void reproducible_cases(void)
{
    RUN(sums_are_a_left_fold_in_rank_order);
    RUN(nonblocking_sums_are_a_left_fold_wherever_they_run);
}
