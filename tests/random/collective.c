#include "collective.h"

#include "buffer.h"
#include "draw.h"
#include "exchange.h"
#include "harness.h"

#include <stdlib.h>
#include <string.h>

struct collective {
    struct exchange *exchange; /* if there is one, it stands for all the rest */
    const struct team *team;
    enum kind kind;
    enum form form;
    const struct element *element;
    enum operation operation;
    MPI_Op op;
    int root;
    bool in_place, large_counts;
    size_t length; /* elements in the whole vector */
    size_t part_length[MAX_RANKS], part_start[MAX_RANKS];
    int counts[MAX_RANKS]; /* MPI may read these while the call is pending */
    MPI_Count counts_c[MAX_RANKS];
    struct shape *send_shape, *shape;
    struct buffer send, receive;
    uint64_t values_stream; /* the same on all ranks of the team */
    unsigned char *sent, *expected;
    size_t expected_length;
};

/* A user function may outlive its datatype's handle, so each slot has a function of its own. */
static const struct collective *slots[MAX_COLLECTIVES];

static void user_combine(int slot, const unsigned char *in, unsigned char *inout, int count)
{
    const struct shape *shape = slots[slot]->shape;
    for (size_t i = 0; i < (size_t)count * shape->length; i++) {
        MPI_Aint at = shape_offset(shape, i);
        values_combine(user_element, slots[slot]->operation, in + at, inout + at, 1);
    }
}

#define EACH_SLOT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define DEFINE_FUNCTION(slot)                                                                      \
    static void user_function_##slot(void *in, void *inout, int *count, MPI_Datatype *type)        \
    {                                                                                              \
        (void)type;                                                                                \
        user_combine(slot, in, inout, *count);                                                     \
    }
#define LIST_FUNCTION(slot) user_function_##slot,
EACH_SLOT(DEFINE_FUNCTION)
static MPI_User_function *const user_functions[MAX_COLLECTIVES] = {EACH_SLOT(LIST_FUNCTION)};

static bool gathers(const struct collective *call)
{
    return call->kind == ALLGATHER || call->kind == ALLGATHERV;
}

static bool scatters(const struct collective *call)
{
    return call->kind == REDUCE_SCATTER || call->kind == REDUCE_SCATTER_BLOCK;
}

static bool reduces(const struct collective *call)
{
    return call->kind > BCAST && !gathers(call);
}

/* Where the host may get the call: a user-defined op must see over 16 KiB at once. With extensions
 * that depends on the datatype, which is drawn later. */
static bool is_long_for_a_user_op(const struct collective *call)
{
    return call->operation >= ADD && call->length * call->element->extent > LONG_WHOLE_BYTES &&
           (!call->team->on_one_node || call->team->size > FEW_RANKS);
}

static bool must_be_served(const struct collective *call)
{
    if (is_long_for_a_user_op(call))
        return false;
    if (!call->team->on_one_node)
        return call->team->most_on_a_node > (call->kind < REDUCE_SCATTER ? 1 : 2) &&
               call->form == BLOCKING && call->kind < SCAN && call->operation != COMPOSE;
    size_t bytes = call->length * call->element->extent;
    return call->form == BLOCKING || bytes * (size_t)call->team->size <= NONBLOCKING_LIMIT;
}

bool collective_is_ours(const struct collective *call)
{
    if (call->exchange)
        return exchange_is_ours(call->exchange);
    return must_be_served(call) && !host_only();
}

/* Divides the vector among the ranks, and returns a length that divides every part. */
static size_t draw_parts(struct collective *call)
{
    size_t ranks = (size_t)call->team->size, unit = 1 + draw_below(4);
    bool equal = call->kind == ALLGATHER || call->kind == REDUCE_SCATTER_BLOCK;
    size_t share =
        one_in(2) || call->length > KIB ? (call->length + ranks - 1) / ranks : call->length;
    call->length = 0;
    for (size_t rank = 0; rank < ranks; rank++) {
        call->part_start[rank] = call->length;
        call->part_length[rank] = equal ? share : draw_below(2 * share / unit + 2) * unit;
        call->length += call->part_length[rank];
    }
    return equal ? share : unit;
}

/* What all ranks of the team must agree on. Returns a length that the type's must divide. */
static size_t draw_arguments(struct collective *call)
{
    call->kind = draw_below(call->form == BLOCKING ? KIND_COUNT : ALLGATHER);
    call->root = (int)draw_below((size_t)call->team->size);
    call->in_place = one_in(3) && call->kind != REDUCE_LOCAL;
    call->large_counts = one_in(4);
    call->element = element_draw(reduces(call));
    call->operation = reduces(call) ? operation_draw(call->element) : REPLACE;
    if (reduces(call) && one_in(4)) {
        call->element = user_element;
        call->operation = one_in(2) ? ADD : COMPOSE;
    }
    if (call->kind != BARRIER && !one_in(40))
        call->length = draw_length(call->element->extent, call->team->size);
    size_t unit = gathers(call) || scatters(call) ? draw_parts(call) : call->length;
    /* MPICH 4.0 compares unsigned integers as signed. */
    if (!collective_is_ours(call) && call->element->family == UNSIGNED &&
        (call->operation == MIN || call->operation == MAX))
        call->operation = SUM;
    /* It also crashes in a long in-place reduce to any root but 0, and cannot move derived
     * types of long double complex numbers. */
    if (!collective_is_ours(call) && call->kind == REDUCE && call->in_place)
        call->root = 0;
    if (!collective_is_ours(call) && !reduces(call) &&
        call->element->handle == MPI_C_LONG_DOUBLE_COMPLEX)
        call->element = user_element;
    /* And it aborts when a long in-place reduce-scatter moves a block onto itself. */
    if (!collective_is_ours(call) && call->kind == REDUCE_SCATTER)
        call->in_place = false;
    return unit;
}

