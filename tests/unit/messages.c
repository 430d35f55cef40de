/* The engine of p2p/. A rank in `meet` makes no call of the engine's, so whatever it does meanwhile
 * is its helper's work. */
#include "p2p/engine.h"
#include "p2p/p2p.h"
#include "ranks.h"
#include "shm/remote.h"

#include <pthread.h>
#include <sys/mman.h>

enum { CONTEXT = 7, GUARD_BYTES = 64, UNTOUCHED = 0xa5, LONG = 3 * EAGER_BYTES + 5 };

/* On both sides of each change of protocol. The last is longer than the pool. */
static const size_t lengths[] = {0,
                                 1,
                                 INLINE_BYTES,
                                 INLINE_BYTES + 1,
                                 SHORT_CHUNK,
                                 SHORT_CHUNK + 1,
                                 EAGER_BYTES,
                                 EAGER_BYTES + 1,
                                 LONG,
                                 POOL_BLOCKS *POOL_BLOCK + 3};

/* A test whose ranks have an engine. */
#define ENGINE_TEST(name, count)                                                                   \
    static void name##_with_engine(void);                                                          \
    RANKS_TEST(name, count)                                                                        \
    {                                                                                              \
        run_with_engine(name##_with_engine);                                                       \
    }                                                                                              \
    static void name##_with_engine(void)

/* The engine's own choice depends on the processor. */
static void pull_from(size_t bytes)
{
    const bool as_owner = biased_lock(&engine.lock);
    receiver.least_pulled = receiver.least_pulled_if_busy = bytes;
    receiver.pulls_if_absent = false;
    biased_unlock(&engine.lock, as_owner);
    meet();
}

static void run_with_engine(void (*body)(void))
{
    CHECK(p2p_open());
    meet();
    p2p_connect();
    pull_from(SIZE_MAX);
    body();
    meet();
    p2p_stop_helper();
    CHECK(receiver.posted.count == 0 && receiver.unexpected.count == 0 && receiver.held == 0);
    CHECK(!first_backlog);
    for (int peer = 0; peer < rank_count; peer++)
        CHECK(!backlogs[peer].unanswered && !backlogs[peer].unanswered_bytes &&
              !backlogs[peer].cancelling && !receiver.inflows[peer].streams);
    meet();
}

/* ---- Transfers whose data follows from a key ---- */

enum manner { STANDARD = 0, SYNCHRONOUS = 1, IN_SEGMENT = 2, MANNERS = 4 };

struct transfer {
    struct p2p_operation operation;
    unsigned char *data;
    bool in_segment;
};

enum { PERIOD = 251 }; /* a prime, so that a misplaced chunk shows */

static void fill(unsigned char *data, size_t bytes, uint64_t key)
{
    for (size_t i = 0; i < smaller(bytes, PERIOD); i++)
        data[i] = (unsigned char)scramble(key * PERIOD + i);
    for (size_t done = PERIOD; done < bytes; done *= 2)
        memcpy(data + done, data, smaller(done, bytes - done));
}

static bool holds(const unsigned char *data, size_t bytes, uint64_t key)
{
    unsigned char first[PERIOD];
    fill(first, PERIOD, key);
    return memcmp(data, first, smaller(bytes, PERIOD)) == 0 &&
           (bytes <= PERIOD || memcmp(data + PERIOD, data, bytes - PERIOD) == 0);
}

static struct transfer *transfer_new(int peer, struct envelope envelope, size_t bytes,
                                     enum manner manner)
{
    struct transfer *transfer = zeros(sizeof *transfer);
    transfer->in_segment = manner & IN_SEGMENT;
    transfer->data =
        transfer->in_segment ? arena_allocate(bytes + GUARD_BYTES, 0) : zeros(bytes + GUARD_BYTES);
    CHECK(transfer->data);
    memset(transfer->data, UNTOUCHED, bytes + GUARD_BYTES);
    transfer->operation.entry.envelope = envelope;
    transfer->operation.buffer = buffer_packed(transfer->data);
    transfer->operation.bytes = bytes;
    transfer->operation.peer = peer;
    transfer->operation.synchronous = manner & SYNCHRONOUS;
    return transfer;
}

/* Returns whether it was cancelled. The buffer is overwritten, as its owner may do at once. */
static bool finish(struct transfer *transfer)
{
    CHECK(p2p_wait(&transfer->operation));
    const bool cancelled = transfer->operation.cancelled;
    memset(transfer->data, 0, transfer->operation.bytes);
    if (transfer->in_segment)
        arena_free(transfer->data);
    else
        free(transfer->data);
    free(transfer);
    return cancelled;
}

/* The tag is the key of the data. */
static struct transfer *start_send_in(uint64_t context, int to, int tag, size_t bytes,
                                      enum manner manner)
{
    struct transfer *send =
        transfer_new(to, (struct envelope){context, my_rank, tag}, bytes, manner);
    struct p2p_operation *operation = &send->operation;
    fill(send->data, bytes, scramble((uint64_t)my_rank) + (uint64_t)tag);
    if (manner == STANDARD &&
        p2p_try_send(to, &operation->entry.envelope, &operation->buffer, bytes))
        operation->ended = true;
    else
        p2p_send(operation);
    return send;
}

static struct transfer *start_send(int to, int tag, size_t bytes, enum manner manner)
{
    return start_send_in(CONTEXT, to, tag, bytes, manner);
}

static struct transfer *receive_new(uint64_t context, int from, int tag, size_t room)
{
    return transfer_new(from == P2P_ANY ? ANY_PEER : from, (struct envelope){context, from, tag},
                        room, STANDARD);
}

static struct transfer *start_receive_in(uint64_t context, int from, int tag, size_t room)
{
    struct transfer *receive = receive_new(context, from, tag, room);
    p2p_receive(&receive->operation);
    return receive;
}

static struct transfer *start_receive(int from, int tag, size_t room)
{
    return start_receive_in(CONTEXT, from, tag, room);
}

static void expect(struct transfer *receive, int from, int tag, size_t bytes)
{
    const struct p2p_operation *operation = &receive->operation;
    CHECK(p2p_wait(operation));
    CHECK(operation->entry.envelope.source == from && operation->entry.envelope.tag == tag);
    CHECK(operation->message_bytes == bytes);
    const size_t stored = smaller(bytes, operation->bytes);
    CHECK(holds(receive->data, stored, scramble((uint64_t)from) + (uint64_t)tag));
    for (size_t i = 0; i < GUARD_BYTES; i++)
        CHECK(receive->data[stored + i] == UNTOUCHED);
    CHECK(!finish(receive));
}

static struct p2p_probe await_message(uint64_t context, int from, int tag, bool takes)
{
    struct p2p_probe probe = {.envelope = {context, from, tag}, .takes = takes};
    CHECK(p2p_wait_for_message(&probe, ANY_PEER));
    return probe;
}

static void for_each_protocol(void (*check)(int tag, size_t bytes, enum manner manner))
{
    int tag = 0;
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        for (enum manner manner = 0; manner < MANNERS; manner++) {
            describe("%zu bytes in manner %d", lengths[i], manner);
            check(tag++, lengths[i], manner);
            meet();
        }
    }
}

