#include "pmpi/shells.h"

#include "coll/collectives.h"
#include "pmpi/world.h"

/* Making one takes the host 5 us. Each takes one of its communicators, so few are kept. */
static MPI_Win spares[8];
static size_t spare_count; /* under self_lock */
static _Atomic int in_use;

/* Returns false if it cannot be had alone. */
static bool take_alone(MPI_Info info, MPI_Win *handle)
{
    bool possible = true;
    self_lock();
    if (info == MPI_INFO_NULL && spare_count > 0)
        *handle = spares[--spare_count];
    else if ((possible = !world.has_idups) &&
             host()->Win_create_dynamic(info, world.self, handle) != MPI_SUCCESS)
        *handle = MPI_WIN_NULL;
    self_unlock();
    return possible;
}

struct shell shell_take(struct team *team, MPI_Comm comm, MPI_Info info)
{
    struct shell shell = {.handle = MPI_WIN_NULL, .marked = info != MPI_INFO_NULL};
    bool stuck = !take_alone(info, &shell.handle), all[team->size];
    in_use += shell.handle != MPI_WIN_NULL;
    if (!team_exchange(team, &stuck, all, sizeof stuck))
        return shell;
    for (int rank = 0; rank < team->size; rank++)
        stuck |= all[rank];
    if (!stuck)
        return shell;
    shell_return(shell, team);
    shell.joint = true;
    if (host()->Win_create_dynamic(info, comm, &shell.handle) != MPI_SUCCESS)
        shell.handle = MPI_WIN_NULL;
    in_use += shell.handle != MPI_WIN_NULL;
    return shell;
}

void shell_return(struct shell shell, const struct team *team)
{
    if (shell.handle == MPI_WIN_NULL || (shell.joint && team->failed))
        return;
    in_use--;
    bool kept = !shell.marked && !shell.joint && !world.aside;
    if (kept) {
        host()->Win_set_errhandler(shell.handle, MPI_ERRORS_ARE_FATAL);
        self_lock();
        if ((kept = spare_count < LENGTH(spares)))
            spares[spare_count++] = shell.handle;
        self_unlock();
    }
    if (!kept)
        host()->Win_free(&shell.handle);
}

bool shells_are_in_use(void)
{
    return in_use > 0;
}

void shells_shut_down(void)
{
    while (spare_count > 0)
        host()->Win_free(&spares[--spare_count]);
}
