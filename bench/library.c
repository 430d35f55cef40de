#include "library.h"

#include <shmlane.h>
#include <stdlib.h>
#include <string.h>

#include "team.h"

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

static bool is_disabled(const char *part)
{
    const char *list = getenv("SHMLANE_DISABLE");
    return list && strcasestr(list, part);
}

/* shmlane_comm_served speaks for a communicator's blocking calls. The limits on single calls have
 * no query, so they are restated here; tests/bench/library.sh compares them with the counts. */
static const char *why_call_declined(const struct operation *operation, size_t bytes, MPI_Comm comm)
{
    const bool nonblocking = operation->traits & NONBLOCKING;
    if (operation->traits & LOCAL) /* the host has no part in a function of shmlane.h */
        return operation->call ? why_comm_declined(MPI_COMM_SELF) : NULL;
    const char *reason = why_comm_declined(comm);
    if (reason && !(nonblocking && strstr(reason, "SHMLANE_DISABLE") && is_disabled("coll") &&
                    !is_disabled("all")))
        return reason;
    if (team.nodes > 1 && !(operation->traits & ACROSS_NODES))
        return "the ranks are on several nodes";
    if (nonblocking && is_disabled("nbc"))
        return "SHMLANE_DISABLE names nbc";
    if (nonblocking && bytes * team.size > (size_t)4 << 20)
        return "ranks x bytes is above 4 MiB";
    return NULL;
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
