#include "pmpi/collective/exchange_forward.h"

#include "pmpi/abi/fallbacks.h"
#include "pmpi/abi/quirks.h"
#include "pmpi/collective/restarted.h"
#include "pmpi/core/host_wait.h"

static int run_on_host(const struct exchange_call *call)
{
    const struct blocks *s = &call->send, *r = &call->receive;
    void *into = (void *)r->buffer;
    switch (call->family) {
    case CALL_Gather:
        return forward_MPI_Gather(s->buffer, s->count, s->type, into, r->count, r->type, call->root,
                                  call->comm);
    case CALL_Gatherv:
        return forward_MPI_Gatherv(s->buffer, s->count, s->type, into, r->counts, r->places,
                                   r->type, call->root, call->comm);
    case CALL_Scatter:
        return forward_MPI_Scatter(s->buffer, s->count, s->type, into, r->count, r->type,
                                   call->root, call->comm);
    case CALL_Scatterv:
        return forward_MPI_Scatterv(s->buffer, s->counts, s->places, s->type, into, r->count,
                                    r->type, call->root, call->comm);
    case CALL_Allgather:
        return forward_MPI_Allgather(s->buffer, s->count, s->type, into, r->count, r->type,
                                     call->comm);
    case CALL_Allgatherv:
        return forward_MPI_Allgatherv(s->buffer, s->count, s->type, into, r->counts, r->places,
                                      r->type, call->comm);
    case CALL_Alltoall:
        return forward_MPI_Alltoall(s->buffer, s->count, s->type, into, r->count, r->type,
                                    call->comm);
    case CALL_Alltoallv:
        return forward_MPI_Alltoallv(s->buffer, s->counts, s->places, s->type, into, r->counts,
                                     r->places, r->type, call->comm);
    case CALL_Alltoallw:
        return forward_MPI_Alltoallw(s->buffer, s->counts, s->places, s->types, into, r->counts,
                                     r->places, r->types, call->comm);
    case CALL_Neighbor_allgather:
        return forward_MPI_Neighbor_allgather(s->buffer, s->count, s->type, into, r->count, r->type,
                                              call->comm);
    case CALL_Neighbor_allgatherv:
        return forward_MPI_Neighbor_allgatherv(s->buffer, s->count, s->type, into, r->counts,
                                               r->places, r->type, call->comm);
    case CALL_Neighbor_alltoall:
        return forward_MPI_Neighbor_alltoall(s->buffer, s->count, s->type, into, r->count, r->type,
                                             call->comm);
    case CALL_Neighbor_alltoallv:
        return forward_MPI_Neighbor_alltoallv(s->buffer, s->counts, s->places, s->type, into,
                                              r->counts, r->places, r->type, call->comm);
    default:
        return forward_MPI_Neighbor_alltoallw(s->buffer, s->counts, s->places.values, s->types,
                                              into, r->counts, r->places.values, r->types,
                                              call->comm);
    }
}

static int start_on_host(const void *arguments, MPI_Request *request)
{
    const struct exchange_call *call = arguments;
    const struct blocks *s = &call->send, *r = &call->receive;
    void *into = (void *)r->buffer;
    switch (call->family) {
    case CALL_Gather:
        return forward_MPI_Igather(s->buffer, s->count, s->type, into, r->count, r->type,
                                   call->root, call->comm, request);
    case CALL_Gatherv:
        return forward_MPI_Igatherv(s->buffer, s->count, s->type, into, r->counts, r->places,
                                    r->type, call->root, call->comm, request);
    case CALL_Scatter:
        return forward_MPI_Iscatter(s->buffer, s->count, s->type, into, r->count, r->type,
                                    call->root, call->comm, request);
    case CALL_Scatterv:
        return forward_MPI_Iscatterv(s->buffer, s->counts, s->places, s->type, into, r->count,
                                     r->type, call->root, call->comm, request);
    case CALL_Allgather:
        return forward_MPI_Iallgather(s->buffer, s->count, s->type, into, r->count, r->type,
                                      call->comm, request);
    case CALL_Allgatherv:
        return forward_MPI_Iallgatherv(s->buffer, s->count, s->type, into, r->counts, r->places,
                                       r->type, call->comm, request);
    case CALL_Alltoall:
        return forward_MPI_Ialltoall(s->buffer, s->count, s->type, into, r->count, r->type,
                                     call->comm, request);
    case CALL_Alltoallv:
        return forward_MPI_Ialltoallv(s->buffer, s->counts, s->places, s->type, into, r->counts,
                                      r->places, r->type, call->comm, request);
    case CALL_Alltoallw:
        return forward_MPI_Ialltoallw(s->buffer, s->counts, s->places, s->types, into, r->counts,
                                      r->places, r->types, call->comm, request);
    case CALL_Neighbor_allgather:
        return forward_MPI_Ineighbor_allgather(s->buffer, s->count, s->type, into, r->count,
                                               r->type, call->comm, request);
    case CALL_Neighbor_allgatherv:
        return forward_MPI_Ineighbor_allgatherv(s->buffer, s->count, s->type, into, r->counts,
                                                r->places, r->type, call->comm, request);
    case CALL_Neighbor_alltoall:
        return forward_MPI_Ineighbor_alltoall(s->buffer, s->count, s->type, into, r->count, r->type,
                                              call->comm, request);
    case CALL_Neighbor_alltoallv:
        return forward_MPI_Ineighbor_alltoallv(s->buffer, s->counts, s->places, s->type, into,
                                               r->counts, r->places, r->type, call->comm, request);
    default:
        return forward_MPI_Ineighbor_alltoallw(s->buffer, s->counts, s->places.values, s->types,
                                               into, r->counts, r->places.values, r->types,
                                               call->comm, request);
    }
}

