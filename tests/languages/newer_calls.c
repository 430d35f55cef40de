/* A portable program finds newer calls by their symbols, and uses those that are there. With the
 * library loaded all of them are, so each must work, whichever MPI this is compiled for. It runs on
 * two ranks, and stands alone since the harness needs MPICH's ABI. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define FIND(variable, name) (*(void **)&(variable) = find(name))

static int rank, peer;

static void fail(int line, const char *what)
{
    fprintf(stderr, "FAILED on rank %d, line %d: %s\n", rank, line, what);
    exit(EXIT_FAILURE);
}

static void *find(const char *name)
{
    void *function = dlsym(dlopen(NULL, RTLD_LAZY), name);
    if (!function)
        fail(0, name);
    return function;
}

static void large_counts_of_messages_and_reductions(void)
{
    int (*send)(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
    int (*receive)(void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Status *);
    int (*allreduce)(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm);
    int values[2] = {rank + 1, 10 * rank}, got[2] = {0};
    FIND(send, "MPI_Send_c"), FIND(receive, "PMPI_Recv_c"), FIND(allreduce, "MPI_Allreduce_c");
    CHECK(send(values, 2, MPI_INT, peer, 3, WORLD) == MPI_SUCCESS);
    CHECK(receive(got, 2, MPI_INT, peer, 3, WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(got[0] == peer + 1 && got[1] == 10 * peer);
    CHECK(allreduce(values, got, 2, MPI_INT, MPI_SUM, WORLD) == MPI_SUCCESS);
    CHECK(got[0] == 3 && got[1] == 10);
}

static void nonblocking_exchanges(void)
{
    enum { COUNT = 50000 };
    int (*exchange)(const void *, int, MPI_Datatype, int, int, void *, int, MPI_Datatype, int, int,
                    MPI_Comm, MPI_Request *);
    int (*replace)(void *, int, MPI_Datatype, int, int, int, int, MPI_Comm, MPI_Request *);
    static int sent[COUNT], got[COUNT];
    MPI_Request request;
    FIND(exchange, "MPI_Isendrecv"), FIND(replace, "MPI_Isendrecv_replace");
    for (int count = 2; count <= COUNT; count += COUNT - 2) {
        for (int i = 0; i < count; i++)
            sent[i] = count + 2 * i + rank;
        CHECK(exchange(sent, count, MPI_INT, peer, 4, got, count, MPI_INT, peer, 4, WORLD,
                       &request) == MPI_SUCCESS);
        CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
        for (int i = 0; i < count; i++)
            CHECK(got[i] == count + 2 * i + peer);
        CHECK(replace(got, count, MPI_INT, peer, 5, peer, 5, WORLD, &request) == MPI_SUCCESS);
        CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
        for (int i = 0; i < count; i++)
            CHECK(got[i] == sent[i]);
    }
}

/* The buffer holds one message, so the second needs the flush to have emptied it and kept it. */
static void the_buffer_is_flushed_and_detached(void)
{
    enum { COUNT = 50000 };
    int (*flush)(void), (*detach)(void *, MPI_Count *);
    static int values[COUNT];
    static char buffer[sizeof values + MPI_BSEND_OVERHEAD];
    void *detached = NULL;
    MPI_Count bytes = -1;
    FIND(flush, "MPI_Buffer_flush"), FIND(detach, "MPI_Buffer_detach_c");
    MPI_Buffer_attach(buffer, sizeof buffer);
    for (int round = 1; round <= 2; round++) {
        if (rank == 0) {
            values[COUNT - 1] = round;
            CHECK(MPI_Bsend(values, COUNT, MPI_INT, 1, 6, WORLD) == MPI_SUCCESS);
            CHECK(flush() == MPI_SUCCESS);
        } else {
            MPI_Recv(values, COUNT, MPI_INT, 0, 6, WORLD, MPI_STATUS_IGNORE);
            CHECK(values[COUNT - 1] == round);
        }
    }
    CHECK(detach(&detached, &bytes) == MPI_SUCCESS);
    CHECK(detached == buffer && bytes == (MPI_Count)sizeof buffer);
}

static void a_count_that_no_int_holds(void)
{
    int (*bcast)(void *, MPI_Count, MPI_Datatype, int, MPI_Comm);
    const MPI_Count count = ((MPI_Count)1 << 31) + 5;
    char *bytes = calloc((size_t)count + 1, 1);
    CHECK(bytes);
    FIND(bcast, "MPI_Bcast_c");
    bytes[0] = bytes[count - 1] = bytes[count] = (char)(7 + rank);
    CHECK(bcast(bytes, count, MPI_CHAR, 0, WORLD) == MPI_SUCCESS);
    CHECK(bytes[0] == 7 && bytes[count - 1] == 7 && bytes[count] == 7 + rank);
    free(bytes);
}

