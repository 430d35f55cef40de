/* Messages stay within their communicator, however it was made and whenever it is freed. */
#include "messages.h"

enum { MOST_COMMS = 20 };

static MPI_Comm between_halves(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(ring.comm, ring.rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, ring.comm, 1 - ring.rank % 2, 99, &inter);
    MPI_Comm_free(&half);
    return inter;
}

/* Each has all the ranks of the ring. Returns how many there are. */
static int construct_in_every_way(MPI_Comm *comms)
{
    const MPI_Comm parent = ring.comm;
    MPI_Comm *made = comms;
    MPI_Request request;
    MPI_Group group;
    int one = 1, no_edges[ring.size];
    memset(no_edges, 0, sizeof no_edges);
    MPI_Comm_group(parent, &group);
    MPI_Comm_dup(parent, made++);
    MPI_Comm_dup_with_info(parent, MPI_INFO_NULL, made++);
    MPI_Comm_idup(parent, made++, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_idup_with_info(made[-1], MPI_INFO_NULL, made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    made++;
    MPI_Comm_split(parent, 0, -ring.rank, made++);
    MPI_Comm_dup(made[-1], made);
    made++;
    MPI_Comm_create(parent, group, made++);
    MPI_Comm_create_group(parent, group, 0, made++);
    MPI_Comm_create_from_group(group, "messages", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, made++);
    MPI_Cart_create(parent, 1, &ring.size, &one, false, made++);
    MPI_Cart_sub(made[-1], &one, made);
    made++;
    MPI_Graph_create(parent, ring.size, no_edges, no_edges, false, made++);
    MPI_Dist_graph_create_adjacent(parent, 1, &ring.previous, &one, 1, &ring.next, &one,
                                   MPI_INFO_NULL, false, made++);
    MPI_Dist_graph_create(parent, 1, &ring.rank, &one, &ring.next, &one, MPI_INFO_NULL, false,
                          made++);
    if (ring.route == SERVED) /* otherwise it may have fewer ranks */
        MPI_Comm_split_type(parent, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, made++);
    if (ring.size > 1) {
        MPI_Comm inter = between_halves();
        MPI_Intercomm_merge(inter, ring.rank % 2 == 0, made++);
        MPI_Comm_free(&inter);
    }
    MPI_Group_free(&group);
    return (int)(made - comms);
}

static void communicators_of_every_constructor_keep_their_messages_apart(void)
{
    MPI_Comm comms[MOST_COMMS] = {ring.comm};
    MPI_Request requests[MOST_COMMS];
    int out[MOST_COMMS], previous[MOST_COMMS];
    const int count = 1 + construct_in_every_way(comms + 1);
    for (int i = 0; i < count; i++) {
        int rank;
        test_context("communicator %d", i);
        MPI_Comm_rank(comms[i], &rank);
        previous[i] = (rank + ring.size - 1) % ring.size;
        out[i] = 100 * i + rank;
        MPI_Isend(&out[i], 1, MPI_INT, (rank + 1) % ring.size, 0, comms[i], &requests[i]);
        CHECK_ROUTE("MPI_Isend");
    }
    for (int i = count - 1; i >= 0; i--) {
        MPI_Status status;
        int in;
        test_context("communicator %d", i);
        MPI_Recv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], &status);
        CHECK_EQUAL(in, 100 * i + previous[i]);
        CHECK_STATUS(&status, previous[i], 0, sizeof in);
        finish(requests[i], MPI_STATUS_IGNORE);
        if (i > 0)
            MPI_Comm_free(&comms[i]);
    }
    CHECK_ROUTE("MPI_Recv");
    MPI_Barrier(ring.comm);
}

static void communicators_of_one_rank_keep_their_messages_apart(void)
{
    MPI_Comm comms[3] = {MPI_COMM_SELF};
    MPI_Comm_dup(MPI_COMM_SELF, &comms[1]);
    MPI_Comm_split(MPI_COMM_SELF, 0, 0, &comms[2]);
    for (int i = 0; i < LENGTH(comms); i++)
        MPI_Send(&i, 1, MPI_INT, 0, 0, comms[i]);
    for (int i = LENGTH(comms) - 1, in; i >= 0; i--) {
        MPI_Recv(&in, 1, MPI_INT, 0, 0, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(in, i);
        if (i > 0)
            MPI_Comm_free(&comms[i]);
    }
    CHECK_ROUTE("MPI_Send");
}

static void messages_between_groups_are_the_hosts(void)
{
    if (ring.size == 1)
        return;
    MPI_Comm inter = between_halves();
    int in = -1;
    if ((ring.rank ^ 1) < ring.size) {
        MPI_Sendrecv(&ring.rank, 1, MPI_INT, ring.rank / 2, 0, &in, 1, MPI_INT, ring.rank / 2, 0,
                     inter, MPI_STATUS_IGNORE);
        CHECK_EQUAL(in, ring.rank ^ 1);
        CHECK_CALLS("MPI_Sendrecv", FORWARDED);
    }
    MPI_Comm_free(&inter);
}

static int errors_handled, handled_class;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    errors_handled++;
    handled_class = class_of(*code);
}

