/* The algorithm `host`. usage: host_algorithm forced | tuned | tuned-and-checked | reproducible
 * The tuned jobs read ../tuning-with-host. At most 4 ranks. */
#include "harness.h"

#include <ctype.h>
#include <shmlane.h>
#include <stdio.h>
#include <string.h>

#pragma weak shmlane_call_served

enum { MOST_RANKS = 4, MOST_INTS = 1200, LAST_OURS = 96, LAST_HOSTS = 960 };
enum form { BLOCKING, NONBLOCKING, PERSISTENT };
enum kind {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN,
    EXSCAN,
    ALLGATHER,
    ALLGATHERV,
    GATHER,
    SCATTER,
    ALLTOALL,
    GATHERV,
    SCATTERV,
    ALLTOALLV,
    KINDS
};
static const char *const names[KINDS] = {
    "barrier",  "bcast",   "reduce",    "allreduce",  "reduce_scatter", "reduce_scatter_block",
    "scan",     "exscan",  "allgather", "allgatherv", "gather",         "scatter",
    "alltoall", "gatherv", "scatterv",  "alltoallv"};

static const char *mode;
static int in[MOST_INTS], out[MOST_INTS], counts[MOST_RANKS], places[MOST_RANKS];

#define IN_FORM(Name, name, ...)                                                                   \
    (form == BLOCKING      ? MPI_##Name(__VA_ARGS__, comm)                                         \
     : form == NONBLOCKING ? MPI_I##name(__VA_ARGS__, comm, request)                               \
                           : MPI_##Name##_init(__VA_ARGS__, comm, MPI_INFO_NULL, request))

/* The whole vector, or all blocks together, have `total` ints. The root is rank 0. */
static int issue(enum kind kind, enum form form, int total, MPI_Comm comm, MPI_Request *request)
{
    const int block = total / world_size;
    switch (kind) {
    case BARRIER:
        return form == BLOCKING      ? MPI_Barrier(comm)
               : form == NONBLOCKING ? MPI_Ibarrier(comm, request)
                                     : MPI_Barrier_init(comm, MPI_INFO_NULL, request);
    case BCAST:
        return IN_FORM(Bcast, bcast, world_rank ? out : in, total, MPI_INT, 0);
    case REDUCE:
        return IN_FORM(Reduce, reduce, in, out, total, MPI_INT, MPI_SUM, 0);
    case ALLREDUCE:
        return IN_FORM(Allreduce, allreduce, in, out, total, MPI_INT, MPI_SUM);
    case REDUCE_SCATTER:
        return IN_FORM(Reduce_scatter, reduce_scatter, in, out, counts, MPI_INT, MPI_SUM);
    case REDUCE_SCATTER_BLOCK:
        return IN_FORM(Reduce_scatter_block, reduce_scatter_block, in, out, block, MPI_INT,
                       MPI_SUM);
    case SCAN:
        return IN_FORM(Scan, scan, in, out, total, MPI_INT, MPI_SUM);
    case EXSCAN:
        return IN_FORM(Exscan, exscan, in, out, total, MPI_INT, MPI_SUM);
    case ALLGATHER:
        return IN_FORM(Allgather, allgather, in, block, MPI_INT, out, block, MPI_INT);
    case ALLGATHERV:
        return IN_FORM(Allgatherv, allgatherv, in, block, MPI_INT, out, counts, places, MPI_INT);
    case GATHER:
        return IN_FORM(Gather, gather, in, block, MPI_INT, out, world_rank ? 0 : block, MPI_INT, 0);
    case SCATTER:
        return IN_FORM(Scatter, scatter, in, world_rank ? 0 : block, MPI_INT, out, block, MPI_INT,
                       0);
    case ALLTOALL:
        return IN_FORM(Alltoall, alltoall, in, block, MPI_INT, out, block, MPI_INT);
    case GATHERV:
        return IN_FORM(Gatherv, gatherv, in, block, MPI_INT, out, counts, places, MPI_INT, 0);
    case SCATTERV:
        return IN_FORM(Scatterv, scatterv, in, counts, places, MPI_INT, out, block, MPI_INT, 0);
    default:
        return IN_FORM(Alltoallv, alltoallv, in, counts, places, MPI_INT, out, counts, places,
                       MPI_INT);
    }
}

/* Of element `index` over the ranks from `first` up to but excluding `end`. */
static int sum_of_inputs(int first, int end, int index)
{
    int sum = 0;
    for (int rank = first; rank < end; rank++)
        sum += 10000 * (rank + 1) + index;
    return sum;
}

/* Returns -1 where this rank gets nothing. */
static int expected_at(enum kind kind, int total, int index)
{
    const int block = total / world_size, from = index / block, own = world_rank * block;
    switch (kind) {
    case BCAST:
        return world_rank ? sum_of_inputs(0, 1, index) : -1;
    case REDUCE:
    case ALLREDUCE:
        return kind == REDUCE && world_rank ? -1 : sum_of_inputs(0, world_size, index);
    case REDUCE_SCATTER:
    case REDUCE_SCATTER_BLOCK:
        return from ? -1 : sum_of_inputs(0, world_size, own + index);
    case SCAN:
        return sum_of_inputs(0, world_rank + 1, index);
    case EXSCAN:
        return world_rank ? sum_of_inputs(0, world_rank, index) : -1;
    case ALLGATHER:
    case ALLGATHERV:
        return sum_of_inputs(from, from + 1, index % block);
    case GATHER:
    case GATHERV:
        return world_rank ? -1 : sum_of_inputs(from, from + 1, index % block);
    case SCATTER:
    case SCATTERV:
        return from ? -1 : sum_of_inputs(0, 1, own + index);
    case ALLTOALL:
    case ALLTOALLV:
        return sum_of_inputs(from, from + 1, own + index % block);
    default:
        return -1;
    }
}

static void check_call(enum kind kind, enum form form, int total, MPI_Comm comm, enum route route)
{
    char name[48];
    snprintf(name, sizeof name, "MPI_%s%s%s", form == NONBLOCKING ? "I" : "", names[kind],
             form == PERSISTENT ? "_init" : "");
    name[4] = (char)toupper(name[4]);
    test_context("%s of %d ints", name, total);
    for (int i = 0; i < total; i++) {
        in[i] = sum_of_inputs(world_rank, world_rank + 1, i);
        out[i] = 0;
    }
    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = total / world_size;
        places[rank] = rank * counts[rank];
    }
    MPI_Request request = MPI_REQUEST_NULL;
    forget_calls();
    CHECK_SUCCESS(issue(kind, form, total, comm, &request));
    CHECK_CALLS(name, route);
    if (form == PERSISTENT)
        MPI_Start(&request);
    CHECK_SUCCESS(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (form == PERSISTENT)
        MPI_Request_free(&request);
    for (int i = 0; i < total; i++)
        if (expected_at(kind, total, i) >= 0)
            CHECK_EQUAL(out[i], expected_at(kind, total, i));

    int served;
    const char *reason;
    CHECK_SUCCESS(
        shmlane_call_served(name, comm, total * (MPI_Count)sizeof(int), &served, &reason));
    CHECK_EQUAL(served, route == SERVED);
    CHECK(served || strcmp(reason, "the chosen algorithm is host") == 0);
}

static void check_all(MPI_Comm comm, enum route (*route_of)(enum kind, int bytes))
{
    static const int totals[] = {12, 24, 36, 240, 252, MOST_INTS};
    for (enum kind kind = 0; kind < KINDS; kind++)
        for (enum form form = BLOCKING; form <= PERSISTENT; form++)
            for (int i = 0; i < LENGTH(totals); i++)
                check_call(kind, form, totals[i], comm,
                           route_of(kind, totals[i] * (int)sizeof(int)));
}

static enum route by_setting(enum kind kind, int bytes)
{
    if (kind == BARRIER || strcmp(mode, "forced") == 0)
        return FORWARDED;
    const bool has_length =
        kind < GATHERV && kind != GATHER && kind != SCATTER && strcmp(mode, "tuned") == 0;
    return has_length && bytes > LAST_OURS && bytes <= LAST_HOSTS ? FORWARDED : SERVED;
}

static void the_setting_decides_the_route_of_every_form(void)
{
    check_all(MPI_COMM_WORLD, by_setting);
    CHECK_COMM(MPI_COMM_WORLD, strcmp(mode, "forced") == 0 ? FORWARDED : SERVED);
}

static enum route by_key(enum kind kind, int bytes)
{
    (void)bytes;
    return kind == BCAST || kind == GATHER || kind == GATHERV ? FORWARDED : SERVED;
}

static void a_communicators_key_overrides_the_setting(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    set_comm_info(comm, "shmlane_algorithm", "flat,bcast=host,gather=host");
    check_all(comm, by_key);
    MPI_Comm_free(&comm);
}

/* By its own count, each rank would take another route. */
static void uneven_counts_do_not_split_the_ranks(void)
{
    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = rank % 2 ? 30 : 1;
        places[rank] = 30 * rank;
    }
    in[0] = world_rank;
    MPI_Gatherv(in, counts[world_rank], MPI_INT, out, counts, places, MPI_INT, 0, MPI_COMM_WORLD);
    CHECK_CALLS("MPI_Gatherv", by_setting(GATHERV, 0));
    for (int rank = 0; world_rank == 0 && rank < world_size; rank++)
        CHECK_EQUAL(out[places[rank]], rank);
}

static void reproducible_sums_stay_ours(void)
{
    double sum = 1;
    int count = 1;
    MPI_Request request;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, world_size * world_size);
    CHECK_CALLS("MPI_Allreduce", SERVED);
    CHECK_CALLS("MPI_Iallreduce", SERVED);
    forget_calls();
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(count, world_size);
    CHECK_CALLS("MPI_Allreduce", FORWARDED);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    CHECK(argc == 2 && world_size <= MOST_RANKS);
    mode = argv[1];
    if (strcmp(mode, "reproducible") == 0) {
        RUN(reproducible_sums_stay_ours);
    } else {
        RUN(the_setting_decides_the_route_of_every_form);
        RUN(a_communicators_key_overrides_the_setting);
        RUN(uneven_counts_do_not_split_the_ranks);
    }
    return test_finalize();
}
