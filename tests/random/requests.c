/* Steps made of collectives: alone, or many outstanding and completed in every way. */
#include "collective.h"
#include "draw.h"
#include "harness.h"

#include <sched.h>

enum { OUTSTANDING = MAX_COLLECTIVES - 1, BLOCKING_SLOT = OUTSTANDING, MESSAGES = 2 };
enum { MAX_REQUESTS = OUTSTANDING + MESSAGES };

enum method { WAIT, TEST, GET_STATUS, WAITALL, TESTALL, WAITANY, TESTANY, WAITSOME, TESTSOME };

void step_blocking(const struct team *team)
{
    uint64_t common = draw_apart(0);
    struct collective *call = collective_issue(team, BLOCKING, BLOCKING_SLOT, NULL);
    collective_check(call);
    collective_free(call);
    draw_from(common);
}

/* One call of MPI. Returns how many requests it completed, and lists them. The first three methods
 * try only `next`; `pending` marks the requests that are yet to be reported. */
static int try_to_complete(enum method method, MPI_Request *requests, int count, int next,
                           const bool *pending, int *completed)
{
    MPI_Status statuses[MAX_REQUESTS];
    int done = 1;
    completed[0] = next;
    if (method == GET_STATUS)
        MPI_Request_get_status(requests[next], &done, statuses);
    if (method == WAIT || (method == GET_STATUS && done))
        MPI_Wait(&requests[next], statuses);
    else if (method == TEST)
        MPI_Test(&requests[next], &done, statuses);
    else if (method == WAITALL)
        MPI_Waitall(count, requests, statuses);
    else if (method == TESTALL)
        MPI_Testall(count, requests, &done, statuses);
    else if (method == WAITANY)
        MPI_Waitany(count, requests, completed, statuses);
    else if (method == TESTANY)
        MPI_Testany(count, requests, completed, &done, statuses);
    else if (method == WAITSOME)
        MPI_Waitsome(count, requests, &done, completed, statuses);
    else if (method == TESTSOME)
        MPI_Testsome(count, requests, &done, completed, statuses);
    CHECK_THAT(done >= 0, "method %d found no active request", method);
    if (done && (method == WAITALL || method == TESTALL)) {
        done = 0;
        for (int i = 0; i < count; i++)
            if (pending[i])
                completed[done++] = i;
    }
    return done;
}

/* Each result is checked as soon as MPI reports its request, while the others are pending. */
static void complete(MPI_Request *requests, struct collective **calls, const bool *persistent,
                     bool *pending, int count)
{
    uint64_t common = draw_apart((uint64_t)world_rank);
    enum method method = draw_below(TESTSOME + 1);
    /* On persistent collectives of its own, MPICH's MPI_Testall fails, and MPICH 4.0 reports
     * inactive ones as completed. */
    for (int i = 0; i < count && method > WAITALL; i++)
        if (persistent[i] && !collective_is_ours(calls[i]))
            method = WAITALL;
    int order[MAX_REQUESTS], completed[MAX_REQUESTS] = {0};
    draw_order(order, count);
    for (int place = 0; place < count; place++) {
        while (pending[order[place]]) {
            int done = try_to_complete(method, requests, count, order[place], pending, completed);
            if (!done && host_only())
                sched_yield();
            for (int i = 0; i < done; i++) {
                int index = completed[i];
                CHECK_THAT(index >= 0 && index < count && pending[index],
                           "method %d reported request %d, which is not active", method, index);
                CHECK_EQUAL(requests[index] != MPI_REQUEST_NULL, persistent[index]);
                pending[index] = false;
                if (calls[index])
                    collective_check(calls[index]);
            }
        }
    }
    draw_from(common);
}

/* Each rank starts them in an order of its own. */
static void start_persistent(MPI_Request *requests, const bool *persistent, bool *pending,
                             int count)
{
    uint64_t common = draw_apart((uint64_t)world_rank);
    int order[MAX_REQUESTS], chosen_count = 0;
    MPI_Request chosen[MAX_REQUESTS];
    draw_order(order, count);
    for (int i = 0; i < count; i++) {
        if (persistent[order[i]]) {
            chosen[chosen_count++] = requests[order[i]];
            pending[order[i]] = true;
        }
    }
    if (one_in(2))
        MPI_Startall(chosen_count, chosen);
    else
        for (int i = 0; i < chosen_count; i++)
            MPI_Start(&chosen[i]);
    draw_from(common);
}

void step_outstanding(const struct team *teams, int team_count, void (*meanwhile)(void))
{
    MPI_Request requests[MAX_REQUESTS];
    struct collective *calls[MAX_REQUESTS] = {0};
    bool persistent[MAX_REQUESTS] = {0}, pending[MAX_REQUESTS] = {0};
    int count = 1 + (int)draw_below(one_in(3) ? OUTSTANDING : 3);
    for (int i = 0; i < count; i++) {
        const struct team *team = &teams[draw_below((size_t)team_count)];
        persistent[i] = one_in(3);
        pending[i] = !persistent[i];
        uint64_t common = draw_apart(0);
        calls[i] =
            collective_issue(team, persistent[i] ? PERSISTENT : NONBLOCKING, i, &requests[i]);
        draw_from(common);
    }

    /* Messages share the arrays. Across nodes, or with p2p disabled, theirs are the host's. */
    int left = (world_rank + world_size - 1) % world_size, received = left;
    if (one_in(3)) {
        received = -1;
        MPI_Irecv(&received, 1, MPI_INT, left, 0, MPI_COMM_WORLD, &requests[count]);
        pending[count++] = true;
        MPI_Issend(&world_rank, 1, MPI_INT, (world_rank + 1) % world_size, 0, MPI_COMM_WORLD,
                   &requests[count]);
        pending[count++] = true;
    }

    for (size_t round = 0, rounds = 1 + draw_below(3); round < rounds; round++) {
        for (int i = 0; i < count && round > 0; i++)
            if (persistent[i])
                collective_refill(calls[i]);
        start_persistent(requests, persistent, pending, count);
        if (one_in(3))
            meanwhile();
        complete(requests, calls, persistent, pending, count);
    }
    CHECK_EQUAL(received, left);
    for (int i = 0; i < count; i++) {
        if (persistent[i])
            MPI_Request_free(&requests[i]);
        if (calls[i])
            collective_free(calls[i]);
    }
}
