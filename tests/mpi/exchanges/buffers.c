/* The memory of an exchange: where its blocks lie, and what they hold before and after. */
#include "exchanges.h"
#include "support/elements.h"

#include <stdlib.h>
#include <string.h>

enum { MARGIN = 64, FILLER = 0xa5, FAR_AWAY = 1 << 28 };

static int own_rank(const struct exchange *exchange)
{
    return exchange->pattern.topology->rank;
}

static enum spacing spacing_of(const struct exchange *exchange, enum direction direction)
{
    return exchange_traits[exchange->pattern.kind].spacing[direction];
}

static bool is_omitted(const struct exchange *exchange, enum direction direction)
{
    return exchange->in_place && pattern_omits(&exchange->pattern, own_rank(exchange), direction);
}

static void create_blocks(struct exchange *exchange, enum direction direction)
{
    struct side *side = &exchange->sides[direction];
    const int rank = own_rank(exchange), first = exchange->shapes[direction];
    const bool typed = spacing_of(exchange, direction) == TYPED;
    side->block_count =
        is_omitted(exchange, direction) ? 0 : pattern_blocks(&exchange->pattern, rank, direction);
    side->shape_count = typed || side->block_count == 0 ? side->block_count : 1;
    side->blocks = allocate(side->block_count * sizeof *side->blocks);
    side->shapes = allocate(side->shape_count * sizeof *side->shapes);
    for (int i = 0; i < side->shape_count; i++)
        side->shapes[i] =
            shape_create(first == BYTES ? BYTES : INTS + (first - INTS + i) % (SHAPES - INTS));
    for (int i = 0; i < side->block_count; i++) {
        struct block *block = &side->blocks[i];
        block->shape = &side->shapes[typed ? i : 0];
        block->count = (MPI_Count)block_bytes(exchange, rank, direction, i) / block->shape->size;
    }
}

/* Shuffled, the odd blocks come first, backwards, and lie below the buffer's address. */
static void place_blocks(struct side *side, enum spacing spacing, bool shuffled)
{
    const int odd = shuffled ? side->block_count / 2 : 0;
    MPI_Aint next = 0, zero = 0;
    for (int place = 0; place < side->block_count; place++) {
        const int index = !shuffled     ? place
                          : place < odd ? 2 * (odd - place) - 1
                                        : 2 * (place - odd);
        struct block *block = &side->blocks[index];
        const MPI_Aint gap = shuffled ? place % 3 : 0;
        if (place == odd)
            zero = next;
        if (spacing == TYPED) {
            block->offset = next + gap - shape_lowest(block->shape, block->count);
            next = block->offset + shape_highest(block->shape, block->count);
        } else {
            block->offset = next + gap * block->shape->extent;
            next = block->offset + block->count * block->shape->extent;
        }
    }
    for (int i = 0; i < side->block_count; i++)
        side->blocks[i].offset -= zero;
}

static void allocate_memory(struct side *side, size_t skew)
{
    MPI_Aint lowest = 0, highest = 0;
    for (int i = 0; i < side->block_count; i++) {
        const struct block *block = &side->blocks[i];
        const MPI_Aint low = block->offset + shape_lowest(block->shape, block->count);
        const MPI_Aint high = block->offset + shape_highest(block->shape, block->count);
        lowest = low < lowest ? low : lowest;
        highest = high > highest ? high : highest;
    }
    side->start = MARGIN + skew - lowest;
    side->bytes = side->start + highest + MARGIN;
    side->memory = allocate(side->bytes);
}

/* At MPI_BOTTOM the address goes into the displacements if they can hold it, or else into the
 * types. The displacement of an empty block means nothing. */
static void describe_blocks(struct exchange *exchange, enum direction direction)
{
    struct side *side = &exchange->sides[direction];
    const bool typed = spacing_of(exchange, direction) == TYPED;
    const bool wide = exchange->large_counts || is_neighbourhood(exchange->pattern.kind);
    unsigned char *address = side->memory + side->start;
    MPI_Aint base = 0;
    side->half = half_allocate(side->block_count);
    side->half.buffer = exchange->at_bottom[direction] ? MPI_BOTTOM : address;
    if (exchange->at_bottom[direction] && typed && wide && is_served(exchange))
        MPI_Get_address(address, &base);
    else if (exchange->at_bottom[direction])
        for (int i = 0; i < side->shape_count; i++)
            shape_anchor(&side->shapes[i], address);
    for (int i = 0; i < side->block_count; i++) {
        const struct block *block = &side->blocks[i];
        MPI_Aint displacement = typed ? base + block->offset : block->offset / block->shape->extent;
        if (block->count == 0 && exchange->shuffled)
            displacement = i % 2 ? FAR_AWAY : -FAR_AWAY;
        half_set(&side->half, i, block->count, displacement, block->shape->type);
    }
}

