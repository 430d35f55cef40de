/* The buffers of a call, and what the standard says that they hold afterwards. */
#include "collectives.h"

#include <stdlib.h>
#include <string.h>

/* Values repeat with a prime period, so that long vectors are cheap to model. */
enum { PERIOD = 61, MARGIN = 64, SEND_HOLE = 0x55, RECEIVE_HOLE = 0xee };

/* The fold of the vectors of ranks `lowest` to `highest`, from element `first` on. */
struct span {
    size_t first, count;
    int lowest, highest;
};

static bool scatters(const struct call *call)
{
    return call->collective == REDUCE_SCATTER || call->collective == REDUCE_SCATTER_BLOCK;
}

static bool gathers(const struct call *call)
{
    return call->collective >= ALLGATHER;
}

static bool is_in_place(const struct call *call)
{
    return call->collective == BCAST ||
           (call->in_place && (call->collective != REDUCE || call->rank == call->root));
}

static void write_span(const struct call *call, unsigned char *to, struct span span, int hole)
{
    const struct operand *operand = call->operand;
    size_t extent = operand->extent, done = span.count < PERIOD ? span.count : PERIOD;
    unsigned char *left = allocate(extent);
    memset(to, hole, done * extent);
    for (size_t i = 0; i < done; i++) {
        unsigned seed = call->seed * PERIOD + (unsigned)((span.first + i) % PERIOD);
        unsigned char *cell = to + i * extent;
        operand->fill(operand, cell, seed, span.lowest);
        for (int rank = span.lowest + 1; rank <= span.highest; rank++) {
            memcpy(left, cell, extent);
            operand->fill(operand, cell, seed, rank);
            operand->combine(operand, left, cell);
        }
    }
    for (size_t more; done < span.count; done += more) {
        more = done < span.count - done ? done : span.count - done;
        memcpy(to + done * extent, to, more * extent);
    }
    free(left);
}

static void check_span(const struct call *call, const char *what, const unsigned char *found,
                       struct span span, int hole)
{
    const struct operand *operand = call->operand;
    size_t extent = operand->extent, count = span.count;
    span.count = count < PERIOD ? count : PERIOD;
    unsigned char *expected = allocate(span.count * extent);
    write_span(call, expected, span, hole);
    for (size_t i = 0; i < count; i += PERIOD) {
        size_t run = count - i < PERIOD ? count - i : PERIOD;
        if (memcmp(found + i * extent, expected, run * extent) == 0)
            continue;
        for (size_t j = 0; j < run; j++) {
            const unsigned char *one = found + (i + j) * extent, *other = expected + j * extent;
            CHECK_THAT(operand->element ? element_same(operand->element, one, other)
                                        : memcmp(one, other, extent) == 0,
                       "element %zu of %zu in the %s, or a hole in it, is wrong", i + j, count,
                       what);
        }
    }
    free(expected);
}

static void describe(const struct call *call)
{
    test_context("%s%s%s of %d x %s, op %#x, root %d, on rank %d of %d",
                 call_name(call->collective, call->form), call->large_counts ? "_c" : "",
                 call->in_place ? " in place" : "", call->count, call->operand->name,
                 (unsigned)(size_t)call->operand->op, call->root, call->rank, call->size);
}

/* Irregular shares include empty ones. MPI_Allgatherv's lie in falling rank order, with gaps. */
static size_t divide_into_shares(struct call *call)
{
    bool irregular = call->collective == REDUCE_SCATTER || call->collective == ALLGATHERV;
    int total = 0;
    call->counts = allocate(call->size * sizeof(int));
    call->offsets = allocate(call->size * sizeof(int));
    call->counts_c = allocate(call->size * sizeof(MPI_Count));
    call->offsets_c = allocate(call->size * sizeof(MPI_Aint));
    for (int i = 0; i < call->size; i++) {
        int rank = call->collective == ALLGATHERV ? call->size - 1 - i : i;
        int count = !irregular                      ? call->count
                    : (rank + call->count) % 4 == 3 ? 0
                                                    : call->count + (call->count ? rank % 3 : 0);
        call->counts_c[rank] = call->counts[rank] = count;
        call->offsets_c[rank] = call->offsets[rank] = total;
        total += count + (call->collective == ALLGATHERV);
    }
    return total;
}

static unsigned char *buffer_of(const struct call *call, size_t count)
{
    return (unsigned char *)allocate(count * call->operand->extent + 2UL * MARGIN) + MARGIN;
}

static void issue_checked(struct call *call)
{
    size_t shift = call->operand->shift;
    bool needs_no_result =
        call->collective == REDUCE && call->rank != call->root && call->count % 2;
    CHECK_SUCCESS(call_issue(call, is_in_place(call) ? MPI_IN_PLACE : call->send + shift,
                             needs_no_result ? NULL : call->receive + shift));
}

