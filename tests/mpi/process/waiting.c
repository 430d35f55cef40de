/* usage: waiting [without-io-uring]
 * A long wait costs no CPU, ends when it should, and is not disturbed by signals. */
#include "support/system.h"
#include "support/workload.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

static const double NAP = 0.6;
static volatile sig_atomic_t signals_seen;

/* Rank 0 is late for `wait`. A rank that spun or yielded would use up to the whole nap. */
static void check_sleeps_in(void (*wait)(void))
{
    beacons_reset();
    if (world_rank == 0) {
        sleep_seconds(NAP);
        beacon_raise();
    }
    double before = cpu_seconds();
    wait();
    double used = cpu_seconds() - before;
    CHECK(beacon_is_raised(0));
    CHECK_THAT(used < NAP / 5, "waiting for %g s took %g s of CPU", NAP, used);
}

static MPI_Win window;

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void nonblocking_sum(void)
{
    sum_ranks_nonblocking(MPI_COMM_WORLD);
}

static void take_lock(void)
{
    if (world_rank != 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Win_unlock(0, window);
}

static void long_waits_sleep(void)
{
    void *base;
    check_sleeps_in(barrier);
    check_sleeps_in(nonblocking_sum);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    if (world_rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    check_sleeps_in(take_lock);
    MPI_Win_free(&window);
    CHECK_CALLS("MPI_Barrier", SERVED);
    CHECK_CALLS("MPI_Iallreduce", SERVED);
}

/* How often this thread blocks in a barrier for which rank 0 is late. A sleep lasts at most 2 ms.
 */
static long sleeps_in_barrier(void)
{
    struct rusage before, after;
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        sleep_seconds(NAP);
    getrusage(RUSAGE_THREAD, &before);
    MPI_Barrier(MPI_COMM_WORLD);
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_nvcsw - before.ru_nvcsw;
}

/* The messages of an intercommunicator are the host's, and would not wake a sleeper. */
static void a_rank_stays_awake_while_the_host_may_bring_messages(void)
{
    MPI_Comm half, between;
    const int side = world_rank % 2;
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !side, 0, &between);
    MPI_Barrier(between);
    const long sleeps = sleeps_in_barrier();
    CHECK_THAT(sleeps < 30, "the wait blocked %ld times", sleeps);
    MPI_Comm_free(&between);
    MPI_Comm_free(&half);
    check_sleeps_in(barrier);
}

/* Its sender could not wake it in the barrier. */
static void a_rank_stays_awake_while_it_has_posted_a_receive(void)
{
    MPI_Request request;
    int got = -1;
    if (!getenv("SHMLANE_CROWDED")) /* a rank that may have to share its core does sleep */
        return;
    MPI_Irecv(&got, 1, MPI_INT, (world_rank + 1) % world_size, 0, MPI_COMM_WORLD, &request);
    const long sleeps = sleeps_in_barrier();
    MPI_Send(&world_rank, 1, MPI_INT, (world_rank + world_size - 1) % world_size, 0,
             MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, (world_rank + 1) % world_size);
    CHECK_THAT(sleeps < 20, "it slept %ld times", sleeps);
    CHECK_CALLS("MPI_Irecv", SERVED);
}

/* The delays sweep over the moments at which a waiter falls asleep, crowded or not. */
static void a_late_rank_always_wakes_the_others(void)
{
    for (long round = 0; round < scaled(150); round++) {
        if (world_rank == round % world_size)
            sleep_seconds(30e-6 * (double)(round % 100) + (round / 4 % 2 ? 18e-3 : 0));
        sum_ranks(MPI_COMM_WORLD, round % 3 ? 1 : 20000);
    }
    CHECK_CALLS("MPI_Allreduce", SERVED);
}

static void count_signal(int number)
{
    signals_seen = number;
}

static void a_storm_of_signals_changes_nothing(void)
{
    struct sigaction action = {.sa_handler = count_signal}; /* without SA_RESTART */
    struct itimerval storm = {{0, 200}, {0, 200}}, calm = {{0, 0}, {0, 0}};
    CHECK_EQUAL(sigaction(SIGALRM, &action, NULL), 0);
    CHECK_EQUAL(setitimer(ITIMER_REAL, &storm, NULL), 0);
    for (int round = 0; round < 10; round++) {
        beacons_reset();
        if (world_rank == round % world_size) {
            sleep_seconds(0.01);
            beacon_raise();
        }
        sum_ranks(MPI_COMM_WORLD, round % 2 ? 1 : 50000);
        CHECK(beacon_is_raised(round % world_size));
        sum_ranks_nonblocking(MPI_COMM_WORLD);
    }
    CHECK(use_window(MPI_COMM_WORLD, HEAP_WINDOW) || host_only());
    CHECK_EQUAL(setitimer(ITIMER_REAL, &calm, NULL), 0);
    CHECK_EQUAL(signals_seen, SIGALRM);
}

static void a_stopped_rank_is_not_taken_for_dead(void)
{
    int victim = getpid();
    MPI_Bcast(&victim, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (world_rank == 0) {
        sleep_seconds(0.02);
        CHECK_EQUAL(kill(victim, SIGSTOP), 0);
        sleep_seconds(0.2);
        CHECK_EQUAL(kill(victim, SIGCONT), 0);
    }
    sum_ranks(MPI_COMM_WORLD, 50000);
    CHECK_CALLS("MPI_Allreduce", SERVED);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        deny_system_call(SYS_io_uring_setup, EPERM);
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    beacons_open();
    RUN_SERVED(long_waits_sleep);
    RUN_SERVED(a_rank_stays_awake_while_the_host_may_bring_messages);
    RUN_SERVED(a_rank_stays_awake_while_it_has_posted_a_receive);
    RUN(a_late_rank_always_wakes_the_others);
    RUN(a_storm_of_signals_changes_nothing);
    RUN(a_stopped_rank_is_not_taken_for_dead);
    return test_finalize();
}
