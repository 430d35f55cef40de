#include "tools/try.h"

#include "pmpi/core/settings.h"
#include "tools/command.h"
#include "tools/hosts.h"
#include "tools/preload.h"
#include "tools/run.h"
#include "tools/speedup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum side { WITHOUT, WITH, SIDES };
static const char *const side_names[SIDES] = {"without", "with"};

struct session {
    int runs;
    char **commands[SIDES];
    char library[PATH_MAX], directory[PATH_MAX];
    int input;
    off_t input_start;
    double seconds[SIDES][MOST_RUNS];
};

struct log_name {
    char path[PATH_MAX + 32];
};

static struct log_name log_name(const struct session *session, enum side side, int pair)
{
    struct log_name name;
    snprintf(name.path, sizeof name.path, "%s/%s-%d.log", session->directory, side_names[side],
             pair + 1);
    return name;
}

static bool make_directory(const char *wanted, char *made)
{
    snprintf(made, PATH_MAX, "%s", wanted ? wanted : "shmlane-try-XXXXXX");
    if (wanted ? mkdir(wanted, ACCESSPERMS) == 0 : mkdtemp(made) != NULL)
        return true;
    fprintf(stderr, "shmlane: cannot make the directory %s: %s; name a new one with --output\n",
            wanted ? wanted : "for the runs' output", strerror(errno));
    return false;
}

/* Every run must read the same, and only a file can be read again. */
static void choose_input(struct session *session)
{
    struct stat status = {0};
    fstat(STDIN_FILENO, &status);
    if (S_ISFIFO(status.st_mode))
        fputs("shmlane: a pipe cannot be read twice, so the runs get no input; use < FILE\n",
              stderr);
    session->input =
        S_ISREG(status.st_mode) ? STDIN_FILENO : open("/dev/null", O_RDONLY | O_CLOEXEC);
    session->input_start = lseek(session->input, 0, SEEK_CUR);
}

/* Open MPI's launcher gives ranks on other nodes only the variables that -x names. Returns a
 * command for the caller to free, or NULL without memory. */
static char **command_with_exports(char **command)
{
    static char *const exports[] = {"-x", "LD_PRELOAD", "-x", "SHMLANE_REPORT",
                                    "-x", LAUNCHER_MARK};
    const size_t added = launcher_family(command[0]) == FAMILY_OPEN_MPI ? LENGTH(exports) : 0;
    size_t words = 0;
    while (command[words])
        words++;
    char **longer = calloc(words + added + 1, sizeof *longer);
    if (longer) {
        longer[0] = command[0];
        memcpy(longer + 1, exports, added * sizeof *longer);
        memcpy(longer + 1 + added, command + 1, words * sizeof *longer);
    }
    return longer;
}

static void print_end_of(const char *log)
{
    enum { BYTES = 2000 };
    FILE *in = fopen(log, "re");
    if (!in)
        return;
    char *line = NULL;
    size_t room = 0;
    for (bool is_cut = fseek(in, -BYTES, SEEK_END) == 0; getline(&line, &room, in) > 0;
         is_cut = false)
        if (!is_cut)
            fprintf(stderr, "  | %.*s\n", (int)strcspn(line, "\n"), line);
    free(line);
    fclose(in);
}

static int run_once(struct session *session, enum side side, int pair, int number)
{
    const struct log_name log = log_name(session, side, pair);
    char title[64];
    snprintf(title, sizeof title, "run %d of %d, %s shmlane", number, SIDES * session->runs,
             side_names[side]);
    const struct run run = {session->commands[side], side == WITH ? session->library : NULL,
                            session->input, log.path, title};
    lseek(session->input, session->input_start, SEEK_SET);
    const int status = run_timed(&run, &session->seconds[side][pair]);
    if (status != EXIT_SUCCESS) {
        fprintf(stderr, "shmlane: %s, ended with status %d; its output is in %s\n", title, status,
                log.path);
        print_end_of(log.path);
    }
    return status;
}

/* Each pair reverses the order of the one before, so a machine that drifts favours neither side. */
static int run_all(struct session *session)
{
    int status = EXIT_SUCCESS;
    for (int done = 0; done < SIDES * session->runs && status == EXIT_SUCCESS; done++) {
        const int pair = done / SIDES;
        status = run_once(session, (enum side)((done + pair) % SIDES), pair, done + 1);
    }
    return status;
}

static void print_time(const char *title, struct range seconds, int runs)
{
    printf("%-16s %9.3f s", title, seconds.median);
    if (runs > 1)
        printf("  (%.3f to %.3f s)", seconds.least, seconds.most);
    putchar('\n');
}

static void print_speedup(const struct session *session)
{
    static const char *const verdicts[] = {
        [VERDICT_TOO_FEW_RUNS] = "it takes 3 runs of each to tell that from noise",
        [VERDICT_UNCLEAR] = "no clear difference, since the noise is larger",
        [VERDICT_FASTER] = "faster with shmlane",
        [VERDICT_SLOWER] = "slower with shmlane",
    };
    const struct speedup speedup =
        speedup_of(session->seconds[WITHOUT], session->seconds[WITH], session->runs);
    print_time("without shmlane", speedup.without, session->runs);
    print_time("with shmlane", speedup.with, session->runs);
    printf("%-16s %9.2f x", "speed-up", speedup.ratio.median);
    if (session->runs > 1)
        printf("  (%.2f to %.2f)", speedup.ratio.least, speedup.ratio.most);
    printf(": %s\n\n", verdicts[speedup.verdict]);
}

/* The report's opening lines start with our name, and so does every warning. A launcher may have
 * put a rank's label in front. */
static void print_library_lines(const char *log)
{
    enum { MOST_LINES = 12 }; /* a script may run any number of jobs */
    FILE *in = fopen(log, "re");
    char *line = NULL;
    size_t room = 0;
    int printed = 0;
    while (in && printed < MOST_LINES && getline(&line, &room, in) > 0) {
        const char *ours = strstr(line, "shmlane: ");
        printed += ours && printf("%.*s\n", (int)strcspn(ours, "\n"), ours) > 0;
    }
    free(line);
    if (in)
        fclose(in);
    if (printed > 0)
        printf("The rest is in %s.\n", log);
    else
        printf(
            "There is no report in %s, so the library may have played no part.\nThe command must "
            "pass its environment on to the ranks and keep their standard error, and the\n"
            "program must call MPI_Finalize.\n",
            log);
}

int try_job(const struct trial *trial)
{
    static struct session session;
    session.runs = trial->runs;
    if (!preload_find(session.library) || !make_directory(trial->directory, session.directory))
        return EXIT_FAILURE;
    session.commands[WITHOUT] = trial->command;
    if (!(session.commands[WITH] = command_with_exports(trial->command))) {
        perror("shmlane");
        return EXIT_FAILURE;
    }
    choose_input(&session);
    printf("%d run%s without and %d with shmlane; their output goes to %s/.\n\n", session.runs,
           session.runs == 1 ? "" : "s", session.runs, session.directory);
    const int status = run_all(&session);
    free(session.commands[WITH]);
    if (status != EXIT_SUCCESS)
        return status;
    print_speedup(&session);
    print_library_lines(log_name(&session, WITH, session.runs - 1).path);
    return EXIT_SUCCESS;
}
