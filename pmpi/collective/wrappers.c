/* The barrier, the broadcast and the reductions, each in its blocking, nonblocking and persistent
 * form. The commonest calls first try a shortcut (shortcut.h). */
#include "pmpi/collective/alone.h"
#include "pmpi/collective/blocking.h"
#include "pmpi/collective/forward.h"
#include "pmpi/collective/nonblocking.h"
#include "pmpi/collective/shortcut.h"
#include "pmpi/core/settings.h"
#include "pmpi/type/table.h"

static NEVER_INLINE int serve_or_forward(struct call *call)
{
    struct comm *comm = comm_of(call->comm);
    call->reason = route_refusal(call_facts[call->name].service, facts_of(comm));
    if (!call->reason && call->mode == BLOCKING)
        blocking_run(call, comm);
    else if (!call->reason)
        nonblocking_make(call, comm);
    if (call->reason)
        return call_forward(call, comm);
    progress_tick();
    return call->result;
}

/* The call is laid out in memory only for the general path. */
ALWAYS_INLINE int in_form(struct form form, const struct call *arguments)
{
    if (call_try_alone(form, arguments))
        return progress_tick();
    return serve_or_forward(&(struct call){.name = form.name,
                                           .family = arguments->family,
                                           .mode = form.mode,
                                           .collective = arguments->collective,
                                           .has_counts = arguments->has_counts,
                                           .send = arguments->send,
                                           .receive = arguments->receive,
                                           .count = arguments->count,
                                           .counts = arguments->counts,
                                           .type = arguments->type,
                                           .op = arguments->op,
                                           .root = arguments->root,
                                           .comm = arguments->comm,
                                           .info = form.info,
                                           .request = form.request});
}

/* ---- The shortcuts ---- */

ALWAYS_INLINE int end_shortcut(bool alive, MPI_Comm comm, enum call_name name)
{
    return likely(alive) ? progress_tick() : comm_team_error(comm, call_text(name));
}

/* Fills in `call` if the shortcut applies. */
ALWAYS_INLINE bool is_short(enum call_name name, enum collective collective, const void *send,
                            void *receive, MPI_Count count, MPI_Datatype handle, MPI_Op operation,
                            int root, MPI_Comm comm, struct short_call *call)
{
    struct comm *known = comm_known(comm);
    struct team *team = fast_team(known);
    const struct type *type = type_builtin(handle);
    const enum op op = op_of(operation);
    if (!team || !type || op >= OP_REPLACE || !(type->standard_ops >> op & 1) ||
        (uint64_t)count > SHORT_SLOT_BYTES ||
        (collective == COLLECTIVE_REDUCE && (unsigned)root >= (unsigned)team->size))
        return false;
    const bool keeps = collective == COLLECTIVE_ALLREDUCE || root == team->rank;
    if (keeps ? !send || !is_address(receive) || send == receive : !is_address(send))
        return false;
    *call = (struct short_call){.name = name,
                                .comm = known,
                                .collective = collective,
                                .apply = kernels->of[type->element][op],
                                .unit = type->layout.size,
                                .bytes = (size_t)count * type->layout.size,
                                .in = send == MPI_IN_PLACE ? receive : send,
                                .out = keeps ? receive : NULL,
                                .root = root};
    return is_below_host_choice(known, collective, call->bytes) &&
           team_takes_short(team, collective, call->bytes);
}

ALWAYS_INLINE int run_short(const struct short_call *call, MPI_Comm comm)
{
    return end_shortcut(team_reduce_short(call->comm->team, call->apply, call->in, call->out,
                                          call->bytes, call->root),
                        comm, call->name);
}

ALWAYS_INLINE bool start_short(const struct short_call *call, MPI_Request *request)
{
    return request && route(SERVICE_NONBLOCKING, &call->comm->facts, 0) == SERVED &&
           nonblocking_start_short(call, request);
}

