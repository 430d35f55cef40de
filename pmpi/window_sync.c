/* Wrappers of a window's synchronisation calls. */
#include "pmpi/errors.h"
#include "pmpi/windows.h"
#include "pmpi/world.h"

/* The general path: `served` is evaluated for our windows, with `window` and `tally` at hand. */
#define SERVE_OR_FORWARD(name, arguments, served)                                                  \
    const struct tally tally = tally_begin(CALL_##name);                                           \
    struct window *window = window_of(handle);                                                     \
    return window ? (served) : window_forwarded(tally, handle, 0, host()->name arguments)

static int refuse(struct tally tally, const struct window *window, int class, const char *problem)
{
    return tally_end(
        tally, SERVED, 0,
        error_on_window(window->handle, class, "%s: %s", call_text(tally.name), problem));
}

static int bad_assertion(struct tally tally, const struct window *window)
{
    return refuse(tally, window, MPI_ERR_ASSERT, "the assertion has a flag that this call lacks");
}

static int done(struct tally tally, const struct window *window, enum fault fault)
{
    progress_tick();
    return window_served(tally, window->handle, fault);
}

/* For calls that a program may poll with. */
static int polled(struct tally tally, const struct window *window, enum fault fault)
{
    polling_tick();
    return window_served(tally, window->handle, fault);
}

/* A call on one target, which MPI_PROC_NULL makes empty. */
static int not_a_member(struct tally tally, const struct window *window, int rank)
{
    return rank == MPI_PROC_NULL
               ? done(tally, window, FAULT_NONE)
               : refuse(tally, window, MPI_ERR_RANK, "the rank is not in the window");
}

int MPI_Win_fence(int assertion, MPI_Win handle)
{
    enum { KNOWN = MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED };
    SERVE_OR_FORWARD(
        Win_fence, (assertion, handle),
        assertion & ~KNOWN
            ? bad_assertion(tally, window)
            : done(tally, window,
                   epoch_fence(window, assertion & MPI_MODE_NOSUCCEED ? FENCE_LAST : FENCE_OPENS)));
}
ALSO_PMPI(Win_fence);

static int lock(struct tally tally, struct window *window, int kind, int rank, int assertion)
{
    if (kind != MPI_LOCK_SHARED && kind != MPI_LOCK_EXCLUSIVE)
        return refuse(tally, window, MPI_ERR_LOCKTYPE, "the lock is neither shared nor exclusive");
    if (assertion & ~MPI_MODE_NOCHECK)
        return bad_assertion(tally, window);
    if (!is_member(window, rank))
        return not_a_member(tally, window, rank);
    const uint8_t how = assertion                 ? OPEN_UNCHECKED
                        : kind == MPI_LOCK_SHARED ? OPEN_SHARED
                                                  : OPEN_EXCLUSIVE;
    return done(tally, window, epoch_lock(window, rank, how));
}

static NEVER_INLINE int general_lock(int kind, int rank, int assertion, MPI_Win handle)
{
    SERVE_OR_FORWARD(Win_lock, (kind, rank, assertion, handle),
                     lock(tally, window, kind, rank, assertion));
}

int MPI_Win_lock(int kind, int rank, int assertion, MPI_Win handle)
{
    struct window *window;
    if (likely(kind == MPI_LOCK_EXCLUSIVE && !assertion && quick_member(handle, rank, &window) &&
               epoch_try_exclusive(window, rank)))
        return MPI_SUCCESS;
    return general_lock(kind, rank, assertion, handle);
}
ALSO_PMPI(Win_lock);

static NEVER_INLINE int general_unlock(int rank, MPI_Win handle)
{
    SERVE_OR_FORWARD(Win_unlock, (rank, handle),
                     is_member(window, rank) ? polled(tally, window, epoch_unlock(window, rank))
                                             : not_a_member(tally, window, rank));
}

int MPI_Win_unlock(int rank, MPI_Win handle)
{
    struct window *window;
    if (likely(quick_member(handle, rank, &window) && epoch_try_unlock(window, rank)))
        return polling_tick();
    return general_unlock(rank, handle);
}
ALSO_PMPI(Win_unlock);

int MPI_Win_lock_all(int assertion, MPI_Win handle)
{
    SERVE_OR_FORWARD(Win_lock_all, (assertion, handle),
                     assertion & ~MPI_MODE_NOCHECK
                         ? bad_assertion(tally, window)
                         : done(tally, window, epoch_lock_all(window, assertion != 0)));
}
ALSO_PMPI(Win_lock_all);

int MPI_Win_unlock_all(MPI_Win handle)
{
    SERVE_OR_FORWARD(Win_unlock_all, (handle), polled(tally, window, epoch_unlock_all(window)));
}
ALSO_PMPI(Win_unlock_all);

/* Where all memory is reached by address, a flush has nothing to wait for. A local one is a whole
 * one, as the fence that it could save costs less than the test for it. */
#define FLUSH(name)                                                                                \
    static NEVER_INLINE int general_##name(int rank, MPI_Win handle)                               \
    {                                                                                              \
        SERVE_OR_FORWARD(name, (rank, handle),                                                     \
                         is_member(window, rank)                                                   \
                             ? polled(tally, window, epoch_flush(window, rank))                    \
                             : not_a_member(tally, window, rank));                                 \
    }                                                                                              \
    int MPI_##name(int rank, MPI_Win handle)                                                       \
    {                                                                                              \
        struct window *window;                                                                     \
        if (unlikely(!quick_member(handle, rank, &window) || window->has_remote ||                 \
                     !epoch_is_passive(window, rank)))                                             \
            return general_##name(rank, handle);                                                   \
        complete_stores();                                                                         \
        return polling_tick();                                                                     \
    }                                                                                              \
    int MPI_##name##_all(MPI_Win handle)                                                           \
    {                                                                                              \
        SERVE_OR_FORWARD(name##_all, (handle), polled(tally, window, epoch_flush_all(window)));    \
    }                                                                                              \
    ALSO_PMPI(name);                                                                               \
    ALSO_PMPI(name##_all)

FLUSH(Win_flush);
FLUSH(Win_flush_local);

int MPI_Win_sync(MPI_Win handle)
{
    atomic_thread_fence(memory_order_seq_cst);
    SERVE_OR_FORWARD(Win_sync, (handle), polled(tally, window, FAULT_NONE));
}
ALSO_PMPI(Win_sync);

static int with_group(struct tally tally, struct window *window, MPI_Group group,
                      enum fault (*begin)(struct window *, const int *, int))
{
    int count = 0, numbers[window->size], ranks[window->size];
    if (!handle_is(group, HANDLE_GROUP) || host()->Group_size(group, &count) != MPI_SUCCESS)
        return refuse(tally, window, MPI_ERR_GROUP, "the group is not valid");
    bool inside = count <= window->size;
    for (int i = 0; inside && i < count; i++)
        numbers[i] = i;
    if (inside && count > 0)
        host()->Group_translate_ranks(group, count, numbers,
                                      ((struct facade *)window->owner)->group, ranks);
    for (int i = 0; inside && i < count; i++)
        inside = is_member(window, ranks[i]);
    if (!inside)
        return refuse(tally, window, MPI_ERR_GROUP, "the group has a process outside the window");
    return done(tally, window, begin(window, ranks, count));
}

int MPI_Win_post(MPI_Group group, int assertion, MPI_Win handle)
{
    SERVE_OR_FORWARD(Win_post, (group, assertion, handle),
                     assertion & ~(MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT)
                         ? bad_assertion(tally, window)
                         : with_group(tally, window, group, epoch_post));
}
ALSO_PMPI(Win_post);

int MPI_Win_start(MPI_Group group, int assertion, MPI_Win handle)
{
    SERVE_OR_FORWARD(Win_start, (group, assertion, handle),
                     assertion & ~MPI_MODE_NOCHECK ? bad_assertion(tally, window)
                                                   : with_group(tally, window, group, epoch_start));
}
ALSO_PMPI(Win_start);

int MPI_Win_complete(MPI_Win handle)
{
    SERVE_OR_FORWARD(Win_complete, (handle), done(tally, window, epoch_complete(window)));
}
ALSO_PMPI(Win_complete);

int MPI_Win_wait(MPI_Win handle)
{
    SERVE_OR_FORWARD(Win_wait, (handle), done(tally, window, epoch_test(window, NULL)));
}
ALSO_PMPI(Win_wait);

static int test(struct tally tally, struct window *window, int *flag)
{
    bool ended = false;
    if (!flag)
        return refuse(tally, window, MPI_ERR_ARG, "the flag is null");
    const enum fault fault = epoch_test(window, &ended);
    if (!(*flag = ended)) {
        world_poke();
        polling_failed();
    }
    return done(tally, window, fault);
}

int MPI_Win_test(MPI_Win handle, int *flag)
{
    SERVE_OR_FORWARD(Win_test, (handle, flag), test(tally, window, flag));
}
ALSO_PMPI(Win_test);