static struct half half_to_pass(const struct exchange *exchange, enum direction direction)
{
    const struct side *side = &exchange->sides[direction];
    if (side->block_count > 0 || is_neighbourhood(exchange->pattern.kind))
        return side->half;
    struct half garbage = half_of_garbage(exchange->seed % 3 && is_served(exchange));
    if (is_omitted(exchange, direction))
        garbage.buffer = MPI_IN_PLACE;
    return garbage;
}

void exchange_prepare(struct exchange *exchange)
{
    const struct pattern *pattern = &exchange->pattern;
    /* MPICH hangs in a long MPI_Allgatherv unless all ranks receive with one type. */
    if (pattern->kind == ALLGATHERV && !is_served(exchange) && exchange->shapes[RECEIVE] != BYTES)
        exchange->shapes[RECEIVE] = INTS;
    exchange->request = MPI_REQUEST_NULL;
    exchange->arguments =
        (struct arguments){pattern->kind, exchange->form, exchange->large_counts,
                           .root = pattern->root, .comm = pattern->topology->comm};
    for (enum direction direction = SEND; direction <= RECEIVE; direction++) {
        struct side *side = &exchange->sides[direction];
        const enum spacing spacing = spacing_of(exchange, direction);
        const size_t step = exchange->shapes[direction] == BYTES ? 1 : sizeof(int);
        create_blocks(exchange, direction);
        place_blocks(side, spacing, exchange->shuffled && spacing >= VARYING);
        allocate_memory(side, step * ((exchange->seed + direction) % 5));
        describe_blocks(exchange, direction);
        exchange->arguments.halves[direction] = half_to_pass(exchange, direction);
    }
}

/* Writes what `origin` sends, as far as it fits, into a block of `image`, which is laid out as the
 * side's memory is. */
static void write_block(const struct exchange *exchange, const struct side *side,
                        unsigned char *image, int index, struct origin origin)
{
    const struct block *block = &side->blocks[index];
    const size_t sent = block_bytes(exchange, origin.rank, SEND, origin.index);
    const size_t room = block->count * block->shape->size;
    const unsigned long long seed = scramble(exchange->seed + 1000003 * exchange->round,
                                             origin.rank * TOPOLOGY_DEGREE + origin.index);
    shape_fill(block->shape, image + side->start + block->offset, sent < room ? sent : room,
               (unsigned)(seed >> 16));
}

static void write_send_buffer(const struct exchange *exchange, unsigned char *image)
{
    const struct side *side = &exchange->sides[SEND];
    memset(image, FILLER, side->bytes);
    for (int i = 0; i < side->block_count; i++)
        write_block(exchange, side, image, i, (struct origin){own_rank(exchange), i});
}

void exchange_fill(struct exchange *exchange)
{
    const struct side *side = &exchange->sides[RECEIVE];
    exchange->round++;
    write_send_buffer(exchange, exchange->sides[SEND].memory);
    memset(side->memory, FILLER, side->bytes);
    for (int i = 0; i < side->block_count && exchange->in_place; i++) {
        const int held = pattern_block_in_place(&exchange->pattern, i);
        if (held >= 0)
            write_block(exchange, side, side->memory, i, (struct origin){own_rank(exchange), held});
    }
}

void exchange_check(const struct exchange *exchange)
{
    const struct side *send = &exchange->sides[SEND], *receive = &exchange->sides[RECEIVE];
    unsigned char *image = allocate(send->bytes > receive->bytes ? send->bytes : receive->bytes);
    exchange_describe(exchange);
    memset(image, FILLER, receive->bytes);
    for (int i = 0; i < receive->block_count; i++) {
        const struct origin origin = pattern_origin(&exchange->pattern, own_rank(exchange), i);
        if (origin.rank == MPI_PROC_NULL)
            continue;
        write_block(exchange, receive, image, i, origin);
        if (block_bytes(exchange, origin.rank, SEND, origin.index) >
            block_bytes(exchange, own_rank(exchange), RECEIVE, i))
            write_block(exchange, receive, receive->memory, i, origin);
    }
    CHECK_BYTES(receive->memory, image, receive->bytes);
    write_send_buffer(exchange, image);
    CHECK_BYTES(send->memory, image, send->bytes);
    free(image);
}

void exchange_free_types(struct exchange *exchange)
{
    for (struct side *side = exchange->sides; side < exchange->sides + DIRECTIONS; side++)
        for (int i = 0; i < side->shape_count; i++)
            shape_free_type(&side->shapes[i]);
}

void exchange_release(struct exchange *exchange)
{
    if (exchange->request != MPI_REQUEST_NULL)
        CHECK_SUCCESS(MPI_Request_free(&exchange->request));
    exchange_free_types(exchange);
    for (struct side *side = exchange->sides; side < exchange->sides + DIRECTIONS; side++) {
        half_free(&side->half);
        free(side->blocks);
        free(side->shapes);
        free(side->memory);
    }
}