/* The host takes 10 ns for these on one rank, which leaves no time to pass the arguments on. */
ALWAYS_INLINE bool blocks_alone(const struct call *call)
{
    return call_try_alone(blocking(call->family), call);
}

/* ---- Barrier ---- */

static NEVER_INLINE int barrier(struct form form, MPI_Comm comm)
{
    return in_form(
        form,
        &(struct call){.family = CALL_Barrier, .collective = COLLECTIVE_BARRIER, .comm = comm});
}

int wrap_MPI_Barrier(MPI_Comm comm)
{
    const struct comm *known = comm_known(comm);
    struct team *team = fast_team(known);
    if (likely(team && is_below_host_choice(known, COLLECTIVE_BARRIER, 0)))
        return end_shortcut(team_barrier(team), comm, CALL_Barrier);
    if (blocks_alone(
            &(struct call){.family = CALL_Barrier, .collective = COLLECTIVE_BARRIER, .comm = comm}))
        return progress_tick();
    return barrier(blocking(CALL_Barrier), comm);
}

int wrap_MPI_Ibarrier(MPI_Comm comm, MPI_Request *request)
{
    return barrier(nonblocking(CALL_Ibarrier, request), comm);
}

int wrap_MPI_Barrier_init(MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return barrier(persistent(CALL_Barrier_init, info, request), comm);
}

/* ---- Broadcast ---- */

static NEVER_INLINE int bcast(struct form form, void *buffer, MPI_Count count, MPI_Datatype type,
                              int root, MPI_Comm comm)
{
    return in_form(form, &(struct call){.family = CALL_Bcast,
                                        .collective = COLLECTIVE_BCAST,
                                        .receive = buffer,
                                        .count = count,
                                        .type = type,
                                        .root = root,
                                        .comm = comm});
}

int wrap_MPI_Bcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)
{
    const struct comm *known = comm_known(comm);
    struct team *team = fast_team(known);
    const struct type *builtin = type_builtin(type);
    if (likely(
            team && builtin && (uint64_t)count <= INT32_MAX &&
            (unsigned)root < (unsigned)team->size && is_address(buffer) &&
            is_below_host_choice(known, COLLECTIVE_BCAST, (size_t)count * builtin->layout.size))) {
        const struct buffer packed = buffer_packed(buffer);
        return end_shortcut(team_bcast(team, &packed, (size_t)count * builtin->layout.size, root),
                            comm, CALL_Bcast);
    }
    if (blocks_alone(&(struct call){.family = CALL_Bcast,
                                    .collective = COLLECTIVE_BCAST,
                                    .receive = buffer,
                                    .count = count,
                                    .type = type,
                                    .root = root,
                                    .comm = comm}))
        return progress_tick();
    return bcast(blocking(CALL_Bcast), buffer, count, type, root, comm);
}

int wrap_MPI_Ibcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm,
                    MPI_Request *request)
{
    return bcast(nonblocking(CALL_Ibcast, request), buffer, count, type, root, comm);
}

int wrap_MPI_Bcast_init(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm,
                        MPI_Info info, MPI_Request *request)
{
    return bcast(persistent(CALL_Bcast_init, info, request), buffer, count, type, root, comm);
}

/* ---- Reduce ---- */

static NEVER_INLINE int reduce(struct form form, const void *send, void *receive, MPI_Count count,
                               MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm)
{
    return in_form(form, &(struct call){.family = CALL_Reduce,
                                        .collective = COLLECTIVE_REDUCE,
                                        .send = send,
                                        .receive = receive,
                                        .count = count,
                                        .type = type,
                                        .op = op,
                                        .root = root,
                                        .comm = comm});
}