/* The model: combines the first `ranks` contributions in rank order. */
static void model_reduction(struct collective *call, int ranks)
{
    for (int rank = 0; rank < ranks || rank <= call->team->rank; rank++) {
        unsigned char *values = values_draw(call->element, call->operation, call->length);
        if (rank == call->team->rank)
            call->sent = values_copy(call->element, values, call->length);
        if (rank >= ranks) {
            free(values);
            continue;
        }
        if (call->expected)
            values_combine(call->element, call->operation, call->expected, values, call->length);
        free(call->expected);
        call->expected = values;
    }
}

static void model(struct collective *call)
{
    int rank = call->team->rank;
    size_t extent = call->element->extent, start = call->part_start[rank] * extent;
    call->expected_length = call->length;
    if (!reduces(call)) {
        call->expected = values_draw(call->element, REPLACE, call->length);
        call->sent = values_copy(call->element, call->expected + start, call->send.length);
    } else if (call->kind == REDUCE_LOCAL) {
        call->sent = values_draw(call->element, call->operation, call->length);
        call->expected = values_draw(call->element, call->operation, call->length);
        scatter(call->shape, call->receive.address, call->expected, call->length);
        values_combine(call->element, call->operation, call->sent, call->expected, call->length);
    } else if (call->kind == SCAN || call->kind == EXSCAN) {
        model_reduction(call, rank + (call->kind == SCAN));
    } else {
        model_reduction(call, call->team->size);
    }
    if (scatters(call) && call->expected) {
        call->expected_length = call->part_length[rank];
        memmove(call->expected, call->expected + start, call->expected_length * extent);
    }
    if (!call->expected || (call->kind == REDUCE && rank != call->root))
        call->expected_length = 0;
}

void collective_refill(struct collective *call)
{
    if (call->exchange) {
        exchange_refill(call->exchange);
        return;
    }
    free(call->sent);
    free(call->expected);
    call->sent = call->expected = NULL;
    uint64_t own_stream = draw_apart(0);
    draw_from(call->values_stream++);
    model(call);
    draw_from(own_stream);

    unsigned char *place = call->receive.address;
    if (gathers(call))
        place += shape_span(call->shape, call->part_start[call->team->rank]);
    if (call->in_place)
        scatter(call->shape, place, call->sent, call->send.length);
    scatter(call->send.shape, call->send.address, call->sent, call->send.length);
}

static int make_call(struct collective *call, MPI_Request *request)
{
    MPI_Comm comm = call->team->comm;
    MPI_Op op = call->op;
    MPI_Datatype type = call->shape->handle, send_type = call->send.shape->handle;
    void *in = call->in_place ? MPI_IN_PLACE : call->send.address, *out = call->receive.address;
    int count = (int)(call->length / call->shape->length);
    int send_count = (int)(call->send.length / call->send.shape->length);
    int *counts = call->counts, starts[MAX_RANKS];
    MPI_Count *counts_c = call->counts_c;
    MPI_Aint starts_c[MAX_RANKS];
    for (int rank = 0; rank < call->team->size; rank++) {
        counts_c[rank] = counts[rank] = (int)(call->part_length[rank] / call->shape->length);
        starts_c[rank] = starts[rank] = (int)(call->part_start[rank] / call->shape->length);
    }

    switch (call->kind) {
    case BARRIER:
        return WITH_INT(Barrier, barrier, comm);
    case BCAST:
        return WITH_EITHER(Bcast, bcast, out, count, type, call->root, comm);
    case REDUCE:
        return WITH_EITHER(Reduce, reduce, in, out, count, type, op, call->root, comm);
    case ALLREDUCE:
        return WITH_EITHER(Allreduce, allreduce, in, out, count, type, op, comm);
    case REDUCE_SCATTER:
        if (call->large_counts)
            return WITH_COUNT(Reduce_scatter, reduce_scatter, in, out, counts_c, type, op, comm);
        return WITH_INT(Reduce_scatter, reduce_scatter, in, out, counts, type, op, comm);
    case REDUCE_SCATTER_BLOCK:
        return WITH_EITHER(Reduce_scatter_block, reduce_scatter_block, in, out, counts[0], type, op,
                           comm);
    case SCAN:
        return WITH_EITHER(Scan, scan, in, out, count, type, op, comm);
    case EXSCAN:
        return WITH_EITHER(Exscan, exscan, in, out, count, type, op, comm);
    case ALLGATHER:
        if (call->large_counts)
            return MPI_Allgather_c(in, send_count, send_type, out, counts[0], type, comm);
        return MPI_Allgather(in, send_count, send_type, out, counts[0], type, comm);
    case ALLGATHERV:
        if (call->large_counts)
            return MPI_Allgatherv_c(in, send_count, send_type, out, counts_c, starts_c, type, comm);
        return MPI_Allgatherv(in, send_count, send_type, out, counts, starts, type, comm);
    default:
        if (call->large_counts)
            return MPI_Reduce_local_c(in, out, count, type, op);
        return MPI_Reduce_local(in, out, count, type, op);
    }
}

