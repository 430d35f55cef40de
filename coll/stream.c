#include "coll/stream.h"

#include "coll/payload.h"
#include "shm/arena.h"

#include <stdlib.h>

enum { LABEL_ROOM = CACHE_LINE }; /* keeps the data after a label aligned */

const struct spill_route *spill_route;

struct entry { /* the writer's private notes on a record */
    struct entry *next;
    struct record *record; /* if it was spilled, the message, until it is retired here */
    void *block;           /* the payload, if that is IN_BLOCK */
    size_t block_bytes;
    enum payload_place place;
    struct job *job;
};

struct stream {
    struct lease lease; /* of a branch */
    struct team *team;  /* not used once this member has left */
    struct stream_head *head;
    _Atomic bool busy;
    /* From `oldest` on: retired here but perhaps still read by peers; from `pending` on: started;
     * `next`: the record that has been promised to the readers. */
    struct entry *oldest, *pending, *next, *spare;
    uint64_t freed, everywhere, retired, started; /* `everywhere`: retired by all members */
    int seen;            /* members whose record for `pending` has arrived */
    _Atomic int awaited; /* the same, for waiters */
    void *arriving;      /* for spill_route->receive */
    bool has_cursors, has_spilled;
    struct job meeting; /* of a branch: gathers `heads` */
    uint64_t own_head;
    unsigned char *scratch;
    size_t scratch_bytes;
    uint64_t *heads;
    const struct record **cursors;
    const unsigned char **contributions;
};

static bool try_enter(struct stream *stream)
{
    return node.one_caller || !atomic_exchange_explicit(&stream->busy, true, memory_order_acquire);
}

static void leave(struct stream *stream)
{
    atomic_store_explicit(&stream->busy, false, memory_order_release); /* pairs with try_enter */
}

static void free_entries(struct stream *stream, struct entry *entry)
{
    while (entry) {
        struct entry *next = entry->next;
        payload_free(entry->block, entry->block_bytes);
        if (entry->place != AFTER_RECORD && entry->record != &stream->head->first)
            payload_free(entry->record, sizeof *entry->record);
        free(entry);
        entry = next;
    }
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    free_entries(stream, stream->oldest);
    free_entries(stream, stream->spare);
    free(stream->scratch);
    free(stream);
}

static struct stream *stream_new(struct team *team, struct stream_head *head)
{
    const size_t size = (size_t)team->size;
    struct stream *stream = calloc(1, sizeof *stream + 3 * size * sizeof(uint64_t));
    struct entry *first = calloc(1, sizeof *first);
    if (!stream || !first) {
        free(stream);
        free(first);
        return NULL;
    }
    first->record = &head->first;
    stream->team = team;
    stream->head = head;
    stream->oldest = stream->pending = stream->next = first;
    stream->heads = (uint64_t *)(stream + 1);
    stream->cursors = (const struct record **)(stream->heads + size);
    stream->contributions = (const unsigned char **)(stream->cursors + size);
    return stream;
}

struct stream *team_stream(struct team *team)
{
    /* Collectives on one team are started by one thread at a time. */
    struct stream *stream = atomic_load_explicit(&team->stream, memory_order_acquire);
    if (unlikely(!stream) && (stream = stream_new(team, &team->own->head))) {
        memcpy(stream->heads, team->boards, (size_t)team->size * sizeof(uint64_t));
        atomic_store_explicit(&team->stream, stream, memory_order_release);
    }
    return stream;
}

static void release_branch(struct lease *lease)
{
    struct stream *branch = (struct stream *)lease;
    struct stream_head *head = branch->head;
    stream_free(branch);
    arena_free(head);
}

struct stream *stream_branch(struct team *team)
{
    struct stream *trunk = team_stream(team);
    struct stream_head *head = trunk ? arena_allocate_as(sizeof *head, 0, ARENA_ESSENTIAL) : NULL;
    struct stream *branch = head ? stream_new(team, head) : NULL;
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
    if (!stream_start(trunk, &branch->meeting)) {
        release_branch(&branch->lease);
        return NULL;
    }
    return branch;
}

void stream_leave(struct stream *branch)
{
    stream_wait(branch->team->stream, &branch->meeting);
    if (branch->meeting.state == JOB_DONE)
        lease_leave(&branch->lease, branch->heads, branch->team->size);
}

