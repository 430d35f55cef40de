#include "atomics/batch.h"

#include "atomics/cma.h"
#include "atomics/gate.h"
#include "atomics/long_access.h"
#include "atomics/reach.h"
#include "ops/fill.h"
#include "shm/arena.h"
#include "shm/spin.h"
#include "shm/wait.h"

#include <stdlib.h>

enum {
    ALL_LISTS = 512 << 10, /* on 256 ranks, 64 updates of a word for each peer */
    LONGEST_LIST = 32 << 10,
    SHORTEST_LIST = 4 * CACHE_LINE,
    MOST_VISITS = 24,       /* listing more runs takes longer than an exchange of their own */
    LONG_READ = 2 << 10,    /* from here on, a get gains by copies that overlap */
    FREE_REPEATS = 16,      /* see note_answer */
    FENCE_PATIENCE = 30000, /* ns, for a peer that is on its way to the same fence */
};

struct fetch {
    struct buffer to;
    const struct remote_op *remote_op;
};

struct batch { /* all under the lock */
    struct spin_lock lock;
    _Atomic size_t used; /* also read without it */
    bool holds_reads;    /* its list is of `struct read`, in place of remote ops */
    uint64_t stripes;
    size_t fetch_count, cma_pieces;
    uint64_t last_answer; /* a hash, and how often it has come again; see note_answer */
    unsigned repeats;
};

static struct batch *batches; /* by node rank */
/* A bit for each batch that batches_drain must look at. It changes under that batch's lock. */
static _Atomic uint64_t *pending;
/* Shared, and without pages until they are used. Remote ops grow from the start of a list, and the
 * records of fetches from its end. */
static char *lists;
static size_t list_bytes;

bool batches_open(void)
{
    const size_t count = (size_t)node.size;
    list_bytes = round_down(ALL_LISTS / count, CACHE_LINE);
    list_bytes = larger(SHORTEST_LIST, smaller(list_bytes, LONGEST_LIST));
    return (batches || (batches = calloc(count, sizeof *batches))) &&
           (pending || (pending = calloc(round_up(count, 64) / 64, sizeof *pending))) &&
           (lists || (lists = arena_allocate(count * list_bytes, 0)));
}

static char *list_of(int peer)
{
    return lists + (size_t)peer * list_bytes;
}

static struct fetch *fetch_of(int peer, size_t index)
{
    return (struct fetch *)list_of(peer + 1) - 1 - index;
}

/* The holder may be waiting for this rank's mailbox, or for a rank that has died. */
static bool enter(int peer)
{
    struct waiter waiter = quiet_waiter(peer);
    while (!spin_try_lock(&batches[peer].lock))
        if (!waiter_pause(&waiter))
            return false;
    return true;
}

/* A rank that polls would keep the helper of a rank that computes on that rank's core for half of
 * the time. So one that keeps getting the same answer to a short question rings ever later. */
static void note_answer(struct batch *batch, const void *list, size_t bytes)
{
    enum { LONGEST_QUESTION = 256 };
    const bool asks = batch->fetch_count > 0 && bytes <= LONGEST_QUESTION;
    uint64_t answer = HASH_START;
    for (const struct remote_op *remote_op = list; asks && (char *)remote_op < (char *)list + bytes;
         remote_op = remote_op_after(remote_op)) {
        answer = hash_bytes(answer, &remote_op->address, sizeof remote_op->address);
        answer = hash_bytes(answer, remote_op_result(remote_op), remote_op_data(remote_op));
    }
    batch->repeats = asks && answer == batch->last_answer ? batch->repeats + 1 : 0;
    batch->last_answer = answer;
}

static struct insistence insistence_of(int peer, bool patient)
{
    const size_t pieces = batches[peer].cma_pieces;
    struct insistence insistence = insistence_for(peer, pieces, is_worth_the_helper(peer, pieces));
    if (patient) {
        insistence.patience = larger(insistence.patience, FENCE_PATIENCE);
        insistence.ring_after = node.oversubscribed ? 0 : FENCE_PATIENCE;
    }
    return insistence;
}

