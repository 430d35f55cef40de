/* Gives a communicator its team. That is collective, and happens when the communicator is made if
 * it lies within one node, or else in the first blocking call that needs it. One of a single rank
 * may be left until any call needs it. */
#ifndef PMPI_COMM_SET_UP_H
#define PMPI_COMM_SET_UP_H

#include "pmpi/comm/offers.h"

enum set_up_scope { WITHIN_A_NODE, ANYWHERE };

/* Does nothing if it has been done, if `comm` is NULL, or if it lies outside the scope. */
void comm_set_up(struct comm *comm, enum set_up_scope scope);

/* Surrounds the host's MPI_Comm_create_group, in which the parent's other ranks take no part. The
 * members meet by messages, of which the first travel while the host works. */
struct meeting {
    struct team *team; /* NULL without room */
    struct offer own;
    uint64_t context; /* of its messages, or 0 if the offers go through the host */
    bool has_sent;
};
struct meeting subgroup_begin(const struct comm *parent, const struct subset *subset, int tag);
/* `comm` is NULL if the host has made none. */
void subgroup_end(const struct meeting *meeting, const struct subset *subset, struct comm *comm);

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
