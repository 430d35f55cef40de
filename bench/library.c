#include "library.h"

#include <shmlane.h>

struct call_counts library_counts(const char *call)
{
    struct call_counts counts = {0};
    if (call)
        shmlane_call_counts(call, &counts.accelerated, &counts.forwarded);
    return counts;
}

const char *why_comm_declined(MPI_Comm comm)
{
    int served = 0;
    const char *reason = NULL;
    shmlane_comm_served(comm, &served, &reason);
    return served ? NULL : reason;
}

static const char *why_win_declined(MPI_Win win)
{
    int served = 0;
    const char *reason = NULL;
    shmlane_win_served(win, &served, &reason);
    return served ? NULL : reason;
}

static const char *why_call_declined(const struct operation *operation, size_t bytes, MPI_Comm comm)
{
    int served = 1; /* the host has no part in a function of shmlane.h */
    const char *reason = NULL;
    if (operation->call)
        shmlane_call_served(operation->call, comm, (MPI_Count)bytes, &served, &reason);
    return served ? NULL : reason;
}

const char *why_declined(const struct operation *operation, size_t bytes, MPI_Comm comm,
                         MPI_Win win, struct call_counts before)
{
    if (win != MPI_WIN_NULL)
        return why_win_declined(win);
    const char *reason = why_call_declined(operation, bytes, comm);
    /* Counting costs time, so it is usually off; where it is on, it has the last word. */
    struct call_counts after = library_counts(operation->call);
    if (after.forwarded > before.forwarded)
        return reason ? reason : "see the report for the reason";
    return after.accelerated > before.accelerated ? NULL : reason;
}
