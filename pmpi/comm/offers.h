/* The three ways in which the members of a new team learn where one another's control blocks are.
 */
#ifndef PMPI_COMM_OFFERS_H
#define PMPI_COMM_OFFERS_H

#include "pmpi/comm/comm.h"

struct offer {
    uint64_t control_block; /* its node offset, or 0 if the rank has no room for one */
    uint64_t context;       /* a fresh one; the communicator takes that of its first rank */
    bool has_info;          /* the rank has given the constructor an info object */
};

/* On the parent's team, which is the fastest: offers are published before the host's constructor
 * runs, and so have arrived when it returns. Every rank of the parent publishes, and then either
 * gathers or just finishes the step. Only those that are members of `comm` are read. */
uint64_t offer_publish(const struct comm *parent, const struct offer *own);
bool offers_gather_from_parent(const struct comm *parent, uint64_t step, const struct comm *comm,
                               struct offer *offers);

/* In the next two, each rank has filled in its own offer. All return false if they fail. */

/* By our messages between the given node ranks, in a context that nothing else uses meanwhile. */
bool offers_gather_by_messages(uint64_t context, const int *peers, int size, int rank,
                               struct offer *offers);
bool offers_gather_by_host(const struct comm *comm, struct offer *offers);

#endif
