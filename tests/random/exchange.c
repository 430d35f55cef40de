/* The length and the values of a block come from a stream that belongs to that block, so its sender
 * and its receiver draw the same ones. */
#include "exchange.h"

#include "buffer.h"
#include "draw.h"
#include "support/arguments.h"

#include <stdlib.h>
#include <string.h>

enum { MARGIN = 64, BLOCK_LABELS = TOPOLOGY_RANKS * TOPOLOGY_DEGREE };

struct block {
    struct origin origin;
    struct shape *shape;
    size_t length;
    MPI_Aint offset; /* in bytes from the buffer's address */
};

struct side {
    int block_count, shape_count; /* the first blocks own the shapes */
    struct block blocks[TOPOLOGY_DEGREE];
    unsigned char *memory, *address, filler;
    size_t bytes;
    MPI_Datatype at_bottom[TOPOLOGY_DEGREE]; /* one for each shape, if the buffer is MPI_BOTTOM */
    int at_bottom_count;
    struct half half;
};

struct exchange {
    const struct team *team;
    struct pattern pattern;
    struct arguments arguments;
    const struct element *element;
    bool in_place;
    size_t share, unit; /* the usual length of a block, and a divisor of every length */
    uint64_t lengths_stream, values_stream;
    struct side sides[DIRECTIONS];
};

bool exchange_is_ours(const struct exchange *call)
{
    return call->team->on_one_node && !host_only();
}

/* Returns the stream to go back to. */
static uint64_t draw_for_block(uint64_t stream, struct origin origin)
{
    const uint64_t own = draw_apart(0);
    draw_from(stream + (uint64_t)origin.rank * TOPOLOGY_DEGREE + (uint64_t)origin.index);
    return own;
}

static size_t length_of(const struct exchange *call, struct origin origin)
{
    if (!is_irregular(call->pattern.kind) || origin.rank == MPI_PROC_NULL)
        return call->share;
    /* In place, an all-to-all sends each peer as much as it gets from it. */
    if (call->in_place && is_alltoall(call->pattern.kind) && origin.rank > origin.index)
        origin = (struct origin){origin.index, origin.rank};
    const uint64_t own = draw_for_block(call->lengths_stream, origin);
    const size_t usual = call->share / call->unit;
    const size_t units = one_in(5) ? 0 : one_in(2) ? usual : draw_below(2 * usual + 1);
    draw_from(own);
    return units * call->unit;
}

static unsigned char *values_of(const struct exchange *call, struct origin origin, size_t length)
{
    const uint64_t own = draw_for_block(call->values_stream, origin);
    unsigned char *values = values_draw(call->element, REPLACE, length);
    draw_from(own);
    return values;
}

static bool has_unequal_degrees(const struct topology *topology)
{
    for (int rank = 0; rank < topology->size; rank++)
        if (topology->sources[rank].count != topology->destinations[rank].count)
            return true;
    return false;
}

/* MPICH mixes up repeated edges, and in MPI_Neighbor_alltoallw 4.0 swaps the two degrees. It also
 * loses blocks in MPI_Gather_init, MPI_Scatter_init and MPI_Allgather_init, and in a nonblocking
 * MPI_Alltoallw in place. */
static bool host_gets_it_wrong(const struct exchange *call)
{
    const enum exchange_kind kind = call->pattern.kind;
    const enum form form = call->arguments.form;
    if (is_neighbourhood(kind))
        return topology_repeats_an_edge(call->team->topology) ||
               (kind == NEIGHBOR_ALLTOALLW && has_unequal_degrees(call->team->topology));
    if (kind == GATHER || kind == SCATTER || kind == ALLGATHER)
        return form == PERSISTENT;
    return kind == ALLTOALLW && call->in_place && form != BLOCKING;
}