static void arrays_of_large_counts(void)
{
    int (*gatherv)(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                   const MPI_Aint *, MPI_Datatype, int, MPI_Comm);
    int (*neighbours)(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                      const MPI_Aint *, MPI_Datatype, MPI_Comm);
    const MPI_Count counts[] = {1, 1}, *ignored = (const MPI_Count *)8;
    const MPI_Aint places[] = {2, 0};
    int mine = 5 + rank, all[3] = {0};
    MPI_Comm line;
    FIND(gatherv, "MPI_Gatherv_c"), FIND(neighbours, "MPI_Neighbor_allgatherv_c");
    CHECK(gatherv(&mine, 1, MPI_INT, all, rank ? counts : ignored, places, MPI_INT, 1, WORLD) == 0);
    CHECK(rank == 0 || (all[0] == 6 && all[1] == 0 && all[2] == 5));
    MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
    all[0] = all[2] = 0;
    CHECK(neighbours(&mine, 1, MPI_INT, all, counts, places, MPI_INT, line) == MPI_SUCCESS);
    CHECK(all[0] == (rank ? 0 : 6) && all[2] == (rank ? 5 : 0));
    MPI_Comm_free(&line);
}

static void persistent_collectives(void)
{
    int (*init)(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Info,
                MPI_Request *);
    int mine, sum;
    MPI_Request request;
    FIND(init, "MPI_Allreduce_init_c");
    CHECK(init(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request) == MPI_SUCCESS);
    for (int round = 0; round < 3; round++) {
        mine = round + rank;
        MPI_Start(&request);
        MPI_Waitall(1, &request, &(MPI_Status){0});
        CHECK(sum == 2 * round + 1);
    }
    MPI_Request_free(&request);
}

static void persistent_all_to_alls(void)
{
    int (*init)(const void *, int, MPI_Datatype, void *, int, MPI_Datatype, MPI_Comm, MPI_Info,
                MPI_Request *);
    int sent[2], got[2];
    MPI_Request request;
    FIND(init, "MPI_Alltoall_init");
    CHECK(init(sent, 1, MPI_INT, got, 1, MPI_INT, WORLD, MPI_INFO_NULL, &request) == MPI_SUCCESS);
    for (int round = 0; round < 3; round++) {
        for (int to = 0; to < 2; to++)
            sent[to] = 100 * round + 10 * rank + to;
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(got[0] == 100 * round + rank && got[1] == 100 * round + 10 + rank);
    }
    MPI_Request_free(&request);
}

/* Collectives between two groups are forwarded. A host without persistent ones has room for 1,024,
 * and the next must be refused: on a shared communicator it would be matched with another. */
static void many_persistent_collectives_start_in_any_order_or_are_refused(void)
{
    enum { LIMIT = 1024, WANTED = LIMIT + 4 };
    int (*init)(void *, int, MPI_Datatype, int, MPI_Comm, MPI_Info, MPI_Request *);
    static int values[WANTED];
    static MPI_Request requests[WANTED];
    static MPI_Status statuses[WANTED];
    const int root = rank == 0 ? MPI_ROOT : 0;
    int made = 0, code = MPI_SUCCESS, class;
    MPI_Comm between;
    FIND(init, "MPI_Bcast_init");
    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, peer, 7, &between);
    MPI_Comm_set_errhandler(between, MPI_ERRORS_RETURN);
    while (made < WANTED && (code = init(&values[made], 1, MPI_INT, root, between, MPI_INFO_NULL,
                                         &requests[made])) == MPI_SUCCESS)
        made++;
    MPI_Error_class(code, &class);
    CHECK(made == WANTED || (made == LIMIT && class == MPI_ERR_OTHER));

    /* One that is freed makes room for another. */
    MPI_Request_free(&requests[0]);
    CHECK(init(values, 1, MPI_INT, root, between, MPI_INFO_NULL, requests) == MPI_SUCCESS);
    for (int i = 0; i < made; i++)
        values[i] = rank == 0 ? i + 1 : 0;
    for (int i = 0; i < made; i++)
        CHECK(MPI_Start(&requests[rank == 0 ? i : made - 1 - i]) == MPI_SUCCESS);
    CHECK(MPI_Waitall(made, requests, statuses) == MPI_SUCCESS);
    for (int i = 0; i < made; i++) {
        CHECK(values[i] == i + 1);
        MPI_Request_free(&requests[i]);
    }
    MPI_Comm_free(&between);
}

