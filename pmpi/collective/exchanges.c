/* The collectives that move data, which stay with the host. Where a node is oversubscribed they
 * start their nonblocking forms and wait in our loop. */
#include "p2p/p2p.h"
#include "pmpi/abi/quirks.h"
#include "pmpi/comm/comm.h"
#include "pmpi/core/host_wait.h"

enum { ROOTLESS, ROOTED };

static bool yields(MPI_Comm comm, bool has_root)
{
    return unlikely(world.yield_in_host_collectives) &&
           route_to_nonblocking_form(facts_of(comm_of(comm)), has_root);
}

/* Whose data a rank needs: that of one rank, or of all whose count is not 0. */
struct sources {
    int only_at; /* if not EVERYONE, the other ranks need none */
    int rank;    /* or EVERYONE */
    MPI_Count count;
    struct numbers counts; /* if they differ */
};

static NEVER_INLINE void await_sources(const struct comm *comm, struct sources sources)
{
    enum { PATIENCE = 500000 }; /* after which a helper's wake-up adds little */
    for (int rank = 0; rank < comm->size; rank++) {
        const MPI_Count count =
            sources.counts.values ? number_at(sources.counts, rank) : sources.count;
        if (count > 0 && (sources.rank == EVERYONE || sources.rank == rank) &&
            !team_await_arrival(comm->team, rank, PATIENCE))
            return;
    }
}

/* While a rank is in the host, only its helper moves its messages, which takes 50 to 100 us to
 * start. So one with messages pending stays in our loop until those that it will wait for have
 * come. */
ALWAYS_INLINE MPI_Comm entered(MPI_Comm handle, struct sources sources)
{
    const struct comm *comm = comm_known(handle);
    if (!comm_is_served_on_node(comm) || !world.has_channels)
        return handle;
    team_arrive(comm->team);
    if ((sources.only_at == EVERYONE || sources.only_at == comm->rank) && p2p_has_pending())
        await_sources(comm, sources);
    return handle;
}

static struct sources from_all(int only_at, MPI_Count count)
{
    return (struct sources){only_at, EVERYONE, .count = count};
}

static struct sources from_each(int only_at, struct numbers counts)
{
    return (struct sources){only_at, EVERYONE, .counts = counts};
}

static struct sources from_root(int root, MPI_Count count)
{
    return (struct sources){EVERYONE, root, .count = count};
}

int wrap_MPI_Gather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                    MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTED))
        return forward_MPI_Gather(send, send_count, send_type, receive, count, type, root,
                                  entered(comm, from_all(root, count)));
    return host_finish(forward_MPI_Igather(send, send_count, send_type, receive, count, type, root,
                                           comm, &request),
                       &request);
}

int wrap_MPI_Gatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                     struct numbers counts, struct numbers places, MPI_Datatype type, int root,
                     MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTED))
        return forward_MPI_Gatherv(send, send_count, send_type, receive, counts, places, type, root,
                                   entered(comm, from_each(root, counts)));
    return host_finish(forward_MPI_Igatherv(send, send_count, send_type, receive, counts, places,
                                            type, root, comm, &request),
                       &request);
}

int wrap_MPI_Scatter(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                     MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTED))
        return forward_MPI_Scatter(send, send_count, send_type, receive, count, type, root,
                                   entered(comm, from_root(root, count)));
    return host_finish(forward_MPI_Iscatter(send, send_count, send_type, receive, count, type, root,
                                            comm, &request),
                       &request);
}

int wrap_MPI_Scatterv(const void *send, struct numbers send_counts, struct numbers send_places,
                      MPI_Datatype send_type, void *receive, MPI_Count count, MPI_Datatype type,
                      int root, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTED))
        return forward_MPI_Scatterv(send, send_counts, send_places, send_type, receive, count, type,
                                    root, entered(comm, from_root(root, count)));
    return host_finish(forward_MPI_Iscatterv(send, send_counts, send_places, send_type, receive,
                                             count, type, root, comm, &request),
                       &request);
}

