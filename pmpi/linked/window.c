/* shmlane_win_allocate_node. */
#include "pmpi/comm/comm.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/type/checks.h"

#include <stdio.h>

struct outcome {
    int class;
    char problem[MPI_MAX_ERROR_STRING];
};

static void note(struct outcome *outcome, bool failed, int class, const char *problem)
{
    if (!failed || outcome->class != MPI_SUCCESS)
        return;
    outcome->class = class;
    snprintf(outcome->problem, sizeof outcome->problem, "%s", problem);
}

static void note_code(struct outcome *outcome, int code)
{
    int length;
    if (code == MPI_SUCCESS || outcome->class != MPI_SUCCESS)
        return;
    host.Error_class(code, &outcome->class);
    wrap_MPI_Error_string(code, outcome->problem, &length);
}

/* Collective: whether no rank has failed. */
static bool all_succeeded(struct outcome *outcome, const struct comm *comm)
{
    struct {
        int class, rank;
    } worst = {outcome->class, comm->rank};
    MPI_Request request = MPI_REQUEST_NULL;
    char problem[64];
    note_code(outcome, host_finish(host.Iallreduce(MPI_IN_PLACE, &worst, 1, MPI_2INT, MPI_MAXLOC,
                                                   comm->handle, &request),
                                   &request));
    snprintf(problem, sizeof problem, "it failed on rank %d", worst.rank);
    note(outcome, worst.class != MPI_SUCCESS, worst.class, problem);
    return outcome->class == MPI_SUCCESS;
}

/* The caller raises the error, on the communicator that the program knows. */
static int allocate_quietly(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm node_comm,
                            void **base, MPI_Win *win)
{
    MPI_Info extended;
    MPI_Errhandler handler;
    if (info == MPI_INFO_NULL)
        host.Info_create(&extended);
    else
        host.Info_dup(info, &extended);
    host.Info_set(extended, SHMLANE_EXTENSIONS_KEY, "true");
    host.Comm_get_errhandler(node_comm, &handler);
    host.Comm_set_errhandler(node_comm, MPI_ERRORS_RETURN);
    const int result = wrap_MPI_Win_allocate(size, disp_unit, extended, node_comm, base, win);
    host.Comm_set_errhandler(node_comm, handler);
    host.Errhandler_free(&handler);
    host.Info_free(&extended);
    return result;
}

int wrap_shmlane_win_allocate_node(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
                                   void *baseptr, MPI_Comm *node_comm, MPI_Win *win)
{
    const struct call_site site = {"shmlane_win_allocate_node", comm};
    if (!handle_is(comm, HANDLE_COMM))
        return site_refuses(site, MPI_ERR_COMM, "comm is not a communicator");
    const struct comm *whole = comm_of(comm);
    if (whole && whole->facts.is_inter)
        return site_refuses(site, MPI_ERR_COMM, "comm is an intercommunicator");
    const enum reason reason = route_refusal(SERVICE_WINDOW, facts_of(whole));
    if (reason || !whole)
        return site_refuses(site, MPI_ERR_UNSUPPORTED_OPERATION,
                            "the window could not be served: %s", reason_text(reason));

    struct outcome outcome = {MPI_SUCCESS, ""};
    note(&outcome, size < 0, MPI_ERR_SIZE, "size is negative");
    note(&outcome, disp_unit <= 0, MPI_ERR_DISP, "disp_unit is not positive");
    note(&outcome, info != MPI_INFO_NULL && !handle_is(info, HANDLE_INFO), MPI_ERR_INFO,
         "info is not an info object");
    note(&outcome, !baseptr, MPI_ERR_ARG, "baseptr is null");
    note(&outcome, !node_comm, MPI_ERR_ARG, "node_comm is null");
    note(&outcome, !win, MPI_ERR_ARG, "win is null");
    if (!all_succeeded(&outcome, whole) || !baseptr || !node_comm || !win)
        return site_refuses(site, outcome.class, "%s", outcome.problem);

    /* Not MPI_COMM_TYPE_SHARED: the host's idea of a node can differ from who shares segments. */
    MPI_Comm part;
    MPI_Win window = MPI_WIN_NULL;
    void *base = NULL;
    const int result = wrap_MPI_Comm_split(comm, world.node_ranks[0], 0, &part);
    if (result != MPI_SUCCESS)
        return result;
    note_code(&outcome, allocate_quietly(size, disp_unit, info, part, &base, &window));
    if (!all_succeeded(&outcome, whole)) {
        if (window != MPI_WIN_NULL)
            wrap_MPI_Win_free(&window);
        wrap_MPI_Comm_free(&part);
        return site_refuses(site, outcome.class, "%s", outcome.problem);
    }
    memcpy(baseptr, &base, sizeof base);
    *node_comm = part;
    *win = window;
    return MPI_SUCCESS;
}
