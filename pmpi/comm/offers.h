/* How the members of a new team learn where one another's control blocks are, if it does not come
 * from a parent's stock.
 */
#ifndef PMPI_COMM_OFFERS_H
#define PMPI_COMM_OFFERS_H

#include "pmpi/comm/comm.h"

struct offer {
    uint64_t control_block; /* its node offset, or 0 if the rank has no room for one */
    uint64_t context;       /* a fresh one; the communicator takes that of its first rank */
};

/* Each rank has filled in its own offer. Both return false if they fail. */

/* By our messages between the given node ranks, in a context that nothing else uses meanwhile. */
bool offers_gather_by_messages(uint64_t context, const int *peers, int size, int rank,
                               struct offer *offers, bool has_sent_first);
bool offers_gather_by_host(const struct comm *comm, struct offer *offers);

/* Sends the first of those messages ahead, to the rank before this one, unless it would have to
 * wait. Returns whether it has. */
bool offers_send_first(uint64_t context, int peer, const struct offer *own);

#endif