static void nonblocking_all_to_alls_with_large_counts(void)
{
    int (*start)(const void *, const MPI_Count *, const MPI_Aint *, MPI_Datatype, void *,
                 const MPI_Count *, const MPI_Aint *, MPI_Datatype, MPI_Comm, MPI_Request *);
    const MPI_Count counts[] = {1, 1};
    const MPI_Aint from[] = {0, 1}, to[] = {2, 0};
    int sent[2] = {10 * rank + 1, 10 * rank + 2}, got[3] = {0};
    MPI_Request request;
    FIND(start, "MPI_Ialltoallv_c");
    CHECK(start(sent, counts, from, MPI_INT, got, counts, to, MPI_INT, WORLD, &request) == 0);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    CHECK(got[0] == 11 + rank && got[1] == 0 && got[2] == 1 + rank);
}

static void looks_at_requests(void)
{
    int (*all)(int, const MPI_Request *, int *, MPI_Status *);
    int (*any)(int, const MPI_Request *, int *, int *, MPI_Status *);
    int (*some)(int, const MPI_Request *, int *, int *, MPI_Status *);
    int (*is_complete)(MPI_Request), ended, index, indices[3], got[2];
    MPI_Request requests[3] = {MPI_REQUEST_NULL};
    MPI_Status statuses[3];
    FIND(all, "MPI_Request_get_status_all"), FIND(any, "MPI_Request_get_status_any");
    FIND(some, "MPI_Request_get_status_some"), FIND(is_complete, "MPIX_Request_is_complete");
    for (int tag = 1; tag <= 2; tag++)
        MPI_Irecv(&got[tag - 1], 1, MPI_INT, peer, tag, WORLD, &requests[tag]);
    CHECK(any(3, requests, &index, &ended, statuses) == MPI_SUCCESS && !ended);
    MPI_Barrier(WORLD);
    MPI_Send(&rank, 1, MPI_INT, peer, 2, WORLD);
    while (any(3, requests, &index, &ended, statuses) == MPI_SUCCESS && !ended)
        continue;
    CHECK(index == 2 && statuses[0].MPI_TAG == 2);
    CHECK(is_complete(requests[2]) && !is_complete(requests[1]));
    CHECK(some(3, requests, &ended, indices, statuses) == 0 && ended == 1 && indices[0] == 2);
    CHECK(all(3, requests, &ended, statuses) == MPI_SUCCESS && !ended);
    MPI_Barrier(WORLD);
    MPI_Send(&rank, 1, MPI_INT, peer, 1, WORLD);
    while (all(3, requests, &ended, statuses) == MPI_SUCCESS && !ended)
        continue;
    CHECK(statuses[1].MPI_TAG == 1 && statuses[2].MPI_SOURCE == peer);
    MPI_Waitall(3, requests, statuses);
}

static void an_extension_sees_an_unfinished_collective(void)
{
    int (*is_complete)(MPI_Request), one = 1, sum = 0;
    MPI_Request request;
    FIND(is_complete, "MPIX_Request_is_complete");
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank == 0) {
        CHECK(!is_complete(request));
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == 2);
}

static void newer_constructors(void)
{
    int (*from_group)(MPI_Group, const char *, MPI_Info, MPI_Errhandler, MPI_Comm *);
    int (*idup)(MPI_Comm, MPI_Info, MPI_Comm *, MPI_Request *), sum;
    MPI_Group group;
    MPI_Comm first, second;
    MPI_Request request;
    FIND(from_group, "MPI_Comm_create_from_group"), FIND(idup, "MPI_Comm_idup_with_info");
    MPI_Comm_group(WORLD, &group);
    CHECK(from_group(group, "a tag", MPI_INFO_NULL, MPI_ERRORS_RETURN, &first) == MPI_SUCCESS);
    CHECK(idup(first, MPI_INFO_NULL, &second, &request) == MPI_SUCCESS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, second);
    CHECK(sum == 1);
    MPI_Comm_free(&second);
    MPI_Comm_free(&first);
    MPI_Group_free(&group);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    large_counts_of_messages_and_reductions();
    nonblocking_exchanges();
    the_buffer_is_flushed_and_detached();
    arrays_of_large_counts();
    persistent_collectives();
    persistent_all_to_alls();
    many_persistent_collectives_start_in_any_order_or_are_refused();
    nonblocking_all_to_alls_with_large_counts();
    looks_at_requests();
    an_extension_sees_an_unfinished_collective();
    newer_constructors();
    if (argc > 1)
        a_count_that_no_int_holds();
    if (rank == 0)
        puts("all calls work");
    return MPI_Finalize();
}
