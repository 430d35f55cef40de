#include "coll/exchange_team.h"

#include "coll/allgather_tree.h"
#include "coll/bruck.h"
#include "coll/result.h"
#include "ops/fill.h"

enum form {
    ONE_BLOCK,     /* the same for every receiver */
    EQUAL_BLOCKS,  /* one for each other rank, in their order */
    LISTED_BLOCKS, /* likewise, after a list of where each ends */
    BY_MESSAGES,
    BY_MESSAGES_IN_PLACE,
};

struct note {
    uint32_t form;
    uint32_t bytes; /* of one block; or with LISTED_BLOCKS, of the list and all blocks */
};

enum { END = -1, TO_SWAP = -2 }; /* values of a block's `next` */

struct step {
    struct team *team;
    struct exchange *exchange;
    uint64_t sequence;
    size_t done, piece; /* it carries at most `piece` bytes of each block, from `done` on */
    enum form form;     /* of this rank's note */
    int awaited;        /* the first of the blocks whose senders have not been heard from */
};

ALWAYS_INLINE size_t piece_of(const struct step *step, const struct block *block)
{
    return smaller(block->bytes - smaller(block->bytes, step->done), step->piece);
}

static size_t list_bytes(int blocks)
{
    return round_up((size_t)blocks * sizeof(uint32_t), sizeof(uint64_t));
}

ALWAYS_INLINE size_t slot_bytes(struct note note, int size)
{
    return note.form == EQUAL_BLOCKS ? (size_t)note.bytes * (size_t)(size - 1) : note.bytes;
}

/* ---- Sending ---- */

ALWAYS_INLINE struct note note_for(const struct step *step, enum algorithm algorithm)
{
    const struct exchange *exchange = step->exchange;
    const size_t first = piece_of(step, exchange->sends);
    size_t total = first;
    enum form form = exchange->send_count == 1 ? ONE_BLOCK : EQUAL_BLOCKS;
    for (int i = 1; i < exchange->send_count; i++) {
        const size_t bytes = piece_of(step, &exchange->sends[i]);
        form = bytes == first ? form : LISTED_BLOCKS;
        total += bytes;
    }
    if (form == LISTED_BLOCKS)
        total += list_bytes(exchange->send_count);
    if (total > step->team->chunk || (algorithm == ALGORITHM_PAIRWISE && total > 0))
        return (struct note){exchange->in_place ? BY_MESSAGES_IN_PLACE : BY_MESSAGES, 0};
    return (struct note){form, (uint32_t)(form == LISTED_BLOCKS ? total : first)};
}

ALWAYS_INLINE void fill_slot(const struct step *step, unsigned char *slot)
{
    const struct exchange *exchange = step->exchange;
    const bool lists = step->form == LISTED_BLOCKS;
    size_t end = lists ? list_bytes(exchange->send_count) : 0;
    for (int i = 0; i < exchange->send_count; i++) {
        const size_t bytes = piece_of(step, &exchange->sends[i]);
        fill_shared(slot + end, &exchange->sends[i].buffer, step->done, bytes);
        end += bytes;
        if (lists)
            memcpy(slot + (size_t)i * sizeof(uint32_t), &(uint32_t){(uint32_t)end},
                   sizeof(uint32_t));
    }
}

ALWAYS_INLINE void publish(struct step *step, enum algorithm algorithm)
{
    struct team *team = step->team;
    struct exchange *exchange = step->exchange;
    const struct note note = note_for(step, algorithm);
    const int readers = exchange->send_count == 1 ? exchange->sends->rank : EVERYONE;
    const size_t room = room_beside_note(slot_bytes(note, team->size));
    unsigned char *slot = team_claim(team, step->sequence, room, readers);
    if (room > CELL_BYTES)
        own_lines(slot, smaller(room, OWNED_BEFORE_A_COPY));
    step->form = note.form;
    if (note.form < BY_MESSAGES)
        fill_slot(step, slot);
    team_publish_with_note(team, step->sequence, &note);
    team_expect(team, step->sequence, room);
    /* In place, each block is sent once its receiver's note has come. */
    if (note.form == BY_MESSAGES)
        exchange_send_all(exchange);
}

/* ---- Receiving ---- */

struct arrival {
    struct block *block;
    enum form form;
    const unsigned char *data;
    size_t bytes;
};

static size_t listed_end(const unsigned char *slot, int index)
{
    uint32_t end;
    memcpy(&end, slot + (size_t)index * sizeof end, sizeof end);
    return end;
}

/* Finds this rank's part of what the block's sender has published. */
ALWAYS_INLINE struct arrival locate(const struct step *step, struct block *block)
{
    const struct team *team = step->team;
    struct control_block *sender = team_control_block(team, block->rank);
    const int index = team->rank - (team->rank > block->rank);
    struct note note;
    team_read_note(sender, step->sequence, &note);
    const unsigned char *slot =
        team_slot(team, sender, step->sequence, room_beside_note(slot_bytes(note, team->size)));
    if (note.form != LISTED_BLOCKS)
        return (struct arrival){block, note.form,
                                slot + (note.form == EQUAL_BLOCKS ? (size_t)index * note.bytes : 0),
                                note.bytes};
    const size_t start = index > 0 ? listed_end(slot, index - 1) : list_bytes(team->size - 1);
    return (struct arrival){block, note.form, slot + start, listed_end(slot, index) - start};
}

