/* Bad arguments. Every rank passes one, so that none is left waiting for the others. */
#include "exchanges.h"

enum { BOTH_WIDTHS = 2 };

static int handler_calls;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    CHECK(*code != MPI_SUCCESS);
    handler_calls++;
}

static void catch_errors(MPI_Comm comm)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
}

/* The call must fail, through the handler and without touching the receive buffer. */
static void check_refused(const struct exchange *exchange, struct arguments call, int class)
{
    const struct side *side = &exchange->sides[RECEIVE];
    MPI_Request request;
    exchange_describe(exchange);
    handler_calls = 0;
    CHECK_CLASS(arguments_issue(&call, &request), class);
    CHECK_EQUAL(handler_calls, 1);
    CHECK(all_bytes_are(side->memory, side->bytes, 0));
}

typedef void spoiler(struct exchange *exchange, enum direction direction);

/* Visits both directions of every call. Each rank names itself as the root, so that all its
 * arguments count. */
static void visit_calls(spoiler *spoil)
{
    catch_errors(ring->comm);
    for (enum exchange_kind kind = ALLTOALL; kind < EXCHANGE_KINDS; kind++) {
        for (int turn = 0; turn < FORMS * BOTH_WIDTHS * DIRECTIONS; turn++) {
            const enum direction direction = turn / FORMS / BOTH_WIDTHS;
            struct exchange exchange = {{kind, ring, world_rank},
                                        turn % FORMS,
                                        TINY,
                                        .large_counts = turn / FORMS % BOTH_WIDTHS,
                                        .shapes = {INTS, INTS}};
            test_subject(direction == SEND ? "send" : "receive");
            exchange_prepare(&exchange);
            spoil(&exchange, direction);
            exchange_release(&exchange);
        }
    }
    MPI_Comm_set_errhandler(ring->comm, MPI_ERRORS_ARE_FATAL);
    forget_calls();
    run_kinds(ring, ALLTOALL, NEIGHBOR_ALLTOALLW, SHORT);
}

static void spoil_count(struct exchange *exchange, enum direction direction)
{
    struct half *half = &exchange->arguments.halves[direction];
    const int last = exchange->sides[direction].block_count - 1;
    half->count = half->counts_c[last] = half->counts[last] = -1;
    check_refused(exchange, exchange->arguments, MPI_ERR_COUNT);
}

static void a_negative_count_is_refused(void)
{
    visit_calls(spoil_count);
}

static void spoil_type(struct exchange *exchange, enum direction direction)
{
    struct half *half = &exchange->arguments.halves[direction];
    const int last = exchange->sides[direction].block_count - 1;
    half->type = half->types[last] = MPI_DATATYPE_NULL;
    check_refused(exchange, exchange->arguments, MPI_ERR_TYPE);
    MPI_Type_contiguous(1, MPI_INT, &half->type);
    half->types[last] = half->type;
    check_refused(exchange, exchange->arguments, MPI_ERR_TYPE);
    MPI_Type_free(&half->type);
}

static void a_null_or_uncommitted_type_is_refused(void)
{
    visit_calls(spoil_type);
}

static void spoil_root(struct exchange *exchange, enum direction direction)
{
    struct arguments call = exchange->arguments;
    call.root = direction == SEND ? world_size : MPI_ROOT;
    if (is_gather(call.kind) || is_scatter(call.kind))
        check_refused(exchange, call, MPI_ERR_ROOT);
}

static void a_root_outside_the_communicator_is_refused(void)
{
    visit_calls(spoil_root);
}

static void spoil_buffer(struct exchange *exchange, enum direction direction)
{
    struct arguments call = exchange->arguments;
    call.halves[direction].buffer = NULL;
    check_refused(exchange, call, MPI_ERR_BUFFER);
}

static void a_null_buffer_is_refused(void)
{
    visit_calls(spoil_buffer);
}

