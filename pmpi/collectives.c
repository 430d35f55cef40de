/* Wrappers of the barrier, the broadcast and the reductions. MPI has each in three forms (blocking,
 * nonblocking and persistent) and two widths of count, so they are stamped out from one line. */
#include "pmpi/call.h"
#include "pmpi/errors.h"
#include "pmpi/pending.h"

ALWAYS_INLINE struct team *fast_team(const struct comm *comm)
{
    return comm && !world.aside ? comm->fast : NULL;
}

ALWAYS_INLINE bool is_address(const void *buffer)
{
    return buffer && buffer != MPI_IN_PLACE;
}

/* The shortcuts serve short calls on predefined types without making a plan. Each takes the same
 * turns as the general path, so ranks need not agree on taking it. They return false, having done
 * nothing, if they do not apply; otherwise *alive is the team's answer. */

ALWAYS_INLINE bool quick_barrier(MPI_Comm comm, bool *alive)
{
    struct team *team = fast_team(comm_known(comm));
    if (team)
        *alive = team_barrier(team);
    return team != NULL;
}

ALWAYS_INLINE bool quick_bcast(void *buffer, MPI_Count count, MPI_Datatype handle, int root,
                               MPI_Comm comm, bool *alive)
{
    struct team *team = fast_team(comm_known(comm));
    const struct type *type = type_builtin(handle);
    if (!team || !type || (uint64_t)count > INT32_MAX || (unsigned)root >= (unsigned)team->size ||
        !is_address(buffer))
        return false;
    const struct buffer packed = buffer_packed(buffer);
    *alive = team_bcast(team, &packed, (size_t)count * type->layout.size, root);
    return true;
}

ALWAYS_INLINE bool is_short(enum collective collective, const void *send, void *receive,
                            MPI_Count count, MPI_Datatype handle, MPI_Op op_handle, int root,
                            MPI_Comm comm, struct short_call *call)
{
    struct comm *known = comm_known(comm);
    struct team *team = fast_team(known);
    const struct type *type = type_builtin(handle);
    const enum op op = op_of(op_handle);
    if (!team || !type || op >= OP_REPLACE || !(type->standard_ops >> op & 1) ||
        (uint64_t)count > SHORT_SLOT_BYTES ||
        (collective == COLLECTIVE_REDUCE && (unsigned)root >= (unsigned)team->size))
        return false;
    const bool keeps = collective == COLLECTIVE_ALLREDUCE || root == team->rank;
    if (keeps ? !send || !is_address(receive) || send == receive : !is_address(send))
        return false;
    *call = (struct short_call){.comm = known,
                                .collective = collective,
                                .apply = kernels->of[type->element][op],
                                .unit = type->layout.size,
                                .bytes = (size_t)count * type->layout.size,
                                .in = send == MPI_IN_PLACE ? receive : send,
                                .out = keeps ? receive : NULL,
                                .root = root};
    return team_takes_short(team, collective, call->bytes);
}

ALWAYS_INLINE bool run_short(const struct short_call *call, bool *alive)
{
    *alive = team_reduce_short(call->comm->team, call->apply, call->in, call->out, call->bytes,
                               call->root);
    return true;
}

ALWAYS_INLINE bool start_short(const struct short_call *call, MPI_Request *request)
{
    return request && !(settings.disable & DISABLE_NBC) && pending_start_short(call, request);
}

/* The general path. `forwarding` runs after `update`, which takes the op that the host should get.
 */
