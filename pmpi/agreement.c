#include "pmpi/agreement.h"

#include "pmpi/errors.h"
#include "pmpi/world.h"

#include <stdlib.h>

static int gather_labels(struct comm *comm, const void *label, unsigned char *labels)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (comm_is_served_on_node(comm))
        return team_exchange(comm->team, label, labels, LABEL_BYTES)
                   ? MPI_SUCCESS
                   : fault_on_comm(comm->handle, "comparing arguments", FAULT_PEER_DIED);
    return world_finish(host()->Iallgather(label, LABEL_BYTES, MPI_BYTE, labels, LABEL_BYTES,
                                           MPI_BYTE, comm->handle, &request),
                        &request);
}

/* Without gathering from every rank: no bit may be set in one label and clear in another. */
static int labels_agree(const struct comm *comm, const unsigned char *label, bool *agree)
{
    unsigned char bits[2 * LABEL_BYTES];
    MPI_Request request = MPI_REQUEST_NULL;
    for (size_t i = 0; i < LABEL_BYTES; i++)
        bits[LABEL_BYTES + i] = (unsigned char)~(bits[i] = label[i]);
    const int result = world_finish(host()->Iallreduce(MPI_IN_PLACE, bits, sizeof bits, MPI_BYTE,
                                                       MPI_BOR, comm->handle, &request),
                                    &request);
    *agree = true;
    for (size_t i = 0; i < LABEL_BYTES; i++)
        *agree &= !(bits[i] & bits[LABEL_BYTES + i]);
    return result;
}

int comm_compare(struct comm *comm, const void *label, label_matcher *match, int *rank, void *other)
{
    bool agree = false;
    int result = comm_is_served_on_node(comm) ? MPI_SUCCESS : labels_agree(comm, label, &agree);
    *rank = -1;
    if (agree || result != MPI_SUCCESS)
        return result;
    unsigned char *labels = malloc((size_t)comm->size * LABEL_BYTES);
    if (!labels)
        die_without_memory(comm->handle);
    result = gather_labels(comm, label, labels);
    for (int i = comm->size - 1; i >= 0 && result == MPI_SUCCESS; i--)
        if (!match(label, labels + (size_t)i * LABEL_BYTES))
            memcpy(other, labels + (size_t)(*rank = i) * LABEL_BYTES, LABEL_BYTES);
    free(labels);
    return result;
}
