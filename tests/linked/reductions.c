/* Predefined ops on derived types. */
#include "linked.h"

enum { GAP = -7 };

enum form {
    ALLREDUCE,
    IALLREDUCE,
    PERSISTENT,
    REDUCE,
    IREDUCE,
    SCAN,
    EXSCAN,
    SCATTER_BLOCK,
    SCATTER,
    FORMS
};

/* Where element `i` lies: packed, or as gapped() has it. */
static int place(int i, bool gaps)
{
    return gaps ? i / 2 * 3 + i % 2 * 2 : i;
}

static int issue(enum form form, const double *in, double *out, int count, MPI_Datatype type,
                 MPI_Comm comm)
{
    MPI_Request request;
    int result, counts[world_size];
    for (int rank = 0; rank < world_size; rank++)
        counts[rank] = count;
    switch (form) {
    case ALLREDUCE:
        return MPI_Allreduce(in, out, count, type, MPI_SUM, comm);
    case REDUCE:
        return MPI_Reduce(in, out, count, type, MPI_SUM, 0, comm);
    case SCAN:
        return MPI_Scan(in, out, count, type, MPI_SUM, comm);
    case EXSCAN:
        return MPI_Exscan(in, out, count, type, MPI_SUM, comm);
    case SCATTER_BLOCK:
        return MPI_Reduce_scatter_block(in, out, count, type, MPI_SUM, comm);
    case SCATTER:
        return MPI_Reduce_scatter(in, out, counts, type, MPI_SUM, comm);
    case IALLREDUCE:
        result = MPI_Iallreduce(in, out, count, type, MPI_SUM, comm, &request);
        return result ? result : MPI_Wait(&request, MPI_STATUS_IGNORE);
    case IREDUCE:
        result = MPI_Ireduce(in, out, count, type, MPI_SUM, 0, comm, &request);
        return result ? result : MPI_Wait(&request, MPI_STATUS_IGNORE);
    default:
        if ((result =
                 MPI_Allreduce_init(in, out, count, type, MPI_SUM, comm, MPI_INFO_NULL, &request)))
            return result;
        if (!(result = MPI_Start(&request)))
            result = MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
        return result;
    }
}

static void check_form(enum form form, MPI_Comm comm, int pairs, bool gaps)
{
    MPI_Datatype type = gaps ? gapped(MPI_DOUBLE) : contiguous(2, MPI_DOUBLE);
    const int elements = 2 * pairs, blocks = form >= SCATTER_BLOCK ? world_size : 1;
    double *in = allocate(sizeof(double) * 3 * pairs * blocks);
    double *out = allocate(sizeof(double) * 3 * pairs);
    test_context("form %d, %d pairs, gaps %d", form, pairs, gaps);
    for (int i = 0; i < elements * blocks; i++)
        in[place(i, gaps)] = i + 1000 * world_rank;
    for (int i = 0; i < 3 * pairs; i++)
        out[i] = GAP;
    CHECK_SUCCESS(issue(form, in, out, pairs, type, comm));

    const long ranks = form == SCAN ? world_rank + 1 : form == EXSCAN ? world_rank : world_size;
    const long first = form >= SCATTER_BLOCK ? world_rank * elements : 0;
    const bool receives = ranks > 0 && (world_rank == 0 || (form != REDUCE && form != IREDUCE));
    for (int i = 0; receives && i < elements; i++)
        CHECK_EQUAL(out[place(i, gaps)], ranks * (first + i) + 500 * ranks * (ranks - 1));
    for (int i = 0; gaps && i < pairs; i++)
        CHECK_EQUAL(out[3 * i + 1], GAP);
    MPI_Type_free(&type);
    free(in);
    free(out);
}

static void every_reduction_sums_a_derived_type(void)
{
    MPI_Comm comm = extended_world();
    for (enum form form = 0; form < FORMS; form++) {
        check_form(form, comm, 1, true);
        check_form(form, comm, 5000, true);
        check_form(form, comm, 3, world_rank % 2);
    }
    if (!getenv("TEST_NODES") && !host_only())
        CHECK_CALLS("MPI_Allreduce", SERVED);
    MPI_Comm_free(&comm);
}

