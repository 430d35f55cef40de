/* The requests of messages. */
#ifndef PMPI_MESSAGE_PENDING_H
#define PMPI_MESSAGE_PENDING_H

#include "pmpi/core/errors.h"
#include "pmpi/message/transfer.h"
#include "pmpi/request/request.h"

struct pending {
    struct request request;
    enum direction direction;
    /* What starts a buffered send, which then has ended at once. NULL for any other. */
    int (*send_instead)(const struct transfer *transfer, enum call_name name, struct comm *comm);
    struct envelope pattern;   /* of a persistent receive, whose operation forgets it */
    struct p2p_message *taken; /* by a matched probe, until it is received */
    void *copy;                /* of the data that is sent; it is freed with the request */
    _Atomic size_t *account;   /* if not NULL, the bytes of the copy are then taken off it */
    struct transfer transfer;
};

struct pending_exchange { /* MPI_Isendrecv */
    struct pending receive;
    struct transfer send;
};

extern HIDDEN struct request_kind pending_kind, pending_exchange_kind;

/* Returns one that is not active, or raises an error. */
ALWAYS_INLINE int pending_new(struct request_kind *kind, enum call_name name, struct comm *comm,
                              bool persistent, struct pending **pending)
{
    *pending = (struct pending *)request_new(kind, name, comm, persistent);
    if (likely(*pending))
        return MPI_SUCCESS;
    fault_on_comm(comm->handle, call_text(name), FAULT_NO_ROOM);
    return MPI_ERR_NO_MEM;
}

#endif
