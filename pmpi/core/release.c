#include "pmpi/core/release.h"

#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/core/mistakes.h"

#include <stdlib.h>

/* Every rank has entered MPI_Init by now, so greetings take no longer than a barrier that has to
 * open its connections. */
#define PATIENCE 4000000000u
#define PATIENCE_PER_RANK 1000000u

struct census {
    struct census_record {
        uint64_t release;
        bool reports; /* only release 1.0 sets it */
        char unused[190];
        bool greets; /* release 1.0 has a zero here */
    } own, *all;     /* NULL until it has started */
    MPI_Request request;
    uint64_t due;
};

static bool release_1_0_reports;

static void census_start(struct census *census)
{
    if (!(census->all = malloc((size_t)world.size * sizeof *census->all)))
        die_without_memory(MPI_COMM_WORLD);
    host.Iallgather(&census->own, sizeof census->own, MPI_BYTE, census->all, sizeof census->own,
                    MPI_BYTE, world.everyone, &census->request);
}

static bool census_finds_release_1_0(struct census *census)
{
    int ended = false;
    if (!census->all && nanoseconds() > census->due)
        census_start(census);
    if (census->request != MPI_REQUEST_NULL)
        host.Test(&census->request, &ended, MPI_STATUS_IGNORE);
    bool found = false;
    for (int rank = 0; ended && rank < world.size; rank++) {
        found |= !census->all[rank].greets;
        release_1_0_reports |= census->all[rank].reports;
    }
    return found;
}

/* Returns true if all ranks greet, and false if some run release 1.0. */
static bool greet(struct census *census)
{
    for (long distance = 1; distance < world.size; distance *= 2) {
        const int to = (int)((world.rank + distance) % world.size);
        const int from = (int)((world.rank - distance + world.size) % world.size);
        struct waiter waiter = waiter_for_host();
        MPI_Request send;
        int found;
        host.Isend(NULL, 0, MPI_BYTE, to, GREETING_TAG, world.everyone, &send);
        host.Request_free(&send);
        while (host.Iprobe(from, GREETING_TAG, world.everyone, &found, MPI_STATUS_IGNORE), !found) {
            if (census_finds_release_1_0(census))
                return false;
            warn_if_ranks_are_absent(world.rank, world.size);
            waiter_pause(&waiter);
        }
        host.Recv(NULL, 0, MPI_BYTE, from, GREETING_TAG, world.everyone, MPI_STATUS_IGNORE);
    }
    return true;
}

bool releases_agree(void)
{
    enum { HIGHEST, LOWEST_NEGATED, CENSUS_STARTED, ANSWERS };
    const uint64_t release = hash_bytes(HASH_START, SHMLANE_VERSION, strlen(SHMLANE_VERSION)) >> 1;
    struct census census = {.own = {.release = release, .greets = true},
                            .request = MPI_REQUEST_NULL,
                            .due = nanoseconds() + PATIENCE +
                                   (uint64_t)world.size * PATIENCE_PER_RANK};
    bool agree = greet(&census);
    if (agree) {
        /* Not on `everyone`, where the census may be one collective ahead on some ranks. */
        int64_t answers[ANSWERS] = {(int64_t)release, -(int64_t)release, census.all != NULL};
        MPI_Request request = MPI_REQUEST_NULL;
        host_finish(host.Iallreduce(MPI_IN_PLACE, answers, ANSWERS, MPI_INT64_T, MPI_MAX,
                                    MPI_COMM_WORLD, &request),
                    &request);
        if (answers[CENSUS_STARTED] && !census.all)
            census_start(&census);
        host_wait(&census.request, MPI_STATUS_IGNORE);
        agree = answers[HIGHEST] == -answers[LOWEST_NEGATED];
    }
    free(census.all);
    return agree;
}

void releases_part(void)
{
    enum { NUMBERS_OF_1_0 = 64 * 28 }; /* its calls, and its counters for each */
    static uint64_t zeros[NUMBERS_OF_1_0], sums[NUMBERS_OF_1_0];
    MPI_Request request = MPI_REQUEST_NULL;
    if (release_1_0_reports)
        host_finish(host.Ireduce(zeros, sums, NUMBERS_OF_1_0, MPI_UINT64_T, MPI_SUM, 0,
                                 world.everyone, &request),
                    &request);
}
