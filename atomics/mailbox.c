#include "atomics/mailbox.h"

#include "atomics/gate.h"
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
    uint32_t bytes;
    uint64_t list; /* its node offset, unless it fits here: */
    unsigned char short_list[CACHE_LINE - 16];
};
static_assert(offsetof(struct mailbox, short_list) == 16, "a short list shares the state's line");

struct fixed_area {
    struct gate gate;
    struct mailbox mailbox;
};
static_assert(sizeof(struct fixed_area) <= SEGMENT_ARENA_START - SEGMENT_HEADER_BYTES,
              "the gate and the mailbox fit the fixed area");

static struct mailbox *mailbox_of(int peer)
{
    return &((struct fixed_area *)node_fixed_area(peer))->mailbox;
}

static bool change(struct mailbox *mailbox, uint16_t from, uint16_t to)
{
    return atomic_compare_exchange_strong(&mailbox->state, &from, to);
}

static bool serve(void)
{
    struct mailbox *mailbox = mailbox_of(node.rank);
    if (unlikely(atomic_load_explicit(&mailbox->absent, memory_order_relaxed))) {
        atomic_store_explicit(&mailbox->absent, false, memory_order_relaxed);
        return true;
    }
    if (atomic_load_explicit(&mailbox->state, memory_order_relaxed) != POSTED ||
        !change(mailbox, POSTED, TAKEN))
        return false;
    const unsigned char *list =
        mailbox->bytes <= sizeof mailbox->short_list ? mailbox->short_list : node_at(mailbox->list);
    for (size_t at = CACHE_LINE; at < smaller(mailbox->bytes, FETCHED_AHEAD); at += CACHE_LINE)
        prefetch_for_writing(list + at);
    const struct remote_op *end = (const struct remote_op *)(list + mailbox->bytes);
    for (const struct remote_op *remote_op = (const struct remote_op *)list; remote_op < end;
         remote_op = remote_op_after(remote_op)) {
        const struct runs runs = remote_op_runs(remote_op);
        remote_op_apply(remote_op, &runs);
    }
    atomic_store_explicit(&mailbox->state, DONE, memory_order_release); /* pairs with collect */
    return true;
}

void mailbox_listen(void)
{
    static struct progress_hook hook = {.run = serve};
    progress_register(PROGRESS_URGENT, &hook);
}

struct deadline {
    uint64_t allowed, at;
    unsigned looks;
};

/* Serves meanwhile, as the peer may be waiting for this rank in the same way. */
static bool keep_waiting(struct deadline *deadline)
{
    enum { LOOKS_PER_CLOCK = 16 };
    serve();
    cpu_relax();
    if (++deadline->looks % LOOKS_PER_CLOCK != 0)
        return true;
    const uint64_t now = nanoseconds();
    if (deadline->at == 0)
        deadline->at = now + deadline->allowed;
    return now < deadline->at;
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
        for (size_t at = 0; at < smaller(bytes, FETCHED_AHEAD); at += CACHE_LINE)
            prefetch_for_writing((char *)list + at);
    atomic_store_explicit(&mailbox->state, EMPTY, memory_order_release); /* pairs with the claim */
    return DELIVERED;
}

static struct deadline deadline_of(uint64_t patience)
{
    return (struct deadline){.allowed = node.oversubscribed ? PICK_UP : larger(patience, PICK_UP)};
}

bool mailbox_post(int peer, const struct remote_op *list, size_t bytes, uint64_t patience)
{
    struct mailbox *mailbox = mailbox_of(peer);
    struct deadline deadline = deadline_of(patience);
    const bool patient = deadline.allowed > PICK_UP;
    if (patient)
        waiting_rouse(peer);
    while (!change(mailbox, EMPTY, CLAIMED))
        do
            if (!keep_waiting(&deadline))
                return false;
        while (atomic_load_explicit(&mailbox->state, memory_order_relaxed) != EMPTY);
    if (!patient && atomic_load_explicit(&mailbox->absent, memory_order_relaxed)) {
        atomic_store_explicit(&mailbox->state, EMPTY, memory_order_release);
        return false;
    }

    mailbox->bytes = (uint32_t)bytes;
    mailbox->list = node_offset(list);
    if (bytes <= sizeof mailbox->short_list)
        memcpy(mailbox->short_list, list, sizeof mailbox->short_list);
    atomic_store_explicit(&mailbox->state, POSTED, memory_order_release); /* pairs with serve */
    return true;
}

enum delivery mailbox_await(int peer, struct remote_op *list, size_t bytes, uint64_t patience)
{
    struct mailbox *mailbox = mailbox_of(peer);
    struct deadline deadline = deadline_of(patience);
    while (atomic_load_explicit(&mailbox->state, memory_order_relaxed) == POSTED) {
        if (!keep_waiting(&deadline) && change(mailbox, POSTED, EMPTY)) {
            atomic_store_explicit(&mailbox->absent, true, memory_order_relaxed);
            return UNDELIVERED;
        }
    }
    return collect(peer, mailbox, list, bytes);
}

enum delivery mailbox_send(int peer, struct remote_op *list, size_t bytes, uint64_t patience)
{
    return mailbox_post(peer, list, bytes, patience) ? mailbox_await(peer, list, bytes, patience)
                                                     : UNDELIVERED;
}
