/* The general path of a one-sided operation: checks its arguments and makes an access of them. */
#ifndef PMPI_WINDOW_TRANSFER_H
#define PMPI_WINDOW_TRANSFER_H

#include "pmpi/type/type.h"
#include "pmpi/window/window.h"

struct operand {
    const void *address; /* of the target, unused */
    MPI_Count count;
    MPI_Datatype type;
};

struct transfer {
    enum call_name name;
    MPI_Win win;
    enum action action;
    struct operand origin, result, target;
    const void *compare;
    int rank;
    MPI_Aint displacement;
    MPI_Op op;
    bool single; /* MPI_Fetch_and_op or MPI_Compare_and_swap */
    bool wants_request;
    MPI_Request *request;
};

/* Serves the transfer, or forwards it if the window is the host's. */
int transfer_run(const struct transfer *transfer);

#endif