static bool is_reduction(const struct job *job)
{
    return job->what.combiner != NULL;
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
static bool reads_own_input(const struct job *job)
{
    return is_reduction(job) && !job->what.in.layout && !job->what.in_place;
}

static bool contributes(const struct team *team, const struct job *job)
{
    if (job->what.collective == COLLECTIVE_BCAST)
        return job->what.root == team->rank;
    return !(reads_own_input(job) && job->what.root == team->rank);
}

static void write_contribution(const struct job *job, unsigned char *to)
{
    const struct reduction *what = &job->what;
    if (what->collective == COLLECTIVE_REDUCE_SCATTER && reads_own_input(job)) {
        fill(to, &what->in, 0, what->keep_from); /* nobody else needs this member's block */
        fill(to + what->keep_to, &what->in, what->keep_to, what->bytes - what->keep_to);
    } else {
        fill(to, what->collective == COLLECTIVE_BCAST ? &what->out : &what->in, 0, what->bytes);
    }
}

static bool have_spare(struct stream *stream)
{
    if (likely(stream->spare))
        return true;
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry || !(entry->record = payload_allocate(sizeof(struct record)))) {
        free(entry);
        return false;
    }
    atomic_store_explicit(&entry->record->number, 0, memory_order_relaxed);
    stream->spare = entry;
    return true;
}

static bool have_scratch(struct stream *stream, const struct job *job)
{
    const size_t bytes = is_reduction(job) ? replay_scratch(stream->team->roster, job) : 0;
    if (likely(bytes <= stream->scratch_bytes))
        return true;
    unsigned char *scratch = malloc(bytes);
    if (!scratch)
        return false;
    free(stream->scratch);
    stream->scratch = scratch;
    stream->scratch_bytes = bytes;
    return true;
}

/* Takes back the records that every member has retired. */
static void reclaim(struct stream *stream)
{
    for (; stream->freed < stream->everywhere; stream->freed++) {
        struct entry *entry = stream->oldest;
        stream->oldest = entry->next;
        if (unlikely(entry->place == AFTER_RECORD)) {
            free(entry);
            continue;
        }
        if (entry->block)
            payload_free(entry->block, entry->block_bytes);
        *entry = (struct entry){.next = stream->spare, .record = entry->record};
        stream->spare = entry;
    }
}

static size_t payload_bytes(const struct team *team, const struct job *job)
{
    return (job->label ? LABEL_ROOM : 0) + (contributes(team, job) ? job->what.bytes : 0);
}

static void write_payload(const struct team *team, const struct job *job, unsigned char *to)
{
    if (job->label)
        memcpy(to, job->label, LABEL_BYTES);
    if (contributes(team, job) && job->what.bytes > 0)
        write_contribution(job, to + (job->label ? LABEL_ROOM : 0));
}

/* Finds shared memory for the payload and fills it. Returns false if there is none. */
static NEVER_INLINE bool share_payload(struct stream *stream, const struct job *job,
                                       enum payload_place *place)
{
    struct entry *entry = stream->next;
    const size_t bytes = payload_bytes(stream->team, job);
    unsigned char *data = entry->record->payload;
    if (bytes >= LONG_FILL) {
        *place = ON_LOAN;
        data = payload_lend(bytes, stream->team->size);
    } else if (bytes > sizeof entry->record->payload) {
        *place = IN_BLOCK;
        data = entry->block = payload_allocate(entry->block_bytes = bytes);
    }
    if (!data)
        return false;
    write_payload(stream->team, job, data);
    if (*place != IN_RECORD)
        memcpy(entry->record->payload, &(uint64_t){node_offset(data)}, sizeof(uint64_t));
    return true;
}

static void describe(struct stream *stream, const struct job *job, struct record *record,
                     enum payload_place place, const struct record *following)
{
    stream->next->place = place;
    record->next = node_offset(following);
    record->unretired = (uint32_t)(++stream->started - stream->retired);
    record->shape = (uint32_t)job->what.bytes * 4 + place;
}

/* `number` goes into the promised record, and `following` becomes the entry of the next one. */
static void announce(struct stream *stream, struct job *job, struct record *promised,
                     uint64_t number, struct entry *following)
{
    /* A reused record holds a lower number until now. Pairs with has_started. */
    atomic_store_explicit(&promised->number, number, memory_order_release);
    bell_ring(&stream->head->bell);
    stream->next->job = job;
    atomic_store_explicit(&job->state, JOB_PENDING, memory_order_relaxed);
    stream->next = stream->next->next = following;
    following->next = NULL;
    reclaim(stream); /* now, while the record is on its way */
}

