/* On a crowded node, one rank that spins in the host starves the others. So there, blocking calls
 * that we do not serve start their nonblocking twins and wait in our loop. With a core for each
 * rank, each wrapper is one test and a jump. */
#include "pmpi/comms.h"
#include "pmpi/errors.h"
#include "pmpi/world.h"

#include <stdlib.h>

#define POLITE(name, nonblocking, crowded, also, parameters, arguments)                            \
    static NEVER_INLINE int polite_##name parameters                                               \
    {                                                                                              \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        return (also) ? world_finish(host()->nonblocking(LIST arguments, &request), &request)      \
                      : host()->name arguments;                                                    \
    }                                                                                              \
    int MPI_##name parameters                                                                      \
    {                                                                                              \
        return unlikely(crowded) ? polite_##name arguments : host()->name arguments;               \
    }                                                                                              \
    ALSO_PMPI(name)

static int received(int started, MPI_Request *request, MPI_Status *status)
{
    return started == MPI_SUCCESS ? world_wait(request, status) : started;
}

/* Returns false if the host's blocking probe should take over. */
static bool probe_politely(int rank, int tag, MPI_Comm comm, MPI_Message *message,
                           MPI_Status *status, int *result)
{
    struct waiter waiter = waiter_for_host();
    do {
        int found;
        *result = message ? host()->Improbe(rank, tag, comm, &found, message, status)
                          : host()->Iprobe(rank, tag, comm, &found, status);
        if (*result != MPI_SUCCESS || found)
            return true;
    } while (waiter_pause(&waiter));
    return false;
}

/* One side of a transfer. */
struct side {
    void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int rank, tag;
};

/* MPICH 4.0 raises a request's error, such as a truncation, on MPI_COMM_WORLD. */
static bool errors_go_astray(MPI_Comm comm)
{
    MPI_Errhandler handlers[2] = {MPI_ERRHANDLER_NULL, MPI_ERRHANDLER_NULL};
    if (comm == MPI_COMM_WORLD || !handle_is(comm, HANDLE_COMM))
        return false;
    host()->Comm_get_errhandler(comm, &handlers[0]);
    host()->Comm_get_errhandler(MPI_COMM_WORLD, &handlers[1]);
    const bool differ = handlers[0] != handlers[1];
    for (size_t i = 0; i < LENGTH(handlers); i++)
        if (handlers[i] != MPI_ERRHANDLER_NULL && !handle_is_builtin(handlers[i]))
            host()->Errhandler_free(&handlers[i]);
    return differ;
}

static int receive_politely(struct side in, MPI_Comm comm, MPI_Status *status)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int result = MPI_SUCCESS;
    /* MPICH sets the status of a receive from nobody only in the blocking call. */
    if (in.rank != MPI_PROC_NULL && status && !errors_go_astray(comm))
        return received(
            host()->Irecv_c(in.buffer, in.count, in.type, in.rank, in.tag, comm, &request),
            &request, status);
    if (in.count >= 0 && handle_is(in.type, HANDLE_TYPE) && status)
        probe_politely(in.rank, in.tag, comm, NULL, MPI_STATUS_IGNORE, &result);
    return result != MPI_SUCCESS
               ? result
               : host()->Recv_c(in.buffer, in.count, in.type, in.rank, in.tag, comm, status);
}

static int send_and_receive(struct side out, struct side in, MPI_Comm comm, MPI_Status *status)
{
    MPI_Request send = MPI_REQUEST_NULL;
    int result = host()->Isend_c(out.buffer, out.count, out.type, out.rank, out.tag, comm, &send);
    if (result != MPI_SUCCESS)
        return result;
    result = receive_politely(in, comm, status);
    const int sent = world_wait(&send, MPI_STATUS_IGNORE);
    return result != MPI_SUCCESS ? result : sent;
}

static int send_and_replace(struct side out, struct side in, MPI_Comm comm, MPI_Status *status)
{
    MPI_Count bytes, packed = 0;
    if (in.count == 0) /* the type need not be valid then */
        return send_and_receive(out, in, comm, status);
    int result = host()->Pack_size_c(in.count, in.type, comm, &bytes);
    if (result != MPI_SUCCESS)
        return result;
    if (!(out.buffer = malloc((size_t)bytes + 1)))
        return fault_on_comm(comm, "MPI_Sendrecv_replace", FAULT_NO_ROOM);
    result = host()->Pack_c(in.buffer, in.count, in.type, out.buffer, bytes, &packed, comm);
    out.count = packed;
    if (result == MPI_SUCCESS)
        result = send_and_receive(out, in, comm, status);
    free(out.buffer);
    return result;
}