/* The handlers of the world and of the ring stay fatal. */
static void a_freed_communicator_delivers_and_reports_truncation(void)
{
    unsigned char *out = patterned(STREAMED, ring.rank), *in = blank(STREAMED), *cut = blank(8);
    MPI_Comm comm, successor;
    MPI_Errhandler handler;
    MPI_Request requests[4];
    MPI_Comm_dup(ring.comm, &comm);
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Irecv(in, STREAMED, MPI_BYTE, ring.previous, 0, comm, &requests[0]);
    MPI_Send_init(out, STREAMED, MPI_BYTE, ring.next, 0, comm, &requests[1]);
    MPI_Isend(out, 9, MPI_BYTE, ring.next, 1, comm, &requests[2]);
    MPI_Irecv(cut, 8, MPI_BYTE, ring.previous, 1, comm, &requests[3]);
    MPI_Comm_free(&comm);

    int value = ring.rank;
    MPI_Comm_dup(ring.comm, &successor);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, ring.next, 0, ring.previous, 0, successor,
                         MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, ring.previous);
    MPI_Start(&requests[1]);
    for (int i = 0; i < 3; i++)
        finish(requests[i], MPI_STATUS_IGNORE);
    CHECK(received_exactly(in, STREAMED, ring.previous));
    errors_handled = 0;
    CHECK_CLASS(MPI_Wait(&requests[3], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK(errors_handled == 1 && handled_class == MPI_ERR_TRUNCATE);
    CHECK(all_bytes_are(cut + 8, MARGIN, FILLER));
    CHECK_ROUTE("MPI_Irecv");
    MPI_Comm_free(&successor);
    free(out);
    free(in);
    free(cut);
}

void communicator_cases(void)
{
    RUN(communicators_of_every_constructor_keep_their_messages_apart);
    RUN_IF_SERVED(communicators_of_one_rank_keep_their_messages_apart);
    RUN(messages_between_groups_are_the_hosts);
    RUN_IF_SERVED(a_freed_communicator_delivers_and_reports_truncation);
}

/* ---- Callbacks of MPI_Finalize ---- */

static int callbacks_due;

static void exchange_and_free(MPI_Comm *comm)
{
    int sender = -1;
    MPI_Sendrecv(&world_rank, 1, MPI_INT, next_rank(), 0, &sender, 1, MPI_INT, previous_rank(), 0,
                 *comm, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sender, previous_rank());
    MPI_Comm_free(comm);
}

static int exchange_while_deleting(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)extra;
    if (value)
        exchange_and_free(value);
    forget_calls();
    for (int i = 0; i < LENGTH(typical_lengths); i++) {
        const int bytes = typical_lengths[i];
        unsigned char *out = patterned(bytes, world_rank), *in = blank(bytes);
        MPI_Request request;
        MPI_Irecv(in, bytes, MPI_BYTE, previous_rank(), 0, MPI_COMM_WORLD, &request);
        MPI_Ssend(out, bytes, MPI_BYTE, next_rank(), 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(received_exactly(in, bytes, previous_rank()));
        free(out);
        free(in);
    }
    CHECK_ROUTE("MPI_Ssend");
    callbacks_due--;
    return MPI_SUCCESS;
}

static void finalize_callbacks_may_send(void)
{
    static MPI_Comm unused; /* until the world's callback, and on all ranks but the first */
    MPI_Comm parent;
    int key, found;
    MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &parent);
    MPI_Comm_dup(parent, &unused);
    MPI_Comm_free(&parent);
    if (world_rank == 0)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, unused, &found, MPI_STATUS_IGNORE);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, exchange_while_deleting, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &unused);
    MPI_Comm_free_keyval(&key);
    callbacks_due = host_is("Open MPI v5") ? 1 : 2; /* which drops the attributes of the world */
}

void finalize_cases(void)
{
    RUN(finalize_callbacks_may_send);
}

void check_finalize_callbacks(void)
{
    CHECK_EQUAL(callbacks_due, 0);
}
