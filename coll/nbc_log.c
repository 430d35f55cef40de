#include "coll/nbc_log.h"

#include "coll/nbc_alone.h"
#include "coll/nbc_tree.h"
#include "coll/payload.h"
#include "coll/replay.h"
#include "ops/fill.h"
#include "shm/arena.h"
#include "shm/spin.h"

#include <stdlib.h>
#include <sys/queue.h>

const struct spill_route *spill_route;

struct entry { /* the writer's private notes on an operation */
    struct entry *next;
    struct record *record; /* or, if it was spilled, the message, until it is retired here */
    void *block;           /* the payload, if that is IN_BLOCK */
    size_t block_bytes;
    enum payload_place place;
    bool shares; /* it goes by nbc_tree.h */
    struct nbc_operation *operation;
};

struct nbc_log {
    struct lease lease; /* of a branch */
    struct team *team;  /* not used once this member has left */
    struct log_head *head;
    struct spin_lock lock;
    /* One list, in order. Entries from `oldest` on are retired here but may still be read by peers,
     * those from `pending` on are started, and `next` is for the next start. `spare` is a list of
     * unused ones. */
    struct entry *oldest, *pending, *next, *spare;
    uint64_t freed, everywhere, retired, started; /* `everywhere`: retired by all members */
    struct records records;
    int seen;            /* how many members' records for `pending` are in `found` */
    _Atomic int awaited; /* tells waiters the member to wait for */
    void *arriving;      /* for spill_route->receive */
    bool has_cursors, has_spilled, is_holder, tree_is_open;
    LIST_ENTRY(nbc_log) among_holders;
    struct nbc_operation meeting; /* of a branch: gathers `heads` */
    uint64_t own_head;
    unsigned char *scratch;
    size_t scratch_bytes;
    uint64_t *heads;
    const struct record **found;
    const unsigned char **contributions;
    struct nbc_tree tree; /* for `pending` */
};

/* The logs that may hold payloads until their next operation, which may never come. */
static LIST_HEAD(, nbc_log) holders;
static struct spin_lock holders_lock;

static void free_entries(struct entry *entry)
{
    while (entry) {
        struct entry *next = entry->next;
        payload_free(entry->block, entry->block_bytes);
        free(entry);
        entry = next;
    }
}

/* The peers' heads may be gone once this member has left. */
static void stop_holding(struct nbc_log *log)
{
    if (!log->is_holder)
        return;
    spin_lock(&holders_lock);
    LIST_REMOVE(log, among_holders);
    spin_unlock(&holders_lock);
    log->is_holder = false;
}

static void nbc_log_free(struct nbc_log *log)
{
    stop_holding(log);
    free_entries(log->oldest);
    free_entries(log->spare);
    records_free(&log->records);
    free(log->scratch);
    free(log);
}

static struct nbc_log *nbc_log_new(struct team *team, struct log_head *head)
{
    const size_t size = (size_t)team->size;
    struct nbc_log *log =
        calloc(1, sizeof *log + size * (3 * sizeof(uint64_t) + sizeof(struct cursor)));
    struct entry *first = calloc(1, sizeof *first);
    if (!log || !first) {
        free(log);
        free(first);
        return NULL;
    }
    log->team = team;
    log->head = head;
    log->oldest = log->pending = log->next = first;
    log->heads = (uint64_t *)(log + 1);
    log->found = (const struct record **)(log->heads + size);
    log->contributions = (const unsigned char **)(log->found + size);
    log->records = (struct records){.rank = team->rank,
                                    .first_capacity = 8,
                                    .stride = nbc_tree_stride(team->topology),
                                    .cursors = (struct cursor *)(log->contributions + size)};
    cursor_open(&log->records.newest, head);
    return log;
}

struct nbc_log *team_log(struct team *team)
{
    /* Collectives on one team are started by one thread at a time. */
    struct nbc_log *log = atomic_load_explicit(&team->log, memory_order_acquire);
    if (unlikely(!log) && (log = nbc_log_new(team, &team->own->head))) {
        memcpy(log->heads, team->control_blocks, (size_t)team->size * sizeof(uint64_t));
        team->leave_log = stop_holding;
        team->free_log = nbc_log_free;
        atomic_store_explicit(&team->log, log, memory_order_release);
    }
    return log;
}