static int init_on_host(const struct exchange_call *call)
{
    const struct blocks *s = &call->send, *r = &call->receive;
    void *into = (void *)r->buffer;
    switch (call->family) {
    case CALL_Gather:
        return forward_MPI_Gather_init(s->buffer, s->count, s->type, into, r->count, r->type,
                                       call->root, call->comm, call->form.info, call->form.request);
    case CALL_Gatherv:
        return forward_MPI_Gatherv_init(s->buffer, s->count, s->type, into, r->counts, r->places,
                                        r->type, call->root, call->comm, call->form.info,
                                        call->form.request);
    case CALL_Scatter:
        return forward_MPI_Scatter_init(s->buffer, s->count, s->type, into, r->count, r->type,
                                        call->root, call->comm, call->form.info,
                                        call->form.request);
    case CALL_Scatterv:
        return forward_MPI_Scatterv_init(s->buffer, s->counts, s->places, s->type, into, r->count,
                                         r->type, call->root, call->comm, call->form.info,
                                         call->form.request);
    case CALL_Allgather:
        return forward_MPI_Allgather_init(s->buffer, s->count, s->type, into, r->count, r->type,
                                          call->comm, call->form.info, call->form.request);
    case CALL_Allgatherv:
        return forward_MPI_Allgatherv_init(s->buffer, s->count, s->type, into, r->counts, r->places,
                                           r->type, call->comm, call->form.info,
                                           call->form.request);
    case CALL_Alltoall:
        return forward_MPI_Alltoall_init(s->buffer, s->count, s->type, into, r->count, r->type,
                                         call->comm, call->form.info, call->form.request);
    case CALL_Alltoallv:
        return forward_MPI_Alltoallv_init(s->buffer, s->counts, s->places, s->type, into, r->counts,
                                          r->places, r->type, call->comm, call->form.info,
                                          call->form.request);
    case CALL_Alltoallw:
        return forward_MPI_Alltoallw_init(s->buffer, s->counts, s->places, s->types, into,
                                          r->counts, r->places, r->types, call->comm,
                                          call->form.info, call->form.request);
    case CALL_Neighbor_allgather:
        return forward_MPI_Neighbor_allgather_init(s->buffer, s->count, s->type, into, r->count,
                                                   r->type, call->comm, call->form.info,
                                                   call->form.request);
    case CALL_Neighbor_allgatherv:
        return forward_MPI_Neighbor_allgatherv_init(s->buffer, s->count, s->type, into, r->counts,
                                                    r->places, r->type, call->comm, call->form.info,
                                                    call->form.request);
    case CALL_Neighbor_alltoall:
        return forward_MPI_Neighbor_alltoall_init(s->buffer, s->count, s->type, into, r->count,
                                                  r->type, call->comm, call->form.info,
                                                  call->form.request);
    case CALL_Neighbor_alltoallv:
        return forward_MPI_Neighbor_alltoallv_init(s->buffer, s->counts, s->places, s->type, into,
                                                   r->counts, r->places, r->type, call->comm,
                                                   call->form.info, call->form.request);
    default:
        return forward_MPI_Neighbor_alltoallw_init(s->buffer, s->counts, s->places.values, s->types,
                                                   into, r->counts, r->places.values, r->types,
                                                   call->comm, call->form.info, call->form.request);
    }
}

static struct kept_handles types_of(const struct blocks *blocks, int count)
{
    if (blocks->kind != TYPED)
        return (struct kept_handles){&blocks->type, 1};
    return (struct kept_handles){blocks->types, blocks->buffer == MPI_IN_PLACE ? 0 : count};
}

static int init_restarted(const struct exchange_call *call)
{
    const word comm = (word)call->comm;
    const bool of_neighbours = is_of_neighbours(call);
    const struct restart restart = {
        start_on_host,
        call,
        sizeof *call,
        offsetof(struct exchange_call, comm),
        {types_of(&call->send, of_neighbours ? destinations(comm) : peers(comm)),
         types_of(&call->receive, of_neighbours ? sources(comm) : peers(comm))},
        NO_HANDLE};
    return restarted_init(&restart, call->form.name, call->comm, call->form.request);
}

int exchange_forward(const struct exchange_call *call, const struct comm *comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (call->form.mode == NONBLOCKING)
        return start_on_host(call, call->form.request);
    if (call->form.mode == PERSISTENT)
        return host.Barrier_init ? init_on_host(call) : init_restarted(call);
    if (!route_to_nonblocking_form(facts_of(comm), is_rooted(call)) ||
        (call->family == CALL_Alltoallw && call->send.buffer == MPI_IN_PLACE &&
         quirks.breaks_ialltoallw_in_place))
        return run_on_host(call);
    return host_finish(start_on_host(call, &request), &request);
}
