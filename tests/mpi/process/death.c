/* usage: death collective|nonblocking|lock|fence|receive|send|probe|request|unhandled
 * Rank 1 is killed while rank 0 needs it. A launcher ends a job as soon as it sees a rank die, so
 * unless the death is `unhandled`, each rank runs as the child of a process that outlives it. */

#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *moment;

static bool moment_is(const char *name)
{
    return strcmp(moment, name) == 0;
}

static void hide_death_from_launcher(void)
{
    int status;
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    waitpid(child, &status, 0);
    if (launcher_rank() == 1)
        sleep_seconds(7); /* by then rank 0 has ended the job, or has missed the death */
    _exit(1);
}

static int wait_for_message(void)
{
    MPI_Request request;
    int value = 1;
    if (moment_is("send"))
        return MPI_Ssend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (moment_is("probe"))
        return MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (moment_is("receive"))
        return MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_SUCCESS(MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request));
    return MPI_Waitany(1, &request, &value, MPI_STATUS_IGNORE);
}

static int wait_for_victim(MPI_Win win)
{
    MPI_Request request;
    int value = 1;
    if (moment_is("receive") || moment_is("send") || moment_is("probe") || moment_is("request"))
        return wait_for_message();
    if (moment_is("lock"))
        return MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    if (moment_is("fence"))
        return MPI_Win_fence(0, win);
    if (!moment_is("nonblocking"))
        return MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_SUCCESS(MPI_Ibarrier(MPI_COMM_WORLD, &request));
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void a_dead_peer_is_an_error_that_names_its_rank(void)
{
    MPI_Win win;
    void *base;
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    CHECK_WINDOW(win, SERVED);
    if (!moment_is("unhandled")) {
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    }
    if (world_rank == 1 && !moment_is("fence"))
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 1) {
        printf("rank 1 dies\n");
        fflush(stdout);
        sleep_seconds(0.1);
        raise(SIGKILL);
    }
    int code = wait_for_victim(win);
    CHECK(code != MPI_SUCCESS);
    CHECK_MESSAGE(code, "rank 1");
    printf("rank 0 was told\n");
    fflush(stdout);
    sleep_seconds(0.1);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    moment = argv[1];
    if (!moment_is("unhandled"))
        hide_death_from_launcher();
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(a_dead_peer_is_an_error_that_names_its_rank);
    _exit(1); /* nobody is left to finalize with */
}