/* What all ranks of the team must agree on. */
static void draw_arguments(struct exchange *call)
{
    const struct team *team = call->team;
    const bool has_neighbours = team->topology->kind != MPI_UNDEFINED;
    struct pattern *pattern = &call->pattern;
    do {
        pattern->kind = draw_below(has_neighbours ? EXCHANGE_KINDS : NEIGHBOR_ALLGATHER);
        call->in_place = one_in(3) && !is_neighbourhood(pattern->kind);
    } while (!exchange_is_ours(call) && host_gets_it_wrong(call));
    pattern->topology = team->topology;
    pattern->root = (int)draw_below((size_t)team->size);
    call->arguments.kind = pattern->kind;
    call->arguments.root = pattern->root;
    call->arguments.large_counts = one_in(4);
    call->arguments.comm = is_neighbourhood(pattern->kind) ? team->topology->comm : team->comm;
    call->element = element_draw(false);
    /* MPICH 4.0 cannot move derived types of these. */
    if (!exchange_is_ours(call) && call->element->handle == MPI_C_LONG_DOUBLE_COMPLEX)
        call->element = user_element;
    /* Nor can it swap padded pairs in place, with either form of the call. */
    if (!exchange_is_ours(call) && call->in_place && is_alltoall(pattern->kind) &&
        call->element->family == PAIR)
        call->element = user_element;

    /* Some limits apply to one block, and some to all of a rank's. */
    size_t length = one_in(40) ? 0 : draw_length(call->element->extent, team->size);
    if (one_in(2) || length * call->element->extent > (size_t)128 * KIB)
        length = (length + (size_t)team->size - 1) / (size_t)team->size;
    call->unit = one_in(2) ? 1 + draw_below(4) : 1 + length / (1 + draw_below(3));
    call->share =
        is_irregular(pattern->kind) ? (length + call->unit - 1) / call->unit * call->unit : length;
    call->lengths_stream = draw();
    call->values_stream = draw();
}

static bool is_omitted(const struct exchange *call, enum direction direction)
{
    return call->in_place && pattern_omits(&call->pattern, call->team->rank, direction);
}

static void draw_blocks(struct exchange *call, enum direction direction, enum spacing spacing)
{
    struct side *side = &call->sides[direction];
    const int rank = call->team->rank;
    /* MPICH needs one type on all ranks there. */
    const bool plain = call->pattern.kind == ALLGATHERV && !exchange_is_ours(call);
    if (!is_omitted(call, direction))
        side->block_count = pattern_blocks(&call->pattern, rank, direction);
    for (int i = 0; i < side->block_count; i++) {
        struct block *block = &side->blocks[i];
        block->origin =
            direction == SEND ? (struct origin){rank, i} : pattern_origin(&call->pattern, rank, i);
        block->length = length_of(call, block->origin);
        block->shape = side->blocks[0].shape;
        if (i == 0 || spacing == TYPED) {
            block->shape =
                shape_draw(call->element, spacing == VARYING ? call->unit : block->length,
                           one_in(2) && !plain);
            side->shape_count++;
        }
    }
}

/* Where the call has displacements, blocks lie in any order, with gaps, and on both sides of the
 * buffer's address. */
static void draw_memory(struct side *side, enum spacing spacing)
{
    int order[TOPOLOGY_DEGREE];
    const bool shuffled = spacing >= VARYING && !one_in(3);
    const int at_address = shuffled ? (int)draw_below((size_t)side->block_count) : 0;
    MPI_Aint end = 0, address = 0;
    draw_order(order, side->block_count);
    for (int place = 0; place < side->block_count; place++) {
        struct block *block = &side->blocks[shuffled ? order[place] : place];
        if (shuffled && one_in(2))
            end += spacing == TYPED ? (MPI_Aint)draw_below(MARGIN) : block->shape->extent;
        block->offset = end - block->shape->lower;
        end += (MPI_Aint)shape_span(block->shape, block->length);
        if (place == at_address)
            address = block->offset;
    }
    for (int i = 0; i < side->block_count; i++)
        side->blocks[i].offset -= address;
    side->bytes = ((size_t)end / MARGIN + 4) * MARGIN;
    side->memory = aligned_alloc(MARGIN, side->bytes); /* so that a seed fixes the alignment */
    CHECK(side->memory);
    side->address =
        side->memory + MARGIN + (one_in(4) ? draw_below(MARGIN) : 16 * draw_below(4)) + address;
    side->filler = (unsigned char)draw();
    memset(side->memory, side->filler, side->bytes);
}

static void describe_blocks(struct side *side, enum spacing spacing, bool at_bottom)
{
    side->half = half_allocate(side->block_count);
    side->half.buffer = at_bottom ? MPI_BOTTOM : side->address;
    side->at_bottom_count = at_bottom ? side->shape_count : 0;
    for (int i = 0; i < side->at_bottom_count; i++)
        side->at_bottom[i] = shape_at_address(side->blocks[i].shape, side->address);
    for (int i = 0; i < side->block_count; i++) {
        const struct block *block = &side->blocks[i];
        half_set(&side->half, i, (MPI_Count)(block->length / block->shape->length),
                 spacing == TYPED ? block->offset : block->offset / block->shape->extent,
                 at_bottom ? side->at_bottom[spacing == TYPED ? i : 0] : block->shape->handle);
    }
}

