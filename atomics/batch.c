#include "atomics/batch.h"

#include "atomics/crossing.h"
#include "atomics/gate.h"
#include "atomics/long_copy.h"
#include "atomics/mailbox.h"
#include "coll/fill.h"
#include "shm/arena.h"
#include "shm/wait.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    LIST_BYTES = 2 * REQUEST_DATA + 4096,
    FETCHES = 512,
    /* Nanoseconds to wait for the peer: if it is on its way to the same fence; and for each piece
     * that the kernel would move otherwise, at 250 ns or more. */
    FENCE_PATIENCE = 30000,
    PIECE_PATIENCE = 60,
};

struct fetch {
    struct buffer to;
    const struct request *request;
};

struct batch {
    _Atomic bool busy;
    _Atomic size_t used; /* changed only while busy */
    int peer;
    uint64_t stripes;
    size_t fetch_count, crossings;
    struct space { /* shared, and without pages until it is used */
        unsigned char list[LIST_BYTES];
        char images[REQUEST_DATA];
        struct fetch fetches[FETCHES];
    } * space;
};

static struct batch *batches;

bool batch_prepare(int peer)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    if (!batches)
        batches = calloc((size_t)node.size, sizeof *batches);
    if (batches && !batches[peer].space) {
        batches[peer].peer = peer;
        batches[peer].space = arena_allocate(sizeof(struct space), 0);
    }
    const bool ready = batches && batches[peer].space;
    pthread_mutex_unlock(&mutex);
    return ready;
}

static bool enter(struct batch *batch)
{
    if (likely(!atomic_exchange_explicit(&batch->busy, true, memory_order_acquire)))
        return true;
    struct waiter waiter = quiet_waiter(batch->peer);
    while (atomic_load_explicit(&batch->busy, memory_order_relaxed) ||
           atomic_exchange_explicit(&batch->busy, true, memory_order_acquire))
        if (!waiter_pause(&waiter))
            return false;
    return true;
}

static void leave(struct batch *batch)
{
    atomic_store_explicit(&batch->busy, false, memory_order_release); /* pairs with enter */
}

static enum fault carry_out(struct batch *batch, size_t bytes, bool patient)
{
    struct request *list = (struct request *)batch->space->list;
    struct gate *gate = gate_of(batch->peer);
    if (!gate_close(gate, batch->stripes))
        return FAULT_PEER_DIED;
    const uint64_t patience =
        larger(patient ? FENCE_PATIENCE : 0, batch->crossings * PIECE_PATIENCE);
    const enum delivery delivery = mailbox_send(batch->peer, list, bytes, patience);
    if (delivery == RECIPIENT_DIED)
        return FAULT_PEER_DIED;
    const bool done =
        delivery == DELIVERED || crossing_perform(batch->peer, list, bytes, batch->space->images);
    gate_release(gate, batch->stripes);
    stores_in_flight |= delivery != DELIVERED;
    return done ? FAULT_NONE : FAULT_UNREACHABLE;
}

static enum fault drain(struct batch *batch, bool patient)
{
    const size_t bytes = atomic_load_explicit(&batch->used, memory_order_relaxed);
    const enum fault fault = bytes > 0 ? carry_out(batch, bytes, patient) : FAULT_NONE;
    for (size_t i = 0; i < batch->fetch_count && !fault; i++) {
        const struct fetch *fetch = &batch->space->fetches[i];
        buffer_write(&fetch->to, 0, request_result(fetch->request), request_data(fetch->request));
    }
    batch->stripes = batch->fetch_count = batch->crossings = 0;
    atomic_store_explicit(&batch->used, 0, memory_order_release); /* pairs with batch_drain */
    return fault;
}

enum fault batch_drain(int peer, bool patient)
{
    struct batch *batch = &batches[peer];
    if (atomic_load_explicit(&batch->used, memory_order_acquire) == 0)
        return FAULT_NONE;
    if (!enter(batch))
        return FAULT_PEER_DIED;
    const enum fault fault = drain(batch, patient);
    leave(batch);
    return fault;
}

struct writer {
    struct batch *batch;
    const struct access *access;
    size_t position;
    enum fault fault;
};

/* The runs are at most REQUEST_DATA long in all, so they fit an empty list. */
static void write_request(void *context, const struct runs *runs)
{
    struct writer *writer = context;
    struct batch *batch = writer->batch;
    const struct access *access = writer->access;
    const size_t data = runs->bytes * runs->count;
    const size_t operands = action_operands(access->action, access->op) * data;
    const bool fetches = action_fetches(access->action);
    const size_t needed = request_length(access->action, data);
    if (!writer->fault && (batch->used + needed > LIST_BYTES || batch->fetch_count == FETCHES))
        writer->fault = drain(batch, false);
    if (writer->fault)
        return;

    const size_t used = atomic_load_explicit(&batch->used, memory_order_relaxed);
    struct request *request = (struct request *)(batch->space->list + used);
    *request = (struct request){(uintptr_t)runs->start,  runs->stride,
                                (uint16_t)runs->bytes,   (uint16_t)runs->count,
                                (uint8_t)access->action, (uint8_t)access->element,
                                (uint8_t)access->op};
    if (fetches) /* this rank is then the last to read the lines, and writes them quickly */
        buffer_read(request + 1, &access->origin, writer->position, operands);
    else
        fill(request + 1, &access->origin, writer->position, operands);
    batch->crossings += crossing_pieces(request);
    if (fetches)
        batch->space->fetches[batch->fetch_count++] =
            (struct fetch){buffer_from(access->result, writer->position), request};
    if (access->action != ACTION_PUT && access->action != ACTION_GET)
        batch->stripes |= stripes_of_runs(runs);
    atomic_store_explicit(&batch->used, used + needed, memory_order_relaxed);
    writer->position += data;
}

static bool is_long_copy(const struct access *access)
{
    return (access->action == ACTION_PUT || access->action == ACTION_GET) &&
           access->bytes >= LONG_COPY && !access->target.layout && !access->origin.layout &&
           !access->result.layout;
}

static enum fault copy_at_once(struct batch *batch, const struct access *access)
{
    static_assert((size_t)LONG_COPY_ROOM <= LIST_BYTES, "an empty list is room for a long copy");
    const bool puts = access->action == ACTION_PUT;
    const enum fault fault = drain(batch, false); /* it must not overtake */
    stores_in_flight |= puts;
    if (fault)
        return fault;
    return long_copy(access->peer, puts ? WRITING : READING,
                     puts ? access->origin.base : access->result.base, access->target.base,
                     access->bytes, batch->space->list);
}

static enum fault write_requests(struct batch *batch, const struct access *access)
{
    struct writer writer = {batch, access, 0, FAULT_NONE};
    const size_t step = round_down(REQUEST_DATA, access->unit);
    for (size_t position = 0; position < access->bytes && !writer.fault; position += step)
        buffer_walk(&access->target, position, smaller(step, access->bytes - position),
                    write_request, &writer);
    /* The program may free the result's type as soon as the call returns. */
    if (!writer.fault && (access->result.layout || access->scattered))
        return drain(batch, false);
    return writer.fault;
}

enum fault batch_add(const struct access *access)
{
    struct batch *batch = &batches[access->peer];
    if (!enter(batch))
        return FAULT_PEER_DIED;
    const enum fault fault =
        is_long_copy(access) ? copy_at_once(batch, access) : write_requests(batch, access);
    leave(batch);
    return fault;
}
