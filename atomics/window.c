#include "atomics/window.h"

#include "atomics/reach.h"
#include "coll/collectives.h"
#include "coll/exchange_team.h"
#include "p2p/helper.h"
#include "shm/arena.h"
#include "shm/heap.h"
#include "shm/machine.h"
#include "shm/remote.h"

#include <stdlib.h>

/* First exchange: what each member was asked for, and where its bookkeeping is. */
struct offer {
    uint64_t control_block, control;
    uint64_t base; /* a node offset, or the owner's address if `is_private` */
    uint64_t bytes;
    int64_t disp_unit;
    uint8_t fault;
    bool is_private, apart, extensions, early_fences;
    bool reachable;  /* as it was when it was last probed */
    bool has_helper; /* which can stand in for the kernel */
    bool is_ready;   /* it has one, listens, and can make remote accesses itself */
};
static_assert(sizeof(struct offer) <= NOTE_AT, "an offer travels in the cell of an exchange");

/* Second exchange, unless the offers settle it: each member's allocation, and whether it succeeded.
 */
struct outcome {
    uint64_t memory, fault;
};

/* What follows from all offers. */
struct terms {
    enum fault fault;
    size_t total;
    bool any_private, all_ready, apart, extensions, early_fences;
};

static size_t control_bytes(int size)
{
    return standing_shares_offset(size) + round_up((size_t)size, 64) / 8;
}

static struct offer make_offer(const struct window_plan *plan, const struct team *team,
                               struct window_control *control, bool have_window)
{
    struct offer offer = {.control_block = team_address(team),
                          .control = node_offset(control),
                          .bytes = plan->bytes,
                          .disp_unit = plan->disp_unit,
                          .fault = (uint8_t)plan->fault,
                          .apart = plan->apart,
                          .extensions = plan->extensions,
                          .early_fences = plan->early_fences,
                          .reachable = true};
    if (!offer.fault && (!team || !control || !have_window))
        offer.fault = FAULT_NO_ROOM;
    if (plan->flavor == FLAVOR_CREATE) {
        offer.is_private = plan->bytes > 0 && !node_holds(node_offset(plan->base), plan->bytes);
        offer.base = offer.is_private ? (uintptr_t)plan->base : node_offset(plan->base);
    }
    offer.is_private |= plan->flavor == FLAVOR_DYNAMIC;
    if (offer.is_private && !offer.fault && team->size > 1) {
        offer.reachable = remote_self_reachable();
        offer.has_helper = helper_start();
        if ((offer.is_ready = offer.has_helper && remote_access_open()))
            mailbox_listen();
    }
    return offer;
}

/* An error counts for more than a reason to leave the window to the host. */
static enum fault worse(enum fault a, enum fault b)
{
    const bool a_is_mild = a == FAULT_NONE || a == FAULT_NO_ROOM || a == FAULT_UNREACHABLE;
    return a_is_mild && b != FAULT_NONE ? b : a;
}

static struct terms terms_of(const struct offer *offers, int size)
{
    struct terms terms = {
        .all_ready = true, .apart = true, .extensions = true, .early_fences = true};
    for (int rank = 0; rank < size; rank++) {
        terms.fault = worse(terms.fault, offers[rank].fault);
        if (__builtin_add_overflow(terms.total, offers[rank].bytes, &terms.total))
            terms.total = SIZE_MAX;
        terms.any_private |= offers[rank].is_private;
        terms.all_ready &= offers[rank].is_ready;
        terms.apart &= offers[rank].apart;
        terms.extensions &= offers[rank].extensions;
        terms.early_fences &= offers[rank].early_fences;
    }
    return terms;
}

static bool is_contiguous(const struct window_plan *plan, const struct terms *terms)
{
    return plan->flavor == FLAVOR_SHARED && !terms->apart;
}

static enum fault allocate(struct window *window, const struct window_plan *plan,
                           const struct terms *terms)
{
    const size_t bytes = !is_contiguous(plan, terms) ? plan->bytes
                         : window->rank == 0         ? terms->total
                                                     : 0;
    if (!machine_can_back(terms->total))
        return FAULT_NO_MEMORY;
    /* Programs rely on what the host does: a new window is zeros, and on one rank it is heap. */
    window->memory =
        window->size == 1
            ? heap_allocate_zeros(bytes, plan->alignment,
                                  plan->flavor == FLAVOR_ALLOCATE ? ARENA_HEAP : 0)
            : arena_allocate_as(bytes, plan->alignment, bytes > 0 ? ARENA_FRESH_PAGES : 0);
    if (window->memory)
        return FAULT_NONE;
    /* The host's own file would meet the same limit, and die of it. */
    return node.segment_bytes + SEGMENT_ALIGNMENT > machine_file_limit() ? FAULT_NO_MEMORY
                                                                         : FAULT_NO_ROOM;
}

