#include "pmpi/collective/reduce_local.h"

#include "pmpi/comm/comm.h"
#include "pmpi/core/report.h"
#include "pmpi/core/settings.h"
#include "pmpi/type/checks.h"

static void apply(const struct local_reduction *local, const struct type *type,
                  const struct combiner *with)
{
    const size_t count = (size_t)local->count;
    padded_kernel *padded = type->basic && !type->adopted
                                ? kernels->padded[type->element][op_of(local->op) == OP_MAXLOC]
                                : NULL;
    if (padded) {
        padded(local->inout, local->in, count);
        return;
    }
    const struct buffer from = buffer_of(local->in, count, &type->layout);
    const struct buffer to = buffer_of(local->inout, count, &type->layout);
    reduce_buffers(with->kernel, with->unit, &from, &to, count * type->layout.size);
}

int reduce_local_extended(const char *call, const struct local_reduction *local)
{
    size_t bytes;
    const struct call_site site = {call, MPI_COMM_NULL};
    const struct type *type;
    struct reducer reducer;
    int result;
    if ((result = check_datatype(site, "datatype", local->type, &type)) ||
        (result = check_count(site, "count", local->count, type, &bytes)) ||
        (result = check_buffer(site, "inbuf", local->in, type, bytes)) ||
        (result = check_buffer(site, "inoutbuf", local->inout, type, bytes)) ||
        (result = check_reduction(site, local->op, type, &reducer)) || bytes == 0)
        return result;
    if (local->in == local->inout)
        return site_refuses(site, MPI_ERR_BUFFER, "inbuf and inoutbuf are the same");
    if (!reducer.combiner.kernel)
        return forward_MPI_Reduce_local(local->in, local->inout, local->count, local->type,
                                        local->op);
    apply(local, type, &reducer.combiner);
    return MPI_SUCCESS;
}

/* The call has no communicator, so the key counts on either predefined one. */
static bool extensions_are_on(void)
{
    const struct comm *self = comm_known(MPI_COMM_SELF), *all = comm_known(MPI_COMM_WORLD);
    return (self && self->extensions) || (all && all->extensions);
}

/* Returns why the host must take the call, which it does with every error that MPI defines. */
static enum reason serve(const struct local_reduction *local, int *result)
{
    size_t bytes;
    const enum reason refusal = route(SERVICE_LOCAL, NULL, 0);
    const enum op op = op_of(local->op);
    if (op >= OP_REPLACE)
        return refusal ? refusal : REASON_OPERATION;
    const struct type *type = refusal ? type_known(local->type) : type_of(local->type);
    if ((type && type->adopted) || ((!type || !type->basic) && extensions_are_on())) {
        *result = reduce_local_extended("MPI_Reduce_local", local); /* the host cannot */
        return SERVED;
    }
    if (refusal)
        return refusal;
    if (!type || local->count < 0 ||
        __builtin_mul_overflow(local->count, type->layout.size, &bytes))
        return REASON_ARGUMENT;
    if (bytes > 0 && (is_missing(local->in, type) || is_missing(local->inout, type) ||
                      local->in == local->inout))
        return REASON_ARGUMENT;
    struct reducer reducer;
    const enum reason reason = reducer_predefined(&reducer, type, op, false);
    if (reason == SERVED && bytes > 0)
        apply(local, type, &reducer.combiner);
    return reason;
}

/* The shortcut for a predefined type. If it returns false it has done nothing. */
ALWAYS_INLINE bool quick(const void *in, void *inout, MPI_Count count, MPI_Datatype handle,
                         MPI_Op operation)
{
    const struct type *type = type_builtin(handle);
    const enum op op = op_of(operation);
    if (!type || op >= OP_REPLACE || !(type->standard_ops >> op & 1) ||
        route(SERVICE_LOCAL, NULL, 0) || (uint64_t)count > INT32_MAX || is_missing(in, type) ||
        is_missing(inout, type) || in == inout)
        return false;
    kernels->of[type->element][op](inout, in, inout, (size_t)count * type->layout.size);
    return true;
}

static NEVER_INLINE int serve_or_forward(const void *in, void *inout, MPI_Count count,
                                         MPI_Datatype type, MPI_Op op)
{
    int result = MPI_SUCCESS;
    if (quick(in, inout, count, type, op))
        return result;
    const enum reason reason =
        serve(&(struct local_reduction){in, inout, count, type, op}, &result);
    report_forwarded(reason);
    return reason ? forward_MPI_Reduce_local(in, inout, count, type, op) : result;
}

/* A user's op is always the host's to call, so that way is kept as short as it can be. */
int wrap_MPI_Reduce_local(const void *in, void *inout, MPI_Count count, MPI_Datatype type,
                          MPI_Op op)
{
    if (op_is_users(op) && library_is_active() && !(settings.disable & DISABLE_COLL)) {
        report_forwarded(REASON_USER_OP);
        return forward_MPI_Reduce_local(in, inout, count, type, op);
    }
    return serve_or_forward(in, inout, count, type, op);
}
