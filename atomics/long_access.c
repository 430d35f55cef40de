#include "atomics/long_access.h"

#include "atomics/cma.h"
#include "atomics/gate.h"
#include "atomics/reach.h"
#include "atomics/remote_shape.h"
#include "ops/fill.h"
#include "shm/arena.h"
#include "shm/remote.h"
#include "shm/spin.h"
#include "shm/wait.h"

enum {
    TRANSITS = 4,
    TRANSIT_BYTES = 2 * CMA_STEP,
    LONGEST_SHARE = 4 << 20, /* keeps the peer from its own wait for about a millisecond */
    SPLIT_FROM = 16 << 10,   /* where the way is not chosen by timing */
    ROUSED_FROM = 64 << 10,
    /* A layout is sent if it is no longer than this, and so many times its access. */
    SHAPE_ALLOWANCE = 64 << 10,
    SHAPE_FACTOR = 32,
    LONGEST_FED = 256 << 10, /* keeps its stripes closed for about 20 us */
    LONGEST_RING = 2 << 20,
    LISTS_BEFORE_THE_RING = 32, /* a program that has so few is spared the ring's page faults */
};
static_assert(CACHE_LINE + REMOTE_OP_DATA <= TRANSIT_BYTES / 3,
              "a piece that begins the ring again stays clear of the one before");
static_assert(CACHE_LINE + LONGEST_FED <= UINT16_MAX * sizeof(uint64_t), "see words_of_piece");
static_assert(CACHE_LINE + LONGEST_READ <= TRANSIT_BYTES, "any read fits a list");

struct transit {
    alignas(CACHE_LINE) struct spin_lock lock;
    char *buffers;         /* shared, and without pages until they are used */
    size_t ring_at, lists; /* where in them the next list goes, and how many there have been */
    struct remote_shape shape;
    struct way_histories histories;
};

static struct transit transits[TRANSITS];
static size_t ring_bytes; /* of each transit's buffers */

/* Lines that have left their reader's own cache are written in about half the time, so pieces go
 * round twice that much memory. That takes addresses, which may be scarce. */
static size_t ring_length(void)
{
    const bool is_wanted = !node.oversubscribed && node.segment_bytes >= 4096 * MIB;
    const size_t wanted = is_wanted ? round_up(2 * node_header(0)->private_cache, 4 * KIB) : 0;
    return larger(TRANSIT_BYTES, smaller(wanted, LONGEST_RING));
}

bool long_access_open(void)
{
    if (transits[0].buffers)
        return true;
    ring_bytes = ring_length();
    char *buffers = arena_allocate(TRANSITS * ring_bytes, 0);
    for (size_t i = 0; buffers && i < TRANSITS; i++)
        transits[i].buffers = buffers + i * ring_bytes;
    return buffers != NULL;
}

struct transit *transit_take(void)
{
    struct waiter waiter = quiet_waiter(ANY_PEER);
    do {
        for (size_t i = 0; i < TRANSITS; i++)
            if (spin_try_lock(&transits[i].lock))
                return &transits[i];
    } while (waiter_pause(&waiter));
    return NULL;
}

void transit_return(struct transit *transit)
{
    remote_shape_trim(&transit->shape);
    spin_unlock(&transit->lock);
}

static enum fault by_kernel(struct transit *transit, const struct access *access, size_t from,
                            size_t to)
{
    stores_in_flight |= access->op != OP_NO_OP;
    return cma_access(access, from, to, transit->buffers);
}

/* ---- In turns ---- */

struct stream {
    struct transit *transit;
    const struct access *access;
    size_t step;
    struct insistence insistence;
};

static size_t piece_length(size_t bytes)
{
    return CACHE_LINE + round_up(bytes, CACHE_LINE);
}

/* What follows its remote op, as a count of runs. */
static uint16_t words_of_piece(size_t bytes)
{
    return (uint16_t)((piece_length(bytes) - sizeof(struct remote_op)) / sizeof(uint64_t));
}

static size_t ring_in_use(const struct transit *transit)
{
    return transit->lists >= LISTS_BEFORE_THE_RING ? ring_bytes : TRANSIT_BYTES;
}

