/* Gives a communicator its team. That is collective, and happens when the communicator is made if
 * it lies within one node, or else in the first blocking call that needs it. */
#ifndef PMPI_COMM_SET_UP_H
#define PMPI_COMM_SET_UP_H

#include "pmpi/comm/comm.h"

enum set_up_scope { WITHIN_A_NODE, ANYWHERE };

/* Does nothing if it has been done, if `comm` is NULL, or if it lies outside the scope. */
void comm_set_up(struct comm *comm, enum set_up_scope scope);
/* For the result of MPI_Comm_create_group, in which the parent's other ranks take no part. */
void comm_set_up_subgroup(struct comm *comm, const struct comm *parent, int tag);

/* Surrounds a constructor of the host's that all ranks of the parent call. */
struct construction {
    struct comm *parent;
    struct team *team;
    uint64_t context;
    bool from_stock; /* otherwise the members meet afterwards */
};
/* `parent` is NULL if its handle is not valid, and `comm` if the host has made none. */
struct construction construction_begin(struct comm *parent);
void construction_end(const struct construction *construction, struct comm *comm);

/* Call when the team, its algorithms or the extensions have changed. */
void comm_update_fast(struct comm *comm);

/* `route` for a blocking call, which sets the communicator up if the call would then be served. */
enum reason comm_route(struct comm *comm, enum service service);

#endif