static NEVER_INLINE bool spill(struct stream *stream, struct job *job)
{
    static _Atomic unsigned tags_used;
    const struct team *team = stream->team;
    struct entry *entry = stream->next, *following = spill_route ? calloc(1, sizeof *entry) : NULL;
    struct record *message =
        following ? spill_route->allocate(sizeof *message + payload_bytes(team, job), team->size)
                  : NULL;
    if (!message) {
        free(following);
        return false;
    }
    if (!stream->has_spilled)
        stream->head->spill_tag = (int)(tags_used++ % (unsigned)spill_route->tags);
    stream->has_spilled = true;
    following->record = entry->record;
    entry->record = message;
    describe(stream, job, message, AFTER_RECORD, following->record);
    write_payload(team, job, (unsigned char *)(message + 1));
    spill_route->send(message, team->roster, stream->head->spill_tag);
    announce(stream, job, following->record, 2 * stream->started + 1, following);
    return true;
}

static bool publish(struct stream *stream, struct job *job)
{
    struct record *record = stream->next->record;
    enum payload_place place = IN_RECORD;
    if (unlikely(!job->is_short) && !have_scratch(stream, job))
        return false;
    if (unlikely(!have_spare(stream)))
        return spill(stream, job);
    if (job->is_short && job->what.bytes <= sizeof record->payload)
        copy_bytes(record->payload, job->what.in.base, job->what.bytes);
    else if (!share_payload(stream, job, &place))
        return spill(stream, job);

    struct entry *following = stream->spare;
    stream->spare = following->next;
    describe(stream, job, record, place, following->record);
    announce(stream, job, record, 2 * stream->started, following);
    if (place == ON_LOAN)
        payloads_sweep();
    return true;
}

bool stream_start(struct stream *stream, struct job *job)
{
    while (unlikely(!try_enter(stream)))
        sched_yield(); /* another thread is retiring, which never blocks */
    const bool started = publish(stream, job);
    leave(stream);
    return started;
}

/* The message stands in for the member's record, and leads back to it. */
static NEVER_INLINE bool receive_spilled(struct stream *stream, int rank)
{
    const struct stream_head *head = node_at(stream->heads[rank]);
    const struct record *message = spill_route->receive(stream->team->roster->members[rank].peer,
                                                        head->spill_tag, &stream->arriving);
    if (message)
        stream->cursors[rank] = message;
    return message != NULL;
}

static bool has_started(struct stream *stream, int rank)
{
    const uint64_t due = 2 * (stream->retired + 1),
                   number = atomic_load_explicit(&stream->cursors[rank]->number,
                                                 memory_order_acquire); /* see announce */
    return number == due || (unlikely(number > due) && receive_spilled(stream, rank));
}

