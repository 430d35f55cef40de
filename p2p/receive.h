/* The receiving side. Cells are taken in their ring's order. A message that no posted receive fits
 * is copied to the heap, so that it holds up neither its ring nor its sender's pool.
 *
 * Everything here runs under the engine's lock. */
#ifndef P2P_RECEIVE_H
#define P2P_RECEIVE_H

#include "p2p/channel.h"
#include "p2p/operation.h"
#include "p2p/repeats.h"

/* Past this many unexpected bytes, senders offer all but their shortest messages. */
#define CONGESTED_BYTES (4 * MIB)

struct p2p_message { /* an unexpected one */
    struct match_entry entry;
    size_t bytes;
    int peer;
    bool offered; /* its data is still with the sender */
    uint64_t place, address, send_ticket;
    size_t arrived;
    struct notice notice;
    unsigned char data[];
};

struct receiver {
    struct match_queue posted, unexpected;
    int streams; /* of all inflows */
    size_t held; /* bytes of heap in unexpected messages */
    /* While it is congested, only a call that waits, tests or probes takes in more of them. Other
     * rounds are sparing, so that a sender cannot run ever further ahead of a slow receiver. */
    bool sparing;
    const struct envelope *probed; /* the pattern of the probe that runs this round, or NULL */
    uint64_t relieved_at;          /* when the program last received one during congestion */
    size_t least_pulled;           /* the shortest message that may be read through the kernel */
    size_t least_pulled_if_busy;   /* the same while data also flows the other way */
    bool times_pulls;              /* so may any that repeats, if that proves faster */
    bool pulls_if_absent;          /* and any whose sender is not there to stream it */
    struct inflow {
        /* Where the chunks of CELL_MORE go; at most one is set. */
        struct p2p_operation *receive;
        struct p2p_message *message;
        int streams;            /* that have been asked for and have not ended */
        uint64_t put_off_until; /* for the offer at the head of its ring, or 0 */
        /* The program has received from this peer since a sparing round last looked; and until when
         * such rounds leave its unexpected messages in the ring. */
        bool is_flowing;
        uint64_t left_until;
        bool unreadable; /* reading this peer's memory has once been refused */
        struct repeats repeats;
    } * inflows; /* by node rank */
};
extern HIDDEN struct receiver receiver;

static inline bool receiver_is_congested(void)
{
    return receiver.held > CONGESTED_BYTES;
}

bool receive_open(void);
void receive_close(void);

void receive_start(struct p2p_operation *receive);
/* The same for a message that has been taken out of the unexpected ones. */
void receive_message(struct p2p_operation *receive, struct p2p_message *message);
void receive_cancel(struct p2p_operation *receive);

/* Takes some of a ring's cells, and returns whether it took any. */
bool receive_cells(struct channel *channel);

#endif
