/* An exchange: one rank's part in a collective that only moves data. Every all-to-all, gather,
 * scatter, allgather and neighbourhood collective is a list of blocks to send, a list to receive,
 * and the copies that the rank makes for itself.
 *
 * This file carries an exchange as messages, which needs no team. All its sends and receives start
 * at once, so it ends without a further call from any peer (p2p/helper.h). Blocks between the same
 * two ranks match in the order of the lists. exchange_team.h has the blocking algorithms. */
#ifndef COLL_EXCHANGE_H
#define COLL_EXCHANGE_H

#include "coll/team.h"
#include "p2p/operation.h"

struct block {
    struct buffer buffer;
    size_t bytes;
    int rank; /* another member. The only block to send may be for EVERYONE else. */
    int next; /* for the algorithm's own use */
};

struct own_copy {
    struct buffer to, from;
    size_t bytes;
};

enum exchange_state {
    EXCHANGE_SOUND,
    EXCHANGE_MISFIT,    /* a block was longer than its receive, or of another length if `exact` */
    EXCHANGE_NO_MEMORY, /* the other ranks may now wait for ever */
    EXCHANGE_PEER_DIED,
};

struct exchange_outcome {
    enum exchange_state state;
    int sender;
    size_t sent, expected;
};

/* The caller fills in the fields up to `outcome`, and keeps all that they point to until the end.
 */
struct exchange {
    struct block *sends, *receives;
    struct own_copy *copies;
    struct p2p_operation *operations; /* room for one to or from each rank of each block */
    int send_count, receive_count, copy_count;
    int size, rank;
    const uint16_t *peers; /* the node rank of each member */
    uint64_t context;      /* of its messages; no other exchange or communicator has it */
    /* Each list has at most one block for a member, in the order of the ranks, and one that is
     * longer than 1 has them all. Otherwise the lists are those of a neighbourhood. */
    bool by_rank;
    bool in_place; /* `sends` is `receives` */
    bool exact;    /* empty blocks travel too, and any difference in length is a misfit */
    struct exchange_outcome outcome;

    int started, ended; /* operations */
    int copied;         /* whole copies */
    size_t copied_bytes;
};

static inline void exchange_note(struct exchange *exchange, struct exchange_outcome outcome)
{
    if (outcome.state > exchange->outcome.state)
        exchange->outcome = outcome;
}

/* Records a misfit, if that is what the two lengths are. */
static inline void exchange_compare(struct exchange *exchange, int sender, size_t sent,
                                    size_t expected)
{
    if (unlikely(sent != expected) && (sent > expected || exchange->exact))
        exchange_note(exchange, (struct exchange_outcome){EXCHANGE_MISFIT, sender, sent, expected});
}

/* It may be started again once it has ended. In place, it first copies its blocks to the heap. */
void exchange_start(struct exchange *exchange);
/* Returns whether it has ended. It leaves p2p_progress to the caller. */
bool exchange_test(struct exchange *exchange);
void exchange_wait(struct exchange *exchange);

/* Sends the length of each block in its place, and returns the outcome that the exchange will have.
 * Every rank must call it, in place of the exchange or before it. */
struct exchange_outcome exchange_rehearse(const struct exchange *exchange);

/* ---- The parts of those, for the blocking algorithms ---- */

static inline void exchange_reset(struct exchange *exchange)
{
    exchange->started = exchange->ended = exchange->copied = 0;
    exchange->copied_bytes = 0;
}

/* The index of the block to begin with, so that not all ranks turn to the same one first. */
static inline int exchange_first(const struct exchange *exchange, int count)
{
    return exchange->by_rank && exchange->rank < count ? exchange->rank : 0;
}

void exchange_send(struct exchange *exchange, const struct block *block);
void exchange_send_all(struct exchange *exchange);
void exchange_receive(struct exchange *exchange, const struct block *block);
/* In place, and on both ranks at once: swaps a block a piece at a time, in little memory. */
enum { SWAPPED_AT_ONCE = 128 << 10 };
void exchange_swap(struct exchange *exchange, const struct block *block);

/* Goes on with the own copies for at most so many bytes. Returns false if none was left. */
enum { COPIED_WHILE_IDLE = 16 << 10 };
ALWAYS_INLINE bool exchange_copy_own(struct exchange *exchange, size_t most)
{
    if (exchange->copied == exchange->copy_count)
        return false;
    const struct own_copy *copy = &exchange->copies[exchange->copied];
    const size_t done = exchange->copied_bytes, bytes = smaller(copy->bytes - done, most);
    buffer_copy_part(&copy->to, &copy->from, done, bytes);
    exchange->copied += done + bytes == copy->bytes;
    exchange->copied_bytes = done + bytes == copy->bytes ? 0 : done + bytes;
    return true;
}

#endif
