/* The synchronisation calls of a window. */
#include "pmpi/core/host_wait.h"
#include "pmpi/window/window.h"

static int refuse(const struct window *window, enum call_name name, int class, const char *problem)
{
    return error_on_window(window_handle(window), class, "%s: %s", call_text(name), problem);
}

static int bad_assertion(const struct window *window, enum call_name name)
{
    return refuse(window, name, MPI_ERR_ASSERT, "the assertion has a flag that this call lacks");
}

static int done(const struct window *window, enum call_name name, enum fault fault)
{
    progress_tick();
    return window_result(window, name, fault);
}

/* The same for a call that a program may poll with. */
static int polled(const struct window *window, enum call_name name, enum fault fault)
{
    polling_tick();
    return window_result(window, name, fault);
}

/* A call on one target, which MPI_PROC_NULL makes empty. */
static int not_a_member(const struct window *window, enum call_name name, int rank)
{
    return rank == MPI_PROC_NULL
               ? done(window, name, FAULT_NONE)
               : refuse(window, name, MPI_ERR_RANK, "the rank is not in the window");
}

int wrap_MPI_Win_fence(int assertion, MPI_Win win)
{
    struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_fence(assertion, win);
    if (assertion & ~(MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED))
        return bad_assertion(window, CALL_Win_fence);
    const enum fence fence = assertion & MPI_MODE_NOSUCCEED   ? FENCE_LAST
                             : assertion & MPI_MODE_NOPRECEDE ? FENCE_FIRST
                                                              : FENCE_OPENS;
    return done(window, CALL_Win_fence, epoch_fence(window, fence));
}

/* ---- Passive target ---- */

static NEVER_INLINE int general_lock(int kind, int rank, int assertion, MPI_Win win)
{
    struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_lock(kind, rank, assertion, win);
    if (kind != MPI_LOCK_SHARED && kind != MPI_LOCK_EXCLUSIVE)
        return refuse(window, CALL_Win_lock, MPI_ERR_LOCKTYPE,
                      "the lock is neither shared nor exclusive");
    if (assertion & ~MPI_MODE_NOCHECK)
        return bad_assertion(window, CALL_Win_lock);
    if (!is_member(window, rank))
        return not_a_member(window, CALL_Win_lock, rank);
    const uint8_t how = assertion                 ? OPEN_UNCHECKED
                        : kind == MPI_LOCK_SHARED ? OPEN_SHARED
                                                  : OPEN_EXCLUSIVE;
    return done(window, CALL_Win_lock, epoch_lock(window, rank, how));
}

int wrap_MPI_Win_lock(int kind, int rank, int assertion, MPI_Win win)
{
    struct window *window;
    if (unlikely(kind != MPI_LOCK_EXCLUSIVE || assertion))
        return general_lock(kind, rank, assertion, win);
    if (likely(quick_member(win, rank, &window) && epoch_try_exclusive(window, rank)))
        return MPI_SUCCESS;
    return general_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
}

static NEVER_INLINE int general_unlock(int rank, MPI_Win win)
{
    struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_unlock(rank, win);
    if (!is_member(window, rank))
        return not_a_member(window, CALL_Win_unlock, rank);
    return polled(window, CALL_Win_unlock, epoch_unlock(window, rank));
}

int wrap_MPI_Win_unlock(int rank, MPI_Win win)
{
    struct window *window;
    if (likely(quick_member(win, rank, &window) && epoch_try_unlock(window, rank)))
        return polling_tick();
    return general_unlock(rank, win);
}

int wrap_MPI_Win_lock_all(int assertion, MPI_Win win)
{
    struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_lock_all(assertion, win);
    if (assertion & ~MPI_MODE_NOCHECK)
        return bad_assertion(window, CALL_Win_lock_all);
    const enum fault fault = epoch_lock_all(window, assertion != 0);
    window_note_lock_all(window);
    return done(window, CALL_Win_lock_all, fault);
}

int wrap_MPI_Win_unlock_all(MPI_Win win)
{
    struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_unlock_all(win);
    const enum fault fault = epoch_unlock_all(window);
    window_note_lock_all(window);
    return polled(window, CALL_Win_unlock_all, fault);
}

static NEVER_INLINE int general_flush(int rank, MPI_Win win, enum call_name name)
{
    struct window *window = window_for_call(win);
    if (!window)
        return name == CALL_Win_flush ? forward_MPI_Win_flush(rank, win)
                                      : forward_MPI_Win_flush_local(rank, win);
    if (!is_member(window, rank))
        return not_a_member(window, name, rank);
    return polled(window, name, epoch_flush(window, rank));
}

