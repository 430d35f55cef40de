/* The handle of a served window is a proxy: an empty window of the host's, which keeps names,
 * attributes and error handlers working. It is made on one process, without communication, unless
 * that could hang (see abi/quirks.h); then all ranks make theirs together. */
#ifndef PMPI_WINDOW_PROXY_H
#define PMPI_WINDOW_PROXY_H

#include "coll/team.h"
#include "pmpi/abi/host.h"

struct proxy_window {
    MPI_Win handle; /* MPI_WIN_NULL if the host has none left, or a rank has died */
    bool marked;    /* it has had a name, an attribute or hints, so it is not reused */
    bool joint;
};

/* Local. Where that could hang, the result is `joint` and has no handle yet. */
struct proxy_window proxy_window_take(MPI_Info info);
/* Collective on `team`, which is that of `comm`. If any rank's proxy is `joint`, all replace theirs
 * and return true. */
bool proxy_window_join(struct proxy_window *proxy, struct team *team, MPI_Comm comm, MPI_Info info);
/* Collective if the proxy is joint. */
void proxy_window_return(struct proxy_window proxy, const struct team *team);

bool proxy_windows_in_use(void);
void proxy_window_shut_down(void);

void proxy_window_start(void);
/* The proxy that one of Open MPI's tables of attributes belongs to, or MPI_WIN_NULL. */
MPI_Win proxy_window_with(void *table);

#endif
