#include "coll/exchange.h"

#include "p2p/p2p.h"

#include <stdlib.h>

static void fail(struct exchange *exchange, enum exchange_state state)
{
    exchange_note(exchange, (struct exchange_outcome){.state = state});
}

static struct p2p_operation *describe(struct p2p_operation *operation,
                                      const struct exchange *exchange, const struct block *block,
                                      int source)
{
    operation->entry.envelope = (struct envelope){exchange->context, source, 0};
    operation->buffer = block->buffer;
    operation->bytes = block->bytes;
    operation->peer = exchange->peers[block->rank];
    operation->synchronous = operation->attended = false;
    return operation;
}

/* As in the hosts, a neighbour may answer a receive with nothing, and so needs its empty block. */
static bool travels(const struct exchange *exchange, const struct block *block)
{
    return block->bytes > 0 || !exchange->by_rank || exchange->exact;
}

void exchange_send(struct exchange *exchange, const struct block *block)
{
    const struct envelope envelope = {exchange->context, exchange->rank, 0};
    if (!travels(exchange, block) ||
        p2p_try_send(exchange->peers[block->rank], &envelope, &block->buffer, block->bytes))
        return;
    struct p2p_operation *send =
        describe(&exchange->operations[exchange->started], exchange, block, exchange->rank);
    if (unlikely(exchange->in_place)) {
        send->buffer = buffer_packed(malloc(larger(block->bytes, 1)));
        if (!send->buffer.base) {
            fail(exchange, EXCHANGE_NO_MEMORY);
            return;
        }
        buffer_read(send->buffer.base, &block->buffer, 0, block->bytes);
    }
    send->stage = STAGE_UNSENT; /* which stands if a rank has died */
    exchange->started++;
    p2p_send(send);
}

void exchange_send_all(struct exchange *exchange)
{
    const int count = exchange->send_count, first = exchange_first(exchange, count);
    if (count == 1 && exchange->sends->rank == EVERYONE) {
        struct block block = *exchange->sends;
        for (int step = 1; step < exchange->size; step++) {
            block.rank = (exchange->rank + step) % exchange->size;
            exchange_send(exchange, &block);
        }
        return;
    }
    for (int i = first; i < first + count; i++)
        exchange_send(exchange, &exchange->sends[i < count ? i : i - count]);
}

void exchange_receive(struct exchange *exchange, const struct block *block)
{
    if (!travels(exchange, block))
        return;
    struct p2p_operation *receive =
        describe(&exchange->operations[exchange->started++], exchange, block, block->rank);
    receive->stage = STAGE_POSTED;
    p2p_receive(receive);
}

void exchange_swap(struct exchange *exchange, const struct block *block)
{
    struct p2p_operation send, receive;
    void *copy = malloc(SWAPPED_AT_ONCE);
    if (!copy)
        fail(exchange, EXCHANGE_NO_MEMORY);
    for (size_t done = 0; copy && done < block->bytes; done += SWAPPED_AT_ONCE) {
        struct block piece = {buffer_from(block->buffer, done),
                              smaller(block->bytes - done, SWAPPED_AT_ONCE), .rank = block->rank};
        buffer_read(copy, &piece.buffer, 0, piece.bytes);
        p2p_receive(describe(&receive, exchange, &piece, block->rank));
        piece.buffer = buffer_packed(copy);
        p2p_send(describe(&send, exchange, &piece, exchange->rank));
        if (!p2p_wait(&send) || !p2p_wait(&receive)) {
            fail(exchange, EXCHANGE_PEER_DIED);
            break;
        }
        exchange_compare(exchange, block->rank, done + receive.message_bytes, done + piece.bytes);
    }
    free(copy);
}

void exchange_start(struct exchange *exchange)
{
    exchange_reset(exchange);
    exchange_send_all(exchange);
    for (int i = 0; i < exchange->receive_count; i++)
        exchange_receive(exchange, &exchange->receives[i]);
}

/* Takes stock of the next operation, which has ended, or which never will since a rank has died. */
static void retire(struct exchange *exchange)
{
    const struct p2p_operation *operation = &exchange->operations[exchange->ended++];
    const bool is_send = operation->stage < STAGE_POSTED;
    if (unlikely(!p2p_has_ended(operation)))
        fail(exchange, EXCHANGE_PEER_DIED);
    else if (!is_send)
        exchange_compare(exchange, operation->entry.envelope.source, operation->message_bytes,
                         operation->bytes);
    if (unlikely(exchange->in_place) && is_send)
        free(operation->buffer.base);
}

static bool messages_have_ended(struct exchange *exchange)
{
    while (exchange->ended < exchange->started &&
           (p2p_has_ended(&exchange->operations[exchange->ended]) || unlikely(p2p_has_failed())))
        retire(exchange);
    return exchange->ended == exchange->started;
}

bool exchange_test(struct exchange *exchange)
{
    while (exchange_copy_own(exchange, SIZE_MAX))
        continue;
    return messages_have_ended(exchange);
}

void exchange_wait(struct exchange *exchange)
{
    /* A peer may be waiting for any step of a message, and nobody waits for the own copies. */
    while (exchange->copied < exchange->copy_count && !messages_have_ended(exchange))
        if (!p2p_progress())
            exchange_copy_own(exchange, COPIED_WHILE_IDLE);
    while (!exchange_test(exchange))
        p2p_wait(&exchange->operations[exchange->ended]);
}

struct exchange_outcome exchange_rehearse(const struct exchange *exchange)
{
    const int sends = exchange->send_count, count = sends + exchange->receive_count;
    struct exchange lengths = *exchange;
    struct block *blocks = calloc((size_t)count + 1, sizeof *blocks + sizeof(size_t));
    if (!blocks)
        return (struct exchange_outcome){.state = EXCHANGE_NO_MEMORY};
    size_t *values = (size_t *)(blocks + count);
    for (int i = 0; i < count; i++) {
        const struct block *real = i < sends ? &exchange->sends[i] : &exchange->receives[i - sends];
        values[i] = real->bytes;
        blocks[i] = (struct block){buffer_packed(&values[i]), sizeof(size_t), .rank = real->rank};
    }
    lengths.sends = blocks;
    lengths.receives = blocks + sends;
    lengths.copy_count = 0;
    exchange_start(&lengths);
    exchange_wait(&lengths);
    for (int i = sends; i < count; i++)
        exchange_compare(&lengths, blocks[i].rank, values[i], exchange->receives[i - sends].bytes);
    free(blocks);
    return lengths.outcome;
}