ALWAYS_INLINE void take(const struct step *step, const struct arrival *arrival)
{
    struct exchange *exchange = step->exchange;
    struct block *block = arrival->block;
    if (unlikely(step->form == BY_MESSAGES_IN_PLACE)) {
        if (arrival->form == BY_MESSAGES_IN_PLACE && block->bytes > SWAPPED_AT_ONCE) {
            block->next = TO_SWAP;
            return;
        }
        exchange_send(exchange, block);
    }
    if (likely(arrival->form < BY_MESSAGES)) {
        const size_t room = block->bytes - step->done;
        if (unlikely(arrival->bytes > room))
            exchange_compare(exchange, block->rank, step->done + arrival->bytes, block->bytes);
        fetch_result(&block->buffer, step->done, arrival->data, smaller(arrival->bytes, room),
                     block->bytes * (size_t)exchange->receive_count);
    } else {
        exchange_receive(exchange, block);
    }
}

/* Takes blocks whose senders have published, with the first lines of several in flight at once.
 * Returns whether there were any. */
ALWAYS_INLINE bool take_arrived(struct step *step)
{
    struct arrival arrivals[IN_FLIGHT];
    int count = 0;
    for (int *link = &step->awaited; *link != END && count < IN_FLIGHT;) {
        struct block *block = &step->exchange->receives[*link];
        if (!team_has_published(step->team, block->rank, step->sequence)) {
            link = &block->next;
            continue;
        }
        *link = block->next;
        arrivals[count] = locate(step, block);
        __builtin_prefetch(arrivals[count++].data);
    }
    for (int i = 0; i < count; i++)
        take(step, &arrivals[i]);
    return count > 0;
}

/* Lists the blocks that get something in this step, and returns their number. */
ALWAYS_INLINE int list_awaited(struct step *step)
{
    const struct exchange *exchange = step->exchange;
    const int count = exchange->receive_count, first = exchange_first(exchange, count);
    int *link = &step->awaited, listed = 0;
    for (int i = first; i < first + count; i++) {
        const int index = i < count ? i : i - count;
        struct block *block = &exchange->receives[index];
        block->next = END;
        if (block->bytes <= step->done)
            continue;
        __builtin_prefetch(team_cell(step->team, block->rank, step->sequence));
        *link = index;
        link = &block->next;
        listed++;
    }
    *link = END;
    return listed;
}

/* Senders are taken as they come, so that a late one holds up no other. */
ALWAYS_INLINE void receive_step(struct step *step)
{
    struct team *team = step->team;
    const bool hears_all = list_awaited(step) == team->size - 1;
    while (step->awaited != END && !team->failed) {
        const int first = step->awaited;
        struct waiter waiter = team_waiter(team, step->exchange->receives[first].rank);
        while (step->awaited == first && !team->failed)
            if (take_arrived(step))
                waiter_stay_awake(&waiter);
            else if (!exchange_copy_own(step->exchange, COPIED_WHILE_IDLE))
                team->failed = !waiter_pause(&waiter);
    }
    if (hears_all)
        team_finish_with_all(team, step->sequence);
    else
        team_finish(team, step->sequence);
}

/* In each round the ranks pair off, so no swap waits for one that comes later. */
static void swap_long_blocks(struct exchange *exchange)
{
    for (int round = 0; round < exchange->size; round++) {
        const int other = (round + exchange->size - exchange->rank) % exchange->size;
        const struct block *block = &exchange->receives[other - (other > exchange->rank)];
        if (other != exchange->rank && block->next == TO_SWAP)
            exchange_swap(exchange, block);
    }
}

/* How much of each block one step of several carries, or SIZE_MAX if there is only one. */
ALWAYS_INLINE size_t piece_for(const struct team *team, const struct exchange *exchange,
                               enum algorithm algorithm, size_t longest)
{
    const size_t blocks = (size_t)exchange->send_count;
    if (likely(longest * blocks <= team->chunk) || algorithm == ALGORITHM_PAIRWISE)
        return SIZE_MAX;
    return team->chunk / blocks < CACHE_LINE ? SIZE_MAX
                                             : round_down(team->chunk / blocks, CACHE_LINE);
}

