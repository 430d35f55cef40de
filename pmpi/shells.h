/* The handle of a served window is a shell: an empty window of the host's, which keeps names,
 * attributes and error handlers working. It is made on one process, without communication, unless
 * that could hang (see world.has_idups); then all ranks make theirs together. */
#ifndef PMPI_SHELLS_H
#define PMPI_SHELLS_H

#include "coll/team.h"
#include "pmpi/host.h"

struct shell {
    MPI_Win handle; /* MPI_WIN_NULL if the host has none left, or a rank has died */
    bool marked;    /* it has had a name, an attribute or hints, so it is not reused */
    bool joint;
};

/* Both are collective on the team. In the first, that is the communicator's. */
struct shell shell_take(struct team *team, MPI_Comm comm, MPI_Info info);
void shell_return(struct shell shell, const struct team *team);

bool shells_are_in_use(void);
void shells_shut_down(void);

#endif
