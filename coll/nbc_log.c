#include "coll/nbc_log.h"

#include "coll/payload.h"
#include "coll/replay.h"
#include "ops/fill.h"
#include "shm/arena.h"
#include "shm/spin.h"

#include <stdlib.h>

enum { SIGNATURE_ROOM = CACHE_LINE }; /* keeps the data after a signature aligned */

const struct spill_route *spill_route;

struct entry { /* the writer's private notes on a record */
    struct entry *next;
    struct record *record; /* or, if it was spilled, the message, until it is retired here */
    void *block;           /* the payload, if that is IN_BLOCK */
    size_t block_bytes;
    enum payload_place place;
    struct nbc_operation *operation;
};

struct nbc_log {
    struct lease lease; /* of a branch */
    struct team *team;  /* not used once this member has left */
    struct log_head *head;
    struct spin_lock lock;
    /* One list, in order. Entries from `oldest` on are retired here but may still be read by peers,
     * those from `pending` on are started, and `next` holds the record whose place the readers have
     * been promised. `spare` is a list of unused ones. */
    struct entry *oldest, *pending, *next, *spare;
    uint64_t freed, everywhere, retired, started; /* `everywhere`: retired by all members */
    int seen;            /* how many members' records for `pending` have arrived */
    _Atomic int awaited; /* a copy of `seen`, which tells waiters the member to wait for */
    void *arriving;      /* for spill_route->receive */
    bool has_cursors, has_spilled;
    struct nbc_operation meeting; /* of a branch: gathers `heads` */
    uint64_t own_head;
    unsigned char *scratch;
    size_t scratch_bytes;
    uint64_t *heads;
    const struct record **cursors;
    const unsigned char **contributions;
};

static void free_entries(struct nbc_log *log, struct entry *entry)
{
    while (entry) {
        struct entry *next = entry->next;
        payload_free(entry->block, entry->block_bytes);
        if (entry->place != AFTER_RECORD && entry->record != &log->head->first)
            payload_free(entry->record, sizeof *entry->record);
        free(entry);
        entry = next;
    }
}

static void nbc_log_free(struct nbc_log *log)
{
    free_entries(log, log->oldest);
    free_entries(log, log->spare);
    free(log->scratch);
    free(log);
}

static struct nbc_log *nbc_log_new(struct team *team, struct log_head *head)
{
    const size_t size = (size_t)team->size;
    struct nbc_log *log = calloc(1, sizeof *log + 3 * size * sizeof(uint64_t));
    struct entry *first = calloc(1, sizeof *first);
    if (!log || !first) {
        free(log);
        free(first);
        return NULL;
    }
    first->record = &head->first;
    log->team = team;
    log->head = head;
    log->oldest = log->pending = log->next = first;
    log->heads = (uint64_t *)(log + 1);
    log->cursors = (const struct record **)(log->heads + size);
    log->contributions = (const unsigned char **)(log->cursors + size);
    return log;
}