void call_prepare(struct call *call)
{
    MPI_Comm_rank(call->comm, &call->rank);
    MPI_Comm_size(call->comm, &call->size);
    call->request = MPI_REQUEST_NULL;
    if (call->collective == BARRIER)
        call->count = 0;
    size_t total = divide_into_shares(call), own = call->counts[call->rank];
    call->send_count = scatters(call) ? total : own;
    call->receive_count = gathers(call) || (scatters(call) && call->in_place) ? total : own;
    call->send = buffer_of(call, is_in_place(call) ? 0 : call->send_count);
    call->receive = buffer_of(call, call->receive_count);
    describe(call);
    if (call->form == PERSISTENT)
        issue_checked(call);
}

void call_fill(struct call *call)
{
    size_t extent = call->operand->extent;
    struct span own = {0, call->send_count, call->rank, call->rank};
    call->seed++;
    memset(call->receive - MARGIN, RECEIVE_HOLE, call->receive_count * extent + 2UL * MARGIN);
    if (!is_in_place(call))
        write_span(call, call->send, own, SEND_HOLE);
    else if (call->collective != BCAST || call->rank == call->root)
        write_span(call, call->receive + (gathers(call) ? call->offsets[call->rank] * extent : 0),
                   own, RECEIVE_HOLE);
}

void call_start(struct call *call)
{
    describe(call);
    call_fill(call);
    if (call->form == PERSISTENT)
        CHECK_SUCCESS(MPI_Start(&call->request));
    else
        issue_checked(call);
}

static void check_gathered(const struct call *call)
{
    size_t extent = call->operand->extent;
    for (int rank = 0; rank < call->size; rank++) {
        const unsigned char *share = call->receive + call->offsets[rank] * extent;
        check_span(call, "result", share, (struct span){0, call->counts[rank], rank, rank},
                   RECEIVE_HOLE);
        if (call->collective == ALLGATHERV)
            CHECK(all_bytes_are(share + call->counts[rank] * extent, extent, RECEIVE_HOLE));
    }
}

void call_check(const struct call *call)
{
    int rank = call->rank;
    size_t bytes = call->receive_count * call->operand->extent;
    struct span result = {scatters(call) ? call->offsets[rank] : 0, call->counts[rank], 0,
                          call->size - 1};
    describe(call);
    if (call->collective == BCAST)
        result.lowest = result.highest = call->root;
    if (call->collective == SCAN || call->collective == EXSCAN)
        result.highest = rank - (call->collective == EXSCAN);

    if (gathers(call))
        check_gathered(call);
    else if (call->collective == REDUCE && rank != call->root)
        CHECK(all_bytes_are(call->receive, bytes, RECEIVE_HOLE));
    else if (result.highest >= 0) /* MPI_Exscan leaves rank 0's result undefined */
        check_span(call, "result", call->receive, result, RECEIVE_HOLE);
    CHECK(all_bytes_are(call->receive - MARGIN, MARGIN, RECEIVE_HOLE));
    CHECK(all_bytes_are(call->receive + bytes, MARGIN, RECEIVE_HOLE));
    if (!is_in_place(call))
        check_span(call, "input", call->send, (struct span){0, call->send_count, rank, rank},
                   SEND_HOLE);
}

void call_release(struct call *call)
{
    if (call->form == PERSISTENT)
        CHECK_SUCCESS(MPI_Request_free(&call->request));
    CHECK(call->request == MPI_REQUEST_NULL);
    free(call->send - MARGIN);
    free(call->receive - MARGIN);
    free(call->counts);
    free(call->offsets);
    free(call->counts_c);
    free(call->offsets_c);
}

/* MPICH 4.0 crashes on two in-place forms, and every release misplaces the blocks of a type with
 * holes when the op does not commute. */
static bool host_gets_wrong(const struct call *call)
{
    bool ordered_with_holes = call->operand->shift > 0 || call->operand->extent > 1000;
    return (call->collective == REDUCE && call->in_place && call->root != 0) ||
           (call->collective == REDUCE_SCATTER && call->in_place) ||
           (call->collective == REDUCE_SCATTER_BLOCK && ordered_with_holes);
}

void call_run(struct call call)
{
    if ((host_only() || call.by_host) && host_gets_wrong(&call))
        return;
    call_prepare(&call);
    for (int run = 0; run < (call.form == PERSISTENT ? 2 : 1); run++) {
        call_start(&call);
        if (call.form != BLOCKING)
            CHECK_SUCCESS(MPI_Wait(&call.request, MPI_STATUS_IGNORE));
        call_check(&call);
    }
    call_release(&call);
}

void run_collectives(enum kind first, enum kind last, struct call call, int bytes)
{
    int size;
    MPI_Comm_size(call.comm, &size);
    for (call.collective = first; call.collective <= last; call.collective++) {
        int count = (int)((bytes + call.operand->extent - 1) / call.operand->extent);
        unsigned choice = (unsigned)scramble(call.seed += 3, bytes + (int)call.collective);
        call.count = scatters(&call) || gathers(&call) ? (count + size - 1) / size : count;
        call.root = (int)((choice >> 8) % size);
        call.large_counts = choice & 1;
        for (int in_place = 0; in_place <= (call.collective > BCAST); in_place++) {
            call.in_place = in_place;
            call_run(call);
            call.seed += 2;
            call.large_counts = !call.large_counts;
        }
    }
}