static void misplace_in_place(struct exchange *exchange, enum direction direction)
{
    struct arguments call = exchange->arguments;
    call.halves[direction].buffer = MPI_IN_PLACE;
    if (!pattern_omits(&exchange->pattern, world_rank, direction))
        check_refused(exchange, call, MPI_ERR_BUFFER);
}

static void in_place_is_refused_where_mpi_does_not_allow_it(void)
{
    visit_calls(misplace_in_place);
}

static void spoil_arrays(struct exchange *exchange, enum direction direction)
{
    const enum spacing spacing = exchange_traits[exchange->pattern.kind].spacing[direction];
    for (int array = 0; array < (spacing == TYPED ? 3 : spacing == VARYING ? 2 : 0); array++) {
        struct arguments call = exchange->arguments;
        struct half *half = &call.halves[direction];
        if (array == 0) {
            half->counts = NULL;
            half->counts_c = NULL;
        } else if (array == 1) {
            half->displacements = NULL;
            half->displacements_c = NULL;
        } else {
            half->types = NULL;
        }
        check_refused(exchange, call, MPI_ERR_ARG);
    }
}

static void a_null_array_is_refused(void)
{
    visit_calls(spoil_arrays);
}

/* This is the mistake of a program that should have passed MPI_IN_PLACE. */
static void alias_buffers(struct exchange *exchange, enum direction direction)
{
    struct arguments call = exchange->arguments;
    struct half *send = &call.halves[SEND], *receive = &call.halves[RECEIVE];
    if (direction == RECEIVE || is_neighbourhood(call.kind))
        return;
    if (is_alltoall(call.kind))
        *send = *receive;
    else if (is_scatter(call.kind))
        receive->buffer = (char *)send->buffer + world_rank * TINY;
    else
        send->buffer = (char *)receive->buffer + world_rank * TINY;
    check_refused(exchange, call, MPI_ERR_BUFFER);
}

static void aliased_buffers_are_refused(void)
{
    if (!host_is("Open MPI")) /* which lets them pass */
        visit_calls(alias_buffers);
}

static void spoil_communicator(struct exchange *exchange, enum direction direction)
{
    struct arguments call = exchange->arguments;
    call.comm = direction == SEND ? MPI_COMM_NULL : MPI_COMM_WORLD;
    /* Some calls of Open MPI 4 look inside a null communicator before they check it, and
     * under the standard ABI, MPICH 5 returns success once the program's handler has run. */
    if (direction == SEND ? sizeof(MPI_Comm) == sizeof(int) : is_neighbourhood(call.kind))
        check_refused(exchange, call, direction == SEND ? MPI_ERR_COMM : MPI_ERR_TOPOLOGY);
}

static void a_null_communicator_or_a_missing_topology_is_refused(void)
{
    catch_errors(MPI_COMM_WORLD);
    catch_errors(MPI_COMM_SELF);
    visit_calls(spoil_communicator);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

static void omit_request(struct exchange *exchange, enum direction direction)
{
    exchange_describe(exchange);
    if (direction == SEND && exchange->form != BLOCKING)
        CHECK_CLASS(arguments_issue(&exchange->arguments, NULL), MPI_ERR_ARG);
}

static void a_null_request_is_refused(void)
{
    visit_calls(omit_request);
}

/* Hosts miss some of these faults and crash on others, and may be built to check nothing. */
void error_cases(void)
{
    RUN_SERVED(a_negative_count_is_refused);
    RUN_SERVED(a_null_or_uncommitted_type_is_refused);
    RUN_SERVED(a_root_outside_the_communicator_is_refused);
    RUN_SERVED(a_null_buffer_is_refused);
    RUN_SERVED(in_place_is_refused_where_mpi_does_not_allow_it);
    RUN_SERVED(a_null_array_is_refused);
    RUN_SERVED(aliased_buffers_are_refused);
    RUN_SERVED(a_null_communicator_or_a_missing_topology_is_refused);
    RUN_SERVED(a_null_request_is_refused);
}