struct nbc_log *team_log(struct team *team)
{
    /* Collectives on one team are started by one thread at a time. */
    struct nbc_log *log = atomic_load_explicit(&team->log, memory_order_acquire);
    if (unlikely(!log) && (log = nbc_log_new(team, &team->own->head))) {
        memcpy(log->heads, team->control_blocks, (size_t)team->size * sizeof(uint64_t));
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
    if (branch->meeting.state == NBC_DONE)
        lease_leave(&branch->lease, branch->heads, branch->team->size);
}

static bool is_reduction(const struct nbc_operation *operation)
{
    return operation->what.combiner != NULL;
}

static size_t bytes_of(const struct record *record)
{
    return record->shape / 4;
}

static enum payload_place place_of(const struct record *record)
{
    return (enum payload_place)(record->shape % 4);
}

/* Whether this member can read its own operand from the program's buffer when it retires. */
static bool reads_own_input(const struct nbc_operation *operation)
{
    return is_reduction(operation) && !operation->what.in.layout && !operation->what.in_place;
}

static bool contributes(const struct team *team, const struct nbc_operation *operation)
{
    if (operation->what.collective == COLLECTIVE_BCAST)
        return operation->what.root == team->rank;
    return !(reads_own_input(operation) && operation->what.root == team->rank);
}

static void write_contribution(const struct nbc_operation *operation, unsigned char *to)
{
    const struct reduction *what = &operation->what;
    if (what->collective == COLLECTIVE_REDUCE_SCATTER && reads_own_input(operation)) {
        fill_shared(to, &what->in, 0, what->keep_from); /* nobody else needs this member's block */
        fill_shared(to + what->keep_to, &what->in, what->keep_to, what->bytes - what->keep_to);
    } else {
        fill_shared(to, what->collective == COLLECTIVE_BCAST ? &what->out : &what->in, 0,
                    what->bytes);
    }
}

static bool have_spare(struct nbc_log *log)
{
    if (likely(log->spare))
        return true;
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry || !(entry->record = payload_allocate(sizeof(struct record)))) {
        free(entry);
        return false;
    }
    atomic_store_explicit(&entry->record->number, 0, memory_order_relaxed);
    log->spare = entry;
    return true;
}

