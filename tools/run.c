#include "tools/run.h"

#include "shm/base.h"
#include "tools/command.h"
#include "tools/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Launchers hand their environment to the ranks, so the command needs no change. A program may also
 * be linked with the library, or be started by a script that preloads it. */
static bool set_environment(const char *library)
{
    if (!preload_remove())
        return false;
    if (library)
        return preload_add(library) && setenv("SHMLANE_REPORT", "1", 1) == 0;
    return setenv("SHMLANE_DISABLE", "all", 1) == 0 && unsetenv("SHMLANE_REPORT") == 0;
}

static _Noreturn void become_job(const struct run *run, int log, const sigset_t *mask)
{
    if (dup2(run->input, STDIN_FILENO) < 0 || dup2(log, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0 || !set_environment(run->library) ||
        sigprocmask(SIG_SETMASK, mask, NULL) != 0) {
        perror("shmlane: cannot prepare the run");
        _exit(EXIT_CANNOT_RUN);
    }
    _exit(command_execute(run->command));
}

/* Replaces the terminal's last line. One that wrapped could not be replaced in turn. */
static void show(const char *text)
{
    struct winsize size = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0)
        fprintf(stderr, "\r%.*s\033[K", size.ws_col > 0 ? size.ws_col - 1 : -1, text);
}

static void show_progress(const struct run *run, double seconds)
{
    char text[512];
    snprintf(text, sizeof text, "%s: %.0f s, output in %s", run->title, seconds, run->log);
    show(text);
}

static double seconds_since(uint64_t start)
{
    return 1e-9 * (double)(nanoseconds() - start);
}

static int wait_for_job(const struct run *run, pid_t job, const sigset_t *awaited, uint64_t start)
{
    int status = 0, stopped_by = 0;
    while (waitpid(job, &status, WNOHANG) == 0) {
        siginfo_t info;
        show_progress(run, seconds_since(start));
        const int number = sigtimedwait(awaited, &info, &(struct timespec){.tv_sec = 1});
        if (number < 0 || number == SIGCHLD)
            continue;
        stopped_by = number;
        /* The terminal signals the job too, and launchers take a second interrupt for an abort. */
        if (info.si_code != SI_KERNEL)
            kill(job, number);
    }
    return stopped_by            ? EXIT_BY_SIGNAL + stopped_by
           : WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status)
                                 : WEXITSTATUS(status);
}

static void block_signals(sigset_t *awaited, sigset_t *before)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, no exit status would be kept */
    sigemptyset(awaited);
    sigaddset(awaited, SIGCHLD);
    for (size_t i = 0; i < LENGTH(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(awaited, endings[i]);
    }
    sigprocmask(SIG_BLOCK, awaited, before);
}

int run_timed(const struct run *run, double *seconds)
{
    const int log = open(run->log, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
    if (log < 0) {
        fprintf(stderr, "shmlane: cannot write %s: %s\n", run->log, strerror(errno));
        return EXIT_FAILURE;
    }
    sigset_t awaited, before;
    block_signals(&awaited, &before);
    fflush(stdout);
    const uint64_t start = nanoseconds();
    const pid_t job = fork();
    if (job == 0)
        become_job(run, log, &before);
    if (job < 0)
        perror("shmlane: cannot start the run");
    const int status = job < 0 ? EXIT_CANNOT_RUN : wait_for_job(run, job, &awaited, start);
    *seconds = seconds_since(start);
    show("");
    close(log);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}