/* Finds room for a list of pieces. */
static struct remote_op *place_list(struct transit *transit, size_t length)
{
    const size_t at = transit->ring_at + length <= ring_in_use(transit) ? transit->ring_at : 0;
    transit->lists++;
    transit->ring_at = at + length;
    return (struct remote_op *)(transit->buffers + at);
}

/* Leaves the data to the caller. */
static struct remote_op *describe_piece(const struct stream *stream, size_t at)
{
    const struct access *access = stream->access;
    const struct layout *layout = access->target.layout;
    const struct remote_shape *shape = &stream->transit->shape;
    const size_t bytes = smaller(access->bytes - at, stream->step);
    struct remote_op *remote_op = place_list(stream->transit, piece_length(bytes));
    struct piece *piece = (struct piece *)(remote_op + 1);
    *remote_op = (struct remote_op){.address = (uintptr_t)access->target.base,
                                    .bytes = sizeof(uint64_t),
                                    .count = words_of_piece(bytes),
                                    .action = ACTION_PIECE,
                                    .element = (uint8_t)access->element,
                                    .op = (uint8_t)access->op};
    *piece = (struct piece){.shape = layout ? shape->address : 0,
                            .extent = layout ? layout->extent : 0,
                            .position = access->target.skip + at,
                            .bytes = bytes,
                            .fetches = action_fetches(access->action),
                            .by_runs = !layout || (shape->walkable && layout->grain >= FINE_GRAIN)};
    return remote_op;
}

static struct remote_op *write_piece(const struct stream *stream, size_t at)
{
    struct remote_op *remote_op = describe_piece(stream, at);
    struct piece *piece = (struct piece *)(remote_op + 1);
    if (stream->access->op != OP_NO_OP)
        fill_shared(piece + 1, &stream->access->origin, at, piece->bytes);
    return remote_op;
}

/* Hands what a piece has fetched to the program, from *taken on and up to `end`. Those two and
 * `at`, where the piece begins, are positions in `result`. */
static void take_fetched(const struct buffer *result, const struct remote_op *remote_op, size_t at,
                         size_t *taken, size_t end)
{
    const char *data = (const char *)((const struct piece *)(remote_op + 1) + 1);
    buffer_write(result, *taken, data + (*taken - at), end - *taken);
    *taken = end;
}

/* Takes a piece that only reads while the peer fills it, all but what comes last. The peer has
 * picked it up. Returns false if a rank has died. */
static bool follow(int peer, const struct buffer *result, const struct remote_op *remote_op,
                   size_t at, size_t *taken)
{
    const struct piece *piece = (const struct piece *)(remote_op + 1);
    struct waiter waiter = quiet_waiter(peer);
    for (;;) {
        const size_t filled =
            atomic_load_explicit(&piece->filled, memory_order_acquire); /* pairs with fill_piece */
        if (filled == piece->bytes)
            return true;
        if (at + filled > *taken)
            take_fetched(result, remote_op, at, taken, at + filled);
        else if (!waiter_pause(&waiter))
            return false;
    }
}

/* Advances *position until the access is done, or the peer has left a piece lying. While the peer
 * works on one piece, this rank empties the one before and fills the next. */
static enum fault send_pieces(const struct stream *stream, size_t *position)
{
    const struct access *access = stream->access;
    struct gate *gate = gate_of(access->peer);
    struct remote_op *next = write_piece(stream, *position), *delivered = NULL;
    size_t at = *position, taken = at;
    for (; at < access->bytes; at += stream->step) {
        struct remote_op *remote_op = next;
        const size_t bytes = smaller(access->bytes - at, stream->step);
        const size_t length = piece_length(bytes);
        const uint64_t stripes =
            action_is_atomic(access->action) ? stripes_of_buffer(&access->target, at, bytes) : 0;
        if (!gate_close(gate, stripes))
            return FAULT_PEER_DIED;
        enum delivery delivery = mailbox_post(access->peer, remote_op, length, &stream->insistence);
        if (delivered)
            take_fetched(&access->result, delivered, at - stream->step, &taken, at);
        if (delivery == DELIVERED && at + bytes < access->bytes)
            next = write_piece(stream, at + bytes);
        if (delivery == DELIVERED && access->op == OP_NO_OP &&
            (delivery = mailbox_await_pick_up(access->peer, &stream->insistence)) == DELIVERED &&
            !follow(access->peer, &access->result, remote_op, at, &taken))
            return FAULT_PEER_DIED;
        if (delivery == DELIVERED)
            delivery = mailbox_await(access->peer, remote_op, length, &stream->insistence);
        if (delivery == RECIPIENT_DIED)
            return FAULT_PEER_DIED;
        gate_release(gate, stripes);
        if (delivery == UNDELIVERED) {
            *position = at;
            return FAULT_NONE;
        }
        delivered = action_fetches(access->action) ? remote_op : NULL;
    }
    if (delivered)
        take_fetched(&access->result, delivered, at - stream->step, &taken, access->bytes);
    *position = access->bytes;
    return FAULT_NONE;
}

