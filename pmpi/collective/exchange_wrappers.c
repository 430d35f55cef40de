/* The gathers, scatters, all-to-alls and neighbourhood collectives, each in its blocking,
 * nonblocking and persistent form. */
#include "pmpi/collective/exchange_alone.h"
#include "pmpi/collective/exchange_blocking.h"
#include "pmpi/collective/exchange_forward.h"
#include "pmpi/collective/exchange_plan.h"
#include "pmpi/collective/exchange_request.h"
#include "pmpi/collective/exchange_shortcut.h"
#include "pmpi/core/report.h"

static NEVER_INLINE int serve_or_forward(const struct exchange_call *call)
{
    struct comm *comm = comm_of(call->comm);
    enum reason reason = route(call_facts[call->form.name].service, facts_of(comm), 0);
    if (!reason && !is_of_neighbours(call) &&
        unlikely(host_choice_is_possible(comm, collective_of(call->pattern))) &&
        host_choice_holds(comm, collective_of(call->pattern), exchange_common_bytes(call, comm)))
        reason = REASON_ALGORITHM;
    if (unlikely(reason)) {
        report_forwarded(reason);
        return exchange_forward(call, comm);
    }
    return call->form.mode == BLOCKING ? exchange_run_blocking(call, comm)
                                       : exchange_make_request(call, comm);
}

ALWAYS_INLINE int run(struct form form, enum call_name family, enum pattern pattern,
                      struct blocks send, struct blocks receive, int root, MPI_Comm comm)
{
    if (form.mode == BLOCKING && pattern <= ALLTOALL && send.kind == UNIFORM &&
        receive.kind == UNIFORM && exchange_try_shortcut(pattern, send, receive, root, comm))
        return progress_tick();
    if (pattern <= ALLTOALL && receive.kind != TYPED &&
        exchange_try_alone(form, pattern, send, receive, root, comm))
        return progress_tick();
    return serve_or_forward(
        &(struct exchange_call){form, family, pattern, root, comm, send, receive});
}

ALWAYS_INLINE struct blocks uniform(const void *buffer, MPI_Count count, MPI_Datatype type)
{
    return (struct blocks){UNIFORM, .buffer = buffer, .count = count, .type = type};
}

ALWAYS_INLINE struct blocks varied(const void *buffer, struct numbers counts, struct numbers places,
                                   MPI_Datatype type)
{
    return (struct blocks){VARIED, .buffer = buffer, .counts = counts, .places = places,
                           .type = type};
}

ALWAYS_INLINE struct blocks typed(const void *buffer, struct numbers counts, struct numbers places,
                                  const MPI_Datatype *types)
{
    return (struct blocks){TYPED, .buffer = buffer, .counts = counts, .places = places,
                           .types = types};
}

ALWAYS_INLINE struct numbers addresses(const MPI_Aint *places)
{
    return (struct numbers){places, true};
}

/* ---- Gathers and scatters ---- */

int wrap_MPI_Gather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                    MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return run(blocking(CALL_Gather), CALL_Gather, GATHER, uniform(send, send_count, send_type),
               uniform(receive, count, type), root, comm);
}

int wrap_MPI_Igather(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                     MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm,
                     MPI_Request *request)
{
    return run(nonblocking(CALL_Igather, request), CALL_Gather, GATHER,
               uniform(send, send_count, send_type), uniform(receive, count, type), root, comm);
}

int wrap_MPI_Gather_init(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                         void *receive, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm,
                         MPI_Info info, MPI_Request *request)
{
    return run(persistent(CALL_Gather_init, info, request), CALL_Gather, GATHER,
               uniform(send, send_count, send_type), uniform(receive, count, type), root, comm);
}

int wrap_MPI_Gatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                     struct numbers counts, struct numbers places, MPI_Datatype type, int root,
                     MPI_Comm comm)
{
    return run(blocking(CALL_Gatherv), CALL_Gatherv, GATHER, uniform(send, send_count, send_type),
               varied(receive, counts, places, type), root, comm);
}