/* MPICH's nonblocking all-to-alls go wrong in place, and where two edges join the same ranks. */
static bool twin_is_sound(const void *send, MPI_Comm comm)
{
    int topology = MPI_UNDEFINED, axes = 0;
    if (send == MPI_IN_PLACE || !comm_takes_twins(comm_of(comm), false))
        return false;
    host()->Topo_test(comm, &topology);
    if (topology == MPI_CART)
        host()->Cartdim_get(comm, &axes);
    int sizes[axes + 1], periodic[axes + 1], place[axes + 1];
    if (axes > 0)
        host()->Cart_get(comm, axes, sizes, periodic, place);
    for (int axis = 0; axis < axes; axis++)
        if (periodic[axis] && sizes[axis] <= 2)
            return false;
    return true;
}

// clang-format off
#define SEND(name, nonblocking, Count)                                                             \
    POLITE(name, nonblocking, world.polite, true,                                                  \
           (const void *buffer, Count count, MPI_Datatype type, int rank, int tag, MPI_Comm comm), \
           (buffer, count, type, rank, tag, comm))

#define POINT_TO_POINT(c, Count)                                                                   \
    int MPI_Recv##c(void *buffer, Count count, MPI_Datatype type, int rank, int tag,               \
                    MPI_Comm comm, MPI_Status *status)                                             \
    {                                                                                              \
        if (likely(!world.polite))                                                                 \
            return host()->Recv##c(buffer, count, type, rank, tag, comm, status);                  \
        return receive_politely((struct side){buffer, count, type, rank, tag}, comm, status);      \
    }                                                                                              \
    int MPI_Mrecv##c(void *buffer, Count count, MPI_Datatype type, MPI_Message *message,           \
                     MPI_Status *status)                                                           \
    {                                                                                              \
        if (likely(!world.polite) || !message || *message == MPI_MESSAGE_NO_PROC)                  \
            return host()->Mrecv##c(buffer, count, type, message, status);                         \
        MPI_Request request = MPI_REQUEST_NULL;                                                                       \
        return received(host()->Imrecv##c(buffer, count, type, message, &request), &request,       \
                        status);                                                                   \
    }                                                                                              \
    int MPI_Sendrecv##c(const void *send, Count send_count, MPI_Datatype send_type, int to,        \
                        int send_tag, void *buffer, Count count, MPI_Datatype type, int from,      \
                        int tag, MPI_Comm comm, MPI_Status *status)                                \
    {                                                                                              \
        if (likely(!world.polite))                                                                 \
            return host()->Sendrecv##c(send, send_count, send_type, to, send_tag, buffer, count,   \
                                       type, from, tag, comm, status);                             \
        return send_and_receive((struct side){(void *)send, send_count, send_type, to, send_tag},  \
                                (struct side){buffer, count, type, from, tag}, comm, status);      \
    }                                                                                              \
    int MPI_Sendrecv_replace##c(void *buffer, Count count, MPI_Datatype type, int to,              \
                                int send_tag, int from, int tag, MPI_Comm comm, MPI_Status *status)\
    {                                                                                              \
        if (likely(!world.polite) || !buffer) /* MPICH 4.0 cannot pack from MPI_BOTTOM */          \
            return host()->Sendrecv_replace##c(buffer, count, type, to, send_tag, from, tag, comm, \
                                               status);                                            \
        return send_and_replace((struct side){NULL, 0, MPI_PACKED, to, send_tag},                  \
                                (struct side){buffer, count, type, from, tag}, comm, status);      \
    }                                                                                              \
    ALSO_PMPI(Recv##c);                                                                            \
    ALSO_PMPI(Mrecv##c);                                                                           \
    ALSO_PMPI(Sendrecv##c);                                                                        \
    ALSO_PMPI(Sendrecv_replace##c);                                                                \
    SEND(Send##c, Isend##c, Count);                                                                \
    SEND(Ssend##c, Issend##c, Count);                                                              \
    SEND(Rsend##c, Irsend##c, Count)

POINT_TO_POINT(, int);
POINT_TO_POINT(_c, MPI_Count);

/* The ways in which a collective describes what it sends (s) or receives (r): all ranks alike, with
 * a count and a displacement for each, or with a type for each too. */
#define SAME(x, Count, Aint) Count x##count, MPI_Datatype x##type
#define SAME_ARGUMENTS(x) x##count, x##type
#define EACH(x, Count, Aint) const Count x##counts[], const Aint x##places[], MPI_Datatype x##type
#define EACH_ARGUMENTS(x) x##counts, x##places, x##type
#define TYPED(x, Count, Aint) const Count x##counts[], const Aint x##places[], const MPI_Datatype x##types[]
#define TYPED_ARGUMENTS(x) x##counts, x##places, x##types

/* A nonblocking collective matches no blocking one, so all its ranks must choose alike. */
#define COLLECTIVE(name, nonblocking, Count, Aint, sent, received, also, last, last_arguments)     \
    POLITE(name, nonblocking, world.any_crowded, also,                                             \
           (const void *send, sent(s, Count, Aint), void *receive, received(r, Count, Aint),       \
            LIST last),                                                                            \
           (send, sent##_ARGUMENTS(s), receive, received##_ARGUMENTS(r), LIST last_arguments))
#define ROOTED(...) COLLECTIVE(__VA_ARGS__, comm_takes_twins(comm_of(comm), true), (int root, MPI_Comm comm), (root, comm))
#define ROOTLESS(...) COLLECTIVE(__VA_ARGS__, twin_is_sound(send, comm), (MPI_Comm comm), (comm))

#define COLLECTIVES(c, Count, Aint)                                                                \
    ROOTED(Gather##c, Igather##c, Count, Aint, SAME, SAME);                                        \
    ROOTED(Gatherv##c, Igatherv##c, Count, Aint, SAME, EACH);                                      \
    ROOTED(Scatter##c, Iscatter##c, Count, Aint, SAME, SAME);                                      \
    ROOTED(Scatterv##c, Iscatterv##c, Count, Aint, EACH, SAME);                                    \
    ROOTLESS(Alltoall##c, Ialltoall##c, Count, Aint, SAME, SAME);                                  \
    ROOTLESS(Alltoallv##c, Ialltoallv##c, Count, Aint, EACH, EACH);                                \
    ROOTLESS(Alltoallw##c, Ialltoallw##c, Count, Aint, TYPED, TYPED);                              \
    ROOTLESS(Neighbor_allgather##c, Ineighbor_allgather##c, Count, Aint, SAME, SAME);              \
    ROOTLESS(Neighbor_allgatherv##c, Ineighbor_allgatherv##c, Count, Aint, SAME, EACH);            \
    ROOTLESS(Neighbor_alltoall##c, Ineighbor_alltoall##c, Count, Aint, SAME, SAME);                \
    ROOTLESS(Neighbor_alltoallv##c, Ineighbor_alltoallv##c, Count, Aint, EACH, EACH);              \
    ROOTLESS(Neighbor_alltoallw##c, Ineighbor_alltoallw##c, Count, MPI_Aint, TYPED, TYPED)

COLLECTIVES(, int, int);
COLLECTIVES(_c, MPI_Count, MPI_Aint);
// clang-format on

int MPI_Iprobe(int rank, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    return tested(host()->Iprobe(rank, tag, comm, found, status), found);
}
ALSO_PMPI(Iprobe);

int MPI_Improbe(int rank, int tag, MPI_Comm comm, int *found, MPI_Message *message,
                MPI_Status *status)
{
    return tested(host()->Improbe(rank, tag, comm, found, message, status), found);
}
ALSO_PMPI(Improbe);

int MPI_Probe(int rank, int tag, MPI_Comm comm, MPI_Status *status)
{
    int result;
    if (unlikely(world.polite) && probe_politely(rank, tag, comm, NULL, status, &result))
        return result;
    return host()->Probe(rank, tag, comm, status);
}
ALSO_PMPI(Probe);

int MPI_Mprobe(int rank, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    int result;
    if (unlikely(world.polite) && message &&
        probe_politely(rank, tag, comm, message, status, &result))
        return result;
    return host()->Mprobe(rank, tag, comm, message, status);
}
ALSO_PMPI(Mprobe);
