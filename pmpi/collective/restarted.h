/* Persistent collectives on a host that has none: each start is a nonblocking one of the host's. */
#ifndef PMPI_COLLECTIVE_RESTARTED_H
#define PMPI_COLLECTIVE_RESTARTED_H

#include "pmpi/collective/call.h"

struct restart {
    int (*start)(const void *call, MPI_Request *request);
    const void *call; /* which is copied */
    size_t call_bytes;
    size_t comm_at; /* the offset of its communicator */
    /* The program may free these meanwhile. */
    struct kept_handles {
        const MPI_Datatype *handles;
        int count;
    } kept[2];
    MPI_Op op;
};

int restarted_init(const struct restart *restart, enum call_name name, MPI_Comm comm,
                   MPI_Request *handle);

#endif