/* ---- The protocols ---- */

static void swap_with_posted_receives(int tag, size_t bytes, enum manner manner)
{
    const size_t rooms[] = {bytes + 9, bytes, bytes / 2, 0};
    const int peer = (my_rank + 1) % rank_count;
    for (size_t i = 0; i < LENGTH(rooms); i++) {
        struct transfer *receive = start_receive(peer, tag, rooms[i]);
        meet();
        CHECK(!finish(start_send(peer, tag, bytes, manner)));
        expect(receive, peer, tag, bytes);
    }
}

static void swap_unexpected_messages(int tag, size_t bytes, enum manner manner)
{
    const size_t rooms[] = {bytes, bytes / 2};
    const int peer = (my_rank + 1) % rank_count;
    for (size_t i = 0; i < LENGTH(rooms); i++) {
        struct transfer *send = start_send(peer, tag, bytes, manner);
        CHECK(await_message(CONTEXT, P2P_ANY, tag, false).bytes == bytes);
        CHECK(!(manner & SYNCHRONOUS) || !p2p_has_ended(&send->operation));
        meet();
        expect(start_receive(peer, P2P_ANY, rooms[i]), peer, tag, bytes);
        CHECK(!finish(send));
    }
}

ENGINE_TEST(a_posted_receive_gets_as_much_as_it_has_room_for, 2)
{
    for_each_protocol(swap_with_posted_receives);
}

ENGINE_TEST(an_unexpected_message_waits_for_its_receive, 2)
{
    for_each_protocol(swap_unexpected_messages);
}