int wrap_MPI_Reduce(const void *send, void *receive, MPI_Count count, MPI_Datatype type, MPI_Op op,
                    int root, MPI_Comm comm)
{
    struct short_call call;
    if (is_short(CALL_Reduce, COLLECTIVE_REDUCE, send, receive, count, type, op, root, comm, &call))
        return run_short(&call, comm);
    if (blocks_alone(&(struct call){.family = CALL_Reduce,
                                    .collective = COLLECTIVE_REDUCE,
                                    .send = send,
                                    .receive = receive,
                                    .count = count,
                                    .type = type,
                                    .op = op,
                                    .root = root,
                                    .comm = comm}))
        return progress_tick();
    return reduce(blocking(CALL_Reduce), send, receive, count, type, op, root, comm);
}

int wrap_MPI_Ireduce(const void *send, void *receive, MPI_Count count, MPI_Datatype type, MPI_Op op,
                     int root, MPI_Comm comm, MPI_Request *request)
{
    struct short_call call;
    if (is_short(CALL_Ireduce, COLLECTIVE_REDUCE, send, receive, count, type, op, root, comm,
                 &call) &&
        start_short(&call, request))
        return progress_tick();
    return reduce(nonblocking(CALL_Ireduce, request), send, receive, count, type, op, root, comm);
}

int wrap_MPI_Reduce_init(const void *send, void *receive, MPI_Count count, MPI_Datatype type,
                         MPI_Op op, int root, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return reduce(persistent(CALL_Reduce_init, info, request), send, receive, count, type, op, root,
                  comm);
}

/* ---- Reduce-scatter with a count for each rank ---- */

static NEVER_INLINE int reduce_scatter(struct form form, const void *send, void *receive,
                                       struct numbers counts, MPI_Datatype type, MPI_Op op,
                                       MPI_Comm comm)
{
    return in_form(form, &(struct call){.family = CALL_Reduce_scatter,
                                        .collective = COLLECTIVE_REDUCE_SCATTER,
                                        .has_counts = true,
                                        .send = send,
                                        .receive = receive,
                                        .counts = counts,
                                        .type = type,
                                        .op = op,
                                        .comm = comm});
}

int wrap_MPI_Reduce_scatter(const void *send, void *receive, struct numbers counts,
                            MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return reduce_scatter(blocking(CALL_Reduce_scatter), send, receive, counts, type, op, comm);
}

int wrap_MPI_Ireduce_scatter(const void *send, void *receive, struct numbers counts,
                             MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    return reduce_scatter(nonblocking(CALL_Ireduce_scatter, request), send, receive, counts, type,
                          op, comm);
}

int wrap_MPI_Reduce_scatter_init(const void *send, void *receive, struct numbers counts,
                                 MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Info info,
                                 MPI_Request *request)
{
    return reduce_scatter(persistent(CALL_Reduce_scatter_init, info, request), send, receive,
                          counts, type, op, comm);
}

/* ---- The reductions with one count and no root ---- */

static NEVER_INLINE int rootless(struct form form, enum call_name family,
                                 enum collective collective, const void *send, void *receive,
                                 MPI_Count count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return in_form(form, &(struct call){.family = family,
                                        .collective = collective,
                                        .send = send,
                                        .receive = receive,
                                        .count = count,
                                        .type = type,
                                        .op = op,
                                        .comm = comm});
}

INLINE_AT_LINK int wrap_MPI_Allreduce(const void *send, void *receive, MPI_Count count,
                                      MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    struct short_call call;
    if (is_short(CALL_Allreduce, COLLECTIVE_ALLREDUCE, send, receive, count, type, op, EVERYONE,
                 comm, &call))
        return run_short(&call, comm);
    if (blocks_alone(&(struct call){.family = CALL_Allreduce,
                                    .collective = COLLECTIVE_ALLREDUCE,
                                    .send = send,
                                    .receive = receive,
                                    .count = count,
                                    .type = type,
                                    .op = op,
                                    .comm = comm}))
        return progress_tick();
    return rootless(blocking(CALL_Allreduce), CALL_Allreduce, COLLECTIVE_ALLREDUCE, send, receive,
                    count, type, op, comm);
}

