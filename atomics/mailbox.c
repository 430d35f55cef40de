#include "atomics/mailbox.h"

#include "atomics/gate.h"
#include "p2p/helper.h"
#include "shm/wait.h"

enum { EMPTY, CLAIMED, POSTED, TAKEN, DONE };

enum {
    PICK_UP = 2500,          /* ns: a waiter that yields looks about once in 1.5 us */
    FETCHED_AHEAD = 4 << 10, /* the hardware's prefetching starts too slowly for a short list */
};

struct mailbox {
    alignas(2 * CACHE_LINE) _Atomic uint16_t state;
    /* Set by an origin that was not heard, so that the next ones don't wait; cleared by the owner
     * when it looks again. */
    _Atomic bool absent;
    bool keeps_helper;
    uint32_t bytes;
    uint64_t list; /* its node offset, unless it fits here: */
    unsigned char short_list[CACHE_LINE - 16];
};
static_assert(offsetof(struct mailbox, short_list) == 16, "a short list shares the state's line");

struct fixed_area {
    struct gate gate;
    struct mailbox mailbox;
};
static_assert(sizeof(struct fixed_area) <= FIXED_AREA_BYTES,
              "the gate and the mailbox fit the fixed area");

static struct mailbox *mailbox_of(int peer)
{
    return &((struct fixed_area *)node_fixed_area(peer))->mailbox;
}

static bool change(struct mailbox *mailbox, uint16_t from, uint16_t to)
{
    return atomic_compare_exchange_strong(&mailbox->state, &from, to);
}

/* How much of a list to ask for at once. On AMD's processors a long one gains nothing by it. The
 * lines of a piece that is fed go only one way, and may still be being written. */
static size_t fetched_ahead(const void *list, size_t bytes)
{
    return bytes < LONG_ACCESS || (lines_move_slowly() && !remote_op_is_fed(list))
               ? smaller(bytes, FETCHED_AHEAD)
               : 0;
}

enum finding { FOUND_NOTHING, FOUND_WORK, FOUND_WORK_FOR_HELPER };

static enum finding look(void)
{
    struct mailbox *mailbox = mailbox_of(node.rank);
    const bool was_missed = atomic_load_explicit(&mailbox->absent, memory_order_relaxed);
    if (unlikely(was_missed))
        atomic_store_explicit(&mailbox->absent, false, memory_order_relaxed);
    if (atomic_load_explicit(&mailbox->state, memory_order_relaxed) != POSTED ||
        !change(mailbox, POSTED, TAKEN))
        return was_missed ? FOUND_WORK : FOUND_NOTHING;
    const enum finding finding = mailbox->keeps_helper ? FOUND_WORK_FOR_HELPER : FOUND_WORK;
    const unsigned char *list =
        mailbox->bytes <= sizeof mailbox->short_list ? mailbox->short_list : node_at(mailbox->list);
    for (size_t at = CACHE_LINE, ahead = fetched_ahead(list, mailbox->bytes); at < ahead;
         at += CACHE_LINE)
        prefetch_for_writing(list + at);
    const struct remote_op *end = (const struct remote_op *)(list + mailbox->bytes);
    for (const struct remote_op *remote_op = (const struct remote_op *)list; remote_op < end;
         remote_op = remote_op_after(remote_op)) {
        const struct runs runs = remote_op_runs(remote_op);
        if (remote_op->action == ACTION_PIECE && remote_op_after(remote_op) < end)
            prefetch_for_writing(remote_op_after(remote_op));
        remote_op_apply(remote_op, &runs);
    }
    atomic_store_explicit(&mailbox->state, DONE, memory_order_release); /* pairs with collect */
    return finding;
}

static bool serve(void)
{
    return look() != FOUND_NOTHING;
}

static bool serve_as_helper(void)
{
    return look() == FOUND_WORK_FOR_HELPER;
}

void mailbox_listen(void)
{
    static struct progress_hook hook = {.run = serve};
    progress_register(PROGRESS_URGENT, &hook);
    helper_take_on(serve_as_helper);
}

bool mailbox_is_unattended(int peer)
{
    enum { MISSES_PER_ROUSE = 8 }; /* which have then cost more than the wake-up */
    static THREAD_LOCAL unsigned misses;
    if (likely(!atomic_load_explicit(&mailbox_of(peer)->absent, memory_order_relaxed)))
        return false;
    if (++misses % MISSES_PER_ROUSE == 0 && !node.oversubscribed)
        waiting_rouse(peer);
    return true;
}

/* An origin's wait for the peer, or for another origin to leave the mailbox. */
struct vigil {
    const struct insistence *insistence;
    int peer; /* ANY_PEER in the second case, since that origin is not known */
    unsigned looks;
    uint64_t began;
    bool rests, has_rung;
    struct waiter waiter; /* once it rests */
};

static struct vigil vigil_for(int peer, const struct insistence *insistence)
{
    return (struct vigil){.insistence = insistence, .peer = peer};
}