int wrap_MPI_Igatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                      struct numbers counts, struct numbers places, MPI_Datatype type, int root,
                      MPI_Comm comm, MPI_Request *request)
{
    return run(nonblocking(CALL_Igatherv, request), CALL_Gatherv, GATHER,
               uniform(send, send_count, send_type), varied(receive, counts, places, type), root,
               comm);
}

int wrap_MPI_Gatherv_init(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                          void *receive, struct numbers counts, struct numbers places,
                          MPI_Datatype type, int root, MPI_Comm comm, MPI_Info info,
                          MPI_Request *request)
{
    return run(persistent(CALL_Gatherv_init, info, request), CALL_Gatherv, GATHER,
               uniform(send, send_count, send_type), varied(receive, counts, places, type), root,
               comm);
}

int wrap_MPI_Scatter(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                     MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return run(blocking(CALL_Scatter), CALL_Scatter, SCATTER, uniform(send, send_count, send_type),
               uniform(receive, count, type), root, comm);
}

int wrap_MPI_Iscatter(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                      MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm,
                      MPI_Request *request)
{
    return run(nonblocking(CALL_Iscatter, request), CALL_Scatter, SCATTER,
               uniform(send, send_count, send_type), uniform(receive, count, type), root, comm);
}

int wrap_MPI_Scatter_init(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                          void *receive, MPI_Count count, MPI_Datatype type, int root,
                          MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return run(persistent(CALL_Scatter_init, info, request), CALL_Scatter, SCATTER,
               uniform(send, send_count, send_type), uniform(receive, count, type), root, comm);
}

int wrap_MPI_Scatterv(const void *send, struct numbers send_counts, struct numbers send_places,
                      MPI_Datatype send_type, void *receive, MPI_Count count, MPI_Datatype type,
                      int root, MPI_Comm comm)
{
    return run(blocking(CALL_Scatterv), CALL_Scatterv, SCATTER,
               varied(send, send_counts, send_places, send_type), uniform(receive, count, type),
               root, comm);
}

int wrap_MPI_Iscatterv(const void *send, struct numbers send_counts, struct numbers send_places,
                       MPI_Datatype send_type, void *receive, MPI_Count count, MPI_Datatype type,
                       int root, MPI_Comm comm, MPI_Request *request)
{
    return run(nonblocking(CALL_Iscatterv, request), CALL_Scatterv, SCATTER,
               varied(send, send_counts, send_places, send_type), uniform(receive, count, type),
               root, comm);
}

int wrap_MPI_Scatterv_init(const void *send, struct numbers send_counts, struct numbers send_places,
                           MPI_Datatype send_type, void *receive, MPI_Count count,
                           MPI_Datatype type, int root, MPI_Comm comm, MPI_Info info,
                           MPI_Request *request)
{
    return run(persistent(CALL_Scatterv_init, info, request), CALL_Scatterv, SCATTER,
               varied(send, send_counts, send_places, send_type), uniform(receive, count, type),
               root, comm);
}

/* ---- Allgathers and all-to-alls ---- */