static void release_branch(struct lease *lease)
{
    struct nbc_log *branch = (struct nbc_log *)lease;
    struct log_head *head = branch->head;
    nbc_log_free(branch);
    arena_free(head);
}

struct nbc_log *nbc_log_branch(struct team *team)
{
    struct nbc_log *trunk = team_log(team);
    struct log_head *head = trunk ? arena_allocate_as(sizeof *head, 0, ARENA_ESSENTIAL) : NULL;
    struct nbc_log *branch = head ? nbc_log_new(team, head) : NULL;
    if (!branch) {
        arena_free(head);
        return NULL;
    }
    memset(head, 0, sizeof *head);
    branch->lease = (struct lease){.head = &head->lease, .release = release_branch};
    branch->records.first_capacity = 2; /* a persistent request has one operation at a time */
    branch->own_head = node_offset(head);
    branch->meeting.what = (struct reduction){.collective = COLLECTIVE_ALLGATHER,
                                              .in = buffer_packed(&branch->own_head),
                                              .out = buffer_packed(branch->heads),
                                              .bytes = sizeof(uint64_t)};
    if (!nbc_log_start(trunk, &branch->meeting)) {
        release_branch(&branch->lease);
        return NULL;
    }
    return branch;
}

void nbc_log_leave(struct nbc_log *branch)
{
    nbc_log_wait(branch->team->log, &branch->meeting);
    stop_holding(branch);
    if (branch->meeting.state == NBC_DONE)
        lease_leave(&branch->lease, branch->heads, branch->team->size);
}

/* ---- Starting ---- */

static bool have_spare(struct nbc_log *log)
{
    return likely(log->spare) || (log->spare = calloc(1, sizeof(struct entry)));
}

static bool have_scratch(struct nbc_log *log, const struct nbc_operation *operation)
{
    const size_t bytes =
        operation->what.combiner
            ? replay_scratch(log->team->topology, &operation->what, operation->order)
            : 0;
    if (likely(bytes <= log->scratch_bytes))
        return true;
    unsigned char *scratch = malloc(bytes);
    if (!scratch)
        return false;
    free(log->scratch);
    log->scratch = scratch;
    log->scratch_bytes = bytes;
    return true;
}

/* Takes back the payloads that every member has retired. */
static void reclaim(struct nbc_log *log)
{
    for (; log->freed < log->everywhere; log->freed++) {
        struct entry *entry = log->oldest;
        log->oldest = entry->next;
        if (entry->block)
            payload_free(entry->block, entry->block_bytes);
        *entry = (struct entry){.next = log->spare};
        log->spare = entry;
    }
}

/* Asks the members how far they are, without waiting for their next records. */
static void reclaim_by_asking(struct nbc_log *log)
{
    uint64_t least = log->retired;
    for (int rank = 0; log->everywhere < least && rank < log->team->size; rank++)
        least = smaller(least, atomic_load_explicit(&log->records.cursors[rank].head->retired,
                                                    memory_order_acquire)); /* see end_retirement */
    log->everywhere = larger(log->everywhere, least);
    reclaim(log);
}

/* The caller has the lock of `locked`. */
static NEVER_INLINE void reclaim_from_holders(struct nbc_log *locked)
{
    reclaim_by_asking(locked);
    spin_lock(&holders_lock);
    for (struct nbc_log *log = LIST_FIRST(&holders); log; log = LIST_NEXT(log, among_holders)) {
        if (log == locked || !callers_try_lock(&log->lock))
            continue;
        reclaim_by_asking(log);
        spin_unlock(&log->lock);
    }
    spin_unlock(&holders_lock);
}

/* If the members share the work, any of them may read any part of a contribution. */
static bool keeps_own_part(const struct nbc_log *log, const struct nbc_operation *operation)
{
    return !log->next->shares && reads_own_input(log->team, operation);
}