/* Without a helper to wait for, nobody spins for long while the peer may need the core. */
static uint64_t patience_of(const struct insistence *insistence)
{
    return node.oversubscribed && !insistence->rings ? PICK_UP
                                                     : larger(insistence->patience, PICK_UP);
}

/* Returns DELIVERED while there is hope. Serves meanwhile, as the peer may be waiting for this rank
 * in the same way. */
static enum delivery keep_waiting(struct vigil *vigil)
{
    enum { LOOKS_PER_CLOCK = 16 };
    const struct insistence *insistence = vigil->insistence;
    serve();
    if (vigil->rests) {
        if (!waiter_pause(&vigil->waiter))
            return RECIPIENT_DIED;
    } else {
        cpu_relax();
        if (++vigil->looks % LOOKS_PER_CLOCK != 0)
            return DELIVERED;
    }
    const uint64_t now = nanoseconds();
    if (vigil->began == 0)
        vigil->began = now;
    const uint64_t age = now - vigil->began;
    if (insistence->rings && age >= PICK_UP && !vigil->rests) {
        vigil->rests = true;
        vigil->waiter = quiet_waiter(vigil->peer);
    }
    if (vigil->rests && !vigil->has_rung && age >= insistence->ring_after) {
        vigil->has_rung = true;
        helper_ring(vigil->peer);
    }
    return age < patience_of(insistence) ? DELIVERED : UNDELIVERED;
}

static enum delivery collect(int peer, struct mailbox *mailbox, struct remote_op *list,
                             size_t bytes)
{
    struct waiter waiter = quiet_waiter(peer);
    while (atomic_load_explicit(&mailbox->state, memory_order_acquire) != DONE)
        if (!waiter_pause(&waiter))
            return RECIPIENT_DIED;
    if (bytes <= sizeof mailbox->short_list)
        memcpy(list, mailbox->short_list, sizeof mailbox->short_list);
    else /* to read what was fetched, and to write the next list */
        for (size_t at = 0, ahead = fetched_ahead(list, bytes); at < ahead; at += CACHE_LINE)
            prefetch_for_writing((char *)list + at);
    atomic_store_explicit(&mailbox->state, EMPTY, memory_order_release); /* pairs with the claim */
    return DELIVERED;
}

enum delivery mailbox_post(int peer, const struct remote_op *list, size_t bytes,
                           const struct insistence *insistence)
{
    struct mailbox *mailbox = mailbox_of(peer);
    const bool patient = patience_of(insistence) > PICK_UP;
    if (patient)
        waiting_rouse(peer);
    struct vigil vigil = vigil_for(ANY_PEER, insistence);
    vigil.has_rung = true; /* that is for the origin whose list is in the way */
    while (!change(mailbox, EMPTY, CLAIMED)) {
        do {
            const enum delivery delivery = keep_waiting(&vigil);
            if (delivery != DELIVERED)
                return delivery;
        } while (atomic_load_explicit(&mailbox->state, memory_order_relaxed) != EMPTY);
    }
    if (!patient && mailbox_is_unattended(peer)) {
        atomic_store_explicit(&mailbox->state, EMPTY, memory_order_release);
        return UNDELIVERED;
    }

    mailbox->keeps_helper = insistence->keeps_helper;
    mailbox->bytes = (uint32_t)bytes;
    mailbox->list = node_offset(list);
    if (bytes <= sizeof mailbox->short_list)
        memcpy(mailbox->short_list, list, sizeof mailbox->short_list);
    atomic_store_explicit(&mailbox->state, POSTED, memory_order_release); /* pairs with look */
    return DELIVERED;
}

enum delivery mailbox_await_pick_up(int peer, const struct insistence *insistence)
{
    struct mailbox *mailbox = mailbox_of(peer);
    struct vigil vigil = vigil_for(peer, insistence);
    while (atomic_load_explicit(&mailbox->state, memory_order_relaxed) == POSTED) {
        const enum delivery delivery = keep_waiting(&vigil);
        if (delivery != DELIVERED && change(mailbox, POSTED, EMPTY)) {
            atomic_store_explicit(&mailbox->absent, true, memory_order_relaxed);
            return delivery;
        }
    }
    return DELIVERED;
}

enum delivery mailbox_await(int peer, struct remote_op *list, size_t bytes,
                            const struct insistence *insistence)
{
    const enum delivery delivery = mailbox_await_pick_up(peer, insistence);
    return delivery == DELIVERED ? collect(peer, mailbox_of(peer), list, bytes) : delivery;
}

enum delivery mailbox_send(int peer, struct remote_op *list, size_t bytes,
                           const struct insistence *insistence)
{
    const enum delivery delivery = mailbox_post(peer, list, bytes, insistence);
    return delivery == DELIVERED ? mailbox_await(peer, list, bytes, insistence) : delivery;
}