ALWAYS_INLINE int complete_flush(void)
{
    if (likely(ATOMICS_ARE_FENCES && !stores_in_flight))
        return polling_tick();
    complete_stores();
    /* It counts the call that made the stores too, which also keeps this path free of jumps. */
    return polling_ticks(2);
}

/* Where all memory is reached by address, a flush has nothing to wait for. A local one is a whole
 * one, as the fence that it could save costs less than the test for it. */
ALWAYS_INLINE int flush(int rank, MPI_Win win, enum call_name name)
{
    const struct quick_window *entry;
    if (quick_entry(win, &entry)) {
        if (likely((unsigned)rank < (unsigned)entry->locked_size))
            return complete_flush();
        const struct window *window = atomic_load_explicit(&entry->window, memory_order_relaxed);
        if (likely((unsigned)rank < (unsigned)entry->size && !window->has_remote &&
                   window->targets[(unsigned)rank].open & OPEN_LOCKED))
            return complete_flush();
    }
    return general_flush(rank, win, name);
}

int wrap_MPI_Win_flush(int rank, MPI_Win win)
{
    return flush(rank, win, CALL_Win_flush);
}

int wrap_MPI_Win_flush_local(int rank, MPI_Win win)
{
    return flush(rank, win, CALL_Win_flush_local);
}

static NEVER_INLINE int general_flush_all(MPI_Win win, enum call_name name)
{
    struct window *window = window_for_call(win);
    if (!window)
        return name == CALL_Win_flush_all ? forward_MPI_Win_flush_all(win)
                                          : forward_MPI_Win_flush_local_all(win);
    return polled(window, name, epoch_flush_all(window));
}

ALWAYS_INLINE int flush_all(MPI_Win win, enum call_name name)
{
    const struct quick_window *entry;
    if (quick_entry(win, &entry) && likely(entry->locked_size > 0))
        return complete_flush();
    return general_flush_all(win, name);
}

int wrap_MPI_Win_flush_all(MPI_Win win)
{
    return flush_all(win, CALL_Win_flush_all);
}

int wrap_MPI_Win_flush_local_all(MPI_Win win)
{
    return flush_all(win, CALL_Win_flush_local_all);
}

int wrap_MPI_Win_sync(MPI_Win win)
{
    atomic_thread_fence(memory_order_seq_cst);
    return window_for_call(win) ? polling_tick() : forward_MPI_Win_sync(win);
}

/* ---- Post, start, complete and wait ---- */

static int with_group(struct window *window, enum call_name name, MPI_Group group,
                      enum fault (*begin)(struct window *, const int *, int))
{
    int count = 0, numbers[window->size], ranks[window->size];
    if (!handle_is(group, HANDLE_GROUP) || host.Group_size(group, &count) != MPI_SUCCESS)
        return refuse(window, name, MPI_ERR_GROUP, "the group is not valid");
    bool inside = count <= window->size;
    for (int i = 0; inside && i < count; i++)
        numbers[i] = i;
    if (inside && count > 0)
        host.Group_translate_ranks(group, count, numbers, record_of(window)->group, ranks);
    for (int i = 0; inside && i < count; i++)
        inside = is_member(window, ranks[i]);
    if (!inside)
        return refuse(window, name, MPI_ERR_GROUP, "the group has a process outside the window");
    return done(window, name, begin(window, ranks, count));
}

int wrap_MPI_Win_post(MPI_Group group, int assertion, MPI_Win win)
{
    struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_post(group, assertion, win);
    if (assertion & ~(MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT))
        return bad_assertion(window, CALL_Win_post);
    return with_group(window, CALL_Win_post, group, epoch_post);
}

int wrap_MPI_Win_start(MPI_Group group, int assertion, MPI_Win win)
{
    struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_start(group, assertion, win);
    if (assertion & ~MPI_MODE_NOCHECK)
        return bad_assertion(window, CALL_Win_start);
    return with_group(window, CALL_Win_start, group, epoch_start);
}

int wrap_MPI_Win_complete(MPI_Win win)
{
    struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_complete(win);
    return done(window, CALL_Win_complete, epoch_complete(window));
}

int wrap_MPI_Win_wait(MPI_Win win)
{
    struct window *window = window_for_call(win);
    if (!window)
        return forward_MPI_Win_wait(win);
    return done(window, CALL_Win_wait, epoch_test(window, NULL));
}

int wrap_MPI_Win_test(MPI_Win win, int *flag)
{
    struct window *window = window_for_call(win);
    bool ended = false;
    if (!window)
        return forward_MPI_Win_test(win, flag);
    if (!flag)
        return refuse(window, CALL_Win_test, MPI_ERR_ARG, "the flag is null");
    const enum fault fault = epoch_test(window, &ended);
    if (!(*flag = ended))
        own_test_failed();
    return done(window, CALL_Win_test, fault);
}