static void draw_side(struct exchange *call, enum direction direction)
{
    const enum spacing spacing = exchange_traits[call->pattern.kind].spacing[direction];
    struct side *side = &call->sides[direction];
    struct half *passed = &call->arguments.halves[direction];
    draw_blocks(call, direction, spacing);
    draw_memory(side, spacing);
    describe_blocks(side, spacing, one_in(8) && exchange_is_ours(call));
    *passed = side->half;
    if (side->block_count == 0 && !is_neighbourhood(call->pattern.kind))
        *passed = half_of_garbage(one_in(2) && exchange_is_ours(call));
    if (is_omitted(call, direction))
        passed->buffer = MPI_IN_PLACE;
}

static void write_block(const struct exchange *call, const struct side *side, int index,
                        struct origin origin)
{
    const struct block *block = &side->blocks[index];
    unsigned char *values = values_of(call, origin, block->length);
    scatter(block->shape, side->address + block->offset, values, block->length);
    free(values);
}

void exchange_refill(struct exchange *call)
{
    const int rank = call->team->rank;
    const uint64_t common = draw_apart(0); /* ranks differ in their numbers of blocks */
    call->values_stream += BLOCK_LABELS;
    for (int i = 0; i < call->sides[SEND].block_count; i++)
        write_block(call, &call->sides[SEND], i, (struct origin){rank, i});
    for (int i = 0; i < call->sides[RECEIVE].block_count && call->in_place; i++) {
        const int held = pattern_block_in_place(&call->pattern, i);
        if (held >= 0)
            write_block(call, &call->sides[RECEIVE], i, (struct origin){rank, held});
    }
    draw_from(common);
}

static const char *name_of(const struct exchange *call)
{
    return exchange_traits[call->pattern.kind].names[call->arguments.form];
}

static void describe(const struct exchange *call)
{
    test_context("%s%s%s, about %zu of %s a block, root %d, rank %d of %d, algorithm %s",
                 name_of(call), call->arguments.large_counts ? "_c" : "",
                 call->in_place ? " in place" : "", call->share, call->element->name,
                 call->pattern.root, call->team->rank, call->team->size, call->team->algorithm);
}

static void free_handles(struct side *side)
{
    while (side->at_bottom_count > 0)
        MPI_Type_free(&side->at_bottom[--side->at_bottom_count]);
    for (int i = 0; i < side->shape_count; i++)
        shape_free_handle(side->blocks[i].shape);
}

struct exchange *exchange_issue(const struct team *team, enum form form, MPI_Request *request)
{
    struct exchange *call = allocate(sizeof *call);
    call->team = team;
    call->arguments.form = form;
    draw_arguments(call);
    draw_apart((uint64_t)team->rank);
    draw_side(call, SEND);
    draw_side(call, RECEIVE);
    exchange_refill(call);

    describe(call);
    forget_calls();
    CHECK_EQUAL(arguments_issue(&call->arguments, request), MPI_SUCCESS);
    CHECK_CALLS(name_of(call), team->on_one_node ? SERVED : FORWARDED);
    for (enum direction direction = SEND; direction <= RECEIVE; direction++)
        if (one_in(3) && exchange_is_ours(call))
            free_handles(&call->sides[direction]);
    return call;
}

static void check_side(const struct exchange *call, const struct side *side, const char *what)
{
    for (int i = 0; i < side->block_count; i++) {
        const struct block *block = &side->blocks[i];
        if (block->origin.rank == MPI_PROC_NULL)
            continue;
        unsigned char *values = values_of(call, block->origin, block->length);
        check_and_erase(block->shape, side->address + block->offset, values, block->length,
                        side->filler, what);
        free(values);
    }
    check_filler(side->memory, side->bytes, side->filler, what);
}

void exchange_check(struct exchange *call)
{
    describe(call);
    check_side(call, &call->sides[RECEIVE], "result");
    check_side(call, &call->sides[SEND], "send buffer");
}

void exchange_free(struct exchange *call)
{
    for (struct side *side = call->sides; side < call->sides + DIRECTIONS; side++) {
        free_handles(side);
        for (int i = 0; i < side->shape_count; i++)
            shape_free(side->blocks[i].shape);
        half_free(&side->half);
        free(side->memory);
    }
    free(call);
}