static bool contributes(const struct nbc_log *log, const struct nbc_operation *operation)
{
    const bool is_root = operation->what.root == log->team->rank;
    return operation->what.collective == COLLECTIVE_BCAST
               ? is_root
               : !(is_root && keeps_own_part(log, operation));
}

static size_t payload_bytes(const struct nbc_log *log, const struct nbc_operation *operation)
{
    return (operation->signature ? SIGNATURE_ROOM : 0) +
           (contributes(log, operation) ? operation->what.bytes : 0);
}

static void write_payload(const struct nbc_log *log, const struct nbc_operation *operation,
                          unsigned char *to)
{
    const struct reduction *what = &operation->what;
    if (operation->signature) {
        memcpy(to, operation->signature, SIGNATURE_BYTES);
        to += SIGNATURE_ROOM;
    }
    if (!contributes(log, operation) || what->bytes == 0)
        return;
    if (what->collective == COLLECTIVE_REDUCE_SCATTER && keeps_own_part(log, operation))
        fill_around_kept(to, what, (struct piece){0, what->bytes});
    else
        fill_shared(to, what->collective == COLLECTIVE_BCAST ? &what->out : &what->in, 0,
                    what->bytes);
}

/* A loan costs every member an atomic instruction, so a shared operation does without. */
static unsigned char *allocate_payload(struct nbc_log *log, size_t bytes)
{
    struct entry *entry = log->next;
    entry->place = bytes >= LONG_COPY && !entry->shares ? ON_LOAN : IN_BLOCK;
    if (entry->place == ON_LOAN)
        return payload_lend(bytes, log->team->size);
    return entry->block = payload_allocate(entry->block_bytes = bytes);
}

/* Finds shared memory for the payload and fills it. Returns false if there is none. */
static NEVER_INLINE bool share_payload(struct nbc_log *log, const struct nbc_operation *operation)
{
    const struct team_topology *topology = log->team->topology;
    struct entry *entry = log->next;
    entry->shares = nbc_tree_takes(topology, operation);
    size_t bytes = payload_bytes(log, operation);
    if (entry->shares)
        bytes = nbc_tree_payload_bytes(topology, operation, bytes);
    unsigned char *data = entry->record->payload;
    if (bytes > RECORD_BYTES && !(data = allocate_payload(log, bytes)))
        return false;
    write_payload(log, operation, data);
    if (entry->place != IN_RECORD)
        record_point_to(entry->record, data);
    if (entry->place == IN_BLOCK && !log->is_holder) {
        spin_lock(&holders_lock);
        LIST_INSERT_HEAD(&holders, log, among_holders);
        spin_unlock(&holders_lock);
        log->is_holder = true;
    }
    return true;
}

static void describe(struct nbc_log *log, const struct nbc_operation *operation)
{
    const struct entry *entry = log->next;
    struct record *record = entry->record;
    atomic_store_explicit(&record->claims, 0, memory_order_relaxed);
    record->key = unlikely(entry->shares) ? nbc_tree_key(operation) : 0;
    record->unretired = (uint32_t)(++log->started - log->retired);
    record->shape = (uint32_t)operation->what.bytes * 4 + entry->place;
}

static NEVER_INLINE bool spill(struct nbc_log *log, const struct nbc_operation *operation)
{
    static _Atomic unsigned tags_used;
    const struct team *team = log->team;
    struct entry *entry = log->next;
    *entry = (struct entry){0};
    if (!spill_route || !(entry->record = spill_route->allocate(
                              sizeof(struct record) + payload_bytes(log, operation), team->size)))
        return false;
    if (!log->has_spilled)
        log->head->spill_tag = (int)(tags_used++ % (unsigned)spill_route->tags);
    log->has_spilled = true;
    entry->place = AFTER_RECORD;
    describe(log, operation);
    write_payload(log, operation, record_payload(entry->record));
    spill_route->send(entry->record, team->topology, log->head->spill_tag);
    records_mark_spilled(&log->records, log->started);
    return true;
}