static bool have_scratch(struct nbc_log *log, const struct nbc_operation *operation)
{
    const size_t bytes =
        is_reduction(operation)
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

/* Takes back the records that every member has retired. */
static void reclaim(struct nbc_log *log)
{
    for (; log->freed < log->everywhere; log->freed++) {
        struct entry *entry = log->oldest;
        log->oldest = entry->next;
        if (unlikely(entry->place == AFTER_RECORD)) {
            free(entry);
            continue;
        }
        if (entry->block)
            payload_free(entry->block, entry->block_bytes);
        *entry = (struct entry){.next = log->spare, .record = entry->record};
        log->spare = entry;
    }
}

static size_t payload_bytes(const struct team *team, const struct nbc_operation *operation)
{
    return (operation->signature ? SIGNATURE_ROOM : 0) +
           (contributes(team, operation) ? operation->what.bytes : 0);
}

static void write_payload(const struct team *team, const struct nbc_operation *operation,
                          unsigned char *to)
{
    if (operation->signature)
        memcpy(to, operation->signature, SIGNATURE_BYTES);
    if (contributes(team, operation) && operation->what.bytes > 0)
        write_contribution(operation, to + (operation->signature ? SIGNATURE_ROOM : 0));
}

/* Finds shared memory for the payload and fills it. Returns false if there is none. */
static NEVER_INLINE bool share_payload(struct nbc_log *log, const struct nbc_operation *operation,
                                       enum payload_place *place)
{
    struct entry *entry = log->next;
    const size_t bytes = payload_bytes(log->team, operation);
    unsigned char *data = entry->record->payload;
    if (bytes >= LONG_COPY) {
        *place = ON_LOAN;
        data = payload_lend(bytes, log->team->size);
    } else if (bytes > sizeof entry->record->payload) {
        *place = IN_BLOCK;
        data = entry->block = payload_allocate(entry->block_bytes = bytes);
    }
    if (!data)
        return false;
    write_payload(log->team, operation, data);
    if (*place != IN_RECORD)
        memcpy(entry->record->payload, &(uint64_t){node_offset(data)}, sizeof(uint64_t));
    return true;
}

static void describe(struct nbc_log *log, const struct nbc_operation *operation,
                     struct record *record, enum payload_place place,
                     const struct record *following)
{
    log->next->place = place;
    record->next = node_offset(following);
    record->unretired = (uint32_t)(++log->started - log->retired);
    record->shape = (uint32_t)operation->what.bytes * 4 + place;
}

/* `number` goes into the promised record, and `following` becomes the entry of the next one. */
static void announce(struct nbc_log *log, struct nbc_operation *operation, struct record *promised,
                     uint64_t number, struct entry *following)
{
    /* A reused record holds a lower number until now. Pairs with has_started. */
    atomic_store_explicit(&promised->number, number, memory_order_release);
    eventcount_notify(&log->head->event);
    log->next->operation = operation;
    atomic_store_explicit(&operation->state, NBC_PENDING, memory_order_relaxed);
    log->next = log->next->next = following;
    following->next = NULL;
    reclaim(log); /* now, while the record is on its way */
}

static NEVER_INLINE bool spill(struct nbc_log *log, struct nbc_operation *operation)
{
    static _Atomic unsigned tags_used;
    const struct team *team = log->team;
    struct entry *entry = log->next, *following = spill_route ? calloc(1, sizeof *entry) : NULL;
    struct record *message =
        following
            ? spill_route->allocate(sizeof *message + payload_bytes(team, operation), team->size)
            : NULL;
    if (!message) {
        free(following);
        return false;
    }
    if (!log->has_spilled)
        log->head->spill_tag = (int)(tags_used++ % (unsigned)spill_route->tags);
    log->has_spilled = true;
    following->record = entry->record;
    entry->record = message;
    describe(log, operation, message, AFTER_RECORD, following->record);
    write_payload(team, operation, (unsigned char *)(message + 1));
    spill_route->send(message, team->topology, log->head->spill_tag);
    announce(log, operation, following->record, 2 * log->started + 1, following);
    return true;
}

static bool publish(struct nbc_log *log, struct nbc_operation *operation)
{
    struct record *record = log->next->record;
    enum payload_place place = IN_RECORD;
    if (unlikely(!operation->is_short) && !have_scratch(log, operation))
        return false;
    if (unlikely(!have_spare(log)))
        return spill(log, operation);
    if (operation->is_short && operation->what.bytes <= sizeof record->payload)
        copy_bytes(record->payload, operation->what.in.base, operation->what.bytes);
    else if (!share_payload(log, operation, &place))
        return spill(log, operation);

    struct entry *following = log->spare;
    log->spare = following->next;
    describe(log, operation, record, place, following->record);
    announce(log, operation, record, 2 * log->started, following);
    if (place == ON_LOAN)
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

/* The message stands in for the member's record, and leads back to it. */
static NEVER_INLINE bool receive_spilled(struct nbc_log *log, int rank)
{
    const struct log_head *head = node_at(log->heads[rank]);
    const struct record *message = spill_route->receive(log->team->topology->members[rank].peer,
                                                        head->spill_tag, &log->arriving);
    if (message)
        log->cursors[rank] = message;
    return message != NULL;
}

static bool has_started(struct nbc_log *log, int rank)
{
    const uint64_t due = 2 * (log->retired + 1),
                   number = atomic_load_explicit(&log->cursors[rank]->number,
                                                 memory_order_acquire); /* see announce */
    return number == due || (unlikely(number > due) && receive_spilled(log, rank));
}

static bool all_have_started(struct nbc_log *log)
{
    const struct team *team = log->team;
    for (int rank = log->seen + 1; rank < team->size && rank < log->seen + 16; rank++)
        __builtin_prefetch(log->cursors[rank]);
    for (; log->seen < team->size; log->seen++) {
        if (log->seen != team->rank && !has_started(log, log->seen)) {
            atomic_store_explicit(&log->awaited, log->seen, memory_order_relaxed);
            return false;
        }
    }
    return true;
}

static const unsigned char *payload_of(const struct record *record)
{
    uint64_t offset;
    if (likely(place_of(record) == IN_RECORD))
        return record->payload;
    if (place_of(record) == AFTER_RECORD)
        return (const unsigned char *)(record + 1);
    memcpy(&offset, record->payload, sizeof offset);
    return node_at(offset);
}

static enum nbc_state compute_short(const struct nbc_log *log,
                                    const struct nbc_operation *operation)
{
    const struct team *team = log->team;
    const struct reduction *what = &operation->what;
    for (int rank = 0; rank < team->size; rank++)
        if (rank != team->rank && bytes_of(log->cursors[rank]) != what->bytes)
            return NBC_MISFIT;
    const void *sum = NULL;
    for (int rank = 0; rank < team->size && what->keep_to > 0; rank++) {
        const void *operand = rank == team->rank && !what->in_place
                                  ? (const void *)what->in.base
                                  : payload_of(log->cursors[rank]);
        if (sum)
            what->combiner->kernel(what->out.base, sum, operand, what->bytes);
        sum = sum ? what->out.base : operand;
    }
    return NBC_DONE;
}

static NEVER_INLINE enum nbc_state compute(struct nbc_log *log, struct nbc_operation *operation)
{
    const struct team *team = log->team;
    const struct reduction *what = &operation->what;
    for (int rank = 0; operation->signature && rank < team->size; rank++) {
        const unsigned char *signature = payload_of(log->cursors[rank]);
        if (!operation->match(operation->signature, signature)) {
            memcpy(operation->other_signature, signature, SIGNATURE_BYTES);
            operation->other_rank = rank;
            return NBC_MISMATCHED;
        }
    }
    for (int rank = 0; rank < team->size; rank++) {
        const bool matters = what->collective != COLLECTIVE_BCAST || rank == what->root;
        if (matters && rank != team->rank && bytes_of(log->cursors[rank]) != what->bytes)
            return NBC_MISFIT;
        if (rank == team->rank && reads_own_input(operation))
            log->contributions[rank] = (const unsigned char *)what->in.base;
        else if (matters && (!is_reduction(operation) || what->keep_to > what->keep_from))
            log->contributions[rank] = (const unsigned char *)address_plus(
                payload_of(log->cursors[rank]), operation->signature ? SIGNATURE_ROOM : 0);
    }
    if (is_reduction(operation))
        replay(team->topology, what, operation->order, log->contributions, log->scratch);
    else if (what->collective == COLLECTIVE_BCAST && what->root != team->rank)
        buffer_write(&what->out, 0, log->contributions[what->root], what->bytes);
    else if (what->collective == COLLECTIVE_ALLGATHER)
        for (int rank = 0; rank < team->size; rank++)
            buffer_write(&what->out, (size_t)rank * what->bytes, log->contributions[rank],
                         what->bytes);
    return NBC_DONE;
}

static void end_pending(struct nbc_log *log, enum nbc_state state)
{
    struct nbc_operation *operation = log->pending->operation;
    log->pending = log->pending->next;
    atomic_store_explicit(&operation->state, state,
                          memory_order_release); /* pairs with has_ended */
}

static NEVER_INLINE void finish_reading(const struct record *record)
{
    if (place_of(record) == ON_LOAN)
        payload_return(payload_of(record));
    else
        spill_route->release((void *)record);
}

static void retire(struct nbc_log *log)
{
    const struct team *team = log->team;
    struct entry *entry = log->pending;
    struct nbc_operation *operation = entry->operation;
    log->cursors[team->rank] = entry->record;
    const enum nbc_state state =
        operation->is_short ? compute_short(log, operation) : compute(log, operation);
    uint64_t everywhere = ++log->retired;
    for (int rank = 0; rank < team->size; rank++) {
        const struct record *record = log->cursors[rank];
        if (rank == team->rank) /* a peer may have taken that line */
            continue;
        everywhere = smaller(everywhere, log->retired - record->unretired);
        log->cursors[rank] = node_at(record->next);
        if (unlikely(place_of(record) >= ON_LOAN))
            finish_reading(record);
    }
    if (unlikely(entry->place >= ON_LOAN))
        finish_reading(entry->record);
    log->everywhere = everywhere;
    log->seen = 0;
    end_pending(log, state);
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
        log->cursors[rank] = &((struct log_head *)node_at(log->heads[rank]))->first;
    return log->has_cursors = true;
}

bool nbc_log_test(struct nbc_log *log, struct nbc_operation *operation)
{
    if (!has_ended(operation) && callers_try_lock(&log->lock)) {
        if (likely(log->has_cursors) || find_cursors(log))
            while (!has_ended(operation) && all_have_started(log))
                retire(log);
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