/* The first parts are short, so that the peer can begin early. Returns where the next begins. */
static size_t feed_part(const struct access *access, struct piece *piece, size_t at, size_t from,
                        size_t bytes)
{
    const size_t part = round_up(smaller(larger(from, 2 * KIB), 8 * KIB), access->unit);
    const size_t end = smaller(from + part, bytes);
    fill_shared((char *)(piece + 1) + from, &access->origin, at + from, end - from);
    /* Pairs with drain_piece. */
    atomic_store_explicit(&piece->filled, (uint32_t)end, memory_order_release);
    return end;
}

/* A hint while the peer finishes a piece: the next is likely to be as long. */
static void expect_piece(const struct transit *transit, size_t bytes)
{
    own_lines(transit->buffers + transit->ring_at,
              smaller(smaller(bytes, OWNED_WHEN_IDLE), ring_in_use(transit) - transit->ring_at));
}

/* For an access that only writes. The peer begins on a piece while this rank still fills it, so
 * both copy at once without an exchange for each part. It stops at a piece that the peer has left
 * lying or has not waited for. */
static enum fault feed_pieces(const struct stream *stream, size_t *position)
{
    const struct access *access = stream->access;
    struct gate *gate = gate_of(access->peer);
    while (*position < access->bytes) {
        const size_t at = *position;
        struct remote_op *remote_op = describe_piece(stream, at);
        struct piece *piece = (struct piece *)(remote_op + 1);
        const size_t bytes = piece->bytes, length = piece_length(bytes);
        const uint64_t stripes =
            action_is_atomic(access->action) ? stripes_of_buffer(&access->target, at, bytes) : 0;
        piece->is_fed = true;
        size_t filled = feed_part(access, piece, at, 0, bytes);
        if (!gate_close(gate, stripes))
            return FAULT_PEER_DIED;
        enum delivery delivery = mailbox_post(access->peer, remote_op, length, &stream->insistence);
        if (delivery == DELIVERED) {
            while (filled < bytes)
                filled = feed_part(access, piece, at, filled, bytes);
            expect_piece(stream->transit, bytes);
            delivery = mailbox_await(access->peer, remote_op, length, &stream->insistence);
        }
        if (delivery == RECIPIENT_DIED)
            return FAULT_PEER_DIED;
        gate_release(gate, stripes);
        *position += delivery == DELIVERED ? piece->bytes : 0;
        if (*position < at + bytes)
            break;
    }
    return FAULT_NONE;
}

static enum fault in_turns(struct transit *transit, const struct access *access, enum way way,
                           bool for_helper)
{
    enum { PIECES = 4 };
    const size_t share = way == WAY_IN_TURNS
                             ? round_up(round_up(access->bytes, PIECES) / PIECES, 4 * KIB)
                             : SIZE_MAX;
    const size_t step = round_down(smaller(share, REMOTE_OP_DATA), access->unit);
    const size_t pieces = cma_access_pieces(access, smaller(step, access->bytes));
    const struct stream stream = {transit, access, step,
                                  insistence_for(access->peer, pieces, for_helper)};
    size_t at = 0;
    /* A layout may be packed too slowly for the peer to wait. */
    if (way == WAY_IN_TURNS && !for_helper && !action_fetches(access->action) &&
        !access->origin.layout) {
        struct stream fed = stream;
        fed.step = round_down(smaller(ring_in_use(transit) / 2, LONGEST_FED), access->unit);
        const enum fault fault = feed_pieces(&fed, &at);
        if (fault)
            return fault;
    }
    for (size_t end; at < access->bytes; at = end) {
        enum fault fault = send_pieces(&stream, &at);
        /* A helper that has lost its core will have it back. */
        end = for_helper ? smaller(at + step, access->bytes) : access->bytes;
        if (fault || (at < end && (fault = by_kernel(transit, access, at, end))))
            return fault;
    }
    return FAULT_NONE;
}

