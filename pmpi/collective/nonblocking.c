#include "pmpi/collective/nonblocking.h"

#include "pmpi/collective/exchange_request.h"
#include "pmpi/collective/private_comm.h"
#include "pmpi/collective/reproducible.h"
#include "pmpi/collective/signature.h"
#include "pmpi/comm/host_choice.h"
#include "pmpi/comm/set_up.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/core/settings.h"
#include "pmpi/request/request.h"
#include "pmpi/type/deferred_free.h"

#include <stdlib.h>

struct nonblocking {
    struct request request;
    struct nbc_log *log; /* NULL on one rank */
    struct nbc_operation operation;
    struct plan plan;
    bool placed; /* plan_finish has run since it was started */
    union call_signature signature;
    any_handle kept_op, kept_type; /* whose frees are deferred, or NO_HANDLE */

    /* A reproducible reduction without a log: the host gathers all operands. */
    unsigned char *operands;
    MPI_Request gathering;
    MPI_Comm private_comm; /* for that, on a host without persistent collectives */
    bool gathered;
    int gathering_result;
};

static struct nonblocking *self_of(struct request *request)
{
    return (struct nonblocking *)request;
}

static int out_of_memory(const struct request *request)
{
    return fault_on_comm(request_comm(request), call_text(request->name), FAULT_NO_ROOM);
}

static int start_gathering(struct nonblocking *self)
{
    const struct reduction *what = &self->plan.what;
    const struct comm *comm = self->request.comm;
    const MPI_Count bytes = (MPI_Count)what->bytes;
    buffer_read(self->operands + (size_t)comm->rank * what->bytes, &what->in, 0, what->bytes);
    self->gathered = false;
    return self->request.persistent && host.Barrier_init
               ? host.Start(&self->gathering)
               : host.Iallgather_c(MPI_IN_PLACE, bytes, MPI_BYTE, self->operands, bytes, MPI_BYTE,
                                   self->private_comm == MPI_COMM_NULL ? comm->handle
                                                                       : self->private_comm,
                                   &self->gathering);
}

/* On one rank there is nobody to leave a contribution for. */
static int finish_alone(struct nonblocking *self)
{
    if (self->plan.what.combiner)
        team_reduce(self->request.comm->team, &self->plan.what);
    atomic_store_explicit(&self->operation.state, NBC_DONE, memory_order_relaxed);
    return MPI_SUCCESS;
}

static int start(struct request *request)
{
    struct nonblocking *self = self_of(request);
    self->placed = false;
    if (unlikely(self->operands))
        return start_gathering(self);
    if (unlikely(!self->log))
        return finish_alone(self);
    return nbc_log_start(self->log, &self->operation) ? MPI_SUCCESS : out_of_memory(request);
}

static void end_gathering(struct nonblocking *self, int result)
{
    self->gathered = true;
    self->gathering_result = result;
    if (result == MPI_SUCCESS)
        reproducible_fold(self->request.comm, &self->plan.what, self->operands);
}

/* MPI_Request_get_status may show a result before the request is completed. */
static void put_in_place(struct nonblocking *self)
{
    if (unlikely(self->plan.block) && !self->placed &&
        (self->operands ? !self->gathering_result : self->operation.state == NBC_DONE))
        plan_finish(&self->plan);
    self->placed = true;
}

static bool test(struct request *request)
{
    struct nonblocking *self = self_of(request);
    if (unlikely(self->operands) && !self->gathered) {
        int ended, result = host.Test(&self->gathering, &ended, MPI_STATUS_IGNORE);
        if (result == MPI_SUCCESS && !ended)
            return false;
        end_gathering(self, result);
    }
    if (self->log && !nbc_log_test(self->log, &self->operation))
        return false;
    put_in_place(self);
    return true;
}

static void await(struct request *request)
{
    struct nonblocking *self = self_of(request);
    if (likely(self->log))
        nbc_log_wait(self->log, &self->operation);
    else if (self->operands && !self->gathered)
        end_gathering(self, host_wait(&self->gathering, MPI_STATUS_IGNORE));
    put_in_place(self);
}

