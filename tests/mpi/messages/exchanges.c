/* A send and a receive in one call. */
#include "messages.h"

enum { SENDRECV, SENDRECV_REPLACE, ISENDRECV, ISENDRECV_REPLACE, CALLS };
static const char *const names[CALLS] = {"MPI_Sendrecv", "MPI_Sendrecv_replace", "MPI_Isendrecv",
                                         "MPI_Isendrecv_replace"};

struct exchange {
    int call;
    bool large_count;
    int to, from;
};

/* What `data` holds is sent, and replaced by what is received. */
static void run(struct exchange how, unsigned char *data, size_t span, int count, MPI_Datatype type,
                MPI_Status *status)
{
    const MPI_Comm comm = ring.comm;
    const int to = how.to, from = how.from, tag = 4;
    void *out = memcpy(allocate(span), data, span);
    MPI_Request request = MPI_REQUEST_NULL;
    test_context("%s%s of %d", names[how.call], how.large_count ? "_c" : "", count);
    if (how.call == SENDRECV && how.large_count)
        MPI_Sendrecv_c(out, count, type, to, tag, data, count, type, from, tag, comm, status);
    else if (how.call == SENDRECV)
        MPI_Sendrecv(out, count, type, to, tag, data, count, type, from, tag, comm, status);
    else if (how.call == SENDRECV_REPLACE && how.large_count)
        MPI_Sendrecv_replace_c(data, count, type, to, tag, from, tag, comm, status);
    else if (how.call == SENDRECV_REPLACE)
        MPI_Sendrecv_replace(data, count, type, to, tag, from, tag, comm, status);
    else if (how.call == ISENDRECV && how.large_count)
        MPI_Isendrecv_c(out, count, type, to, tag, data, count, type, from, tag, comm, &request);
    else if (how.call == ISENDRECV)
        MPI_Isendrecv(out, count, type, to, tag, data, count, type, from, tag, comm, &request);
    else if (how.large_count)
        MPI_Isendrecv_replace_c(data, count, type, to, tag, from, tag, comm, &request);
    else
        MPI_Isendrecv_replace(data, count, type, to, tag, from, tag, comm, &request);
    finish(request, status);
    CHECK_ROUTE(names[how.call]);
    free(out);
}

/* MPICH 4.0 leaves the status of a nonblocking exchange empty. */
static void shift(int to, int from)
{
    for (int turn = 0; turn < 2 * CALLS * LENGTH(typical_lengths); turn++) {
        const int bytes = typical_lengths[turn / (2 * CALLS)], call = turn / 2 % CALLS;
        unsigned char *data = patterned(bytes, turn + ring.rank);
        MPI_Status status;
        run((struct exchange){call, turn % 2, to, from}, data, bytes, bytes, MPI_BYTE, &status);
        CHECK(received_exactly(data, bytes, turn + (from == MPI_PROC_NULL ? ring.rank : from)));
        if (from == MPI_PROC_NULL)
            CHECK_STATUS(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
        else if (ring.route == SERVED || call < ISENDRECV)
            CHECK_STATUS(&status, from, 4, bytes);
        free(data);
    }
}

static void exchanges_shift_round_the_ring(void)
{
    shift(ring.next, ring.previous);
}

static void exchanges_shift_along_a_line(void)
{
    shift(ring.next == 0 ? MPI_PROC_NULL : ring.next,
          ring.rank == 0 ? MPI_PROC_NULL : ring.previous);
}

static void a_rank_exchanges_with_itself(void)
{
    shift(ring.rank, ring.rank);
}

static void exchanges_leave_the_gaps_of_a_type_alone(void)
{
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    for (int turn = 0; turn < CALLS * LENGTH(typical_lengths); turn++) {
        const int count = typical_lengths[turn / CALLS] / (int)sizeof(int);
        const size_t span = 2 * sizeof(int) * count;
        int *data = allocate(span);
        for (int i = 0; i < 2 * count; i++)
            data[i] = i + ring.rank;
        run((struct exchange){turn % CALLS, false, ring.next, ring.previous}, (unsigned char *)data,
            span, count, spaced, MPI_STATUS_IGNORE);
        for (int i = 0; i < 2 * count; i++)
            CHECK_EQUAL(data[i], i + (i % 2 ? ring.rank : ring.previous));
        free(data);
    }
    MPI_Type_free(&spaced);
}

void exchange_cases(void)
{
    RUN(exchanges_shift_round_the_ring);
    RUN_IF_SERVED(exchanges_shift_along_a_line);
    RUN(a_rank_exchanges_with_itself);
    RUN_IF_SERVED(exchanges_leave_the_gaps_of_a_type_alone);
}