static void describe(const struct collective *call)
{
    test_context("%s%s%s, %s, %zu elements, %s, root %d, rank %d of %d, algorithm %s",
                 call_name(call->kind, call->form), call->large_counts ? "_c" : "",
                 call->in_place ? " in place" : "", operation_name(call->operation), call->length,
                 call->shape->recipe, call->root, call->team->rank, call->team->size,
                 call->team->algorithm);
}

/* On such types MPICH corrupts its heap in a non-commutative reduce-scatter, and MPICH 5 also in a
 * blocking reduce. */
static bool types_with_gaps_work(const struct collective *call)
{
    if (collective_is_ours(call))
        return true;
    if (scatters(call))
        return call->operation != COMPOSE;
    return call->form != BLOCKING || call->kind > ALLREDUCE;
}

static void draw_buffers(struct collective *call, size_t unit)
{
    int rank = call->team->rank;
    size_t own_part = call->part_length[rank];
    /* A reduction has one type on all ranks. Elsewhere only the signatures match. */
    if (reduces(call))
        call->shape =
            shape_draw(call->element, unit,
                       call->operation >= ADD && !one_in(3) && types_with_gaps_work(call));
    else if (call->kind == ALLGATHERV && !collective_is_ours(call)) /* MPICH needs one type too */
        call->shape = shape_draw(call->element, unit, one_in(2));
    draw_apart((uint64_t)rank);
    if (!call->shape)
        call->shape = shape_draw(call->element, unit, one_in(2));
    if (gathers(call))
        call->send_shape = shape_draw(call->element, own_part, one_in(2));
    if (call->kind == BCAST)
        call->in_place = rank == call->root;
    if (call->kind == REDUCE && rank != call->root)
        call->in_place = false;
    call->send = gathers(call) ? buffer_draw(call->send_shape, own_part, NULL)
                               : buffer_draw(call->shape, call->length, NULL);
    call->receive =
        buffer_draw(call->shape, scatters(call) && !call->in_place ? own_part : call->length, NULL);
}

/* Legal as soon as the call is made, and the host hands the handles out again at once. */
static void free_handles(struct collective *call)
{
    if (call->operation >= ADD && call->op != MPI_OP_NULL)
        MPI_Op_free(&call->op);
    shape_free_handle(call->shape);
}

struct collective *collective_issue(const struct team *team, enum form form, int slot,
                                    MPI_Request *request)
{
    struct collective *call = allocate(sizeof *call);
    if (one_in(3)) {
        call->exchange = exchange_issue(team, form, request);
        return call;
    }
    *call = (struct collective){.team = team, .form = form, .values_stream = draw()};
    slots[slot] = call;
    draw_buffers(call, draw_arguments(call));
    call->op = operation_handle(call->operation);
    if (call->operation >= ADD)
        MPI_Op_create(user_functions[slot], call->operation == ADD, &call->op);
    collective_refill(call);

    describe(call);
    forget_calls();
    CHECK_EQUAL(make_call(call, request), MPI_SUCCESS);
    /* The host knows how to call a user function, so there is nothing to gain locally. */
    if (must_be_served(call) && !(call->kind == REDUCE_LOCAL && call->operation >= ADD))
        CHECK_CALLS(call_name(call->kind, form), SERVED);
    if (one_in(3) && collective_is_ours(call))
        free_handles(call);
    return call;
}

void collective_check(struct collective *call)
{
    if (call->exchange) {
        exchange_check(call->exchange);
        return;
    }
    struct buffer *receive = &call->receive;
    describe(call);
    check_and_erase(call->shape, receive->address, call->expected, call->expected_length,
                    receive->filler, "result");
    /* The standard leaves the rest of these buffers undefined. */
    if ((scatters(call) && call->in_place) || (call->kind == EXSCAN && call->team->rank == 0))
        erase(call->shape, receive->address, receive->length, receive->filler);
    check_filler(receive->memory, receive->bytes, receive->filler, "result");
    buffer_check(&call->send, call->sent, call->send.length, "send buffer");
}

void collective_free(struct collective *call)
{
    if (call->exchange) {
        exchange_free(call->exchange);
        free(call);
        return;
    }
    free_handles(call);
    buffer_free(&call->send);
    buffer_free(&call->receive);
    if (call->send_shape)
        shape_free(call->send_shape);
    shape_free(call->shape);
    free(call->sent);
    free(call->expected);
    free(call);
}
