/* Chooses how an access is done, and does those that this process can reach by address. */
#include "atomics/perform.h"

#include "atomics/batch.h"
#include "atomics/gate.h"
#include "atomics/hardware.h"
#include "atomics/long_access.h"
#include "atomics/reach.h"

#include <pthread.h>
#include <stdlib.h>

enum { PIECE = 16 << 10 }; /* what is staged, and done under one closing of the gate */

enum fault access_update_run(int peer, enum element element, enum op op, size_t unit, char *target,
                             const char *origin, char *result, size_t bytes)
{
    struct gate *gate = gate_of(peer);
    stores_in_flight = true;
    for (size_t done = 0, length; done < bytes; done += length) {
        /* Stripe by stripe, so that long updates of one array follow each other like a pipeline. */
        length = bytes - done;
        if (length > PIECE)
            length = smaller(
                length, round_up(STRIPE_BYTES - (uintptr_t)(target + done) % STRIPE_BYTES, unit));
        const uint64_t stripes = stripes_of(target + done, length);
        if (!gate_close(gate, stripes))
            return FAULT_PEER_DIED;
        const size_t step = result && op != OP_NO_OP && !fetches_in_one_pass(element, op)
                                ? round_up(FETCH_STEP, unit)
                                : length;
        for (size_t at = done; at < done + length; at += step)
            update_run(element, op, target + at, address_plus(origin, (ptrdiff_t)at),
                       result ? result + at : NULL, smaller(step, done + length - at));
        gate_release(gate, stripes);
    }
    return FAULT_NONE;
}

/* The packed origin and result of the piece that is being walked. */
struct progress {
    const struct access *access;
    struct transit *transit; /* if the access is remote */
    const char *origin;
    char *result;
    enum fault fault;
};

static void advance(struct progress *progress, size_t bytes)
{
    progress->origin = address_plus(progress->origin, (ptrdiff_t)bytes);
    if (progress->result)
        progress->result += bytes;
}

static enum fault update_element(const struct access *access, char *target, const char *origin,
                                 char *result)
{
    struct hazard_slot *hazard_slot =
        hardware_fits(target, access->unit) ? hazard_slot_claim() : NULL;
    if (!hazard_slot)
        return access_update_run(access->peer, access->element, access->op, access->unit, target,
                                 origin, result, access->unit);
    if (!gate_enter(hazard_slot, stripe_of(gate_of(access->peer), target)))
        return FAULT_PEER_DIED;
    hardware_update(access->element, access->op, access->unit, target, origin, result);
    gate_leave(hazard_slot);
    return FAULT_NONE;
}

static void update_elements(void *context, const struct runs *runs)
{
    struct progress *progress = context;
    const size_t unit = progress->access->unit;
    for (size_t i = 0; i < runs->count; i++) {
        char *run = runs->start + (ptrdiff_t)i * runs->stride;
        for (size_t at = 0; at < runs->bytes && !progress->fault; at += unit) {
            progress->fault =
                update_element(progress->access, run + at, progress->origin, progress->result);
            advance(progress, unit);
        }
    }
}

static void update_runs(void *context, const struct runs *runs)
{
    struct progress *progress = context;
    update_strided(progress->access->element, progress->access->op, runs, progress->origin,
                   progress->result);
    advance(progress, runs->count * runs->bytes);
}

/* A get or a put of a packed copy of the piece. */
static enum fault move_piece(const struct progress *progress, enum action action, size_t position,
                             size_t bytes, char *copy)
{
    const struct access *access = progress->access;
    const bool puts = action == ACTION_PUT;
    if (access->remote)
        return long_access(progress->transit,
                           &(struct access){.action = action,
                                            .peer = access->peer,
                                            .remote = true,
                                            .target = buffer_from(access->target, position),
                                            .origin = buffer_packed(copy),
                                            .result = buffer_packed(copy),
                                            .bytes = bytes,
                                            .op = puts ? OP_REPLACE : OP_NO_OP,
                                            .unit = 1});
    if (puts)
        buffer_write(&access->target, position, copy, bytes);
    else
        buffer_read(copy, &access->target, position, bytes);
    return FAULT_NONE;
}

/* Works on a packed copy of the piece, and writes it back. */
static enum fault update_staged(const struct progress *progress, size_t position, size_t bytes,
                                char *copy)
{
    const struct access *access = progress->access;
    const enum fault fault = move_piece(progress, ACTION_GET, position, bytes, copy);
    if (fault)
        return fault;
    update_run(access->element, access->custom ? OP_NO_OP : access->op, copy, progress->origin,
               progress->result, bytes);
    if (access->custom)
        combine(access->custom, copy, progress->origin, copy, bytes);
    else if (access->op == OP_NO_OP)
        return FAULT_NONE;
    return move_piece(progress, ACTION_PUT, position, bytes, copy);
}

static bool goes_by_element(const struct access *access)
{
    return !access->remote && !access->custom && !access->broken && !access->indivisible &&
           hardware_fits(NULL, access->unit) &&
           (access->lockfree || access->bytes <= FEW_ELEMENTS * access->unit);
}

static bool goes_staged(const struct access *access)
{
    return access->remote || access->custom || access->broken ||
           (access->target.layout && access->target.layout->grain < FINE_GRAIN);
}