static bool all_have_started(struct stream *stream)
{
    const struct team *team = stream->team;
    for (int rank = stream->seen + 1; rank < team->size && rank < stream->seen + 16; rank++)
        __builtin_prefetch(stream->cursors[rank]);
    for (; stream->seen < team->size; stream->seen++) {
        if (stream->seen != team->rank && !has_started(stream, stream->seen)) {
            atomic_store_explicit(&stream->awaited, stream->seen, memory_order_relaxed);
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

static enum job_state compute_short(const struct stream *stream, const struct job *job)
{
    const struct team *team = stream->team;
    const struct reduction *what = &job->what;
    for (int rank = 0; rank < team->size; rank++)
        if (rank != team->rank && bytes_of(stream->cursors[rank]) != what->bytes)
            return JOB_MISFIT;
    const void *sum = NULL;
    for (int rank = 0; rank < team->size && what->keep_to > 0; rank++) {
        const void *operand = rank == team->rank && !what->in_place
                                  ? (const void *)what->in.base
                                  : payload_of(stream->cursors[rank]);
        if (sum)
            what->combiner->kernel(what->out.base, sum, operand, what->bytes);
        sum = sum ? what->out.base : operand;
    }
    return JOB_DONE;
}

static NEVER_INLINE enum job_state compute(struct stream *stream, struct job *job)
{
    const struct team *team = stream->team;
    const struct reduction *what = &job->what;
    for (int rank = 0; job->label && rank < team->size; rank++) {
        const unsigned char *label = payload_of(stream->cursors[rank]);
        if (!job->match(job->label, label)) {
            memcpy(job->other_label, label, LABEL_BYTES);
            job->other_rank = rank;
            return JOB_MISMATCHED;
        }
    }
    for (int rank = 0; rank < team->size; rank++) {
        const bool matters = what->collective != COLLECTIVE_BCAST || rank == what->root;
        if (matters && rank != team->rank && bytes_of(stream->cursors[rank]) != what->bytes)
            return JOB_MISFIT;
        if (rank == team->rank && reads_own_input(job))
            stream->contributions[rank] = (const unsigned char *)what->in.base;
        else if (matters && (!is_reduction(job) || what->keep_to > what->keep_from))
            stream->contributions[rank] = (const unsigned char *)address_plus(
                payload_of(stream->cursors[rank]), job->label ? LABEL_ROOM : 0);
    }
    if (is_reduction(job))
        replay(team->roster, job, stream->contributions, stream->scratch);
    else if (what->collective == COLLECTIVE_BCAST && what->root != team->rank)
        buffer_write(&what->out, 0, stream->contributions[what->root], what->bytes);
    else if (what->collective == COLLECTIVE_ALLGATHER)
        for (int rank = 0; rank < team->size; rank++)
            buffer_write(&what->out, (size_t)rank * what->bytes, stream->contributions[rank],
                         what->bytes);
    return JOB_DONE;
}

static void end_pending(struct stream *stream, enum job_state state)
{
    struct job *job = stream->pending->job;
    stream->pending = stream->pending->next;
    atomic_store_explicit(&job->state, state, memory_order_release); /* pairs with has_ended */
}

static NEVER_INLINE void finish_reading(const struct record *record)
{
    if (place_of(record) == ON_LOAN)
        payload_return(payload_of(record));
    else
        spill_route->release((void *)record);
}

static void retire(struct stream *stream)
{
    const struct team *team = stream->team;
    struct entry *entry = stream->pending;
    struct job *job = entry->job;
    stream->cursors[team->rank] = entry->record;
    const enum job_state state = job->is_short ? compute_short(stream, job) : compute(stream, job);
    uint64_t everywhere = ++stream->retired;
    for (int rank = 0; rank < team->size; rank++) {
        const struct record *record = stream->cursors[rank];
        if (rank == team->rank) /* a peer may have taken that line */
            continue;
        everywhere = smaller(everywhere, stream->retired - record->unretired);
        stream->cursors[rank] = node_at(record->next);
        if (unlikely(place_of(record) >= ON_LOAN))
            finish_reading(record);
    }
    if (unlikely(entry->place >= ON_LOAN))
        finish_reading(entry->record);
    stream->everywhere = everywhere;
    stream->seen = 0;
    end_pending(stream, state);
}

static bool has_ended(const struct job *job)
{
    return atomic_load_explicit(&job->state, memory_order_acquire) != JOB_PENDING;
}

/* A branch learns where the others' records start from a job on its team's stream. */
static bool find_cursors(struct stream *stream)
{
    if (!has_ended(&stream->meeting) && !stream_test(stream->team->stream, &stream->meeting))
        return false;
    if (stream->meeting.state != JOB_DONE)
        return false;
    for (int rank = 0; rank < stream->team->size; rank++)
        stream->cursors[rank] = &((struct stream_head *)node_at(stream->heads[rank]))->first;
    return stream->has_cursors = true;
}

bool stream_test(struct stream *stream, struct job *job)
{
    if (!has_ended(job) && try_enter(stream)) {
        if (likely(stream->has_cursors) || find_cursors(stream))
            while (!has_ended(job) && all_have_started(stream))
                retire(stream);
        leave(stream);
    }
    return has_ended(job);
}

static void abandon(struct stream *stream)
{
    while (!try_enter(stream))
        sched_yield();
    while (stream->pending != stream->next)
        end_pending(stream, JOB_PEER_DIED);
    stream->has_cursors = false; /* later jobs fail too, since the count of records is lost */
    stream->meeting.state = JOB_PEER_DIED;
    leave(stream);
}

void stream_wait(struct stream *stream, struct job *job)
{
    if (unlikely(!has_ended(&stream->meeting)))
        stream_wait(stream->team->stream, &stream->meeting);
    struct waiter waiter = waiter_for(NULL, ANY_PEER);
    for (int watched = -1; !stream_test(stream, job);) {
        const int awaited = atomic_load_explicit(&stream->awaited, memory_order_relaxed);
        if (awaited != watched && stream->meeting.state == JOB_DONE) {
            watched = awaited;
            waiter.bell = &((struct stream_head *)node_at(stream->heads[awaited]))->bell;
            waiter.peer = stream->team->roster->members[awaited].peer;
            waiter.armed = 0;
        }
        if (!waiter_pause(&waiter))
            abandon(stream);
    }
}