int wrap_MPI_Alltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                      MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTLESS))
        return forward_MPI_Alltoall(send, send_count, send_type, receive, count, type,
                                    entered(comm, from_all(EVERYONE, count)));
    return host_finish(
        forward_MPI_Ialltoall(send, send_count, send_type, receive, count, type, comm, &request),
        &request);
}

int wrap_MPI_Alltoallv(const void *send, struct numbers send_counts, struct numbers send_places,
                       MPI_Datatype send_type, void *receive, struct numbers counts,
                       struct numbers places, MPI_Datatype type, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTLESS))
        return forward_MPI_Alltoallv(send, send_counts, send_places, send_type, receive, counts,
                                     places, type, entered(comm, from_each(EVERYONE, counts)));
    return host_finish(forward_MPI_Ialltoallv(send, send_counts, send_places, send_type, receive,
                                              counts, places, type, comm, &request),
                       &request);
}

int wrap_MPI_Alltoallw(const void *send, struct numbers send_counts, struct numbers send_places,
                       const MPI_Datatype *send_types, void *receive, struct numbers counts,
                       struct numbers places, const MPI_Datatype *types, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTLESS) || (send == MPI_IN_PLACE && quirks.breaks_ialltoallw_in_place))
        return forward_MPI_Alltoallw(send, send_counts, send_places, send_types, receive, counts,
                                     places, types, entered(comm, from_each(EVERYONE, counts)));
    return host_finish(forward_MPI_Ialltoallw(send, send_counts, send_places, send_types, receive,
                                              counts, places, types, comm, &request),
                       &request);
}

int wrap_MPI_Neighbor_allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                                void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTLESS))
        return forward_MPI_Neighbor_allgather(send, send_count, send_type, receive, count, type,
                                              comm);
    return host_finish(forward_MPI_Ineighbor_allgather(send, send_count, send_type, receive, count,
                                                       type, comm, &request),
                       &request);
}

int wrap_MPI_Neighbor_allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                                 void *receive, struct numbers counts, struct numbers places,
                                 MPI_Datatype type, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTLESS))
        return forward_MPI_Neighbor_allgatherv(send, send_count, send_type, receive, counts, places,
                                               type, comm);
    return host_finish(forward_MPI_Ineighbor_allgatherv(send, send_count, send_type, receive,
                                                        counts, places, type, comm, &request),
                       &request);
}

int wrap_MPI_Neighbor_alltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                               void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTLESS))
        return forward_MPI_Neighbor_alltoall(send, send_count, send_type, receive, count, type,
                                             comm);
    return host_finish(forward_MPI_Ineighbor_alltoall(send, send_count, send_type, receive, count,
                                                      type, comm, &request),
                       &request);
}

int wrap_MPI_Neighbor_alltoallv(const void *send, struct numbers send_counts,
                                struct numbers send_places, MPI_Datatype send_type, void *receive,
                                struct numbers counts, struct numbers places, MPI_Datatype type,
                                MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTLESS))
        return forward_MPI_Neighbor_alltoallv(send, send_counts, send_places, send_type, receive,
                                              counts, places, type, comm);
    return host_finish(forward_MPI_Ineighbor_alltoallv(send, send_counts, send_places, send_type,
                                                       receive, counts, places, type, comm,
                                                       &request),
                       &request);
}

int wrap_MPI_Neighbor_alltoallw(const void *send, struct numbers send_counts,
                                const MPI_Aint *send_places, const MPI_Datatype *send_types,
                                void *receive, struct numbers counts, const MPI_Aint *places,
                                const MPI_Datatype *types, MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!yields(comm, ROOTLESS))
        return forward_MPI_Neighbor_alltoallw(send, send_counts, send_places, send_types, receive,
                                              counts, places, types, comm);
    return host_finish(forward_MPI_Ineighbor_alltoallw(send, send_counts, send_places, send_types,
                                                       receive, counts, places, types, comm,
                                                       &request),
                       &request);
}