/* `scratch` has room for three pieces, `room` apart. */
static enum fault update_piece(const struct access *access, struct transit *transit,
                               size_t position, size_t bytes, char *scratch, size_t room)
{
    struct progress progress = {.access = access, .transit = transit};
    if (access->custom || access->op != OP_NO_OP)
        progress.origin = buffer_view(&access->origin, position, bytes, scratch);
    if (access->action == ACTION_FETCH_UPDATE)
        progress.result = access->result.layout ? scratch + room : access->result.base + position;

    struct gate *gate = gate_of(access->peer);
    if (goes_by_element(access)) {
        buffer_walk(&access->target, position, bytes, update_elements, &progress);
    } else {
        const uint64_t stripes =
            access->indivisible ? 0 : stripes_of_buffer(&access->target, position, bytes);
        if (!gate_close(gate, stripes))
            return FAULT_PEER_DIED;
        if (goes_staged(access))
            progress.fault = update_staged(&progress, position, bytes, scratch + 2 * room);
        else
            buffer_walk(&access->target, position, bytes, update_runs, &progress);
        gate_release(gate, stripes);
    }
    if (access->action == ACTION_FETCH_UPDATE && access->result.layout && !progress.fault)
        buffer_write(&access->result, position, scratch + room, bytes);
    return progress.fault;
}

static NEVER_INLINE enum fault update_pieces(const struct access *access, struct transit *transit)
{
    alignas(CACHE_LINE) char on_stack[3 * PIECE];
    const size_t room = round_up(larger(PIECE, access->unit), CACHE_LINE);
    const size_t step = round_down(room, access->unit);
    char *scratch = room == PIECE ? on_stack : aligned_alloc(CACHE_LINE, 3 * room);
    if (!scratch)
        return FAULT_NO_MEMORY;

    struct gate *gate = gate_of(access->peer);
    const uint64_t stripes =
        access->indivisible ? stripes_of_buffer(&access->target, 0, access->bytes) : 0;
    enum fault fault = gate_close(gate, stripes) ? FAULT_NONE : FAULT_PEER_DIED;
    if (!fault) {
        for (size_t position = 0; position < access->bytes && !fault; position += step)
            fault = update_piece(access, transit, position, smaller(step, access->bytes - position),
                                 scratch, room);
        gate_release(gate, stripes);
    }
    if (scratch != on_stack)
        free(scratch);
    stores_in_flight = true;
    return fault;
}

/* Whether the update is a single piece of a matrix, from and to packed memory. It then needs
 * neither a walk nor scratch space. */
static bool is_patch(const struct access *access, struct runs *runs)
{
    return access->bytes <= PIECE && !access->origin.layout && !access->result.layout &&
           !access->custom && !access->broken && !access->indivisible && !goes_by_element(access) &&
           buffer_is_runs(&access->target, access->bytes, runs) &&
           (runs->bytes >= FINE_GRAIN ||
            updates_in_one_loop(access->element, access->op, action_fetches(access->action)));
}

static enum fault update_patch(const struct access *access, const struct runs *runs)
{
    struct gate *gate = gate_of(access->peer);
    const uint64_t stripes = stripes_of_runs(runs);
    if (!gate_close(gate, stripes))
        return FAULT_PEER_DIED;
    stores_in_flight = true;
    update_strided(access->element, access->op, runs, access->origin.base,
                   action_fetches(access->action) ? access->result.base : NULL);
    gate_release(gate, stripes);
    return FAULT_NONE;
}

static enum fault compare_swap(const struct access *access)
{
    struct gate *gate = gate_of(access->peer);
    char *target = access->target.base;
    const char *operands = access->origin.base;
    struct hazard_slot *hazard_slot =
        hardware_fits(target, access->unit) ? hazard_slot_claim() : NULL;
    if (hazard_slot) {
        if (!gate_enter(hazard_slot, stripe_of(gate, target)))
            return FAULT_PEER_DIED;
        hardware_compare_swap(access->unit, target, operands, operands + access->unit,
                              access->result.base);
        gate_leave(hazard_slot);
        return FAULT_NONE;
    }
    if (!gate_close(gate, stripes_of(target, access->unit)))
        return FAULT_PEER_DIED;
    stores_in_flight |= compare_swap_run(target, operands, access->result.base, access->unit);
    gate_release(gate, stripes_of(target, access->unit));
    return FAULT_NONE;
}

static enum fault perform_remote(const struct access *access)
{
    const bool is_plain = !access->custom && !access->broken && !access->indivisible;
    if (likely(is_plain && batch_suits(access)))
        return batch_add(access);
    enum fault fault = batch_drain(access->peer, false); /* keeps the order of updates */
    if (fault)
        return fault;
    struct transit *transit = transit_take();
    if (!transit)
        return FAULT_PEER_DIED;
    fault = is_plain ? long_access(transit, access) : update_pieces(access, transit);
    transit_return(transit);
    return fault;
}

bool remote_access_open(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static bool is_open;
    pthread_mutex_lock(&mutex);
    const bool ready = is_open = is_open || (reach_open() && batches_open() && long_access_open());
    pthread_mutex_unlock(&mutex);
    return ready;
}

enum fault access_perform(const struct access *access)
{
    if (access->bytes == 0)
        return FAULT_NONE;
    if (access->remote)
        return perform_remote(access);
    if (access->action == ACTION_PUT) {
        buffer_copy(&access->target, &access->origin, access->bytes);
        stores_in_flight = true;
        return FAULT_NONE;
    }
    if (access->action == ACTION_GET) {
        buffer_copy(&access->result, &access->target, access->bytes);
        return FAULT_NONE;
    }
    if (access->action == ACTION_COMPARE_SWAP)
        return compare_swap(access);
    struct runs runs;
    if (access->target.layout && is_patch(access, &runs))
        return update_patch(access, &runs);
    if (access->target.layout || access->origin.layout || access->result.layout || access->custom ||
        access->indivisible || goes_by_element(access))
        return update_pieces(access, NULL);
    return access_update_run(access->peer, access->element, access->op, access->unit,
                             access->target.base, access->origin.base,
                             access->action == ACTION_FETCH_UPDATE ? access->result.base : NULL,
                             access->bytes);
}