/* Offers the list to the peer's own thread, and if that is elsewhere lets some time pass. */
static NEVER_INLINE enum delivery ask_again(int peer, struct remote_op *list, size_t bytes)
{
    enum { DELAY_PER_REPEAT = 10000, LONGEST_DELAY = 400000 };
    const struct batch *batch = &batches[peer];
    if (!gate_close(gate_of(peer), batch->stripes))
        return RECIPIENT_DIED;
    const enum delivery delivery = mailbox_send(peer, list, bytes, &(struct insistence){0});
    if (delivery != RECIPIENT_DIED)
        gate_release(gate_of(peer), batch->stripes);
    const uint64_t delay =
        smaller((size_t)(batch->repeats - FREE_REPEATS) * DELAY_PER_REPEAT, LONGEST_DELAY);
    struct waiter waiter = quiet_waiter(peer);
    while (delivery == UNDELIVERED && waiter_age(&waiter) < delay && mailbox_is_unattended(peer))
        if (!waiter_pause(&waiter))
            return RECIPIENT_DIED;
    return delivery;
}

static enum fault deliver(int peer, struct remote_op *list, size_t bytes,
                          const struct insistence *insistence)
{
    const uint64_t stripes = batches[peer].stripes;
    if (!gate_close(gate_of(peer), stripes))
        return FAULT_PEER_DIED;
    const enum delivery delivery = mailbox_send(peer, list, bytes, insistence);
    if (delivery == RECIPIENT_DIED)
        return FAULT_PEER_DIED;
    const bool done = delivery == DELIVERED || cma_perform(peer, list, bytes);
    gate_release(gate_of(peer), stripes);
    stores_in_flight |= delivery != DELIVERED;
    return done ? FAULT_NONE : FAULT_UNREACHABLE;
}

static enum fault carry_out(int peer, size_t bytes, bool patient)
{
    struct remote_op *list = (struct remote_op *)list_of(peer);
    struct insistence insistence = insistence_of(peer, patient);
    enum delivery delivery = UNDELIVERED;
    if (unlikely(batches[peer].repeats > FREE_REPEATS)) {
        insistence.keeps_helper = false;
        if ((delivery = ask_again(peer, list, bytes)) == RECIPIENT_DIED)
            return FAULT_PEER_DIED;
    }
    const enum fault fault =
        delivery == DELIVERED ? FAULT_NONE : deliver(peer, list, bytes, &insistence);
    if (unlikely(insistence.patience == ENDLESS))
        note_answer(&batches[peer], list, bytes);
    return fault;
}

static enum fault carry_out_reads(int peer, size_t bytes)
{
    struct transit *transit = transit_take();
    if (!transit)
        return FAULT_PEER_DIED;
    const enum fault fault =
        long_reads(transit, peer, (const struct read *)list_of(peer), bytes / sizeof(struct read));
    transit_return(transit);
    return fault;
}

static enum fault drain(int peer, bool patient)
{
    struct batch *batch = &batches[peer];
    const size_t bytes = atomic_load_explicit(&batch->used, memory_order_relaxed);
    const enum fault fault = bytes == 0           ? FAULT_NONE
                             : batch->holds_reads ? carry_out_reads(peer, bytes)
                                                  : carry_out(peer, bytes, patient);
    for (size_t i = 0; i < batch->fetch_count && !fault; i++) {
        const struct fetch *fetch = fetch_of(peer, i);
        buffer_write(&fetch->to, 0, remote_op_result(fetch->remote_op),
                     remote_op_data(fetch->remote_op));
    }
    batch->stripes = batch->fetch_count = batch->cma_pieces = 0;
    batch->holds_reads = false;
    atomic_store_explicit(&batch->used, 0, memory_order_release); /* pairs with batch_drain */
    return fault;
}

enum fault batch_drain(int peer, bool patient)
{
    if (atomic_load_explicit(&batches[peer].used, memory_order_acquire) == 0)
        return FAULT_NONE;
    if (!enter(peer))
        return FAULT_PEER_DIED;
    const enum fault fault = drain(peer, patient);
    spin_unlock(&batches[peer].lock);
    return fault;
}

/* Drains the pending batches of the peers in [from, to). */
static enum fault drain_pending(int from, int to, bool patient)
{
    enum fault first = FAULT_NONE;
    for (int peer = from; peer < to; peer++) {
        const uint64_t bits = atomic_load(&pending[peer / 64]) >> peer % 64;
        peer = bits ? peer + __builtin_ctzll(bits) : peer | 63;
        if (!bits || peer >= to)
            continue;
        if (!enter(peer))
            return FAULT_PEER_DIED;
        const enum fault fault = drain(peer, patient);
        /* Only now, as another thread that finds it clear takes the accesses to be complete. */
        atomic_fetch_and(&pending[peer / 64], ~bit_of(peer));
        spin_unlock(&batches[peer].lock);
        first = first ? first : fault;
    }
    return first;
}