static int outcome(struct request *request, MPI_Status *status, bool raises)
{
    const struct nonblocking *self = self_of(request);
    const struct nbc_operation *operation = &self->operation;
    union call_signature other;
    status_clear(status);
    if (unlikely(self->operands))
        return self->gathering_result;
    if (likely(atomic_load_explicit(&operation->state, memory_order_relaxed) == NBC_DONE) ||
        !raises)
        return MPI_SUCCESS;
    if (operation->state != NBC_MISMATCHED)
        return fault_on_comm(request_comm(request), call_text(request->name),
                             operation->state == NBC_MISFIT ? FAULT_LENGTHS : FAULT_PEER_DIED);
    memcpy(&other, operation->other_signature, sizeof other);
    return signature_error(request_comm(request), request->comm->rank, &self->signature,
                           operation->other_rank, &other);
}

static void release(struct request *request)
{
    struct nonblocking *self = self_of(request);
    if (unlikely(self->operands)) {
        if (self->gathering != MPI_REQUEST_NULL)
            host.Request_free(&self->gathering);
        private_comm_close(&self->private_comm);
        free(self->operands);
        self->operands = NULL;
    }
    if (request->persistent && self->log)
        nbc_log_leave(self->log);
    plan_close(&self->plan);
    if (unlikely(self->kept_op != NO_HANDLE))
        deferred_free_end(self->kept_op);
    if (unlikely(self->kept_type != NO_HANDLE))
        deferred_free_end(self->kept_type);
    self->log = NULL;
    self->kept_op = self->kept_type = NO_HANDLE;
}

static struct request_kind kind = {.bytes = sizeof(struct nonblocking),
                                   .most_idle = 256,
                                   .start = start,
                                   .test = test,
                                   .wait = await,
                                   .outcome = outcome,
                                   .release = release};

static int prepare_gathering(struct nonblocking *self)
{
    const struct comm *comm = self->request.comm;
    const size_t bytes = self->plan.what.bytes;
    self->gathering = MPI_REQUEST_NULL;
    self->private_comm = MPI_COMM_NULL;
    if (!(self->operands = calloc((size_t)comm->size, larger(bytes, 1))))
        return out_of_memory(&self->request);
    if (!self->request.persistent)
        return MPI_SUCCESS;
    return host.Barrier_init
               ? host.Allgather_init_c(MPI_IN_PLACE, (MPI_Count)bytes, MPI_BYTE, self->operands,
                                       (MPI_Count)bytes, MPI_BYTE, comm->handle, MPI_INFO_NULL,
                                       &self->gathering)
               : private_comm_open(comm->handle, self->request.name, &self->private_comm);
}

static int prepare_log(struct nonblocking *self, const struct call *call)
{
    const struct comm *comm = self->request.comm;
    const struct plan *plan = &self->plan;
    struct nbc_operation *operation = &self->operation;
    if (comm->size == 1)
        return MPI_SUCCESS;
    operation->what = plan->what;
    operation->order = plan->what.combiner
                           ? team_reduction_algorithm(comm->team, &plan->what)
                           : team_algorithm(comm->team, COLLECTIVE_BARRIER, 0, false);
    operation->signature = NULL;
    operation->is_short = false;
    if (unlikely(settings.check || comm->extensions)) {
        self->signature =
            signature_of(call, plan->type, plan->what.bytes, plan->bounds, comm->size);
        operation->signature = &self->signature;
        operation->match = signatures_match;
    }
    self->log = self->request.persistent ? nbc_log_branch(comm->team) : team_log(comm->team);
    return self->log ? MPI_SUCCESS : out_of_memory(&self->request);
}

static bool keep(any_handle *kept, any_handle handle)
{
    if (likely(!can_be_freed(handle)))
        return true;
    *kept = deferred_free_begin(handle) ? handle : NO_HANDLE;
    return *kept != NO_HANDLE;
}

static enum reason route_of(const struct call *call, const struct comm *comm)
{
    size_t total;
    if (__builtin_mul_overflow(call->bytes, comm->size, &total))
        total = SIZE_MAX;
    return route(SERVICE_NONBLOCKING, &comm->facts, total);
}

