#include "pmpi/window/proxy.h"

#include "coll/collectives.h"
#include "coll/exchange_team.h"
#include "pmpi/abi/quirks.h"
#include "pmpi/core/world.h"

/* Making one takes the host 5 us. Each takes one of its communicators, so few are kept. */
static MPI_Win spares[8];
static size_t spare_count; /* under self_lock */
static _Atomic int in_use;

/* Under Open MPI, each has an attribute whose value is its own handle. */
static int own_key = MPI_KEYVAL_INVALID;

static int delete_nothing(MPI_Win handle, int key, void *value, void *extra)
{
    (void)handle, (void)key, (void)value, (void)extra;
    return MPI_SUCCESS;
}

void proxy_window_start(void)
{
    if (host.ompi_attr_get_aint)
        host.Win_create_keyval(copy_no_window_attribute, delete_nothing, &own_key, NULL);
}

MPI_Win proxy_window_with(void *table)
{
    MPI_Aint handle = 0;
    int found = false;
    if (in_use > 0 && own_key != MPI_KEYVAL_INVALID)
        host.ompi_attr_get_aint(table, own_key, &handle, &found);
    return found ? (MPI_Win)handle : MPI_WIN_NULL;
}

static int make(MPI_Info info, MPI_Comm comm, MPI_Win *handle)
{
    void *base;
    const int result = quirks.lacks_lone_dynamic_windows
                           ? host.Win_allocate(0, 1, info, comm, &base, handle)
                           : host.Win_create_dynamic(info, comm, handle);
    if (result == MPI_SUCCESS && own_key != MPI_KEYVAL_INVALID)
        host.Win_set_attr(*handle, own_key, (void *)(uintptr_t)*handle);
    return result;
}

struct proxy_window proxy_window_take(MPI_Info info)
{
    struct proxy_window proxy = {.handle = MPI_WIN_NULL, .marked = info != MPI_INFO_NULL};
    self_lock();
    if (info == MPI_INFO_NULL && spare_count > 0)
        proxy.handle = spares[--spare_count];
    else if (world.unfinished_idups > 0 && quirks.idup_holds_context_ids)
        proxy.joint = true;
    else if (make(info, world.self, &proxy.handle) != MPI_SUCCESS)
        proxy.handle = MPI_WIN_NULL;
    self_unlock();
    in_use += proxy.handle != MPI_WIN_NULL;
    return proxy;
}

bool proxy_window_join(struct proxy_window *proxy, struct team *team, MPI_Comm comm, MPI_Info info)
{
    if (team_all(team, !proxy->joint) || team->failed)
        return false;
    proxy_window_return(*proxy, team);
    proxy->joint = true;
    if (make(info, comm, &proxy->handle) != MPI_SUCCESS)
        proxy->handle = MPI_WIN_NULL;
    in_use += proxy->handle != MPI_WIN_NULL;
    return true;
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
    if (own_key != MPI_KEYVAL_INVALID) /* the key lasts while a proxy has it */
        host.Win_free_keyval(&(int){own_key});
}
