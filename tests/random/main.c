/* Runs random valid MPI programs and checks every result against a sequential model.
 *
 *     random-programs [--seed N] [--seconds N | --programs N]
 *
 * A program is a few communicators and windows and some hundred steps on them. It depends only on
 * its seed and the number of ranks; the next program has the next seed. */
#include "collective.h"
#include "draw.h"
#include "element.h"
#include "harness.h"
#include "message.h"
#include "window.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Constructors take the host 50 ms or more when ranks exceed cores, so steps outnumber them. */
enum { TEAMS = 3, WINDOWS = 3, STEPS = 600, STEPS_PER_LOOK_AT_CLOCK = 20, SECONDS_OF_A_HANG = 60 };

static struct team teams[TEAMS];
static struct window windows[WINDOWS];
static int window_count;

static uint64_t seed, programs = UINT64_MAX, seconds;
static double deadline;
static bool out_of_time;
static long steps_run;
static char replay[160];
static struct sigaction earlier_actions[NSIG];

static void write_text(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _exit(1);
}

/* Crashes and hangs must name the seed too. A fault then recurs, for a sanitizer or the host to
 * print its backtrace. */
static void name_the_seed(int signal_number)
{
    write_text(signal_number == SIGALRM ? "FAILED by a hang: " : "FAILED by a signal: ");
    write_text(replay);
    write_text("\n");
    sigaction(signal_number, &earlier_actions[signal_number], NULL);
    if (signal_number == SIGALRM)
        raise(signal_number);
}

static void fail_on_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    CHECK_CLASS(*code, MPI_SUCCESS);
}

static void catch_failures(void)
{
    static const int signals[] = {SIGALRM, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct sigaction action = {.sa_handler = name_the_seed};
    for (int i = 0; i < LENGTH(signals); i++)
        sigaction(signals[i], &action, &earlier_actions[signals[i]]);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(fail_on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
}

static void simple_step(void)
{
    if (window_count && one_in(3))
        step_epoch(&windows[draw_below((size_t)window_count)]);
    else
        step_blocking(&DRAW_FROM(teams));
}

static void step(void)
{
    if (one_in(60))
        team_draw_algorithm(&teams[1 + draw_below(TEAMS - 1)]);
    else if (one_in(5))
        step_outstanding(teams, TEAMS, simple_step);
    else if (one_in(5))
        step_messages(&DRAW_FROM(teams), simple_step);
    else
        simple_step();
    /* A late rank lets the others run ahead, and fall asleep. */
    if (draw_below((size_t)100 * world_size) == (size_t)world_rank)
        sleep_seconds(0.002);
    steps_run++;
}

static void random_program(void)
{
    draw_from(seed);
    alarm(SECONDS_OF_A_HANG);
    for (int i = 1; i < TEAMS; i++)
        team_draw(&teams[i]);
    /* Only there do the algorithms cut the vectors of user-defined ops. */
    set_comm_info(teams[TEAMS - 1].comm, "shmlane_extensions", "true");
    window_count = teams[0].on_one_node ? WINDOWS : 0; /* the others are the host's */
    for (int i = 0; i < window_count; i++)
        window_draw(&windows[i], &teams[i % TEAMS]);
    for (int i = 1; i <= STEPS && !out_of_time; i++) {
        alarm(SECONDS_OF_A_HANG);
        step();
        if (seconds && i % STEPS_PER_LOOK_AT_CLOCK == 0) {
            out_of_time = seconds_now() > deadline;
            MPI_Bcast(&out_of_time, 1, MPI_C_BOOL, 0, MPI_COMM_WORLD);
        }
    }
    for (int i = 0; i < window_count; i++)
        window_free(&windows[i]);
    for (int i = 1; i < TEAMS; i++)
        team_free(&teams[i]);
}

static bool parse_option(const char *option, const char *text)
{
    uint64_t *value = strcmp(option, "--seed") == 0       ? &seed
                      : strcmp(option, "--seconds") == 0  ? &seconds
                      : strcmp(option, "--programs") == 0 ? &programs
                                                          : NULL;
    if (!value || !text || *text < '0' || *text > '9')
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return !errno && !*end;
}

int main(int argc, char **argv)
{
    seed = (uint64_t)time(NULL) * 1000000;
    for (int i = 1; i < argc; i += 2) {
        if (!parse_option(argv[i], argv[i + 1])) {
            fprintf(stderr, "usage: %s [--seed N] [--seconds N | --programs N]\n", argv[0]);
            return 2;
        }
    }
    if (!seconds && programs == UINT64_MAX)
        programs = 1;
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    CHECK_THAT(world_size <= MAX_RANKS, "the model holds at most %d ranks", MAX_RANKS);
    catch_failures();
    MPI_Bcast(&seed, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    deadline = seconds_now() + (double)seconds;
    elements_start();
    team_of_world(&teams[0]);

    for (uint64_t done = 0; done < programs && !out_of_time; done++, seed++) {
        snprintf(replay, sizeof replay,
                 "seed %" PRIu64 " (replay on %d ranks, with the same settings and --seed %" PRIu64
                 " --programs 1)",
                 seed, world_size, seed);
        if (world_rank == 0) { /* a rank that the host ends has no last words */
            printf("%s\n", replay);
            fflush(stdout);
        }
        test_run(replay, random_program);
    }
    alarm(0);
    team_free(&teams[0]);
    elements_stop();
    if (world_rank == 0)
        printf("%ld steps\n", steps_run);
    return test_finalize();
}
