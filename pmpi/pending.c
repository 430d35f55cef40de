#include "pmpi/pending.h"

#include "pmpi/across.h"
#include "pmpi/errors.h"
#include "pmpi/holds.h"
#include "pmpi/world.h"

#include <stdlib.h>

enum {
    /* Every rank reads every contribution, and each stays until all have read it. */
    MOST_BYTES_IN_ALL = 4 << 20,
    MOST_IDLE = 256,
};

struct handles pendings;
_Atomic bool pendings_exist;

static _Atomic bool idle_busy;
static struct pending *idle;
static int idle_count;

static void idle_lock(void)
{
    while (!node.one_caller && atomic_exchange_explicit(&idle_busy, true, memory_order_acquire))
        sched_yield();
}

static void idle_unlock(void)
{
    atomic_store_explicit(&idle_busy, false, memory_order_release); /* pairs with idle_lock */
}

static void destroy(struct pending *pending)
{
    handles_set(&pendings, pending->handle, NULL);
    host()->Request_free(&pending->handle);
    free(pending);
}

static struct pending *take(void)
{
    idle_lock();
    struct pending *pending = idle;
    if (likely(pending)) {
        idle = pending->next;
        idle_count--;
    }
    idle_unlock();
    if (likely(pending) || !(pending = calloc(1, sizeof *pending)))
        return pending;
    if (host()->Send_init(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, world.self, &pending->handle) ==
        MPI_SUCCESS) {
        pendings_exist = true;
        if (handles_add(&pendings, pending->handle, pending))
            return pending;
        host()->Request_free(&pending->handle);
    }
    free(pending);
    return NULL;
}

void pending_free(struct pending *pending)
{
    if (unlikely(pending->operands)) {
        if (pending->gathering != MPI_REQUEST_NULL)
            host()->Request_free(&pending->gathering);
        free(pending->operands);
        pending->operands = NULL;
    }
    if (pending->persistent && pending->stream)
        stream_leave(pending->stream);
    plan_close(&pending->plan);
    if (unlikely(pending->held_op))
        hold_drop(pending->held_op);
    if (unlikely(pending->held_type))
        hold_drop(pending->held_type);
    comm_release(pending->comm);
    pending->comm = NULL;
    pending->stream = NULL;
    pending->held_op = pending->held_type = 0;

    idle_lock();
    const bool kept = idle_count < MOST_IDLE && !world.aside;
    if (likely(kept)) {
        pending->next = idle;
        idle = pending;
        idle_count++;
    }
    idle_unlock();
    if (!kept)
        destroy(pending);
}

void pending_shut_down(void)
{
    while (idle) {
        struct pending *pending = idle;
        idle = pending->next;
        destroy(pending);
    }
}

static int out_of_memory(const struct pending *pending)
{
    return fault_on_comm(pending->comm->handle, call_text(pending->name), FAULT_NO_ROOM);
}

static int start_gathering(struct pending *pending)
{
    const struct reduction *what = &pending->plan.what;
    const MPI_Count bytes = (MPI_Count)what->bytes;
    buffer_read(pending->operands + (size_t)pending->comm->rank * what->bytes, &what->in, 0,
                what->bytes);
    pending->gathered = false;
    return pending->persistent
               ? host()->Start(&pending->gathering)
               : host()->Iallgather_c(MPI_IN_PLACE, bytes, MPI_BYTE, pending->operands, bytes,
                                      MPI_BYTE, pending->comm->handle, &pending->gathering);
}

int pending_start(struct pending *pending)
{
    const int result = unlikely(pending->operands)                    ? start_gathering(pending)
                       : stream_start(pending->stream, &pending->job) ? MPI_SUCCESS
                                                                      : out_of_memory(pending);
    pending->active = result == MPI_SUCCESS;
    pending->placed = false;
    return result;
}

static int prepare_gathering(struct pending *pending)
{
    const size_t bytes = pending->plan.what.bytes;
    pending->gathering = MPI_REQUEST_NULL;
    if (!(pending->operands = calloc((size_t)pending->comm->size, larger(bytes, 1))))
        return out_of_memory(pending);
    return pending->persistent
               ? host()->Allgather_init_c(MPI_IN_PLACE, (MPI_Count)bytes, MPI_BYTE,
                                          pending->operands, (MPI_Count)bytes, MPI_BYTE,
                                          pending->comm->handle, MPI_INFO_NULL, &pending->gathering)
               : MPI_SUCCESS;
}

static int prepare_stream(struct pending *pending, const struct call *call)
{
    const struct comm *comm = pending->comm;
    const struct plan *plan = &pending->plan;
    struct job *job = &pending->job;
    job->what = plan->what;
    job->order = ALGORITHM_FLAT;
    if (plan->what.combiner && comm->size > 1)
        job->order = team_reduction_algorithm(comm->team, &plan->what);
    job->label = NULL;
    job->is_short = false;
    if (unlikely(settings.check || comm->extensions)) {
        pending->label = label_of(call, plan->type, plan->what.bytes, plan->bounds, comm->size);
        job->label = &pending->label;
        job->match = labels_match;
    }
    pending->stream = pending->persistent ? stream_branch(comm->team) : team_stream(comm->team);
    return pending->stream ? MPI_SUCCESS : out_of_memory(pending);
}

static enum reason why_no_stream(const struct comm *comm, size_t bytes)
{
    if (comm->spans_nodes)
        return REASON_SPANS_NODES;
    if (!comm->team)
        return comm->reason;
    return bytes > MOST_BYTES_IN_ALL || bytes * (size_t)comm->size > MOST_BYTES_IN_ALL
               ? REASON_TOO_LONG
               : SERVED;
}