enum fault batches_drain(bool patient)
{
    /* Each origin starts with a different peer. */
    const enum fault first = drain_pending(node.rank + 1, node.size, patient);
    const enum fault second = drain_pending(0, node.rank + 1, patient);
    return first ? first : second;
}

struct writer {
    const struct access *access;
    size_t position;
    enum fault fault;
};

static void write_remote_op(void *context, const struct runs *runs)
{
    struct writer *writer = context;
    const struct access *access = writer->access;
    struct batch *batch = &batches[access->peer];
    const size_t data = runs->bytes * runs->count;
    const size_t operands = action_operands(access->action, access->op) * data;
    const bool fetches = action_fetches(access->action);
    const size_t needed = remote_op_length(access->action, data);
    if (!writer->fault &&
        batch->used + needed + (batch->fetch_count + fetches) * sizeof(struct fetch) > list_bytes)
        writer->fault = drain(access->peer, false);
    if (writer->fault)
        return;

    const size_t used = atomic_load_explicit(&batch->used, memory_order_relaxed);
    struct remote_op *remote_op = (struct remote_op *)(list_of(access->peer) + used);
    *remote_op = (struct remote_op){(uintptr_t)runs->start,  runs->stride,
                                    (uint16_t)runs->bytes,   (uint16_t)runs->count,
                                    (uint8_t)access->action, (uint8_t)access->element,
                                    (uint8_t)access->op};
    fill_shared(remote_op + 1, &access->origin, writer->position, operands);
    batch->cma_pieces += cma_pieces(remote_op);
    if (fetches)
        *fetch_of(access->peer, batch->fetch_count++) =
            (struct fetch){buffer_from(access->result, writer->position), remote_op};
    if (action_is_atomic(access->action))
        batch->stripes |= stripes_of_runs(runs);
    atomic_store_explicit(&batch->used, used + needed, memory_order_relaxed);
    writer->position += data;
}

/* Such an access fits an empty list, even as one remote op. */
static bool suits_a_list(const struct access *access)
{
    const struct layout *layout = access->target.layout;
    return access->bytes < LONG_ACCESS &&
           remote_op_length(access->action, access->bytes) + sizeof(struct fetch) <= list_bytes &&
           (!layout || access->bytes / layout->stretch <= MOST_VISITS);
}

static bool is_long_read(const struct access *access)
{
    return access->bytes >= LONG_READ && access->bytes <= LONGEST_READ &&
           access->action == ACTION_GET && !access->target.layout && !access->result.layout &&
           !access->scattered;
}

bool batch_suits(const struct access *access)
{
    return suits_a_list(access) || is_long_read(access);
}

static enum fault add_read(const struct access *access)
{
    struct batch *batch = &batches[access->peer];
    if (!batch->holds_reads || batch->used + sizeof(struct read) > list_bytes) {
        const enum fault fault = drain(access->peer, false);
        if (fault)
            return fault;
    }
    const size_t used = atomic_load_explicit(&batch->used, memory_order_relaxed);
    *(struct read *)(list_of(access->peer) + used) =
        (struct read){access->target.base, access->result.base, access->bytes};
    batch->holds_reads = true;
    atomic_store_explicit(&batch->used, used + sizeof(struct read), memory_order_relaxed);
    return FAULT_NONE;
}

static enum fault add_remote_ops(const struct access *access)
{
    const int peer = access->peer;
    struct writer writer = {access, 0, batches[peer].holds_reads ? drain(peer, false) : FAULT_NONE};
    buffer_walk(&access->target, 0, access->bytes, write_remote_op, &writer);
    /* The program may free the result's type as soon as the call returns. */
    if (!writer.fault && (access->result.layout || access->scattered))
        writer.fault = drain(peer, false);
    return writer.fault;
}

enum fault batch_add(const struct access *access)
{
    const int peer = access->peer;
    if (!enter(peer))
        return FAULT_PEER_DIED;
    if (!(atomic_load_explicit(&pending[peer / 64], memory_order_relaxed) & bit_of(peer)))
        atomic_fetch_or(&pending[peer / 64], bit_of(peer));
    /* A read joins remote ops if it can, so that accesses of both kinds in turn share an exchange.
     */
    const struct batch *batch = &batches[peer];
    const bool is_read =
        is_long_read(access) && (batch->used == 0 || batch->holds_reads || !suits_a_list(access));
    const enum fault fault = is_read ? add_read(access) : add_remote_ops(access);
    spin_unlock(&batches[peer].lock);
    return fault;
}