static bool publish_in_ring(struct nbc_log *log, const struct nbc_operation *operation)
{
    struct record *record = records_reserve(&log->records, log->started + 1, log->everywhere);
    if (unlikely(!(log->next->record = record)))
        return false;
    if (operation->is_short && operation->what.bytes <= RECORD_BYTES)
        copy_bytes(record->payload, operation->what.in.base, operation->what.bytes);
    else if (!share_payload(log, operation))
        return false;
    describe(log, operation);
    record_publish(record, log->started, log->head);
    return true;
}

static NEVER_INLINE bool publish_in_scarcity(struct nbc_log *log,
                                             const struct nbc_operation *operation)
{
    reclaim_from_holders(log);
    *log->next = (struct entry){0};
    return publish_in_ring(log, operation) || spill(log, operation);
}

static bool publish(struct nbc_log *log, struct nbc_operation *operation)
{
    struct entry *entry = log->next;
    if (unlikely(!have_spare(log)) ||
        (unlikely(!operation->is_short) && !have_scratch(log, operation)) ||
        (unlikely(!publish_in_ring(log, operation)) && !publish_in_scarcity(log, operation)))
        return false;
    entry->operation = operation;
    atomic_store_explicit(&operation->state, NBC_PENDING, memory_order_relaxed);
    log->next = entry->next = log->spare;
    log->spare = log->next->next;
    log->next->next = NULL;
    reclaim(log); /* now, while the record is on its way */
    if (entry->place == ON_LOAN)
        payloads_sweep();
    return true;
}

bool nbc_log_start(struct nbc_log *log, struct nbc_operation *operation)
{
    callers_lock(&log->lock);
    const bool started = publish(log, operation);
    spin_unlock(&log->lock);
    return started;
}

/* ---- Retiring ---- */

static void end_pending(struct nbc_log *log, enum nbc_state state)
{
    struct nbc_operation *operation = log->pending->operation;
    log->pending = log->pending->next;
    log->tree_is_open = false;
    atomic_store_explicit(&operation->state, state,
                          memory_order_release); /* pairs with has_ended */
}

/* `unretired` is the greatest in the members' records. */
static void end_retirement(struct nbc_log *log, enum nbc_state state, uint32_t unretired)
{
    /* Pairs with reclaim_by_asking. */
    atomic_store_explicit(&log->head->retired, ++log->retired, memory_order_release);
    log->everywhere = larger(log->everywhere, log->retired - unretired);
    end_pending(log, state);
}

/* A spilled message stands in for the member's record. */
static const struct record *record_of(struct nbc_log *log, int rank)
{
    const enum whereabouts whereabouts = records_find(&log->records, rank, log->retired + 1);
    if (unlikely(whereabouts == SPILLED))
        return spill_route->receive(log->team->topology->members[rank].peer,
                                    log->records.cursors[rank].head->spill_tag, &log->arriving);
    return whereabouts == IN_RING ? records_at(&log->records, rank, log->retired + 1) : NULL;
}

static bool all_have_started(struct nbc_log *log)
{
    const struct team *team = log->team;
    for (int rank = log->seen + 1; rank < team->size && rank < log->seen + IN_FLIGHT; rank++)
        if (rank != team->rank)
            __builtin_prefetch(records_at(&log->records, rank, log->retired + 1));
    for (; log->seen < team->size; log->seen++) {
        const int rank = log->seen;
        if (!(log->found[rank] =
                  rank == team->rank ? log->pending->record : record_of(log, rank))) {
            atomic_store_explicit(&log->awaited, rank, memory_order_relaxed);
            return false;
        }
    }
    return true;
}

static NEVER_INLINE void finish_reading(const struct record *record)
{
    if (record_place(record) == ON_LOAN)
        payload_return(record_payload(record));
    else
        spill_route->release((void *)record);
}

