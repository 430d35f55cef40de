#include "atomics/batch.h"

#include "atomics/cma.h"
#include "atomics/gate.h"
#include "atomics/long_copy.h"
#include "atomics/mailbox.h"
#include "ops/fill.h"
#include "shm/arena.h"
#include "shm/spin.h"
#include "shm/wait.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    LIST_BYTES = 2 * REMOTE_OP_DATA + 4096,
    FETCHES = 512,
    /* Nanoseconds to wait for the peer: if it is on its way to the same fence; and for each piece
     * that the kernel would move otherwise, at 250 ns or more. */
    FENCE_PATIENCE = 30000,
    PIECE_PATIENCE = 60,
};

struct fetch {
    struct buffer to;
    const struct remote_op *remote_op;
};

struct batch {
    struct spin_lock lock;
    _Atomic size_t used; /* changed only under the lock */
    int peer;
    uint64_t stripes;
    size_t fetch_count, cma_pieces;
    struct space { /* shared, and without pages until it is used */
        unsigned char list[LIST_BYTES];
        char images[REMOTE_OP_DATA];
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

/* The holder may be waiting for this rank's mailbox, or for a rank that has died. */
static bool enter(struct batch *batch)
{
    struct waiter waiter = quiet_waiter(batch->peer);
    while (!spin_try_lock(&batch->lock))
        if (!waiter_pause(&waiter))
            return false;
    return true;
}

static enum fault carry_out(struct batch *batch, size_t bytes, bool patient)
{
    struct remote_op *list = (struct remote_op *)batch->space->list;
    struct gate *gate = gate_of(batch->peer);
    if (!gate_close(gate, batch->stripes))
        return FAULT_PEER_DIED;
    const uint64_t patience =
        larger(patient ? FENCE_PATIENCE : 0, batch->cma_pieces * PIECE_PATIENCE);
    const enum delivery delivery = mailbox_send(batch->peer, list, bytes, patience);
    if (delivery == RECIPIENT_DIED)
        return FAULT_PEER_DIED;
    const bool done =
        delivery == DELIVERED || cma_perform(batch->peer, list, bytes, batch->space->images);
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
        buffer_write(&fetch->to, 0, remote_op_result(fetch->remote_op),
                     remote_op_data(fetch->remote_op));
    }
    batch->stripes = batch->fetch_count = batch->cma_pieces = 0;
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
    spin_unlock(&batch->lock);
    return fault;
}

struct writer {
    struct batch *batch;
    const struct access *access;
    size_t position;
    enum fault fault;
};

/* The runs are at most REMOTE_OP_DATA long in all, so they fit an empty list. */
static void write_remote_op(void *context, const struct runs *runs)
{
    struct writer *writer = context;
    struct batch *batch = writer->batch;
    const struct access *access = writer->access;
    const size_t data = runs->bytes * runs->count;
    const size_t operands = action_operands(access->action, access->op) * data;
    const bool fetches = action_fetches(access->action);
    const size_t needed = remote_op_length(access->action, data);
    if (!writer->fault && (batch->used + needed > LIST_BYTES || batch->fetch_count == FETCHES))
        writer->fault = drain(batch, false);
    if (writer->fault)
        return;

    const size_t used = atomic_load_explicit(&batch->used, memory_order_relaxed);
    struct remote_op *remote_op = (struct remote_op *)(batch->space->list + used);
    *remote_op = (struct remote_op){(uintptr_t)runs->start,  runs->stride,
                                    (uint16_t)runs->bytes,   (uint16_t)runs->count,
                                    (uint8_t)access->action, (uint8_t)access->element,
                                    (uint8_t)access->op};
    fill_shared(remote_op + 1, &access->origin, writer->position, operands);
    batch->cma_pieces += cma_pieces(remote_op);
    if (fetches)
        batch->space->fetches[batch->fetch_count++] =
            (struct fetch){buffer_from(access->result, writer->position), remote_op};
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

static enum fault write_remote_ops(struct batch *batch, const struct access *access)
{
    struct writer writer = {batch, access, 0, FAULT_NONE};
    const size_t step = round_down(REMOTE_OP_DATA, access->unit);
    for (size_t position = 0; position < access->bytes && !writer.fault; position += step)
        buffer_walk(&access->target, position, smaller(step, access->bytes - position),
                    write_remote_op, &writer);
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
        is_long_copy(access) ? copy_at_once(batch, access) : write_remote_ops(batch, access);
    spin_unlock(&batch->lock);
    return fault;
}
