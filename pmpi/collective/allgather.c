/* Wrappers of MPI_Allgather and MPI_Allgatherv. */
#include "pmpi/collective/signature.h"
#include "pmpi/comm/set_up.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/core/report.h"
#include "pmpi/core/settings.h"

/* Displacements count whole instances and may be negative, so positions start at the lowest. */
struct spreader {
    struct gathering gathering;
    struct numbers counts, displacements;
    MPI_Count lowest;
    size_t size;
};

static void spread(const struct gathering *gathering, int rank, size_t *position, size_t *bytes)
{
    const struct spreader *spreader = (const struct spreader *)gathering;
    *bytes = (size_t)number_at(spreader->counts, rank) * spreader->size;
    *position =
        (size_t)(number_at(spreader->displacements, rank) - spreader->lowest) * spreader->size;
}

/* The call's count, counts and type are the receiver's; these are the rest. */
struct sender {
    MPI_Count count;
    MPI_Datatype type;
    struct numbers displacements;
};

static int refuse(const struct call *call, int class, const char *problem)
{
    return error_on_comm(call->comm, class, "%s: %s", call_text(call->name), problem);
}

static int place_output(struct call *call, const struct comm *comm, const struct type *type,
                        struct spreader *spreader)
{
    if (call->has_counts && (!call->counts.values || !spreader->displacements.values))
        return refuse(call, MPI_ERR_ARG, "recvcounts or displs is null");
    spreader->size = type->layout.size;
    for (int rank = 0; rank < comm->size; rank++) {
        const MPI_Count count = call->has_counts ? number_at(call->counts, rank) : call->count;
        if (count < 0)
            return refuse(call, MPI_ERR_COUNT, "a receive count is negative");
        call->bytes += (size_t)count * spreader->size;
        if (call->has_counts && count > 0 &&
            number_at(spreader->displacements, rank) < spreader->lowest)
            spreader->lowest = number_at(spreader->displacements, rank);
    }
    if (call->bytes > 0 && is_missing(call->receive, type))
        return refuse(call, MPI_ERR_BUFFER, "recvbuf is null or MPI_IN_PLACE");
    spreader->gathering = (struct gathering){
        .out = buffer_of(address_plus(call->receive, spreader->lowest * type->layout.extent), 2,
                         &type->layout),
        .bytes = (size_t)call->count * spreader->size,
        .in_place = call->send == MPI_IN_PLACE,
        .spread = call->has_counts ? spread : NULL};
    return MPI_SUCCESS;
}

static int place_input(const struct call *call, const struct comm *comm,
                       const struct sender *sender, struct gathering *gathering)
{
    size_t bytes = gathering->bytes, position = (size_t)comm->rank * bytes;
    if (gathering->spread)
        spread(gathering, comm->rank, &position, &bytes);
    if (gathering->in_place) {
        gathering->in = buffer_from(gathering->out, position);
        return MPI_SUCCESS;
    }
    const struct type *type = type_in_collective(sender->type, call->comm);
    if (!type)
        return refuse(call, MPI_ERR_TYPE, "sendtype is not valid, or not committed");
    if (sender->count < 0)
        return refuse(call, MPI_ERR_COUNT, "sendcount is negative");
    if ((size_t)sender->count * type->layout.size > bytes)
        return refuse(call, MPI_ERR_TRUNCATE, "this rank sends more than is received from it");
    if (bytes > 0 && is_missing(call->send, type))
        return refuse(call, MPI_ERR_BUFFER, "sendbuf is null");
    gathering->in = buffer_of(call->send, (size_t)sender->count, &type->layout);
    gathering->unsent = bytes - (size_t)sender->count * type->layout.size;
    if (bytes > 0 && !gathering->in.layout && !gathering->out.layout &&
        gathering->in.base == gathering->out.base + position)
        return refuse(call, MPI_ERR_BUFFER, "sendbuf lies in recvbuf; use MPI_IN_PLACE");
    return MPI_SUCCESS;
}

static int run(struct call *call, struct comm *comm, const struct sender *sender)
{
    const enum reason reason = comm_route(comm, SERVICE_COLLECTIVE_ON_NODE);
    struct spreader spreader = {.counts = call->counts, .displacements = sender->displacements};
    const struct type *type = type_in_collective(call->type, call->comm);
    int result = type ? place_output(call, comm, type, &spreader)
                      : refuse(call, MPI_ERR_TYPE, "recvtype is not valid, or not committed");
    if (result == MPI_SUCCESS)
        result = place_input(call, comm, sender, &spreader.gathering);
    if (result == MPI_SUCCESS && settings.check) {
        const union call_signature signature = signature_of(
            call, type, call->has_counts ? call->bytes : spreader.gathering.bytes, NULL, 0);
        result = signature_check(comm, &signature);
    }
    if (result != MPI_SUCCESS)
        return result;
    if (!(call->reason = reason) && !team_allgather(comm->team, &spreader.gathering))
        return fault_on_comm(call->comm, call_text(call->name), FAULT_PEER_DIED);
    return progress_tick();
}

/* Returns false if the call is the host's. */
static bool serve(struct call *call, const struct sender *sender)
{
    struct comm *comm = comm_of(call->comm);
    call->collective = COLLECTIVE_ALLGATHER;
    if (!(call->reason = route_refusal(SERVICE_COLLECTIVE_ON_NODE, facts_of(comm))))
        call->result = run(call, comm, sender);
    report_forwarded(call->reason);
    return call->reason == SERVED;
}

int wrap_MPI_Allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                       void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    struct call call = {CALL_Allgather, .send = send, .receive = receive,
                        .count = count, .type = type, .comm = comm};
    MPI_Request request = MPI_REQUEST_NULL;
    if (serve(&call, &(struct sender){.count = send_count, .type = send_type}))
        return call.result;
    if (!route_to_nonblocking_form(facts_of(comm_of(comm)), false))
        return forward_MPI_Allgather(send, send_count, send_type, receive, count, type, comm);
    return host_finish(
        forward_MPI_Iallgather(send, send_count, send_type, receive, count, type, comm, &request),
        &request);
}

int wrap_MPI_Allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                        void *receive, struct numbers counts, struct numbers places,
                        MPI_Datatype type, MPI_Comm comm)
{
    struct call call = {CALL_Allgatherv,  .has_counts = true, .send = send, .receive = receive,
                        .counts = counts, .type = type,       .comm = comm};
    MPI_Request request = MPI_REQUEST_NULL;
    if (serve(&call, &(struct sender){send_count, send_type, places}))
        return call.result;
    if (!route_to_nonblocking_form(facts_of(comm_of(comm)), false))
        return forward_MPI_Allgatherv(send, send_count, send_type, receive, counts, places, type,
                                      comm);
    return host_finish(forward_MPI_Iallgatherv(send, send_count, send_type, receive, counts, places,
                                               type, comm, &request),
                       &request);
}
