#include "pmpi/window/proxy.h"

#include "coll/collectives.h"
#include "coll/exchange_team.h"
#include "pmpi/abi/quirks.h"
#include "pmpi/core/world.h"

/* Making one takes the host 5 us. Each takes one of its communicators, so few are kept. */
static MPI_Win spares[8];
static size_t spare_count; /* under self_lock */
static _Atomic int in_use;

/* Returns false if the ranks must make their proxies together; see proxy.h. */
static bool take_alone(MPI_Info info, MPI_Win *handle)
{
    bool possible = true;
    self_lock();
    if (info == MPI_INFO_NULL && spare_count > 0)
        *handle = spares[--spare_count];
    else if ((possible = !(world.has_idups && quirks.idup_holds_context_ids)) &&
             host.Win_create_dynamic(info, world.self, handle) != MPI_SUCCESS)
        *handle = MPI_WIN_NULL;
    self_unlock();
    return possible;
}

struct proxy_window proxy_window_take(struct team *team, MPI_Comm comm, MPI_Info info)
{
    struct proxy_window proxy = {.handle = MPI_WIN_NULL, .marked = info != MPI_INFO_NULL};
    const bool alone = take_alone(info, &proxy.handle);
    in_use += proxy.handle != MPI_WIN_NULL;
    if (team_all(team, alone) || team->failed)
        return proxy;
    proxy_window_return(proxy, team);
    proxy.joint = true;
    if (host.Win_create_dynamic(info, comm, &proxy.handle) != MPI_SUCCESS)
        proxy.handle = MPI_WIN_NULL;
    in_use += proxy.handle != MPI_WIN_NULL;
    return proxy;
}

void proxy_window_return(struct proxy_window proxy, const struct team *team)
{
    if (proxy.handle == MPI_WIN_NULL || (proxy.joint && team->failed))
        return;
    in_use--;
    bool kept = !proxy.marked && !proxy.joint && library_is_active();
    if (kept) {
        host.Win_set_errhandler(proxy.handle, MPI_ERRORS_ARE_FATAL);
        self_lock();
        if ((kept = spare_count < LENGTH(spares)))
            spares[spare_count++] = proxy.handle;
        self_unlock();
    }
    if (!kept)
        host.Win_free(&proxy.handle);
}

bool proxy_windows_in_use(void)
{
    return in_use > 0;
}

void proxy_window_shut_down(void)
{
    while (spare_count > 0)
        host.Win_free(&spares[--spare_count]);
}