static bool hold(int *held, int handle)
{
    if (likely(!handle || handle_is_builtin(handle)))
        return true;
    *held = hold_take(handle) ? handle : 0;
    return *held != 0;
}

void pending_make(struct call *call, struct comm *comm)
{
    if (comm->spans_nodes && !settings.reproducible && !comm->extensions) {
        call->reason = REASON_SPANS_NODES;
        return;
    }
    struct pending *pending = take();
    if (!pending) {
        call->result = fault_on_comm(call->comm, call_text(call->tally.name), FAULT_NO_ROOM);
        return;
    }
    pending->persistent = call->mode == PERSISTENT;
    pending->active = false;
    pending->name = call->tally.name;
    comm_share(pending->comm = comm);
    if (plan_make(&pending->plan, call, comm)) {
        const enum reason reason = why_no_stream(comm, call->bytes);
        if (reason && !plan_is_reproducible(&pending->plan))
            call->reason = reason;
        else if (!hold(&pending->held_op, call->op) || !hold(&pending->held_type, call->type))
            call->result = out_of_memory(pending);
        else
            call->result = reason ? prepare_gathering(pending) : prepare_stream(pending, call);
    }
    if (call->reason == SERVED && call->result == MPI_SUCCESS && !pending->persistent)
        call->result = pending_start(pending);
    if (call->reason == SERVED && call->result == MPI_SUCCESS)
        *call->request = pending->handle;
    else
        pending_free(pending);
}

bool pending_start_short(const struct short_call *call, MPI_Request *request)
{
    struct stream *stream = team_stream(call->comm->team);
    struct pending *pending = stream ? take() : NULL;
    if (unlikely(!pending))
        return false;
    struct job *job = &pending->job;
    pending->plan.reducer.combiner = (struct combiner){.kernel = call->apply, .unit = call->unit};
    job->what = (struct reduction){.collective = call->collective,
                                   .combiner = &pending->plan.reducer.combiner,
                                   .in = buffer_packed(call->in),
                                   .bytes = call->bytes,
                                   .out = buffer_packed(call->out),
                                   .keep_to = call->out ? call->bytes : 0,
                                   .in_place = call->in == call->out,
                                   .root = call->root};
    job->order = ALGORITHM_FLAT;
    job->label = NULL;
    job->is_short = true;
    const bool started = stream_start(stream, job);

    plan_clear(&pending->plan);
    pending->persistent = false;
    pending->active = started;
    pending->name = call->collective == COLLECTIVE_REDUCE ? CALL_Ireduce : CALL_Iallreduce;
    pending->stream = stream;
    comm_share(pending->comm = call->comm);
    if (likely(started))
        *request = pending->handle;
    else
        pending_free(pending);
    return started;
}

static void end_gathering(struct pending *pending, int result)
{
    pending->gathered = true;
    pending->gathering_result = result;
    if (result == MPI_SUCCESS)
        reproducible_fold(pending->comm, &pending->plan.what, pending->operands);
}

/* MPI_Request_get_status may show a result before the request is completed. */
static void put_in_place(struct pending *pending)
{
    if (unlikely(pending->plan.block) && !pending->placed &&
        (pending->operands ? !pending->gathering_result : pending->job.state == JOB_DONE))
        plan_finish(&pending->plan);
    pending->placed = true;
}

bool pending_test(struct pending *pending)
{
    if (unlikely(pending->operands) && !pending->gathered) {
        int ended, result = host()->Test(&pending->gathering, &ended, MPI_STATUS_IGNORE);
        if (result == MPI_SUCCESS && !ended)
            return false;
        end_gathering(pending, result);
    }
    if (!pending->operands && !stream_test(pending->stream, &pending->job))
        return false;
    put_in_place(pending);
    return true;
}

void pending_wait(struct pending *pending)
{
    if (likely(!pending->operands))
        stream_wait(pending->stream, &pending->job);
    else if (!pending->gathered)
        end_gathering(pending, world_wait(&pending->gathering, MPI_STATUS_IGNORE));
    put_in_place(pending);
}

void status_clear(MPI_Status *status)
{
    if (status && status != MPI_STATUS_IGNORE)
        *status = (MPI_Status){
            .MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG, .MPI_ERROR = status->MPI_ERROR};
}

static int result_of(const struct pending *pending)
{
    const struct comm *comm = pending->comm;
    union label other;
    if (unlikely(pending->operands))
        return pending->gathering_result;
    if (likely(atomic_load_explicit(&pending->job.state, memory_order_relaxed) == JOB_DONE))
        return MPI_SUCCESS;
    if (pending->job.state != JOB_MISMATCHED)
        return fault_on_comm(comm->handle, call_text(pending->name),
                             pending->job.state == JOB_MISFIT ? FAULT_LENGTHS : FAULT_PEER_DIED);
    memcpy(&other, pending->job.other_label, sizeof other);
    return label_error(comm->handle, comm->rank, &pending->label, pending->job.other_rank, &other);
}

int pending_complete(struct pending *pending, MPI_Request *handle, MPI_Status *status)
{
    const int result = pending->active ? result_of(pending) : MPI_SUCCESS;
    pending->active = false;
    progress_tick();
    status_clear(status);
    if (!pending->persistent) {
        *handle = MPI_REQUEST_NULL;
        pending_free(pending);
    }
    return result;
}
