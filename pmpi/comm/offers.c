#include "pmpi/comm/offers.h"

#include "p2p/p2p.h"
#include "pmpi/comm/host_steps.h"

bool offers_send_first(uint64_t context, int peer, const struct offer *own)
{
    const struct buffer buffer = buffer_packed(own);
    return p2p_try_send(peer, &(struct envelope){context, node.rank, 0}, &buffer, sizeof *own);
}

/* Bruck's allgather, so that a rank meets only log P of its peers. */
bool offers_gather_by_messages(uint64_t context, const int *peers, int size, int rank,
                               struct offer *offers, bool has_sent_first)
{
    struct offer from_own_on[size];
    from_own_on[0] = offers[rank];
    for (int known = 1; known < size; known *= 2) {
        const int to = peers[(rank - known + size) % size], from = peers[(rank + known) % size];
        const size_t bytes = smaller((size_t)known, (size_t)(size - known)) * sizeof *offers;
        struct p2p_operation send = {.entry.envelope = {context, node.rank, 0},
                                     .buffer = buffer_packed(from_own_on),
                                     .bytes = bytes,
                                     .peer = to};
        struct p2p_operation receive = {.entry.envelope = {context, from, 0},
                                        .buffer = buffer_packed(from_own_on + known),
                                        .bytes = bytes,
                                        .peer = from};
        const bool sent = (known == 1 && has_sent_first) ||
                          p2p_try_send(to, &send.entry.envelope, &send.buffer, bytes);
        if (!sent)
            p2p_send(&send);
        p2p_receive(&receive);
        if (!p2p_wait(&receive) || (!sent && !p2p_wait(&send)))
            return false;
    }
    for (int i = 1; i < size; i++)
        offers[(rank + i) % size] = from_own_on[i];
    return true;
}

bool offers_gather_by_host(const struct comm *comm, struct offer *offers)
{
    const struct offer own = offers[comm->rank];
    return comm->size == 1 || host_allgather(comm, &own, sizeof own, offers) == MPI_SUCCESS;
}