void team_run_exchange(struct team *team, struct exchange *exchange, enum algorithm algorithm,
                       size_t longest)
{
    struct step step = {team, exchange, .piece = piece_for(team, exchange, algorithm, longest)};
    exchange_reset(exchange);
    if (algorithm == ALGORITHM_BRUCK && bruck_fits(team, longest)) {
        bruck_run(team, exchange, longest);
    } else if (algorithm != ALGORITHM_TREE || !allgather_tree_fits(longest) ||
               !allgather_tree_run(team, exchange, longest)) {
        do {
            step.sequence = ++team->sequence;
            if (exchange->send_count > 0 && likely(!team_has_claimed(team, step.sequence)))
                publish(&step, algorithm);
            /* The source is still in the cache, and the other ranks' notes are on their way. */
            if (step.form < BY_MESSAGES && exchange->send_count > 0)
                exchange_copy_own(exchange, step.piece);
            receive_step(&step);
        } while (step.piece < longest - step.done && (step.done += step.piece) && !team->failed);
    }
    if (unlikely(step.form == BY_MESSAGES_IN_PLACE) && !team->failed)
        swap_long_blocks(exchange);
    if (exchange->started > 0 || exchange->copied < exchange->copy_count)
        exchange_wait(exchange);
    if (unlikely(team->failed))
        exchange_note(exchange, (struct exchange_outcome){.state = EXCHANGE_PEER_DIED});
}

/* ---- Short blocks of one length ---- */

ALWAYS_INLINE void publish_short(struct team *team, const struct short_exchange *exchange,
                                 struct note note)
{
    const size_t bytes = exchange->bytes, before = (size_t)team->rank * bytes;
    const size_t room = room_beside_note(slot_bytes(note, team->size));
    unsigned char *slot =
        team_claim(team, team->sequence, room, exchange->scatters ? EVERYONE : exchange->root);
    if (exchange->scatters) {
        copy_bytes(slot, exchange->in, before);
        copy_bytes(slot + before, exchange->in + before + bytes,
                   (size_t)(team->size - 1) * bytes - before);
    } else {
        copy_bytes(slot, exchange->in, bytes);
    }
    team_publish_with_note(team, team->sequence, &note);
}

/* Returns false unless the sender's note is the expected one. */
ALWAYS_INLINE bool take_short(struct team *team, int sender, struct note expected, char *to)
{
    const size_t index = (size_t)(team->rank - (team->rank > sender));
    const unsigned char *slot = team_await(team, sender, team->sequence,
                                           room_beside_note(slot_bytes(expected, team->size)));
    struct note note;
    if (slot_bytes(expected, team->size) <= NOTE_AT)
        team_expect_next_step(team, team->sequence);
    if (unlikely(team->failed))
        return false;
    team_read_note(team_control_block(team, sender), team->sequence, &note);
    if (unlikely(note.form != expected.form || note.bytes != expected.bytes))
        return false;
    copy_bytes(to, slot + (note.form == EQUAL_BLOCKS ? index * note.bytes : 0), note.bytes);
    return true;
}

INLINE_AT_LINK bool team_run_short_exchange(struct team *team,
                                            const struct short_exchange *exchange)
{
    const size_t bytes = exchange->bytes, own = (size_t)team->rank * bytes;
    const struct note note = {exchange->scatters && team->size > 2 ? EQUAL_BLOCKS : ONE_BLOCK,
                              (uint32_t)bytes};
    const bool is_root = exchange->root == team->rank;
    const bool has_all = is_root || exchange->root == EVERYONE;
    const uint64_t sequence = ++team->sequence;
    if (exchange->gathers != is_root)
        publish_short(team, exchange, note);
    if (has_all)
        copy_bytes(exchange->out + (exchange->gathers ? own : 0),
                   exchange->in + (exchange->scatters ? own : 0), bytes);
    bool sound = !team->failed;
    if (exchange->gathers && has_all) {
        if (team->size > 2)
            team_await_many(team, NULL, team->size, sequence, 0);
        for (int rank = 0; rank < team->size && sound; rank++)
            sound = rank == team->rank ||
                    take_short(team, rank, note, exchange->out + (size_t)rank * bytes);
    } else if (!exchange->gathers && !is_root) {
        sound = take_short(team, exchange->root, note, exchange->out);
    }
    if (exchange->root == EVERYONE)
        team_expect_short_slot(team, sequence, slot_bytes(note, team->size));
    if (unlikely(!sound))
        team->sequence--;
    else if (exchange->gathers && has_all)
        team_finish_with_all(team, sequence);
    else
        team_finish(team, sequence);
    return sound;
}

/* ---- For the library's own agreements ---- */

bool team_exchange(struct team *team, const void *mine, void *all, size_t bytes)
{
    struct block receives[team->size];
    struct exchange exchange = {.sends =
                                    &(struct block){buffer_packed(mine), bytes, .rank = EVERYONE},
                                .receives = receives,
                                .send_count = 1,
                                .size = team->size,
                                .rank = team->rank,
                                .by_rank = true};
    memmove((char *)all + (size_t)team->rank * bytes, mine, bytes);
    for (int rank = 0; rank < team->size; rank++)
        if (rank != team->rank)
            receives[exchange.receive_count++] = (struct block){
                buffer_packed((char *)all + (size_t)rank * bytes), bytes, .rank = rank};
    team_run_exchange(team, &exchange, ALGORITHM_FLAT, bytes);
    return !team->failed;
}

bool team_all(struct team *team, bool yes)
{
    bool all[team->size];
    return team_exchange(team, &yes, all, sizeof yes) && !memchr(all, false, sizeof all);
}
