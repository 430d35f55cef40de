/* Bad arguments, and, under SHMLANE_CHECK, arguments on which ranks disagree. */
#include "collectives.h"

#include <stdio.h>
#include <stdlib.h>

static int handler_calls;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    CHECK(*comm == MPI_COMM_WORLD && *code != MPI_SUCCESS);
    handler_calls++;
}

static void catch_errors(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
}

static void check_still_usable(void)
{
    struct operand operand = predefined_operand(MPI_INT, MPI_SUM);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    run_collectives(BARRIER, ALLGATHERV, (struct call){.comm = MPI_COMM_WORLD, .operand = &operand},
                    40);
    CHECK_COMM(MPI_COMM_WORLD, SERVED);
}

/* Makes a call that must fail, through the handler and without touching its result. */
static int refusal(struct call call, MPI_Datatype type, MPI_Op op)
{
    static const double send[64] = {1};
    double receive[64] = {0};
    int counts[64];
    for (int rank = 0; rank < world_size; rank++)
        counts[rank] = call.count;
    call.comm = MPI_COMM_WORLD;
    call.operand = &(struct operand){.type = type, .op = op};
    call.counts = counts;
    test_context("%s", call_name(call.collective, call.form));
    handler_calls = 0;
    int code = call_issue(&call, send, receive);
    CHECK(code != MPI_SUCCESS);
    CHECK_EQUAL(handler_calls, 1);
    CHECK(all_bytes_are(receive, sizeof receive, 0));
    return code;
}

static void check_refusals(enum kind collective, enum form form)
{
    struct call call = {collective, form, .count = 1};
    MPI_Datatype derived;
    MPI_Type_contiguous(2, MPI_INT, &derived);
    int class = class_of(refusal(call, MPI_DATATYPE_NULL, MPI_SUM));
    CHECK(class == MPI_ERR_TYPE || (class == MPI_ERR_OP && collective != BCAST));
    if (collective == BCAST) {
        CHECK_CLASS(refusal(call, derived, MPI_SUM), MPI_ERR_TYPE); /* not committed */
    } else {
        MPI_Type_commit(&derived);
        refusal(call, derived, MPI_SUM); /* an extension, which nobody asked for */
        CHECK_CLASS(refusal(call, MPI_INT, MPI_OP_NULL), MPI_ERR_OP);
        CHECK_CLASS(refusal(call, MPI_INT, MPI_REPLACE), MPI_ERR_OP);
        CHECK_CLASS(refusal(call, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
        CHECK_CLASS(refusal(call, MPI_INT, MPI_MINLOC), MPI_ERR_OP);
    }
    MPI_Type_free(&derived);
    call.count = -1;
    if (collective == BCAST || !host_only()) /* the host crashes in reductions */
        CHECK_CLASS(refusal(call, MPI_INT, MPI_SUM), MPI_ERR_COUNT);
    if (collective <= REDUCE)
        CHECK_CLASS(refusal((struct call){collective, form, .count = 1, .root = world_size},
                            MPI_INT, MPI_SUM),
                    MPI_ERR_ROOT);
}

static void bad_arguments_have_the_standard_classes(void)
{
    catch_errors();
    for (enum kind collective = BCAST; collective <= EXSCAN; collective++)
        for (enum form form = BLOCKING; form <= PERSISTENT; form++)
            check_refusals(collective, form);
    check_still_usable();
}

static void bad_buffers_and_communicators_are_refused(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    int value = 1, result = 2;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (!host_is("Open MPI")) /* which lets that pass */
        CHECK_CLASS(MPI_Allreduce(&value, &value, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(NULL, &result, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(&value, NULL, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(&value, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Bcast(NULL, 1, MPI_INT, 0, world), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allgather(&value, -1, MPI_INT, &result, -1, MPI_INT, world), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Ibarrier(world, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Reduce_local(&value, &result, 1, MPI_FLOAT, MPI_BOR), MPI_ERR_OP);
    CHECK(value == 1 && result == 2);
    CHECK_SUCCESS(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, world));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    check_still_usable();
}

void error_cases(void)
{
    RUN(bad_arguments_have_the_standard_classes);
    RUN(bad_buffers_and_communicators_are_refused);
}

static bool is_odd_one(void)
{
    return world_rank == world_size - 1;
}

static void check_names_both(int code, const char *usual, const char *odd)
{
    char odd_rank[32];
    snprintf(odd_rank, sizeof odd_rank, "rank %d", world_size - 1);
    CHECK_MESSAGE(code, usual);
    CHECK_MESSAGE(code, odd);
    CHECK_MESSAGE(code, odd_rank);
    CHECK_MESSAGE(code, "rank 0");
}

static void a_disagreement_names_both_ranks_and_both_values(void)
{
    bool odd = is_odd_one();
    struct call call = {ALLREDUCE, .count = 2};
    CHECK(getenv("SHMLANE_CHECK"));
    catch_errors();
    check_names_both(refusal(call, MPI_INT, odd ? MPI_MAX : MPI_SUM), "MPI_SUM", "MPI_MAX");
    check_names_both(refusal(call, odd ? MPI_FLOAT : MPI_INT, MPI_SUM), "MPI_INT", "MPI_FLOAT");
    check_names_both(refusal((struct call){ALLREDUCE, .count = odd ? 23 : 37}, MPI_DOUBLE, MPI_SUM),
                     "37", "23");
    check_names_both(refusal((struct call){BCAST, .count = odd ? 23 : 37}, MPI_CHAR, MPI_SUM), "37",
                     "23");
    check_names_both(refusal((struct call){odd ? SCAN : ALLREDUCE, .count = 1}, MPI_INT, MPI_SUM),
                     "Allreduce", "Scan");
    check_names_both(refusal((struct call){odd ? BARRIER : BCAST, .count = 1}, MPI_INT, MPI_SUM),
                     "Bcast", "Barrier");
    check_names_both(refusal((struct call){REDUCE, .count = 1, .root = odd}, MPI_INT, MPI_SUM),
                     "root", "1");
    refusal((struct call){ALLREDUCE, .count = odd ? 0 : 1}, MPI_INT, MPI_SUM);
    refusal((struct call){BCAST, .count = 1}, odd ? MPI_FLOAT : MPI_INT, MPI_SUM);
    check_still_usable();
}

static void a_nonblocking_disagreement_is_reported_on_completion(void)
{
    MPI_Request request;
    int values[2] = {1, 1}, result[2] = {0};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_SUCCESS(MPI_Iallreduce(values, result, 2, MPI_INT, is_odd_one() ? MPI_MAX : MPI_SUM,
                                 MPI_COMM_WORLD, &request));
    int code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(code != MPI_SUCCESS && result[0] == 0);
    CHECK_MESSAGE(code, "MPI_SUM");
    CHECK_MESSAGE(code, "MPI_MAX");
    check_still_usable();
}

void disagreement_cases(void)
{
    RUN_SERVED(a_disagreement_names_both_ranks_and_both_values);
    RUN_SERVED(a_nonblocking_disagreement_is_reported_on_completion);
}