/* A peer with a helper can be reached whatever the kernel says, so that is asked only at the first
 * access to it. */
static enum fault prepare_remote(const struct team_topology *topology, const struct offer *offers)
{
    if (topology->size == 1)
        return FAULT_NONE;
    if (!remote_access_open())
        return FAULT_NO_ROOM;
    reach_doubt_calls();
    for (int rank = 0; rank < topology->size; rank++) {
        const int peer = topology->members[rank].peer;
        if (rank == topology->rank || !offers[rank].is_private)
            continue;
        if (!offers[rank].reachable)
            reach_doubt(peer);
        if (!offers[rank].has_helper && !kernel_reaches(peer))
            return FAULT_UNREACHABLE;
    }
    mailbox_listen();
    return FAULT_NONE;
}

static void fill_targets(struct window *window, const struct window_plan *plan,
                         const struct terms *terms, const struct offer *offers,
                         const struct outcome *outcomes)
{
    uint64_t next = flavor_allocates(plan->flavor) ? outcomes[0].memory : 0;
    for (int rank = 0; rank < window->size; rank++) {
        const struct offer *offer = &offers[rank];
        struct target *target = &window->targets[rank];
        window->team->control_blocks[rank] = offer->control_block;
        target->peer = (uint16_t)window->team->topology->members[rank].peer;
        target->gate = gate_of(target->peer);
        target->control = node_at(offer->control);
        target->bytes = offer->bytes;
        target->disp_unit = offer->disp_unit;
        target->remote = offer->is_private && rank != window->rank;
        target->direct_bytes = target->remote ? 0 : offer->bytes;
        window->has_remote |= target->remote;
        if (flavor_allocates(plan->flavor))
            target->base = node_at(is_contiguous(plan, terms) ? next : outcomes[rank].memory);
        else
            target->base =
                address_plus(offer->is_private ? NULL : node.base, (ptrdiff_t)offer->base);
        next += offer->bytes;
    }
    window->is_remote_target = offers[window->rank].is_private && window->size > 1;
    window->contiguous = is_contiguous(plan, terms);
    window->extensions = terms->extensions;
    /* On a shared window a fence also orders loads and stores, which cannot wait for a target. */
    window->early_fences = terms->early_fences && plan->flavor != FLAVOR_SHARED;
}

static enum fault negotiate(struct team *parent, const struct window_plan *plan,
                            struct window *window, const struct offer *offer)
{
    struct offer offers[parent->size];
    struct outcome outcomes[parent->size];
    if (!team_exchange(parent, offer, offers, sizeof *offer))
        return FAULT_PEER_DIED;
    const struct terms terms = terms_of(offers, parent->size);
    if (terms.fault || !window)
        return terms.fault;

    struct outcome outcome = {0};
    if (flavor_allocates(plan->flavor))
        outcome.fault = allocate(window, plan, &terms);
    else if (terms.any_private)
        outcome.fault = prepare_remote(parent->topology, offers);
    outcome.memory = node_offset(window->memory);
    const bool may_fail = flavor_allocates(plan->flavor) || (terms.any_private && !terms.all_ready);
    if (may_fail && !team_exchange(parent, &outcome, outcomes, sizeof outcome))
        return FAULT_PEER_DIED;
    enum fault fault = FAULT_NONE;
    for (int rank = 0; may_fail && rank < parent->size; rank++)
        fault = worse(fault, (enum fault)outcomes[rank].fault);
    if (!fault)
        fill_targets(window, plan, &terms, offers, outcomes);
    return fault;
}

enum fault window_open(struct team *parent, const struct window_plan *plan, struct window **opened)
{
    const size_t size = (size_t)parent->size;
    const size_t bytes =
        round_up(sizeof(struct window) + size * (sizeof(struct target) + sizeof(int)), CACHE_LINE);
    struct window *window = aligned_alloc(CACHE_LINE, bytes);
    struct team *team = team_new(parent->topology, false);
    struct window_control *control = arena_allocate(control_bytes(parent->size), 0);
    if (control)
        memset(control, 0, control_bytes(parent->size));
    if (window) {
        memset(window, 0, bytes);
        window->size = parent->size;
        window->rank = parent->rank;
        window->flavor = plan->flavor;
        window->exposed = plan->flavor == FLAVOR_SHARED;
        window->team = team;
        window->started_ranks = (int *)(window->targets + size);
    }