static enum reason reason_to_forward(const struct call *call, const struct comm *comm)
{
    const enum reason reason = route_of(call, comm);
    return !reason && host_choice_holds(comm, call->collective, call->bytes) ? REASON_ALGORITHM
                                                                             : reason;
}

static void prepare(struct nonblocking *self, struct call *call)
{
    const struct comm *comm = self->request.comm;
    if (!plan_is_reproducible(&self->plan) && (call->reason = reason_to_forward(call, comm)))
        return;
    if (!keep(&self->kept_op, call->op) || !keep(&self->kept_type, call->type))
        call->result = out_of_memory(&self->request);
    else
        call->result = route_of(call, comm) ? prepare_gathering(self) : prepare_log(self, call);
}

/* The log has the root copy everything before anybody reads it. A broadcast to one rank does better
 * as a message, whose two copies overlap or become one. The length has no say, so ranks that
 * disagree about it still meet, and get an error. */
static bool goes_as_a_message(const struct call *call, const struct comm *comm)
{
    return call->collective == COLLECTIVE_BCAST && comm->size == 2 && !node.oversubscribed &&
           world.has_channels && !settings.check && !comm->extensions;
}

static void broadcast_as_a_message(struct call *call, struct comm *comm)
{
    struct plan checked; /* that of a broadcast holds nothing to free */
    if (!plan_make(&checked, call, comm) || (call->reason = reason_to_forward(call, comm)))
        return;
    call->result = exchange_make_request(
        &(struct exchange_call){
            {.name = call->name, .mode = call->mode, .info = call->info, .request = call->request},
            CALL_Bcast,
            BROADCAST,
            call->root,
            call->comm,
            .receive = {UNIFORM, .type = call->type, .buffer = call->receive,
                        .count = call->count}},
        comm);
}

void nonblocking_make(struct call *call, struct comm *comm)
{
    if (comm->size == 1) /* with one rank, that is local */
        comm_set_up(comm, WITHIN_A_NODE);
    comm_note_call(comm);
    /* Only these two can need a plan for a call that is forwarded whatever its arguments. */
    if (!settings.reproducible && !comm->extensions &&
        (call->reason = route(SERVICE_NONBLOCKING, &comm->facts, 0)))
        return;
    if (goes_as_a_message(call, comm)) {
        broadcast_as_a_message(call, comm);
        return;
    }
    struct request *request = request_new(&kind, call->name, comm, call->mode == PERSISTENT);
    if (!request) {
        call->result = fault_on_comm(call->comm, call_text(call->name), FAULT_NO_ROOM);
        return;
    }
    if (plan_make(&self_of(request)->plan, call, comm))
        prepare(self_of(request), call);
    if (call->reason == SERVED && call->result == MPI_SUCCESS && !request->persistent)
        request->active = (call->result = start(request)) == MPI_SUCCESS;
    if (call->reason == SERVED && call->result == MPI_SUCCESS)
        *call->request = request->handle;
    else
        request_free(request);
}

bool nonblocking_start_short(const struct short_call *call, MPI_Request *handle)
{
    struct nbc_log *log = team_log(call->comm->team);
    struct request *request = log ? request_new(&kind, call->name, call->comm, false) : NULL;
    if (unlikely(!request))
        return false;
    struct nonblocking *self = self_of(request);
    struct nbc_operation *operation = &self->operation;
    self->plan.reducer.combiner = (struct combiner){.kernel = call->apply, .unit = call->unit};
    operation->what = (struct reduction){.collective = call->collective,
                                         .combiner = &self->plan.reducer.combiner,
                                         .in = buffer_packed(call->in),
                                         .bytes = call->bytes,
                                         .out = buffer_packed(call->out),
                                         .keep_to = call->out ? call->bytes : 0,
                                         .in_place = call->in == call->out,
                                         .root = call->root};
    operation->order = ALGORITHM_FLAT;
    operation->signature = NULL;
    operation->is_short = true;
    const bool started = request->active = nbc_log_start(log, operation);

    plan_clear(&self->plan);
    self->log = log;
    if (likely(started))
        *handle = request->handle;
    else
        request_free(request);
    return started;
}