int wrap_MPI_Iallreduce(const void *send, void *receive, MPI_Count count, MPI_Datatype type,
                        MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
    struct short_call call;
    if (is_short(CALL_Iallreduce, COLLECTIVE_ALLREDUCE, send, receive, count, type, op, EVERYONE,
                 comm, &call) &&
        start_short(&call, request))
        return progress_tick();
    return rootless(nonblocking(CALL_Iallreduce, request), CALL_Allreduce, COLLECTIVE_ALLREDUCE,
                    send, receive, count, type, op, comm);
}

int wrap_MPI_Allreduce_init(const void *send, void *receive, MPI_Count count, MPI_Datatype type,
                            MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return rootless(persistent(CALL_Allreduce_init, info, request), CALL_Allreduce,
                    COLLECTIVE_ALLREDUCE, send, receive, count, type, op, comm);
}

int wrap_MPI_Reduce_scatter_block(const void *send, void *receive, MPI_Count count,
                                  MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    if (blocks_alone(&(struct call){.family = CALL_Reduce_scatter_block,
                                    .collective = COLLECTIVE_REDUCE_SCATTER,
                                    .send = send,
                                    .receive = receive,
                                    .count = count,
                                    .type = type,
                                    .op = op,
                                    .comm = comm}))
        return progress_tick();
    return rootless(blocking(CALL_Reduce_scatter_block), CALL_Reduce_scatter_block,
                    COLLECTIVE_REDUCE_SCATTER, send, receive, count, type, op, comm);
}

int wrap_MPI_Ireduce_scatter_block(const void *send, void *receive, MPI_Count count,
                                   MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                                   MPI_Request *request)
{
    return rootless(nonblocking(CALL_Ireduce_scatter_block, request), CALL_Reduce_scatter_block,
                    COLLECTIVE_REDUCE_SCATTER, send, receive, count, type, op, comm);
}

int wrap_MPI_Reduce_scatter_block_init(const void *send, void *receive, MPI_Count count,
                                       MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Info info,
                                       MPI_Request *request)
{
    return rootless(persistent(CALL_Reduce_scatter_block_init, info, request),
                    CALL_Reduce_scatter_block, COLLECTIVE_REDUCE_SCATTER, send, receive, count,
                    type, op, comm);
}

int wrap_MPI_Scan(const void *send, void *receive, MPI_Count count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    return rootless(blocking(CALL_Scan), CALL_Scan, COLLECTIVE_SCAN, send, receive, count, type, op,
                    comm);
}

int wrap_MPI_Iscan(const void *send, void *receive, MPI_Count count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request *request)
{
    return rootless(nonblocking(CALL_Iscan, request), CALL_Scan, COLLECTIVE_SCAN, send, receive,
                    count, type, op, comm);
}

int wrap_MPI_Scan_init(const void *send, void *receive, MPI_Count count, MPI_Datatype type,
                       MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return rootless(persistent(CALL_Scan_init, info, request), CALL_Scan, COLLECTIVE_SCAN, send,
                    receive, count, type, op, comm);
}

int wrap_MPI_Exscan(const void *send, void *receive, MPI_Count count, MPI_Datatype type, MPI_Op op,
                    MPI_Comm comm)
{
    return rootless(blocking(CALL_Exscan), CALL_Exscan, COLLECTIVE_SCAN, send, receive, count, type,
                    op, comm);
}

int wrap_MPI_Iexscan(const void *send, void *receive, MPI_Count count, MPI_Datatype type, MPI_Op op,
                     MPI_Comm comm, MPI_Request *request)
{
    return rootless(nonblocking(CALL_Iexscan, request), CALL_Exscan, COLLECTIVE_SCAN, send, receive,
                    count, type, op, comm);
}

int wrap_MPI_Exscan_init(const void *send, void *receive, MPI_Count count, MPI_Datatype type,
                         MPI_Op op, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return rootless(persistent(CALL_Exscan_init, info, request), CALL_Exscan, COLLECTIVE_SCAN, send,
                    receive, count, type, op, comm);
}