/* The last resort, where there is neither the kernel nor room for a copy of the layout. */
struct run_by_run {
    struct transit *transit;
    struct access rest;
    enum fault fault;
};

static void send_runs(void *context, const struct runs *runs)
{
    struct run_by_run *walk = context;
    for (size_t i = 0; i < runs->count && !walk->fault; i++) {
        walk->rest.target = buffer_packed(address_plus(runs->start, (ptrdiff_t)i * runs->stride));
        walk->rest.bytes = runs->bytes;
        walk->fault = in_turns(walk->transit, &walk->rest, WAY_IN_LONG_TURNS, true);
        walk->rest.origin = buffer_from(walk->rest.origin, runs->bytes);
        walk->rest.result = buffer_from(walk->rest.result, runs->bytes);
    }
}

/* For an access that has no choice of ways. */
static enum fault in_turns_if_possible(struct transit *transit, const struct access *access)
{
    const bool reaches = kernel_reaches(access->peer);
    const bool for_helper =
        !reaches || is_worth_the_helper(access->peer, cma_access_pieces(access, access->bytes));
    if (!for_helper && (node.oversubscribed || mailbox_is_unattended(access->peer)))
        return by_kernel(transit, access, 0, access->bytes);
    if (!access->target.layout ||
        remote_shape_set(&transit->shape, access->target.layout->shape, access->peer,
                         SHAPE_ALLOWANCE + SHAPE_FACTOR * access->bytes))
        return in_turns(transit, access,
                        access->bytes < SPLIT_FROM || access->op == OP_NO_OP ? WAY_IN_LONG_TURNS
                                                                             : WAY_IN_TURNS,
                        for_helper);
    if (reaches)
        return by_kernel(transit, access, 0, access->bytes);
    struct run_by_run walk = {transit, *access, FAULT_NONE};
    buffer_walk(&access->target, 0, access->bytes, send_runs, &walk);
    return walk.fault;
}

/* ---- Many reads in one list ---- */

static void write_reads(struct remote_op *remote_op, const struct read *reads, size_t count)
{
    for (size_t i = 0; i < count; i++, remote_op = remote_op_after(remote_op)) {
        *remote_op = (struct remote_op){.address = (uintptr_t)reads[i].from,
                                        .bytes = sizeof(uint64_t),
                                        .count = words_of_piece(reads[i].bytes),
                                        .action = ACTION_PIECE,
                                        .op = OP_NO_OP};
        *(struct piece *)(remote_op + 1) = (struct piece){.bytes = reads[i].bytes, .fetches = true};
    }
}

/* Sends as many as fit a list, and sets *count to their number. */
static enum delivery send_reads(struct transit *transit, int peer, const struct read *reads,
                                size_t *count)
{
    const size_t most = *count, room = larger(TRANSIT_BYTES, ring_in_use(transit) / 4);
    size_t length = 0;
    for (*count = 0; *count < most && length + piece_length(reads[*count].bytes) <= room;)
        length += piece_length(reads[(*count)++].bytes);
    const struct insistence insistence = insistence_for(peer, 0, false);
    struct remote_op *list = place_list(transit, length);
    write_reads(list, reads, *count);
    enum delivery delivery = mailbox_post(peer, list, length, &insistence);
    if (delivery != DELIVERED || (delivery = mailbox_await_pick_up(peer, &insistence)) != DELIVERED)
        return delivery;
    const struct remote_op *remote_op = list;
    for (size_t i = 0; i < *count; i++, remote_op = remote_op_after(remote_op)) {
        const struct buffer result = buffer_packed(reads[i].to);
        size_t taken = 0;
        if (!follow(peer, &result, remote_op, 0, &taken))
            return RECIPIENT_DIED;
        take_fetched(&result, remote_op, 0, &taken, reads[i].bytes);
    }
    return mailbox_await(peer, list, length, &insistence);
}