int wrap_MPI_Allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                       void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    return run(blocking(CALL_Allgather), CALL_Allgather, ALLGATHER,
               uniform(send, send_count, send_type), uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Iallgather(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                        void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm,
                        MPI_Request *request)
{
    return run(nonblocking(CALL_Iallgather, request), CALL_Allgather, ALLGATHER,
               uniform(send, send_count, send_type), uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Allgather_init(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                            void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm,
                            MPI_Info info, MPI_Request *request)
{
    return run(persistent(CALL_Allgather_init, info, request), CALL_Allgather, ALLGATHER,
               uniform(send, send_count, send_type), uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                        void *receive, struct numbers counts, struct numbers places,
                        MPI_Datatype type, MPI_Comm comm)
{
    return run(blocking(CALL_Allgatherv), CALL_Allgatherv, ALLGATHER,
               uniform(send, send_count, send_type), varied(receive, counts, places, type),
               EVERYONE, comm);
}

int wrap_MPI_Iallgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                         void *receive, struct numbers counts, struct numbers places,
                         MPI_Datatype type, MPI_Comm comm, MPI_Request *request)
{
    return run(nonblocking(CALL_Iallgatherv, request), CALL_Allgatherv, ALLGATHER,
               uniform(send, send_count, send_type), varied(receive, counts, places, type),
               EVERYONE, comm);
}

int wrap_MPI_Allgatherv_init(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                             void *receive, struct numbers counts, struct numbers places,
                             MPI_Datatype type, MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return run(persistent(CALL_Allgatherv_init, info, request), CALL_Allgatherv, ALLGATHER,
               uniform(send, send_count, send_type), varied(receive, counts, places, type),
               EVERYONE, comm);
}

int wrap_MPI_Alltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type, void *receive,
                      MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    return run(blocking(CALL_Alltoall), CALL_Alltoall, ALLTOALL,
               uniform(send, send_count, send_type), uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Ialltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                       void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm,
                       MPI_Request *request)
{
    return run(nonblocking(CALL_Ialltoall, request), CALL_Alltoall, ALLTOALL,
               uniform(send, send_count, send_type), uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Alltoall_init(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                           void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm,
                           MPI_Info info, MPI_Request *request)
{
    return run(persistent(CALL_Alltoall_init, info, request), CALL_Alltoall, ALLTOALL,
               uniform(send, send_count, send_type), uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Alltoallv(const void *send, struct numbers send_counts, struct numbers send_places,
                       MPI_Datatype send_type, void *receive, struct numbers counts,
                       struct numbers places, MPI_Datatype type, MPI_Comm comm)
{
    return run(blocking(CALL_Alltoallv), CALL_Alltoallv, ALLTOALL,
               varied(send, send_counts, send_places, send_type),
               varied(receive, counts, places, type), EVERYONE, comm);
}

int wrap_MPI_Ialltoallv(const void *send, struct numbers send_counts, struct numbers send_places,
                        MPI_Datatype send_type, void *receive, struct numbers counts,
                        struct numbers places, MPI_Datatype type, MPI_Comm comm,
                        MPI_Request *request)
{
    return run(nonblocking(CALL_Ialltoallv, request), CALL_Alltoallv, ALLTOALL,
               varied(send, send_counts, send_places, send_type),
               varied(receive, counts, places, type), EVERYONE, comm);
}

int wrap_MPI_Alltoallv_init(const void *send, struct numbers send_counts,
                            struct numbers send_places, MPI_Datatype send_type, void *receive,
                            struct numbers counts, struct numbers places, MPI_Datatype type,
                            MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return run(persistent(CALL_Alltoallv_init, info, request), CALL_Alltoallv, ALLTOALL,
               varied(send, send_counts, send_places, send_type),
               varied(receive, counts, places, type), EVERYONE, comm);
}

int wrap_MPI_Alltoallw(const void *send, struct numbers send_counts, struct numbers send_places,
                       const MPI_Datatype *send_types, void *receive, struct numbers counts,
                       struct numbers places, const MPI_Datatype *types, MPI_Comm comm)
{
    return run(blocking(CALL_Alltoallw), CALL_Alltoallw, ALLTOALL,
               typed(send, send_counts, send_places, send_types),
               typed(receive, counts, places, types), EVERYONE, comm);
}

int wrap_MPI_Ialltoallw(const void *send, struct numbers send_counts, struct numbers send_places,
                        const MPI_Datatype *send_types, void *receive, struct numbers counts,
                        struct numbers places, const MPI_Datatype *types, MPI_Comm comm,
                        MPI_Request *request)
{
    return run(nonblocking(CALL_Ialltoallw, request), CALL_Alltoallw, ALLTOALL,
               typed(send, send_counts, send_places, send_types),
               typed(receive, counts, places, types), EVERYONE, comm);
}

int wrap_MPI_Alltoallw_init(const void *send, struct numbers send_counts,
                            struct numbers send_places, const MPI_Datatype *send_types,
                            void *receive, struct numbers counts, struct numbers places,
                            const MPI_Datatype *types, MPI_Comm comm, MPI_Info info,
                            MPI_Request *request)
{
    return run(persistent(CALL_Alltoallw_init, info, request), CALL_Alltoallw, ALLTOALL,
               typed(send, send_counts, send_places, send_types),
               typed(receive, counts, places, types), EVERYONE, comm);
}

/* ---- Neighbourhoods ---- */

int wrap_MPI_Neighbor_allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                                void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    return run(blocking(CALL_Neighbor_allgather), CALL_Neighbor_allgather, NEIGHBOUR_ALLGATHER,
               uniform(send, send_count, send_type), uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Ineighbor_allgather(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                                 void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm,
                                 MPI_Request *request)
{
    return run(nonblocking(CALL_Ineighbor_allgather, request), CALL_Neighbor_allgather,
               NEIGHBOUR_ALLGATHER, uniform(send, send_count, send_type),
               uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Neighbor_allgather_init(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                                     void *receive, MPI_Count count, MPI_Datatype type,
                                     MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return run(persistent(CALL_Neighbor_allgather_init, info, request), CALL_Neighbor_allgather,
               NEIGHBOUR_ALLGATHER, uniform(send, send_count, send_type),
               uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Neighbor_allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                                 void *receive, struct numbers counts, struct numbers places,
                                 MPI_Datatype type, MPI_Comm comm)
{
    return run(blocking(CALL_Neighbor_allgatherv), CALL_Neighbor_allgatherv, NEIGHBOUR_ALLGATHER,
               uniform(send, send_count, send_type), varied(receive, counts, places, type),
               EVERYONE, comm);
}

int wrap_MPI_Ineighbor_allgatherv(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                                  void *receive, struct numbers counts, struct numbers places,
                                  MPI_Datatype type, MPI_Comm comm, MPI_Request *request)
{
    return run(nonblocking(CALL_Ineighbor_allgatherv, request), CALL_Neighbor_allgatherv,
               NEIGHBOUR_ALLGATHER, uniform(send, send_count, send_type),
               varied(receive, counts, places, type), EVERYONE, comm);
}

int wrap_MPI_Neighbor_allgatherv_init(const void *send, MPI_Count send_count,
                                      MPI_Datatype send_type, void *receive, struct numbers counts,
                                      struct numbers places, MPI_Datatype type, MPI_Comm comm,
                                      MPI_Info info, MPI_Request *request)
{
    return run(persistent(CALL_Neighbor_allgatherv_init, info, request), CALL_Neighbor_allgatherv,
               NEIGHBOUR_ALLGATHER, uniform(send, send_count, send_type),
               varied(receive, counts, places, type), EVERYONE, comm);
}

int wrap_MPI_Neighbor_alltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                               void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm)
{
    return run(blocking(CALL_Neighbor_alltoall), CALL_Neighbor_alltoall, NEIGHBOUR_ALLTOALL,
               uniform(send, send_count, send_type), uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Ineighbor_alltoall(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                                void *receive, MPI_Count count, MPI_Datatype type, MPI_Comm comm,
                                MPI_Request *request)
{
    return run(nonblocking(CALL_Ineighbor_alltoall, request), CALL_Neighbor_alltoall,
               NEIGHBOUR_ALLTOALL, uniform(send, send_count, send_type),
               uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Neighbor_alltoall_init(const void *send, MPI_Count send_count, MPI_Datatype send_type,
                                    void *receive, MPI_Count count, MPI_Datatype type,
                                    MPI_Comm comm, MPI_Info info, MPI_Request *request)
{
    return run(persistent(CALL_Neighbor_alltoall_init, info, request), CALL_Neighbor_alltoall,
               NEIGHBOUR_ALLTOALL, uniform(send, send_count, send_type),
               uniform(receive, count, type), EVERYONE, comm);
}

int wrap_MPI_Neighbor_alltoallv(const void *send, struct numbers send_counts,
                                struct numbers send_places, MPI_Datatype send_type, void *receive,
                                struct numbers counts, struct numbers places, MPI_Datatype type,
                                MPI_Comm comm)
{
    return run(blocking(CALL_Neighbor_alltoallv), CALL_Neighbor_alltoallv, NEIGHBOUR_ALLTOALL,
               varied(send, send_counts, send_places, send_type),
               varied(receive, counts, places, type), EVERYONE, comm);
}

int wrap_MPI_Ineighbor_alltoallv(const void *send, struct numbers send_counts,
                                 struct numbers send_places, MPI_Datatype send_type, void *receive,
                                 struct numbers counts, struct numbers places, MPI_Datatype type,
                                 MPI_Comm comm, MPI_Request *request)
{
    return run(nonblocking(CALL_Ineighbor_alltoallv, request), CALL_Neighbor_alltoallv,
               NEIGHBOUR_ALLTOALL, varied(send, send_counts, send_places, send_type),
               varied(receive, counts, places, type), EVERYONE, comm);
}

int wrap_MPI_Neighbor_alltoallv_init(const void *send, struct numbers send_counts,
                                     struct numbers send_places, MPI_Datatype send_type,
                                     void *receive, struct numbers counts, struct numbers places,
                                     MPI_Datatype type, MPI_Comm comm, MPI_Info info,
                                     MPI_Request *request)
{
    return run(persistent(CALL_Neighbor_alltoallv_init, info, request), CALL_Neighbor_alltoallv,
               NEIGHBOUR_ALLTOALL, varied(send, send_counts, send_places, send_type),
               varied(receive, counts, places, type), EVERYONE, comm);
}

int wrap_MPI_Neighbor_alltoallw(const void *send, struct numbers send_counts,
                                const MPI_Aint *send_places, const MPI_Datatype *send_types,
                                void *receive, struct numbers counts, const MPI_Aint *places,
                                const MPI_Datatype *types, MPI_Comm comm)
{
    return run(blocking(CALL_Neighbor_alltoallw), CALL_Neighbor_alltoallw, NEIGHBOUR_ALLTOALL,
               typed(send, send_counts, addresses(send_places), send_types),
               typed(receive, counts, addresses(places), types), EVERYONE, comm);
}

int wrap_MPI_Ineighbor_alltoallw(const void *send, struct numbers send_counts,
                                 const MPI_Aint *send_places, const MPI_Datatype *send_types,
                                 void *receive, struct numbers counts, const MPI_Aint *places,
                                 const MPI_Datatype *types, MPI_Comm comm, MPI_Request *request)
{
    return run(nonblocking(CALL_Ineighbor_alltoallw, request), CALL_Neighbor_alltoallw,
               NEIGHBOUR_ALLTOALL, typed(send, send_counts, addresses(send_places), send_types),
               typed(receive, counts, addresses(places), types), EVERYONE, comm);
}

int wrap_MPI_Neighbor_alltoallw_init(const void *send, struct numbers send_counts,
                                     const MPI_Aint *send_places, const MPI_Datatype *send_types,
                                     void *receive, struct numbers counts, const MPI_Aint *places,
                                     const MPI_Datatype *types, MPI_Comm comm, MPI_Info info,
                                     MPI_Request *request)
{
    return run(persistent(CALL_Neighbor_alltoallw_init, info, request), CALL_Neighbor_alltoallw,
               NEIGHBOUR_ALLTOALL, typed(send, send_counts, addresses(send_places), send_types),
               typed(receive, counts, addresses(places), types), EVERYONE, comm);
}