/* Returns how many bytes rank 0 had to stream to rank 1, which gets the data either way. */
static size_t streamed_of(int protection, bool attended)
{
    if (my_rank == 1) {
        expect(start_receive(0, 0, LONG), 0, 0, LONG);
        return value_of(0, 0);
    }
    unsigned char *data =
        mmap(NULL, LONG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    fill(data, LONG, scramble(0));
    CHECK(mprotect(data, LONG, protection) == 0);
    struct p2p_operation send = {.entry.envelope = {CONTEXT, 0, 0},
                                 .buffer = buffer_packed(data),
                                 .bytes = LONG,
                                 .peer = 1,
                                 .attended = attended};
    p2p_send(&send);
    CHECK(p2p_wait(&send));
    munmap(data, LONG);
    return value_of(0, send.moved);
}

ENGINE_TEST(a_long_message_is_pulled_unless_the_kernel_refuses, 2)
{
    if (remote_calls_are_filtered() || !remote_probe(!my_rank))
        rank_skip("needs cross-process access");
    pull_from(1);
    for_each_protocol(swap_with_posted_receives);
    for_each_protocol(swap_unexpected_messages);
    CHECK(streamed_of(PROT_READ, false) == 0);
    CHECK(streamed_of(PROT_READ, true) == LONG);
    /* The processor reads writable pages, but the kernel does not read them for a peer. */
    CHECK(streamed_of(PROT_WRITE, false) == LONG);
    CHECK(streamed_of(PROT_READ, false) == LONG);
}

ENGINE_TEST(a_message_is_pulled_if_its_sender_expects_one_too, 2)
{
    if (remote_calls_are_filtered() || !remote_probe(!my_rank))
        rank_skip("needs cross-process access");
    const bool as_owner = biased_lock(&engine.lock);
    receiver.least_pulled_if_busy = 1;
    biased_unlock(&engine.lock, as_owner);
    meet();
    CHECK(streamed_of(PROT_READ, false) == LONG);
    struct transfer *reply = my_rank == 0 ? start_receive(1, 5, 8) : NULL;
    meet();
    CHECK(streamed_of(PROT_READ, false) == 0);
    if (reply)
        expect(reply, 1, 5, 8);
    else
        CHECK(!finish(start_send(0, 5, 8, STANDARD)));
}

/* Without a helper, nothing but a pull could end the receive. */
ENGINE_TEST(a_message_is_pulled_if_its_sender_has_gone_on, 2)
{
    if (remote_calls_are_filtered() || !remote_probe(!my_rank))
        rank_skip("needs cross-process access");
    p2p_stop_helper();
    receiver.pulls_if_absent = true;
    struct transfer *send = my_rank == 0 ? start_send(1, 0, LONG, STANDARD) : NULL;
    if (my_rank == 1)
        expect(start_receive(0, 0, LONG), 0, 0, LONG);
    meet();
    CHECK(!send || !finish(send));
}

/* Rank 1 stays away until the send has ended, so its helper must come in the end. */
ENGINE_TEST(a_peer_that_has_yet_to_send_is_left_alone_for_longer_than_the_copy, 2)
{
    enum { BYTES = 4 << 20, PATIENCE = 2 * BYTES };
    struct transfer *receive = start_receive(!my_rank, 0, BYTES);
    meet();
    if (my_rank == 0) {
        struct transfer *send = start_send(1, 0, BYTES, STANDARD);
        const uint64_t began = nanoseconds();
        CHECK(!finish(send));
        CHECK(nanoseconds() - began >= PATIENCE);
    }
    meet();
    CHECK(my_rank == 0 || !finish(start_send(0, 0, BYTES, STANDARD)));
    expect(receive, !my_rank, 0, BYTES);
}

ENGINE_TEST(a_rank_can_send_to_itself, 1)
{
    for_each_protocol(swap_with_posted_receives);
    for_each_protocol(swap_unexpected_messages);
}

/* The flood overfills the ring and the pool, and is more than a receiver holds uncongested. */
ENGINE_TEST(a_flood_is_held_and_keeps_its_order, 2)
{
    enum { MESSAGES = 8 * RING_CELLS, KINDS = 8 };
    struct transfer *sends[MESSAGES] = {0};
    if (my_rank == 0)
        for (int tag = 0; tag < MESSAGES; tag++)
            sends[tag] = start_send(1, tag, lengths[tag % KINDS], STANDARD);
    meet();
    if (my_rank == 1) {
        await_message(CONTEXT, 0, MESSAGES - 1, false);
        CHECK(channels.area->congested);
    }
    for (int tag = 0; tag < MESSAGES; tag++) {
        if (sends[tag])
            CHECK(!finish(sends[tag]));
        else
            expect(start_receive(P2P_ANY, P2P_ANY, LONG), 0, tag, lengths[tag % KINDS]);
    }
    CHECK(!channels.area->congested);
}

/* The calls of a slow consumer only tend the engine. */
ENGINE_TEST(a_rank_that_awaits_nothing_holds_a_flood_back, 2)
{
    enum { BYTES = 8000, MESSAGES = 2 * CONGESTED_BYTES / BYTES };
    if (my_rank == 0) {
        expect(start_receive(1, 0, 8), 1, 0, 8);
        for (int tag = 0; tag < MESSAGES; tag++)
            CHECK(!finish(start_send(1, tag, BYTES, STANDARD)));
        return;
    }
    p2p_stop_helper();
    CHECK(!finish(start_send(0, 0, 8, STANDARD)));
    while (!channels.area->congested || !channel_peek(&channels.all[0]))
        if (!p2p_tend())
            sched_yield();
    p2p_tend();
    CHECK(receiver.held < CONGESTED_BYTES + BYTES + sizeof(struct p2p_message) + 1);
    for (int tag = 0; tag < MESSAGES; tag++)
        expect(start_receive(0, tag, BYTES), 0, tag, BYTES);
}

/* Far enough for both ways to be tried, and for one to be chosen. */
ENGINE_TEST(a_buffer_that_is_sent_again_and_again_arrives_as_it_is_each_time, 2)
{
    enum { BYTES = 2 * EAGER_BYTES, MESSAGES = 40, AT_ONCE = 4 };
    static unsigned char buffers[AT_ONCE][BYTES];
    for (int round = 0; round < 2 * MESSAGES; round++) {
        const int count = round < MESSAGES ? 1 : AT_ONCE;
        struct p2p_operation operations[AT_ONCE];
        if (my_rank == 0)
            memset(buffers[0], round + 1, BYTES);
        for (int i = 0; i < count; i++) {
            operations[i] = (struct p2p_operation){.entry.envelope = {1, 0, round},
                                                   .buffer = buffer_packed(buffers[my_rank * i]),
                                                   .bytes = BYTES,
                                                   .peer = 1 - my_rank,
                                                   .attended = count == 1};
            (my_rank == 0 ? p2p_send : p2p_receive)(&operations[i]);
        }
        for (int i = 0; i < count; i++) {
            const unsigned char *data = buffers[my_rank * i];
            CHECK(p2p_wait(&operations[i]));
            CHECK(*data == round + 1 && memcmp(data, data + 1, BYTES - 1) == 0);
        }
        CHECK(my_rank == 0 || round != MESSAGES - 1 || receiver.inflows[0].unreadable ||
              receiver.inflows[0].repeats.count >= MESSAGES);
    }
}

/* The first stream cannot end before its receiver has started both receives. */
ENGINE_TEST(a_buffer_that_is_sent_twice_at_once_is_pulled_the_second_time, 2)
{
    static unsigned char data[LONG];
    const int peer = 1 - my_rank;
    struct p2p_operation sends[2];
    struct transfer *receives[2];
    if (remote_calls_are_filtered() || !remote_probe(peer))
        rank_skip("needs cross-process access");
    p2p_stop_helper();
    receiver.times_pulls = true;
    fill(data, LONG, scramble((uint64_t)my_rank));
    for (int i = 0; i < 2; i++) {
        sends[i] = (struct p2p_operation){.entry.envelope = {CONTEXT, my_rank, 0},
                                          .buffer = buffer_packed(data),
                                          .bytes = LONG,
                                          .peer = peer};
        p2p_send(&sends[i]);
    }
    while (receiver.unexpected.count < 2)
        p2p_progress();
    meet();
    for (int i = 0; i < 2; i++)
        receives[i] = start_receive(peer, 0, LONG);
    for (int i = 0; i < 2; i++) {
        expect(receives[i], peer, 0, LONG);
        CHECK(p2p_wait(&sends[i]));
    }
    CHECK(sends[0].moved == LONG && sends[1].moved == 0);
}

ENGINE_TEST(a_stream_that_the_program_has_stopped_receiving_is_still_taken_in, 2)
{
    enum { BYTES = 2 * SHORT_CHUNK, MESSAGES = RING_CELLS };
    if (my_rank == 0) {
        for (int tag = 0; tag <= MESSAGES; tag++)
            CHECK(!finish(start_send(1, tag, BYTES, STANDARD)));
        return;
    }
    p2p_stop_helper();
    expect(start_receive(0, 0, BYTES), 0, 0, BYTES);
    while (receiver.unexpected.count < MESSAGES)
        if (!p2p_tend())
            sched_yield();
    for (int tag = 1; tag <= MESSAGES; tag++)
        expect(start_receive(0, tag, BYTES), 0, tag, BYTES);
}

/* ---- Progress without the peer ---- */

static void send_to_absent_receiver(int tag, size_t bytes, enum manner manner)
{
    struct transfer *receive = my_rank == 1 ? start_receive(0, tag, bytes) : NULL;
    if (my_rank == 0)
        CHECK(!finish(start_send(1, tag, bytes, manner)));
    meet();
    if (receive)
        expect(receive, 0, tag, bytes);
}

static void receive_from_absent_sender(int tag, size_t bytes, enum manner manner)
{
    struct transfer *send = my_rank == 0 ? start_send(1, tag, bytes, manner) : NULL;
    if (my_rank == 1)
        expect(start_receive(0, tag, bytes), 0, tag, bytes);
    meet();
    if (send)
        CHECK(!finish(send));
}

ENGINE_TEST(a_send_ends_while_its_receiver_makes_no_call, 2)
{
    for_each_protocol(send_to_absent_receiver);
}

ENGINE_TEST(a_receive_ends_while_its_sender_makes_no_call, 2)
{
    for_each_protocol(receive_from_absent_sender);
}

ENGINE_TEST(short_sends_are_buffered_while_their_receiver_makes_no_call, 2)
{
    enum { MESSAGES = 3 * RING_CELLS };
    for (int tag = 0; tag < MESSAGES && my_rank == 0; tag++)
        CHECK(!finish(start_send(1, tag, BUFFERED_BYTES, STANDARD)));
    meet();
    for (int tag = 0; tag < MESSAGES && my_rank == 1; tag++)
        expect(start_receive(0, P2P_ANY, BUFFERED_BYTES), 0, tag, BUFFERED_BYTES);
}

/* Rank 0's message to rank 1 finds the pool full of chunks for ranks 2 and 3. Only rank 1 calls. */
ENGINE_TEST(a_helper_rings_for_the_ranks_that_pin_its_pool, 4)
{
    enum { MESSAGES = POOL_BLOCKS * POOL_BLOCK / EAGER_BYTES };
    struct transfer *send = NULL;
    if (my_rank == 0) {
        for (int tag = 0; tag < MESSAGES; tag++)
            CHECK(!finish(start_send(2 + tag % 2, tag, EAGER_BYTES, STANDARD)));
        send = start_send(1, 0, EAGER_BYTES, STANDARD);
        CHECK(!p2p_has_ended(&send->operation));
    }
    meet();
    if (my_rank == 1)
        expect(start_receive(0, 0, EAGER_BYTES), 0, 0, EAGER_BYTES);
    meet();
    if (send)
        CHECK(!finish(send));
    for (int tag = my_rank - 2; my_rank >= 2 && tag < MESSAGES; tag += 2)
        expect(start_receive(0, P2P_ANY, EAGER_BYTES), 0, tag, EAGER_BYTES);
}

/* ---- Cancelling ---- */

static void cancel_unmatched(int tag, size_t bytes, enum manner manner)
{
    if (my_rank == 0) {
        struct transfer *send = start_send(1, tag, bytes, manner | SYNCHRONOUS);
        p2p_cancel(&send->operation);
        CHECK(finish(send));
        CHECK(!finish(start_send(1, tag, 3, STANDARD)));
    }
    meet();
    if (my_rank == 1)
        expect(start_receive(0, tag, bytes), 0, tag, 3);
}

ENGINE_TEST(an_unmatched_send_is_cancelled_while_its_receiver_makes_no_call, 2)
{
    for_each_protocol(cancel_unmatched);
}

/* Either side may win, but the message is received exactly if neither was cancelled. */
static void cancel_both_sides(int tag, size_t bytes, enum manner manner)
{
    struct transfer *transfer = my_rank == 0 ? start_send(1, tag, bytes, manner | SYNCHRONOUS)
                                             : start_receive(0, tag, bytes);
    const bool too_late = tag % 2;
    if (too_late) {
        for (; my_rank == 1 && channels.area->has_receives; sched_yield())
            p2p_progress();
        meet();
    }
    p2p_cancel(&transfer->operation);
    CHECK(p2p_wait(&transfer->operation));
    const bool cancelled = transfer->operation.cancelled;
    CHECK(value_of(!my_rank, cancelled) == cancelled);
    CHECK(!cancelled || !too_late);
    if (my_rank == 1 && !cancelled)
        expect(transfer, 0, tag, bytes);
    else
        finish(transfer);
}

/* The receiver's calls never wait, so they put the pull off, but not for ever. */
static void send_to_busy_receiver(int tag, size_t bytes, enum manner manner)
{
    if (my_rank == 0) {
        CHECK(!finish(start_send(1, tag, bytes, manner)));
        return;
    }
    struct transfer *receive = start_receive(0, tag, bytes);
    for (; !p2p_has_ended(&receive->operation); sched_yield())
        p2p_tend();
    expect(receive, 0, tag, bytes);
}

ENGINE_TEST(a_pull_needs_no_waiting_call_and_may_race_with_a_cancel, 2)
{
    pull_from(1);
    for_each_protocol(send_to_absent_receiver);
    for_each_protocol(receive_from_absent_sender);
    for_each_protocol(cancel_both_sides);
    p2p_stop_helper();
    for_each_protocol(send_to_busy_receiver);
}

ENGINE_TEST(a_cancel_that_races_with_the_match_ends_alike_on_both_sides, 2)
{
    for_each_protocol(cancel_both_sides);
}

/* The receiver looks only once all of a burst has been sent. */
static void send_burst(int count)
{
    for (int tag = 0; my_rank == 0 && tag < count; tag++)
        finish(start_send(1, tag, 8, STANDARD));
    meet();
    for (int tag = 0; my_rank == 1 && tag < count; tag++)
        expect(start_receive(0, P2P_ANY, 8), 0, tag, 8);
    meet();
}

ENGINE_TEST(a_ring_stays_short_until_it_is_full, 2)
{
    const struct channel *channel = &channels.all[1 - my_rank];
    const uint8_t *mask = my_rank == 0 ? &channel->out_mask : &channel->in_mask;
    p2p_stop_helper();
    meet();
    for (int round = 0; round < 5; round++)
        send_burst(SHORT_RING_CELLS - 1);
    CHECK(*mask == SHORT_RING_CELLS - 1);
    send_burst(SHORT_RING_CELLS);
    CHECK(*mask == RING_CELLS - 1);
    send_burst(RING_CELLS);
}

ENGINE_TEST(sends_are_cancelled_anywhere_in_the_backlog, 2)
{
    enum { MESSAGES = RING_CELLS + 7 }; /* the first, a middle one and the last of seven */
    struct transfer *sends[MESSAGES + 1];
    const bool is_sender = my_rank == 0;
    if (!is_sender)
        p2p_stop_helper();
    meet();
    if (is_sender) {
        for (int tag = 0; tag < MESSAGES; tag++)
            sends[tag] = start_send(1, tag, 8, STANDARD);
        for (int tag = RING_CELLS; tag < MESSAGES; tag += 3)
            p2p_cancel(&sends[tag]->operation);
        sends[MESSAGES] = start_send(1, MESSAGES, 8, STANDARD);
    }
    meet();
    for (int tag = 0; tag <= MESSAGES; tag++) {
        const bool cancelled = tag >= RING_CELLS && (tag - RING_CELLS) % 3 == 0;
        if (is_sender)
            CHECK(finish(sends[tag]) == cancelled);
        else if (!cancelled)
            expect(start_receive(0, P2P_ANY, 8), 0, tag, 8);
    }
}

ENGINE_TEST(one_probe_sees_past_messages_that_posted_receives_take, 2)
{
    enum { POSTED = 20 };
    struct transfer *receives[POSTED];
    p2p_stop_helper();
    if (my_rank == 0) {
        for (int tag = 0; tag < POSTED + 2; tag++)
            CHECK(!finish(start_send(1, tag, 8, STANDARD)));
        meet();
        return;
    }
    for (int tag = 0; tag < POSTED; tag++)
        receives[tag] = start_receive(0, tag, 8);
    meet();
    struct p2p_probe probe = {.envelope = {CONTEXT, P2P_ANY, P2P_ANY}};
    CHECK(p2p_probe(&probe) && probe.envelope.tag == POSTED);
    for (int tag = 0; tag < POSTED + 2; tag++)
        expect(tag < POSTED ? receives[tag] : start_receive(0, P2P_ANY, 8), 0, tag, 8);
}

/* ---- Shuttles ---- */

/* The engine's own choice depends on the processor. */
static void make_shuttles(bool are_made)
{
    const bool as_owner = biased_lock(&engine.lock);
    shuttles.are_made = shuttles.carry_streams = are_made;
    biased_unlock(&engine.lock, as_owner);
}

static int shuttles_made(int peer, size_t bytes)
{
    const bool as_owner = biased_lock(&engine.lock);
    const int made = dock_for(&channels.all[peer], bytes)->made;
    biased_unlock(&engine.lock, as_owner);
    return made;
}

/* Each rank sends a burst to every rank, itself included, and only then receives. */
static void trade(int messages, size_t bytes, enum manner manner)
{
    const int count = rank_count * messages;
    struct transfer *sends[count];
    for (int i = 0; i < count; i++)
        sends[i] = start_send(i % rank_count, i / rank_count, bytes, manner);
    for (int i = 0; i < count; i++)
        expect(start_receive(i % rank_count, P2P_ANY, i % 5 ? bytes : bytes / 2), i % rank_count,
               i / rank_count, bytes);
    for (int i = 0; i < count; i++)
        CHECK(!finish(sends[i]));
}

/* Rank 2 makes none, and uses those that come. */
ENGINE_TEST(chunks_that_are_traded_often_travel_in_shuttles, 3)
{
    static const size_t traded[] = {INLINE_BYTES + 1, LEAST_SHUTTLE,    LEAST_SHUTTLE + 1,
                                    SHUTTLE_STEP,     SHUTTLE_STEP + 1, SHORT_CHUNK + 1,
                                    EAGER_BYTES};
    make_shuttles(my_rank < 2);
    for (size_t i = 0; i < LENGTH(traded); i++) {
        describe("%zu bytes", traded[i]);
        for (int round = 0; round < 2 * TURNS_BEFORE_SHUTTLES; round++) {
            trade(1 + round % 3, traded[i], round % 4 ? STANDARD : SYNCHRONOUS);
            meet();
        }
        const size_t chunk =
            traded[i] == SHORT_CHUNK + 1 ? SHORT_CHUNK : smaller(traded[i], LONGEST_SHUTTLE);
        CHECK((shuttles_made(2, chunk) > 0) == (my_rank < 2));
    }
    trade(2 * MOST_SHUTTLES + 1, SHUTTLE_STEP, STANDARD);
}

static uint64_t longest_shuttles_after_trading(size_t bytes)
{
    describe("%zu bytes", bytes);
    for (int round = 0; round < 2 * TURNS_BEFORE_SHUTTLES; round++)
        trade(1 + round % 2, bytes, STANDARD);
    const uint64_t made = (uint64_t)shuttles_made(!my_rank, LONGEST_SHUTTLE);
    const uint64_t by_first = value_of(0, made);
    return by_first + value_of(1, made);
}

ENGINE_TEST(short_streams_that_are_traded_often_travel_in_shuttles, 3)
{
    make_shuttles(my_rank < 2);
    CHECK(longest_shuttles_after_trading(512 << 10) == 0);
    CHECK(longest_shuttles_after_trading(200001) > 0);
    trade(3, EAGER_BYTES + 1, STANDARD);
    trade(3, 384 << 10, STANDARD);
}

ENGINE_TEST(chunks_that_flow_one_way_get_no_shuttles, 2)
{
    make_shuttles(true);
    const int peer = 1 - my_rank;
    const size_t out = my_rank == 0 ? SHORT_CHUNK : LEAST_SHUTTLE;
    const size_t in = my_rank == 0 ? LEAST_SHUTTLE : SHORT_CHUNK;
    for (int tag = 0; tag < 4 * TURNS_BEFORE_SHUTTLES; tag++) {
        CHECK(!finish(start_send(peer, tag, out, STANDARD)));
        expect(start_receive(peer, tag, in), peer, tag, in);
        CHECK(shuttles_made(peer, out) == 0);
    }
}

ENGINE_TEST(messages_flow_once_the_pool_has_given_up_all_that_it_can, 2)
{
    int blocks = 0;
    make_shuttles(true);
    const bool as_owner = biased_lock(&engine.lock);
    while (pool_give_up_block())
        blocks++;
    biased_unlock(&engine.lock, as_owner);
    CHECK(blocks == POOL_BLOCKS / 2);
    for (int round = 0; round < 2 * TURNS_BEFORE_SHUTTLES; round++)
        trade(round == 0 ? POOL_BLOCKS / 2 : 1, EAGER_BYTES, STANDARD);
    CHECK(shuttles_made(1 - my_rank, LONGEST_SHUTTLE) == 0);
}

/* ---- More senders than watched rings ---- */

enum { SENDERS = WATCHED_RINGS + 2 };

ENGINE_TEST(each_of_many_senders_keeps_its_order, SENDERS + 1)
{
    enum { MESSAGES = 150, KINDS = 9 };
    int next[SENDERS + 1] = {0};
    for (int tag = 0; tag < MESSAGES && my_rank > 0; tag++)
        CHECK(!finish(start_send(0, tag, lengths[tag % KINDS], tag % 7 ? STANDARD : SYNCHRONOUS)));
    for (int i = 0; i < SENDERS * MESSAGES && my_rank == 0; i++) {
        struct transfer *receive = start_receive(P2P_ANY, P2P_ANY, LONG);
        CHECK(p2p_wait(&receive->operation));
        const int from = receive->operation.entry.envelope.source, tag = next[from]++;
        expect(receive, from, tag, lengths[tag % KINDS]);
    }
}

/* Each message is a visit of its own, and there are enough for the clock's hand to come round. */
ENGINE_TEST(a_busy_ring_displaces_an_idle_one, SENDERS + 1)
{
    enum { MESSAGES = 150 };
    for (int phase = 0; phase < 2 * SENDERS; phase++) {
        const int sender = 1 + phase % SENDERS;
        for (int tag = 0; tag < MESSAGES; tag++) {
            if (my_rank == sender)
                CHECK(!finish(start_send(0, tag, 8, SYNCHRONOUS)));
            else if (my_rank == 0)
                expect(start_receive(sender, tag, 8), sender, tag, 8);
        }
        int watched = 0;
        for (int peer = 0; peer < rank_count; peer++)
            watched += channels.all[peer].ours->watched;
        CHECK(watched <= WATCHED_RINGS && (my_rank > 0 || channels.all[sender].ours->watched));
        meet();
    }
}

/* ---- Threads ---- */

enum { THREADS = 3, ROUNDS = 150, MOST_PENDING = 4 };

struct worker {
    void (*work)(int thread);
    int thread, rank, ranks;
};

static void *run_worker(void *argument)
{
    const struct worker *worker = argument;
    my_rank = worker->rank;
    rank_count = worker->ranks;
    worker->work(worker->thread);
    return NULL;
}

static void on_threads(void (*work)(int thread))
{
    struct worker workers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){work, i, my_rank, rank_count};
        CHECK(pthread_create(&threads[i], NULL, run_worker, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static size_t length_of(int source, int tag)
{
    return lengths[scramble((uint64_t)tag * MOST_RANKS + (uint64_t)source) % (LENGTH(lengths) - 1)];
}

/* A thread has a context of its own. It sometimes stays away, so that helpers come and go. */
static void pass_round_the_ranks(int thread)
{
    const uint64_t context = CONTEXT + (uint64_t)thread;
    for (int round = 0; round < ROUNDS; round++) {
        const int distance = round % rank_count, to = (my_rank + distance) % rank_count,
                  from = (my_rank + rank_count - distance) % rank_count;
        const int first = round * MOST_PENDING, pending = 1 + round % MOST_PENDING;
        struct transfer *sends[MOST_PENDING], *receives[MOST_PENDING];
        for (int i = 0; i < pending; i++) {
            const int tag = first + i;
            sends[i] = start_send_in(context, to, tag, length_of(my_rank, tag), draw(MANNERS));
            receives[i] = start_receive_in(context, from, draw(2) ? tag : P2P_ANY, LONG);
        }
        if ((round + thread) % 8 == my_rank)
            nanosleep(&(struct timespec){.tv_nsec = (long)draw(3000000)}, NULL);
        for (int i = 0; i < pending; i++) {
            expect(receives[i], from, first + i, length_of(from, first + i));
            CHECK(!finish(sends[i]));
        }
    }
}

ENGINE_TEST(one_thread_shares_the_engine_with_its_helper, 2)
{
    pass_round_the_ranks(0);
}

ENGINE_TEST(threads_send_and_receive_at_once, 3)
{
    pass_round_the_ranks(THREADS); /* so that the lock has an owner to be taken from */
    on_threads(pass_round_the_ranks);
}

static _Atomic int times_taken[THREADS * ROUNDS];

static void send_or_take(int thread)
{
    for (int tag = thread * ROUNDS; tag < (thread + 1) * ROUNDS; tag++) {
        if (my_rank == 0) {
            CHECK(!finish(start_send(1, tag, length_of(0, tag), draw(MANNERS))));
            continue;
        }
        const struct p2p_probe probe = await_message(CONTEXT, P2P_ANY, P2P_ANY, true);
        struct transfer *receive = receive_new(CONTEXT, 0, P2P_ANY, probe.bytes);
        p2p_receive_taken(&receive->operation, probe.message);
        expect(receive, 0, probe.envelope.tag, length_of(0, probe.envelope.tag));
        CHECK(atomic_fetch_add_explicit(&times_taken[probe.envelope.tag], 1,
                                        memory_order_relaxed) == 0);
    }
}

ENGINE_TEST(a_probed_message_goes_to_the_one_thread_that_took_it, 2)
{
    on_threads(send_or_take);
}

RUN_TESTS(cmocka_unit_test(a_posted_receive_gets_as_much_as_it_has_room_for),
          cmocka_unit_test(an_unexpected_message_waits_for_its_receive),
          cmocka_unit_test(a_long_message_is_pulled_unless_the_kernel_refuses),
          cmocka_unit_test(a_message_is_pulled_if_its_sender_expects_one_too),
          cmocka_unit_test(a_message_is_pulled_if_its_sender_has_gone_on),
          cmocka_unit_test(a_peer_that_has_yet_to_send_is_left_alone_for_longer_than_the_copy),
          cmocka_unit_test(a_rank_can_send_to_itself),
          cmocka_unit_test(a_rank_that_awaits_nothing_holds_a_flood_back),
          cmocka_unit_test(a_flood_is_held_and_keeps_its_order),
          cmocka_unit_test(a_send_ends_while_its_receiver_makes_no_call),
          cmocka_unit_test(a_receive_ends_while_its_sender_makes_no_call),
          cmocka_unit_test(short_sends_are_buffered_while_their_receiver_makes_no_call),
          cmocka_unit_test(a_helper_rings_for_the_ranks_that_pin_its_pool),
          cmocka_unit_test(an_unmatched_send_is_cancelled_while_its_receiver_makes_no_call),
          cmocka_unit_test(a_pull_needs_no_waiting_call_and_may_race_with_a_cancel),
          cmocka_unit_test(a_cancel_that_races_with_the_match_ends_alike_on_both_sides),
          cmocka_unit_test(a_buffer_that_is_sent_again_and_again_arrives_as_it_is_each_time),
          cmocka_unit_test(a_buffer_that_is_sent_twice_at_once_is_pulled_the_second_time),
          cmocka_unit_test(a_stream_that_the_program_has_stopped_receiving_is_still_taken_in),
          cmocka_unit_test(a_ring_stays_short_until_it_is_full),
          cmocka_unit_test(sends_are_cancelled_anywhere_in_the_backlog),
          cmocka_unit_test(chunks_that_are_traded_often_travel_in_shuttles),
          cmocka_unit_test(short_streams_that_are_traded_often_travel_in_shuttles),
          cmocka_unit_test(chunks_that_flow_one_way_get_no_shuttles),
          cmocka_unit_test(messages_flow_once_the_pool_has_given_up_all_that_it_can),
          cmocka_unit_test(one_probe_sees_past_messages_that_posted_receives_take),
          cmocka_unit_test(each_of_many_senders_keeps_its_order),
          cmocka_unit_test(a_busy_ring_displaces_an_idle_one),
          cmocka_unit_test(one_thread_shares_the_engine_with_its_helper),
          cmocka_unit_test(threads_send_and_receive_at_once),
          cmocka_unit_test(a_probed_message_goes_to_the_one_thread_that_took_it))
