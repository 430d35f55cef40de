#include "pmpi/comm/agreement.h"

#include "coll/exchange_team.h"
#include "pmpi/comm/host_steps.h"
#include "pmpi/core/errors.h"

#include <stdlib.h>

static int gather_signatures(struct comm *comm, const void *signature, unsigned char *signatures)
{
    if (comm_is_served_on_node(comm))
        return team_exchange(comm->team, signature, signatures, SIGNATURE_BYTES)
                   ? MPI_SUCCESS
                   : fault_on_comm(comm->handle, "comparing arguments", FAULT_PEER_DIED);
    return host_allgather(comm, signature, SIGNATURE_BYTES, signatures);
}

/* Without gathering from every rank: no bit may be set in one signature and clear in another. */
static int signatures_agree(const struct comm *comm, const unsigned char *signature, bool *agree)
{
    unsigned char bits[2 * SIGNATURE_BYTES];
    for (size_t i = 0; i < SIGNATURE_BYTES; i++)
        bits[SIGNATURE_BYTES + i] = (unsigned char)~(bits[i] = signature[i]);
    const int result = host_merge_bits(comm, bits, sizeof bits);
    *agree = true;
    for (size_t i = 0; i < SIGNATURE_BYTES; i++)
        *agree &= !(bits[i] & bits[SIGNATURE_BYTES + i]);
    return result;
}

int comm_compare(struct comm *comm, const void *signature, signature_matcher *match, int *rank,
                 void *other)
{
    bool agree = false;
    int result =
        comm_is_served_on_node(comm) ? MPI_SUCCESS : signatures_agree(comm, signature, &agree);
    *rank = -1;
    if (agree || result != MPI_SUCCESS)
        return result;
    unsigned char *signatures = malloc((size_t)comm->size * SIGNATURE_BYTES);
    if (!signatures)
        die_without_memory(comm->handle);
    result = gather_signatures(comm, signature, signatures);
    for (int i = comm->size - 1; i >= 0 && result == MPI_SUCCESS; i--)
        if (!match(signature, signatures + (size_t)i * SIGNATURE_BYTES))
            memcpy(other, signatures + (size_t)(*rank = i) * SIGNATURE_BYTES, SIGNATURE_BYTES);
    free(signatures);
    return result;
}