enum fault long_reads(struct transit *transit, int peer, const struct read *reads, size_t count)
{
    if (count == 1) /* which has a choice of ways */
        return long_access(transit, &(struct access){.action = ACTION_GET,
                                                     .peer = peer,
                                                     .remote = true,
                                                     .target = buffer_packed(reads->from),
                                                     .result = buffer_packed(reads->to),
                                                     .bytes = reads->bytes,
                                                     .op = OP_NO_OP,
                                                     .unit = 1});
    for (size_t some; count > 0; reads += some, count -= some) {
        some = count;
        const enum delivery delivery =
            kernel_reaches(peer) && (node.oversubscribed || mailbox_is_unattended(peer))
                ? UNDELIVERED
                : send_reads(transit, peer, reads, &some);
        if (delivery == RECIPIENT_DIED)
            return FAULT_PEER_DIED;
        if (delivery == UNDELIVERED)
            return cma_read(peer, reads, count) ? FAULT_NONE : FAULT_UNREACHABLE;
    }
    return FAULT_NONE;
}

/* ---- In halves ---- */

static enum fault share_part(struct transit *transit, const struct access *access, size_t from,
                             size_t to)
{
    static const struct insistence at_once;
    const bool puts = access->action == ACTION_PUT;
    const size_t middle = from + round_down((to - from) / 2, 4 * KIB);
    const size_t length = remote_op_length(ACTION_SHARE, sizeof(struct share));
    struct {
        struct remote_op remote_op;
        struct share share;
    } list = {{.address = (uintptr_t)access->target.base + middle,
               .bytes = sizeof list.share,
               .count = 1,
               .action = ACTION_SHARE},
              {.address = (uintptr_t)(puts ? access->origin.base : access->result.base) + middle,
               .bytes = (uint32_t)(to - middle),
               .origin = (uint16_t)node.rank,
               .direction = puts ? READING : WRITING}},
      *shared = memcpy(transit->buffers, &list, sizeof list);
    enum delivery delivery = mailbox_post(access->peer, &shared->remote_op, length, &at_once);
    if (delivery != DELIVERED)
        return delivery == UNDELIVERED ? by_kernel(transit, access, from, to) : FAULT_PEER_DIED;
    /* A contiguous copy leaves the buffers alone. */
    const enum fault fault = by_kernel(transit, access, from, middle);
    delivery = mailbox_await(access->peer, &shared->remote_op, length, &at_once);
    if (fault || delivery == RECIPIENT_DIED)
        return fault ? fault : FAULT_PEER_DIED;
    return delivery == DELIVERED && shared->share.done ? FAULT_NONE
                                                       : by_kernel(transit, access, middle, to);
}

static enum fault in_halves(struct transit *transit, const struct access *access)
{
    const size_t step = (size_t)2 * LONGEST_SHARE;
    enum fault fault = FAULT_NONE;
    for (size_t at = 0; at < access->bytes && !fault; at += step)
        fault = share_part(transit, access, at, smaller(at + step, access->bytes));
    return fault;
}

/* ---- The choice ---- */

enum fault long_access_by(struct transit *transit, const struct access *access, enum way way)
{
    if (way == WAY_BY_KERNEL)
        return by_kernel(transit, access, 0, access->bytes);
    return way == WAY_IN_HALVES ? in_halves(transit, access)
                                : in_turns(transit, access, way, false);
}

enum fault long_access(struct transit *transit, const struct access *access)
{
    if (access->bytes >= ROUSED_FROM && !node.oversubscribed)
        waiting_rouse(access->peer);
    if (access->target.layout || access->origin.layout || access->result.layout ||
        access->bytes < LONG_ACCESS || !kernel_reaches(access->peer))
        return in_turns_if_possible(transit, access);
    /* On an oversubscribed node the peer would wait for a core, and then this rank for the peer. */
    if (node.oversubscribed || mailbox_is_unattended(access->peer))
        return by_kernel(transit, access, 0, access->bytes);
    const struct way_choice choice = way_choose(&transit->histories, access->action, access->bytes);
    const uint64_t began = choice.history ? nanoseconds() : 0;
    const enum fault fault = long_access_by(transit, access, choice.way);
    if (choice.history)
        way_learn(&choice, access->bytes, nanoseconds() - began);
    return fault;
}