static void the_base_type_must_be_single_and_agreed(void)
{
    MPI_Comm comm = extended_world(), copy;
    MPI_Datatype both = mixed(), own = gapped(world_rank ? MPI_DOUBLE : MPI_LONG);
    MPI_Datatype reals = gapped(MPI_DOUBLE);
    double in[3] = {1, 2, 3}, out[3] = {0};
    CHECK_REFUSED(MPI_Allreduce(in, out, 1, both, MPI_SUM, comm), MPI_ERR_TYPE, "single base type");
    CHECK_CLASS(issue(IALLREDUCE, in, out, 1, both, comm), MPI_ERR_TYPE);
    CHECK_REFUSED(MPI_Allreduce(in, out, 1, reals, MPI_BOR, comm), MPI_ERR_OP, "op");
    if (world_size > 1)
        CHECK_REFUSED(MPI_Allreduce(in, out, 1, own, MPI_SUM, comm), MPI_ERR_TYPE, "base type");
    if (world_size > 1 && !getenv("TEST_NODES"))
        CHECK_CLASS(issue(IALLREDUCE, in, out, 1, own, comm), MPI_ERR_TYPE);
    MPI_Comm_dup(comm, &copy);
    CHECK_CLASS(MPI_Allreduce(in, out, 1, reals, MPI_SUM, copy), MPI_ERR_OP);
    CHECK(all_bytes_are(out, sizeof out, 0));
    check_form(ALLREDUCE, comm, 2, true);
    MPI_Type_free(&both);
    MPI_Type_free(&own);
    MPI_Type_free(&reals);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
}

static void set_key_on_self(const char *value)
{
    MPI_Info info = info_with(SHMLANE_EXTENSIONS_KEY, value);
    CHECK_SUCCESS(MPI_Comm_set_info(MPI_COMM_SELF, info));
    MPI_Info_free(&info);
}

static void local_reductions_take_derived_types(void)
{
    MPI_Datatype type = gapped(MPI_INT), both = mixed();
    int in[] = {1, 2, 3, 4, 5, 6}, inout[] = {10, 20, 30, 40, 50, 60};
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Reduce_local(in, inout, 2, type, MPI_SUM), MPI_ERR_OP);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    CHECK_SUCCESS(shmlane_reduce_local(in, inout, 2, type, MPI_SUM));
    set_key_on_self("true");
    CHECK_SUCCESS(MPI_Reduce_local(in, inout, 2, type, MPI_PROD));
    CHECK_REFUSED(MPI_Reduce_local(in, inout, 1, both, MPI_SUM), MPI_ERR_TYPE, "single base type");
    set_key_on_self("false");

    CHECK_REFUSED(shmlane_reduce_local(NULL, inout, 1, type, MPI_SUM), MPI_ERR_BUFFER, "inbuf");
    CHECK_REFUSED(shmlane_reduce_local(in, NULL, 1, type, MPI_SUM), MPI_ERR_BUFFER, "inoutbuf");
    CHECK_REFUSED(shmlane_reduce_local(in, in, 1, type, MPI_SUM), MPI_ERR_BUFFER, "the same");
    CHECK_REFUSED(shmlane_reduce_local(in, inout, -1, type, MPI_SUM), MPI_ERR_COUNT, "count");
    CHECK_REFUSED(shmlane_reduce_local(in, inout, 1, type, MPI_MAXLOC), MPI_ERR_OP, "op");
    CHECK_REFUSED(shmlane_reduce_local(in, inout, 1, type, MPI_OP_NULL), MPI_ERR_OP, "op");
    MPI_Type_free(&type);
    MPI_Type_free(&both);
    CHECK_REFUSED(shmlane_reduce_local(in, inout, 1, type, MPI_SUM), MPI_ERR_TYPE, "datatype");
    CHECK_BYTES(inout, ((int[]){11, 20, 99, 176, 50, 396}), sizeof inout);

    struct map first = {2, 3}, second = {5, 7};
    CHECK_SUCCESS(shmlane_reduce_local(&first, &second, 1, map_type, compose_op));
    CHECK(second.scale == 10 && second.shift == 22);
}

void run_reductions(void)
{
    RUN(every_reduction_sums_a_derived_type);
    RUN(the_base_type_must_be_single_and_agreed);
    RUN(local_reductions_take_derived_types);
}