    const struct offer offer = make_offer(plan, team, control, window != NULL);
    const enum fault fault = negotiate(parent, plan, window, &offer);
    if (fault || !window) {
        arena_free(window ? window->memory : NULL);
        arena_free(control);
        team_discard(team);
        free(window);
        return fault;
    }
    if (flavor_allocates(plan->flavor) && window->size > 1)
        node_touch(window->targets[window->rank].base, smaller(plan->bytes, TOUCHED_AT_ONCE));
    *opened = window;
    return FAULT_NONE;
}

/* The program may have sent from its peers' parts, whose pages are about to be replaced. */
static void forget_peers_parts(const struct window *window)
{
    const struct target *first = window->targets, *own = first + window->rank,
                        *last = first + window->size - 1;
    if (window->contiguous) {
        node_forget(first->base, (size_t)(own->base - first->base));
        node_forget(own->base + own->bytes,
                    (size_t)(last->base + last->bytes - (own->base + own->bytes)));
        return;
    }
    for (const struct target *target = first; target <= last; target++)
        if (target != own)
            node_forget(target->base, target->direct_bytes);
}

void window_close(struct window *window)
{
    if (window->exposed)
        forget_peers_parts(window);
    if (!window->team->failed) { /* otherwise somebody may still be using the memory */
        struct window_control *control = window->targets[window->rank].control;
        regions_free(&control->regions);
        arena_free(control);
        if (window->memory && window->size == 1)
            heap_free_zeros(window->memory, window->targets->bytes);
        else
            arena_free(window->memory);
    }
    team_leave(window->team);
    free(window);
}

struct coverage {
    const struct regions *regions;
    bool whole;
};

static void check_attached(void *context, const struct runs *runs)
{
    struct coverage *coverage = context;
    for (size_t i = 0; i < runs->count && coverage->whole; i++)
        coverage->whole = regions_cover(
            coverage->regions, (uintptr_t)runs->start + i * (uintptr_t)runs->stride, runs->bytes);
}

static enum fault aim_dynamic(const struct target *target, ptrdiff_t displacement, size_t count,
                              const struct layout *layout, ptrdiff_t low, ptrdiff_t high,
                              struct access *access)
{
    const uintptr_t start = (uintptr_t)displacement + (uintptr_t)low;
    const size_t span = (size_t)high - (size_t)low;
    struct coverage coverage = {&target->control->regions, true};
    access->target = buffer_of(address_plus(NULL, displacement), count, layout);
    if (!regions_cover(coverage.regions, start, span)) { /* a type may skip between regions */
        buffer_walk(&access->target, 0, count * layout->size, check_attached, &coverage);
        if (!coverage.whole)
            return FAULT_RANGE;
    }
    const uintptr_t shared_from = node_header(target->peer)->mapped_at;
    if (target->remote && node_holds(start - shared_from, span)) {
        access->remote = false;
        access->target.base =
            address_plus(access->target.base, (ptrdiff_t)((uintptr_t)node.base - shared_from));
    } else {
        access->scattered = node_holds(start - shared_from, 0) || shared_from - start < span;
    }
    return FAULT_NONE;
}

enum fault window_aim(const struct window *window, int rank, ptrdiff_t displacement, size_t count,
                      const struct layout *layout, struct access *access)
{
    const struct target *target = &window->targets[rank];
    ptrdiff_t offset, low, high;
    access->peer = target->peer;
    access->remote = target->remote;
    if (!layout_span(layout, count, &low, &high))
        return FAULT_RANGE;
    if (window->flavor == FLAVOR_DYNAMIC)
        return aim_dynamic(target, displacement, count, layout, low, high, access);
    if (__builtin_mul_overflow(displacement, target->disp_unit, &offset) ||
        __builtin_add_overflow(offset, low, &low) || __builtin_add_overflow(offset, high, &high) ||
        low < 0 || (size_t)high > target->bytes)
        return FAULT_RANGE;
    buffer_set(&access->target, address_plus(target->base, offset), count, layout);
    return FAULT_NONE;
}