static bool retire_alone(struct nbc_log *log)
{
    if (!all_have_started(log))
        return false;
    if (log->pending->place == IN_RECORD)
        records_expect(&log->records, log->started + 1);
    const struct team *team = log->team;
    const struct entry *entry = log->pending;
    struct nbc_operation *operation = entry->operation;
    const enum nbc_state state =
        operation->is_short
            ? nbc_compute_short(team, operation, log->found)
            : nbc_compute(team, operation, log->found, log->contributions, log->scratch);
    uint32_t unretired = 0;
    for (int rank = 0; rank < team->size; rank++) {
        const struct record *record = log->found[rank];
        if (rank == team->rank) /* a peer may have taken that line */
            continue;
        unretired = (uint32_t)larger(unretired, record->unretired);
        if (unlikely(record_place(record) >= ON_LOAN))
            finish_reading(record);
    }
    if (unlikely(entry->place >= ON_LOAN))
        finish_reading(entry->record);
    log->seen = 0;
    end_retirement(log, state, unretired);
    return true;
}

static NEVER_INLINE bool retire_with_others(struct nbc_log *log)
{
    struct entry *entry = log->pending;
    const struct nbc_operation *operation = entry->operation;
    const struct reduction *what = &operation->what;
    struct nbc_tree *tree = &log->tree;
    if (!log->tree_is_open)
        nbc_tree_open(tree, log->team->topology, &log->records, operation, entry->record);
    log->tree_is_open = true;
    const enum nbc_tree_state state = nbc_tree_advance(tree, log->scratch);
    if (state == TREE_IRREGULAR) {
        entry->shares = false;
        return retire_alone(log);
    }
    if (state != TREE_READY) {
        atomic_store_explicit(&log->awaited, tree->awaited, memory_order_relaxed);
        return false;
    }
    if (what->collective == COLLECTIVE_BCAST && what->root != log->team->rank)
        buffer_write(&what->out, 0, record_payload(record_of(log, what->root)) + tree->data_at,
                     what->bytes);
    end_retirement(log, NBC_DONE, tree->unretired);
    /* Peers that were absent for this one will be for the next, if that is pending already. */
    tree->helps = tree->helps && log->pending != log->next;
    return true;
}

static bool retire(struct nbc_log *log)
{
    return unlikely(log->pending->shares) ? retire_with_others(log) : retire_alone(log);
}

static bool has_ended(const struct nbc_operation *operation)
{
    return atomic_load_explicit(&operation->state, memory_order_acquire) != NBC_PENDING;
}

/* A branch learns where the others' records start from an operation on its team's log. */
static bool find_cursors(struct nbc_log *log)
{
    if (!has_ended(&log->meeting) && !nbc_log_test(log->team->log, &log->meeting))
        return false;
    if (log->meeting.state != NBC_DONE)
        return false;
    for (int rank = 0; rank < log->team->size; rank++)
        cursor_open(&log->records.cursors[rank], node_at(log->heads[rank]));
    return log->has_cursors = true;
}

bool nbc_log_test(struct nbc_log *log, struct nbc_operation *operation)
{
    if (!has_ended(operation) && callers_try_lock(&log->lock)) {
        if (likely(log->has_cursors) || find_cursors(log))
            while (!has_ended(operation) && retire(log))
                continue;
        spin_unlock(&log->lock);
    }
    return has_ended(operation);
}

static void abandon(struct nbc_log *log)
{
    callers_lock(&log->lock);
    while (log->pending != log->next)
        end_pending(log, NBC_PEER_DIED);
    log->has_cursors = false; /* later operations fail too, since the count of records is lost */
    log->meeting.state = NBC_PEER_DIED;
    spin_unlock(&log->lock);
}

void nbc_log_wait(struct nbc_log *log, struct nbc_operation *operation)
{
    if (unlikely(!has_ended(&log->meeting)))
        nbc_log_wait(log->team->log, &log->meeting);
    struct waiter waiter = waiter_for(NULL, ANY_PEER);
    for (int watched = -1; !nbc_log_test(log, operation);) {
        const int awaited = atomic_load_explicit(&log->awaited, memory_order_relaxed);
        if (awaited != watched && log->meeting.state == NBC_DONE) {
            watched = awaited;
            waiter.event = &((struct log_head *)node_at(log->heads[awaited]))->event;
            waiter.peer = log->team->topology->members[awaited].peer;
            waiter.armed = 0;
        }
        if (!waiter_pause(&waiter))
            abandon(log);
    }
}