#define SERVE_OR(counted, how, fields, update, forwarding)                                         \
    struct call call = {.tally = tally_begin(CALL_##counted), .mode = (how), LIST fields};         \
    if (!call_serve(&call)) {                                                                      \
        update;                                                                                    \
        call.result = (forwarding);                                                                \
    }                                                                                              \
    return call_end(&call)

/* `shortcut` is for the blocking form; `shortness` fills in `brief`, for the nonblocking one too.
 */
#define FORMS(name, nonblocking, c, parameters, arguments, fields, update, shortcut, shortness)    \
    static NEVER_INLINE int general_##name##c parameters                                           \
    {                                                                                              \
        MPI_Request started = MPI_REQUEST_NULL;                                                    \
        SERVE_OR(name, BLOCKING, (.comm = comm, LIST fields), update,                              \
                 call.polite                                                                       \
                     ? world_finish(host()->nonblocking##c(LIST arguments, &started), &started)    \
                     : host()->name##c arguments);                                                 \
    }                                                                                              \
    static NEVER_INLINE int general_##nonblocking##c(LIST parameters, MPI_Request *started)        \
    {                                                                                              \
        SERVE_OR(nonblocking, NONBLOCKING, (.comm = comm, .request = started, LIST fields),        \
                 update, host()->nonblocking##c(LIST arguments, started));                         \
    }                                                                                              \
    int MPI_##name##c parameters                                                                   \
    {                                                                                              \
        struct short_call brief;                                                                   \
        bool alive = true;                                                                         \
        if (!(shortcut) && !((shortness) && run_short(&brief, &alive)))                            \
            return general_##name##c arguments;                                                    \
        return likely(alive) ? progress_tick() : comm_team_error(comm, "MPI_" #name);              \
    }                                                                                              \
    int MPI_##nonblocking##c(LIST parameters, MPI_Request *started)                                \
    {                                                                                              \
        struct short_call brief;                                                                   \
        if ((shortness) && start_short(&brief, started))                                           \
            return progress_tick();                                                                \
        return general_##nonblocking##c(LIST arguments, started);                                  \
    }                                                                                              \
    int MPI_##name##_init##c(LIST parameters, MPI_Info info, MPI_Request *made)                    \
    {                                                                                              \
        SERVE_OR(name##_init, PERSISTENT, (.comm = comm, .request = made, LIST fields), update,    \
                 host()->name##_init##c(LIST arguments, info, made));                              \
    }                                                                                              \
    ALSO_PMPI(name##c);                                                                            \
    ALSO_PMPI(nonblocking##c);                                                                     \
    ALSO_PMPI(name##_init##c)

// clang-format off
FORMS(Barrier, Ibarrier, , (MPI_Comm comm), (comm), (.collective = COLLECTIVE_BARRIER), (void)0,
      quick_barrier(comm, &alive), false);

#define BCAST(c, Count)                                                                            \
    FORMS(Bcast, Ibcast, c,                                                                        \
          (void *buffer, Count count, MPI_Datatype type, int root, MPI_Comm comm),                 \
          (buffer, count, type, root, comm),                                                       \
          (.collective = COLLECTIVE_BCAST, .receive = buffer, .count = count, .type = type,        \
           .root = root),                                                                          \
          (void)0, quick_bcast(buffer, count, type, root, comm, &alive), false)

#define OPERANDS .send = send, .receive = receive, .type = type, .op = op

#define REDUCE(c, Count)                                                                           \
    FORMS(Reduce, Ireduce, c,                                                                      \
          (const void *send, void *receive, Count count, MPI_Datatype type, MPI_Op op, int root,   \
           MPI_Comm comm),                                                                         \
          (send, receive, count, type, op, root, comm),                                            \
          (.collective = COLLECTIVE_REDUCE, OPERANDS, .count = count, .root = root), op = call.op, \
          false, is_short(COLLECTIVE_REDUCE, send, receive, count, type, op, root, comm, &brief))

#define REDUCE_SCATTER(c, Count)                                                                   \
    FORMS(Reduce_scatter, Ireduce_scatter, c,                                                      \
          (const void *send, void *receive, const Count counts[], MPI_Datatype type, MPI_Op op,    \
           MPI_Comm comm),                                                                         \
          (send, receive, counts, type, op, comm),                                                 \
          (.collective = COLLECTIVE_REDUCE_SCATTER, OPERANDS, .has_counts = true,                  \
           .counts = NUMBERS(counts)),                                                             \
          op = call.op, false, false)

#define ROOTLESS(name, nonblocking, c, Count, kind, is_exclusive, shortness)                       \
    FORMS(name, nonblocking, c,                                                                    \
          (const void *send, void *receive, Count count, MPI_Datatype type, MPI_Op op,             \
           MPI_Comm comm),                                                                         \
          (send, receive, count, type, op, comm),                                                  \
          (.collective = (kind), OPERANDS, .count = count, .exclusive = (is_exclusive)),           \
          op = call.op, false, shortness)

#define WIDTH(c, Count)                                                                            \
    BCAST(c, Count);                                                                               \
    REDUCE(c, Count);                                                                              \
    REDUCE_SCATTER(c, Count);                                                                      \
    ROOTLESS(Allreduce, Iallreduce, c, Count, COLLECTIVE_ALLREDUCE, false,                         \
             is_short(COLLECTIVE_ALLREDUCE, send, receive, count, type, op, EVERYONE, comm,        \
                      &brief));                                                                    \
    ROOTLESS(Reduce_scatter_block, Ireduce_scatter_block, c, Count, COLLECTIVE_REDUCE_SCATTER,     \
             false, false);                                                                        \
    ROOTLESS(Scan, Iscan, c, Count, COLLECTIVE_SCAN, false, false);                                \
    ROOTLESS(Exscan, Iexscan, c, Count, COLLECTIVE_SCAN, true, false)

WIDTH(, int);
WIDTH(_c, MPI_Count);
// clang-format on
